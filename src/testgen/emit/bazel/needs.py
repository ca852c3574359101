"""Splits a file between a CPU and a GPU target, for a project with no lanes. Whatever is in doubt goes in both."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from testgen.model import Case, Need, Test, TestFile, World


class Share(NamedTuple):
    """The part of a file that one target runs. `only` and `ignore` are node ids."""

    file: TestFile
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


def split_by_need(file: TestFile, cpu: World, groups: Collection[frozenset[str]]) -> tuple[Share, Share]:
    """Neither share lists all that it runs and so would miss a new test, except the GPU's beside a CPU target."""
    tests = {test.id: test for test in file.tests}
    fellows = {member: [tests[each] for each in group if each in tests] for group in groups for member in group}

    def need(test: Test, case: Case) -> Need:
        if test.id in fellows:  # they depend on each other, so all go where any must
            return max((fellow.need for fellow in fellows[test.id]), key=lambda need: need.strength)
        return case.need if cpu in case.behaviours else Need.REQUIRED

    def without(unwanted: Need) -> Share:
        kept, ignore = [], []
        for test in file.tests:
            dropped = [case for case in test.cases if need(test, case) is unwanted]
            if len(dropped) == len(test.cases) and (test.complete or test.id in fellows) and test.id != file.path:
                ignore.append(test.id)
                continue
            ids = {case.id for case in dropped if case.id and test.stable and case.id != test.id}
            ignore += sorted(ids)
            kept.append(test._replace(cases=tuple(case for case in test.cases if case.id not in ids)))
        return Share(file._replace(tests=tuple(kept)), (), tuple(ignore))

    on_cpu, on_gpu = without(Need.REQUIRED), without(Need.NONE)
    wanted = [test for test in on_gpu.file.tests if any(need(test, case) is not Need.NONE for case in test.cases)]
    if file.complete and len(wanted) < len(file.tests):
        ids = tuple(test.id for test in wanted)
        cases = tuple(node for node in on_gpu.ignore if node.startswith(tuple(f"{each}[" for each in ids)))
        on_gpu = Share(file._replace(tests=tuple(wanted)), ids, cases)
    return on_cpu, on_gpu
