"""The `run` table, and the same keys in a lane."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

Isolation = Literal["none", "file", "test"]


@dataclass(frozen=True)
class Service:
    """A server that runs in the background for as long as the lane does."""

    command: str
    ready: str = ""
    """A command that succeeds once the server can be used."""
    ready_timeout: float = 60

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise ValueError("command must not be empty")
        _check_positive(self, "ready_timeout")


@dataclass(frozen=True)
class RunSettings:
    """None means that a key is not given, so that the command line, a lane and the `run` table can be layered."""

    isolate: Isolation | None = None
    isolate_paths: Mapping[str, Isolation] | None = None
    timeout: float | None = None
    startup_timeout: float | None = None
    reruns: int | None = None
    jobs: int | None = None
    jobs_per_gpu: int | None = None
    fork_server: bool | None = None
    preload: tuple[str, ...] | None = None
    setup: tuple[str, ...] | None = None
    services: Mapping[str, Service] | None = None
    reset: tuple[str, ...] | None = None
    teardown: tuple[str, ...] | None = None
    command_timeout: float | None = None

    def __post_init__(self) -> None:
        _check_positive(self, "startup_timeout", "jobs", "jobs_per_gpu", "command_timeout")
        for name in ("timeout", "reruns"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)}")

    def over(self, defaults: RunSettings) -> RunSettings:
        return replace(defaults, **{name: value for name, value in vars(self).items() if value is not None})


LaneRun = RunSettings
"""The keys of a lane that only `testgen run` reads."""


def _check_positive(record: object, *names: str) -> None:
    for name in names:
        if (value := getattr(record, name)) is not None and not value > 0:
            raise ValueError(f"{name.replace('_', '-')} must be above 0, not {value}")
