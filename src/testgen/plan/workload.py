"""What a lane has to run, as the smallest parts that a plan may tell apart."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cache
from operator import attrgetter
from typing import NamedTuple, Protocol

from testgen.analysis.verdicts import Selection
from testgen.config.filters import Filters
from testgen.model import Case, Mark, Outcome, Test, TestFile
from testgen.plan.estimates import Timings
from testgen.runtime.groups import GROUPING_MARKS
from testgen.runtime.ids import without_parameters

MICROS = 1_000_000
"""Plans count whole microseconds, so that no sum depends on its order or on the machine."""
_LEAST = 10
"""For a case that was too quick to time, so that a suite of them is still shared out."""


class Atom(NamedTuple):
    """A test or a case."""

    id: str
    micros: int
    cases: int
    test: Test | None
    """None for a test that only the timings know."""
    marks: tuple[Mark, ...] = ()
    """Those that form groups."""
    slow: int | None = None
    """Its place in the list of slow tests, if it has no timing."""
    parts: Mapping[str, int] | None = None
    """The micros of each case, for a test that may be divided. Few ever are, so the cases are not atoms yet."""
    needs_its_file: bool = False
    """It stays with the others of its kind in its file: a notebook's cells, or tests that are named by position."""


class Cutting(Protocol):
    """Says which cuts every shard would agree on."""

    def may_cut(self, test: Test, ids: Collection[str]) -> bool: ...

    def may_part(self, test: Test) -> bool: ...


class Call(NamedTuple):
    """One step. With no selection it takes every case, on a machine of which nothing is known."""

    selection: Selection | None
    timings: Timings


class Workload(NamedTuple):
    atoms: list[Atom]
    """In pytest's order."""
    paths: list[str]
    """The files that it collects, whether or not it selects a test in them."""
    running: list[str]
    """Ids as a manifest lists them."""
    skipped: list[str]
    timed: float
    """The share of the tests that have a timing."""


class _Batch(NamedTuple):
    """Cases of one test that one step selects and treats alike."""

    cases: list[Case]
    timings: Timings
    skipped: bool
    marks: tuple[Mark, ...]

    def seconds(self, ids: list[str]) -> list[float]:
        measured = self.timings.cases
        return [measured[i] if i in measured else 0.0 if self.skipped else self.timings.estimate(i) for i in ids]


def find_workload(files: Iterable[TestFile], calls: Sequence[Call], cutting: Cutting | None = None) -> Workload:
    """With no `cutting`, the plan may have cuts that its shards will not make."""
    atoms: list[Atom] = []
    paths: list[str] = []
    running: list[str] = []
    skipped: list[str] = []
    tests = timed = 0
    for file in files:
        reaching = [call for call in calls if _reaches(call, file)]
        if reaching:
            paths.append(file.path)
        for test in file.tests:
            chosen = [batches for call in reaching if (batches := list(_batches(test, call)))]
            if not chosen:
                continue
            batches = list(itertools.chain(*chosen))
            atoms += _atoms(test, chosen, reaching, cutting)
            live = {case.id for batch in batches if not batch.skipped for case in batch.cases}
            running += _listed_ids(test, live)
            skipped += _listed_ids(test, {case.id for b in batches if b.skipped for case in b.cases} - live)
            tests += 1
            timed += any(call.timings.times_of(without_parameters(test.id)) for call in reaching)
        if not file.complete:
            atoms += _unlisted_atoms(file, [call.timings for call in reaching])
    return Workload(atoms, paths, running, skipped, timed / tests if tests else 1.0)


def divided(atoms: Iterable[Atom], longer_than: int, named: Iterable[str] = ()) -> list[Atom]:
    """With an atom for each case of the tests that are long, or that one of these ids or prefixes looks inside."""
    tests = {test for node_id in named if (test := without_parameters(node_id)) != node_id}
    found = []
    for atom in atoms:
        if atom.parts and (atom.micros > longer_than or atom.id in tests):
            found += [Atom(node_id, micros, 1, atom.test) for node_id, micros in atom.parts.items()]
        else:
            found.append(atom)
    return found


def unselected_ids(tests: Iterable[Test], listed: Set[str]) -> list[str]:
    """What no lane lists, as a manifest lists it."""
    others = (test for test in tests if test.id not in listed)
    return [node for test in others for node in _listed_ids(test, {c.id for c in test.cases if c.id not in listed})]


def grouping_marks(case: Case) -> tuple[Mark, ...]:
    return tuple(mark for seen in case.behaviours.values() for mark in seen.marks if mark.name in GROUPING_MARKS)


def _reaches(call: Call, file: TestFile) -> bool:
    if call.selection is None or call.selection.reaches(file.path):
        return True
    return not file.tests and not file.complete and file.path in call.timings.own_files


def _listed_ids(test: Test, ids: Set[str | None]) -> list[str]:
    """The test's id, or these of its cases where they are not all and can be named."""
    if not ids:
        return []
    whole = not test.stable or None in ids or len(ids) == len(test.cases)
    return [test.id] if whole else sorted(filter(None, ids))


