"""What happened to each case. The plugin imports this in every child, so it stays light."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple


class Status(str, Enum):
    PASSED = "passed"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    ERROR = "error"
    """In collection, in a fixture, or in something that is not a test."""

    @property
    def fatal(self) -> bool:
        """The process did not live through it."""
        return self in (Status.CRASHED, Status.TIMED_OUT)

    @property
    def bad(self) -> bool:
        return self.fatal or self in (Status.FAILED, Status.ERROR)


class Attempt(NamedTuple):
    status: Status
    message: str = ""
    details: str = ""
    """The traceback or the stack, and the output."""
    seconds: float = 0
    properties: Sequence[Sequence[str]] = ()
    """Names and values, from `record_property`."""


class Subject(Enum):
    CASE = "case"
    COLLECTOR = "collector"
    """A folder, file or class."""
    LANE = "lane"
    """A command, a service, or pytest itself."""


class Result(NamedTuple):
    id: str
    attempts: tuple[Attempt, ...]
    subject: Subject = Subject.CASE

    @property
    def decisive(self) -> Attempt:
        """The last attempt, except that a skip does not clear a failure: the failure may have cost the device."""
        ran = [attempt for attempt in self.attempts if attempt.status is not Status.SKIPPED]
        return (ran or self.attempts)[-1]

    @property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.status.bad]

    @property
    def status(self) -> Status:
        status = self.decisive.status
        return Status.FLAKY if self.failures and not status.bad else status


class LaneFailure(Exception):
    """Something other than a test went wrong, and the lane cannot go on."""

    def __init__(self, what: str, message: str, details: str = "") -> None:
        super().__init__(f"{what}: {message}")
        self.result = Result(what, (Attempt(Status.ERROR, message, details),), Subject.LANE)


class StepFailure(LaneFailure):
    """The lane's other steps can still run."""


class Refusal(StepFailure):
    """The user asked for something that cannot be done."""
