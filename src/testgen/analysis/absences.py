"""The cases that no lane runs, and whether the project has said that it means that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from testgen.analysis.verdicts import Selection, Status, Verdict, has_mark
from testgen.config.expressions import evaluate, parse
from testgen.config.filters import contains, existing, normalise
from testgen.config.lanes import device_kind
from testgen.config.settings import Settings
from testgen.model import ANY_GPU, Case, Device, Need, Outcome, Suite, Test, TestFile, World

_MAY_RUN = (Status.RUNS, Status.FAILS, Status.UNDECIDED)


class Absence(NamedTuple):
    test: Test
    case: Case
    verdicts: tuple[Verdict, ...]
    """One for each selection."""
    lacking: tuple[Device, ...]
    """The devices that it needs and no lane has."""
    deliberate: bool


class Excuses:
    """The `never-runs` table."""

    def __init__(self, settings: Settings) -> None:
        self._options, place = settings.options.never_runs, settings.place / "never-runs" / "paths"
        self._paths = [found for p in self._options.paths for found in existing(settings.rootdir, normalise(p), place)]
        self._kinds = set(map(device_kind, self._options.devices))
        self._worlds = {step.world for lane in settings.lanes for step in lane.steps}

    def cover(self, test: Test, case: Case, reasons: Iterable[str] = ()) -> bool:
        """Whether it is deliberate that a case runs nowhere. `reasons` are those that its skips give."""
        options = self._options
        marked = case.behaviours.values() if options.select.strip() else ()
        return (
            any(contains(path, case.id or test.id) for path in self._paths)
            or any(self._kinds & {device.kind, ANY_GPU} for device in _lacking(case, self._worlds))
            or any(part.lower() in reason.lower() for reason in reasons for part in options.reasons)
            or any(evaluate(parse(options.select), partial(has_mark, behaviour)) for behaviour in marked)
        )


def absences(settings: Settings, suite: Suite, selections: Sequence[Selection]) -> Iterator[Absence]:
    """Those that are certain. A case that is skipped on every machine is not one."""
    excuses, worlds = Excuses(settings), {selection.step.world for selection in selections}
    for file in suite.files:
        for test, case in _real_cases(file, {suite.base, *worlds}):
            verdicts = _refusals(test, case, selections, known=file.complete and test.complete)
            if verdicts and not all(b.unconditional and b.outcome is Outcome.SKIPS for b in case.behaviours.values()):
                reasons = (verdict.reason for verdict in verdicts if verdict.status in (Status.SKIPS, Status.RETURNS))
                yield Absence(test, case, verdicts, _lacking(case, worlds), excuses.cover(test, case, reasons))


def _lacking(case: Case, worlds: set[World]) -> tuple[Device, ...]:
    needed = case.devices if case.need is Need.REQUIRED else ()
    return tuple(device for device in needed if all(world.count_of(device.kind) < device.count for world in worlds))


def _real_cases(file: TestFile, worlds: set[World]) -> Iterator[tuple[Test, Case]]:
    """Leave out a case that only an imagined machine has, such as `[cuda:7]`, unless its definition has no other."""
    cases = [(test, case, _is_real(case, worlds)) for test in file.tests for case in test.cases]
    defined = {test.definition for test, _, real in cases if real}
    return ((test, case) for test, case, real in cases if real or test.definition not in defined)


def _is_real(case: Case, worlds: set[World]) -> bool:
    """Where a list of parameters is empty, as one of devices may be, pytest makes up a case and skips it."""
    made_up = all(behaviour.reason.startswith("got empty parameter set") for behaviour in case.behaviours.values())
    return not made_up and not worlds.isdisjoint(case.behaviours)


def _refusals(test: Test, case: Case, selections: Sequence[Selection], known: bool) -> tuple[Verdict, ...]:
    """Each step's verdict, or none if one of them may run the case."""
    verdicts = []
    for selection in selections:
        verdict = selection.verdict(test, case)
        may_be_there = verdict.status is Status.ABSENT and not (known and case.id) and selection.reaches(test.path)
        if verdict.status in _MAY_RUN or may_be_there:
            return ()
        verdicts.append(verdict)
    return tuple(verdicts)
