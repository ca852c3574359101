"""What a lane has to run, as the smallest parts that a plan may tell apart."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from testgen.analysis.verdicts import Selection
from testgen.model import Case, Mark, Outcome, Test, TestFile
from testgen.plan.estimates import Timings
from testgen.runtime.groups import GROUPING_MARKS
from testgen.runtime.ids import without_parameters

MICROS = 1_000_000
"""Plans count whole microseconds, so that no sum depends on its order or on the machine."""
_LEAST = 10


class Atom(NamedTuple):
    """A case, or a whole test whose ids are not all known and stable."""

    id: str
    micros: int
    cases: int
    test: Test | None
    """None for a test that only the timings know."""
    marks: tuple[Mark, ...] = ()
    """Those that form groups."""
    slow: int | None = None
    """Its place in the list of slow tests, if it has no timing."""


class Call(NamedTuple):
    """One step. With no selection it takes every case, on a machine of which nothing is known."""

    selection: Selection | None
    timings: Timings


class Workload(NamedTuple):
    atoms: list[Atom]
    """In pytest's order."""
    running: list[str]
    """Ids as a manifest lists them."""
    skipped: list[str]
    timed: float
    """The share of the tests that have a timing."""


def find_workload(files: Iterable[TestFile], calls: Sequence[Call]) -> Workload:
    atoms: list[Atom] = []
    running: list[str] = []
    skipped: list[str] = []
    tests = timed = 0
    for file in files:
        for test in file.tests:
            chosen = [_chosen_cases(test, call.selection) for call in calls]
            if not any(chosen):
                continue
            atoms += (
                _case_atoms(test, chosen, calls) if _is_divisible(test, calls) else [_test_atom(test, chosen, calls)]
            )
            live = [_live_cases(cases, call.selection) for cases, call in zip(chosen, calls, strict=True)]
            running += listed_ids(test, live)
            if any(len(some) < len(cases) for some, cases in zip(live, chosen, strict=True)):
                alive = {id(case) for cases in live for case in cases}
                skipped += listed_ids(test, [[case for case in cases if id(case) not in alive] for cases in chosen])
            tests += 1
            timed += any(call.timings.measured(without_parameters(test.id)) is not None for call in calls)
        if not file.complete:
            atoms += _unlisted_atoms(file, calls)
    return Workload(atoms, running, skipped, timed / tests if tests else 1.0)


def listed_ids(test: Test, chosen: Sequence[Sequence[Case]]) -> list[str]:
    """The test's id, or its cases' where only some are chosen and they can be named."""
    if not any(chosen):
        return []
    if len(chosen[0]) == len(test.cases) or not test.stable:
        return [test.id]
    ids = {case.id for cases in chosen for case in cases}
    return [test.id] if None in ids or ids == {case.id for case in test.cases} else sorted(filter(None, ids))


def unselected_ids(tests: Iterable[Test], selections: Sequence[Selection | None]) -> list[str]:
    """What no step selects, as a manifest lists it."""
    steps = [selection for selection in selections if selection]
    ids = []
    for test in tests if steps else ():
        cases = [case for case in test.cases if all(step.selects(test, case) is False for step in steps)]
        ids += listed_ids(test, [cases])
    return ids


def grouping_marks(case: Case) -> tuple[Mark, ...]:
    return tuple(
        mark for behaviour in case.behaviours.values() for mark in behaviour.marks if mark.name in GROUPING_MARKS
    )


def _chosen_cases(test: Test, selection: Selection | None) -> Sequence[Case]:
    if selection is None:
        return test.cases
    if not selection.reaches(test.path):
        return ()
    return [case for case in test.cases if selection.selects(test, case) is not False]


def _live_cases(cases: Sequence[Case], selection: Selection | None) -> Sequence[Case]:
    if selection is None:
        return cases
    world = selection.step.world
    return [case for case in cases if case.behaviours[world].outcome is not Outcome.SKIPS]


def _case_atoms(test: Test, chosen: Sequence[Sequence[Case]], calls: Sequence[Call]) -> Iterable[Atom]:
    atoms: dict[str, Atom] = {}
    for cases, call in zip(chosen, calls, strict=True):
        for case in cases:
            node_id = case.id or test.id
            micros = _micros(_case_seconds(node_id, case, call))
            if node_id in atoms:
                atoms[node_id] = atoms[node_id]._replace(micros=atoms[node_id].micros + micros)
            else:
                atoms[node_id] = Atom(node_id, micros, 1, test, grouping_marks(case), call.timings.slow_place(node_id))
    return atoms.values()


def _test_atom(test: Test, chosen: Sequence[Sequence[Case]], calls: Sequence[Call]) -> Atom:
    micros = sum(_micros(_test_seconds(test, cases, call)) for cases, call in zip(chosen, calls, strict=True) if cases)
    marks = tuple(mark for cases in chosen for case in cases for mark in grouping_marks(case))
    timings = calls[0].timings
    places = (timings.slow_place(case.id or test.id) for case in test.cases if not timings.times_of(test.id))
    slow = next((place for place in places if place is not None), None)
    return Atom(test.id, micros, max(map(len, chosen)), test, marks, slow)


def _is_divisible(test: Test, calls: Sequence[Call]) -> bool:
    known = test.complete and test.stable and all(case.id for case in test.cases)
    return known and not any(_timed_otherwise(test, call.timings) for call in calls)


def _timed_otherwise(test: Test, timings: Timings) -> bool:
    """Whether real runs had none of the analysed ids, which then cannot be trusted to split the test."""
    return bool(timings.times_of(test.id)) and not any(case.id in timings.cases for case in test.cases)


def _case_seconds(node_id: str, case: Case, call: Call) -> float:
    if node_id not in call.timings.cases and not _live_cases([case], call.selection):
        return 0.0
    return call.timings.seconds(node_id)


def _test_seconds(test: Test, cases: Sequence[Case], call: Call) -> float:
    if times := call.timings.times_of(test.id):
        return math.fsum(times)
    if test.id == test.path and call.timings.tests_in(test.path):
        return 0.0  # its timed tests are atoms of their own
    return math.fsum(_case_seconds(case.id or test.id, case, call) for case in cases)


def _unlisted_atoms(file: TestFile, calls: Sequence[Call]) -> Iterator[Atom]:
    """The tests that real runs had, in a file whose tests the analysis could not all list."""
    known = {without_parameters(test.id) for test in file.tests}
    timings = [call.timings for call in calls if call.selection is None or call.selection.reaches(file.path)]
    for test_id in sorted({test_id for timing in timings for test_id in timing.tests_in(file.path)} - known):
        times = [timing.times_of(test_id) for timing in timings]
        yield Atom(test_id, sum(_micros(math.fsum(some)) for some in times if some), max(map(len, times)), None)


def _micros(seconds: float) -> int:
    return max(round(seconds * MICROS), _LEAST)
