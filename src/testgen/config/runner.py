"""The `run` table."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class RunSettings:
    pass


@dataclass(frozen=True)
class LaneRun:
    """The keys of a lane that only `testgen run` reads."""