def _batches(test: Test, call: Call) -> Iterator[_Batch]:
    """Deciding once for the cases that behave alike is what lets a large suite be planned in seconds."""
    selection = call.selection
    for behaviours, alike in itertools.groupby(test.cases, attrgetter("behaviours")):
        cases = list(alike)
        if selection and (selection.step.needs or _reads_ids(selection.filters)):
            cases = [case for case in cases if selection.selects(test, case) is not False]
        elif selection and selection.selects(test, cases[0]) is False:
            continue
        if cases:
            skipped = selection is not None and behaviours[selection.step.world].outcome is Outcome.SKIPS
            yield _Batch(cases, call.timings, skipped, grouping_marks(cases[0]))


@cache
def _reads_ids(filters: Filters) -> bool:
    return bool(filters.keyword or filters.deselect or filters.ignore_ids) or any("::" in p for p in filters.paths)


def _atoms(
    test: Test, chosen: Sequence[Sequence[_Batch]], calls: Sequence[Call], cutting: Cutting | None
) -> list[Atom]:
    """`chosen` has each step's batches."""
    if cutting and not cutting.may_part(test):
        return [_test_atom(test, chosen)._replace(needs_its_file=True)]
    if _is_divisible(test, calls):
        ids = [case.id or test.id for case in test.cases]
        if len(ids) == 1 or cutting is None or cutting.may_cut(test, ids):
            return _divisible_atoms(test, list(itertools.chain(*chosen)))
        return [_test_atom(test, chosen)]
    atom = _test_atom(test, chosen)
    # Where the analysis has no ids, or wrong ones, a real run had them.
    parts: dict[str, int] = {}
    for batches in chosen:
        timings = batches[0].timings
        for node_id in timings.cases_of(test.id):
            parts[node_id] = parts.get(node_id, 0) + _micros(timings.cases[node_id])
    if len(parts) > 1 and test.stable and not atom.marks and cutting and cutting.may_cut(test, parts):
        return [atom._replace(micros=sum(parts.values()), cases=len(parts), parts=parts)]
    return [atom]


def _divisible_atoms(test: Test, batches: Sequence[_Batch]) -> list[Atom]:
    micros: dict[str, int] = {}
    marks: dict[str, tuple[Mark, ...]] = {}
    slow: dict[str, int | None] = {}
    for batch in batches:
        ids = [case.id or test.id for case in batch.cases]
        for node_id, seconds in zip(ids, batch.seconds(ids), strict=True):
            micros[node_id] = micros.get(node_id, 0) + _micros(seconds)
        if batch.marks:
            marks.update(dict.fromkeys(ids, batch.marks))
        slow.update(batch.timings.slow_places(ids))
    if marks or slow or len(micros) == 1:
        return [Atom(node, own, 1, test, marks.get(node, ()), slow.get(node)) for node, own in micros.items()]
    return [Atom(test.id, sum(micros.values()), len(micros), test, parts=micros)]


def _test_atom(test: Test, chosen: Sequence[Sequence[_Batch]]) -> Atom:
    micros = sum(_micros(_test_seconds(test, batches)) for batches in chosen)
    marks = tuple(mark for batches in chosen for batch in batches for mark in batch.marks)
    timings = chosen[0][0].timings
    ids = [] if timings.times_of(test.id) else [case.id or test.id for case in test.cases]
    slow = min(timings.slow_places(ids).values(), default=None)
    return Atom(test.id, micros, len(test.cases), test, marks, slow)


def _is_divisible(test: Test, calls: Sequence[Call]) -> bool:
    known = test.complete and test.stable and all(map(attrgetter("id"), test.cases))
    return known and not any(_timed_otherwise(test, call.timings) for call in calls)


def _timed_otherwise(test: Test, timings: Timings) -> bool:
    """Whether real runs had mostly other ids than the analysed ones, which then cannot be trusted to divide it."""
    times = timings.times_of(test.id)
    return bool(times) and 2 * sum(case.id in timings.cases for case in test.cases) < len(times)


def _test_seconds(test: Test, batches: Sequence[_Batch]) -> float:
    timings = batches[0].timings
    if times := timings.times_of(test.id):
        return math.fsum(times)
    if test.id == test.path and timings.tests_in(test.path):
        return 0.0  # its timed tests are atoms of their own
    return math.fsum(math.fsum(batch.seconds([case.id or test.id for case in batch.cases])) for batch in batches)


def _unlisted_atoms(file: TestFile, timings: Sequence[Timings]) -> Iterator[Atom]:
    """The tests that real runs had, in a file whose tests the analysis could not all list."""
    known = {without_parameters(test.id) for test in file.tests}
    for test_id in sorted({test_id for timing in timings for test_id in timing.tests_in(file.path)} - known):
        times = [timing.times_of(test_id) for timing in timings]
        micros = sum(_micros(math.fsum(some)) for some in times if some)
        yield Atom(test_id, micros, max(map(len, times)), None, needs_its_file=not file.path.endswith(".py"))


def _micros(seconds: float) -> int:
    return round(seconds * MICROS) or _LEAST
