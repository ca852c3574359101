"""The `never-runs` table."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class NeverRunsSettings:
    pass
