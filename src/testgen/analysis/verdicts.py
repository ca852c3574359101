"""What a lane does with a case."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.model import Behaviour, Case, Test


class Status(Enum):
    RUNS = "runs"
    FAILS = "fails"
    """It is selected, and uses a device that the step lacks."""
    SKIPS = "skips"
    RETURNS = "returns"
    UNDECIDED = "undecided"
    """It may be deselected, or may skip."""
    DESELECTED = "deselected"
    """By path, mark or keyword."""
    ABSENT = "absent"
    """pytest does not collect it in the step's world."""


class Verdict(NamedTuple):
    status: Status
    reason: str = ""
    behaviour: Behaviour | None = None


class Selection:
    """One step's paths, expressions and arguments. The suite must have been analysed in `step.world`."""

    def __init__(self, settings: Settings, step: Step) -> None:
        self.step = step

    def selects(self, test: Test, case: Case) -> bool | None:
        """Whether the step's pytest call selects the case, or None if that cannot be known."""
        raise NotImplementedError

    def verdict(self, test: Test, case: Case) -> Verdict:
        raise NotImplementedError
