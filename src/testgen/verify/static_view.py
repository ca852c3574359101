"""Compares the analysis with real collection. What the analysis called unknown cannot be contradicted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from testgen.model import Behaviour, Test, TestFile, World
from testgen.runtime.ids import file_of, without_parameters
from testgen.verify.collection import Collection, Item
from testgen.verify.findings import Discrepancy


class Comparison(NamedTuple):
    found: list[Discrepancy]
    confirmed: int
    unknown: int
    undecided: frozenset[str]
    """The real ids that the analysis could not place in lanes, as their marks or their test's cases are unknown."""


def compare(files: Sequence[TestFile], world: World, real: Collection, ignored_marks: Iterable[str] = ()) -> Comparison:
    """`files` must hold what pytest was asked to collect, and nothing else."""
    tests = {test.id: test for file in files for test in file.tests}
    claimed = {case.id: case.behaviours.get(world) for test in tests.values() for case in test.cases}
    open_files = {file.path for file in files if not file.complete}
    open_tests = {test.id for test in tests.values() if _has_open_cases(test, world)}
    ignored = {"parametrize", *ignored_marks}
    found, confirmed, unknown, undecided = list(_unlisted(real)), 0, 0, set()
    for item in real.items:
        test, behaviour = without_parameters(item.id), claimed.get(item.id)
        is_open = test in open_tests or (test not in tests and file_of(item.id) in open_files) or not item.python
        if is_open or (behaviour and behaviour.open_marks):
            undecided.add(item.id)
        if behaviour is not None:
            differences = list(_mark_differences(item, behaviour, ignored))
            found += differences
            confirmed += not differences
        elif is_open:
            unknown += 1
        elif not item.dropped:
            found.append(Discrepancy("missed", item.id, "pytest collects it, and the analysis does not list it"))
    return Comparison([*found, *_invented(tests.values(), world, real)], confirmed, unknown, frozenset(undecided))


def _has_open_cases(test: Test, world: World) -> bool:
    return not (test.complete and test.stable) or any(not case.id and world in case.behaviours for case in test.cases)


def _mark_differences(item: Item, behaviour: Behaviour, ignored: set[str]) -> Iterator[Discrepancy]:
    real, static = ({mark.name for mark in marks} - ignored for marks in (item.marks, behaviour.marks))
    sides = {"pytest": set() if behaviour.open_marks else real - static, "the analysis": static - real}
    if parts := [f"only {side} has {', '.join(sorted(names))}" for side, names in sides.items() if names]:
        yield Discrepancy("marks-differ", item.id, "; ".join(parts))


def _invented(tests: Iterable[Test], world: World, real: Collection) -> Iterator[Discrepancy]:
    real_ids = {item.id for item in real.items}
    real_tests = set(map(without_parameters, real_ids))
    for test in tests:
        ids = [case.id for case in test.cases if world in case.behaviours]
        if test.id == test.path or not ids:
            continue
        wrong = [node for node in ids if node and test.stable and node not in real_ids]
        for node in wrong or ([] if test.id in real_tests else [test.id]):
            if not real.hides(node):
                yield Discrepancy("invented", node, "the analysis lists it, and pytest does not collect it")


def _unlisted(real: Collection) -> Iterator[Discrepancy]:
    for node, report in real.errors.items():
        lines = report.strip().splitlines() or [""]
        cause = next((line[1:] for line in reversed(lines) if line.startswith("E ")), lines[-1]).strip()
        yield Discrepancy("not-collected", node, f"pytest failed on it, so it was not compared: {cause}")
    for node, reason in real.skips.items():
        message = f"pytest skipped it whole, so it was not compared: {reason.removeprefix('Skipped: ')}"
        yield Discrepancy("not-compared", node, message, error=False)
