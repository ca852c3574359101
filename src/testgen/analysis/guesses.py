"""The tests that count as running only because a step is a guess."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from testgen.analysis.absences import Excuses
from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.model import Case, Suite, Test
from testgen.project.files import Files

_MAY_RUN = (Status.RUNS, Status.FAILS, Status.UNDECIDED)


class Guess(NamedTuple):
    step: Step
    place: str
    """The configuration file, and the line of the step's `guess` key if it was found."""
    tests: list[Test]
    """Each has a case that this step may run, and that no step which is not a guess may."""

    @property
    def reason(self) -> str:
        return f"only a guess runs it: lane {self.step.label!r} at {self.place}"

    @property
    def warning(self) -> str:
        return (
            f"warning: {self.place}: lane {self.step.label!r} is a guess ({self.step.guess}). Tests that may run "
            f"nowhere else: {len(self.tests):,}. Make the step say what CI does, and delete its `guess`"
        )


def guesses(settings: Settings, suite: Suite, selections: Sequence[Selection], files: Files) -> list[Guess]:
    """A test that several guesses may run belongs to the first."""
    if not any(selection.step.guess for selection in selections):
        return []
    excuses = Excuses(settings)
    sure_first = sorted(selections, key=lambda selection: bool(selection.step.guess))
    found: dict[Step, list[Test]] = {}
    for test in suite.tests:
        runners = ((case, next(_runners(test, case, sure_first), None)) for case in test.cases)
        for case, step in runners:
            if step and step.guess and not excuses.cover(test, case):
                found.setdefault(step, []).append(test)
                break
    lines = (files.read(settings.relative(settings.place.file)) or b"").decode(errors="replace").split("\n")
    return [Guess(step, _place(settings.place.file, lines, step), tests) for step, tests in found.items()]


def _runners(test: Test, case: Case, selections: Sequence[Selection]) -> Iterator[Step]:
    return (selection.step for selection in selections if selection.verdict(test, case).status in _MAY_RUN)


def _place(file: str, lines: Sequence[str], step: Step) -> str:
    """TOML parsers keep no positions. `init` starts a guess with its call's file and line, which need no escapes."""
    start = step.guess.partition(": ")[0]
    numbers = (number for number, line in enumerate(lines, 1) if start in line.partition("guess")[2])
    return next((f"{file}:{number}" for number in numbers), file)
