"""The cases that no lane runs, and whether the project has said that it means that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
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
    deliberate: bool = False


def absences(settings: Settings, suite: Suite, selections: Sequence[Selection]) -> Iterator[Absence]:
    """Those that are certain. A case that is skipped on every machine is not one."""
    options, place = settings.options.never_runs, settings.place / "never-runs" / "paths"
    paths = [found for path in options.paths for found in existing(settings.rootdir, normalise(path), place)]
    worlds = [selection.step.world for selection in selections]
    for file in suite.files:
        for test, case in _real_cases(file, {suite.base, *worlds}):
            verdicts = _refusals(test, case, selections, known=file.complete and test.complete)
            if verdicts and not all(b.unconditional and b.outcome is Outcome.SKIPS for b in case.behaviours.values()):
                needed = case.devices if case.need is Need.REQUIRED else ()
                lacking = tuple(d for d in needed if all(world.count_of(d.kind) < d.count for world in worlds))
                absence = Absence(test, case, verdicts, lacking)
                listed = any(contains(path, case.id or test.id) for path in paths)
                yield absence._replace(deliberate=listed or _is_excused(settings, absence))


def _real_cases(file: TestFile, worlds: set[World]) -> Iterator[tuple[Test, Case]]:
    """Leave out a case that only an imagined machine has, such as `[cuda:7]`, unless its definition has no other."""
    pairs = [
        (test, case, any(world in worlds for world in case.behaviours)) for test in file.tests for case in test.cases
    ]
    defined = {test.definition for test, _, real in pairs if real}
    return ((test, case) for test, case, real in pairs if real or test.definition not in defined)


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


def _is_excused(settings: Settings, absence: Absence) -> bool:
    options = settings.options.never_runs
    kinds = set(map(device_kind, options.devices))
    if any(kinds & {device.kind, ANY_GPU} for device in absence.lacking):
        return True
    given = [v.reason.lower() for v in absence.verdicts if v.status in (Status.SKIPS, Status.RETURNS)]
    if any(part.lower() in reason for part in options.reasons for reason in given):
        return True
    behaviours = absence.case.behaviours.values() if options.select.strip() else ()
    return any(evaluate(parse(options.select), partial(has_mark, behaviour)) for behaviour in behaviours)
