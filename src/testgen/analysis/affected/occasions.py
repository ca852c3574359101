"""What ran together. An occasion is one test, one import, or all that ran outside them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.reach import TestSet, members, union
from testgen.analysis.graph.tests import unlisted
from testgen.records.runs import RecordedCase, Run

OccasionSet = int
"""Its low bits are a `TestSet`. Then come the recorded tests that the graph lacks, and the files that were loaded."""

_WORKERS = 8
"""Of a run, since a record does not count them. With more, `are_few` would hold for functions that are only rare."""

SESSION = ""
"""In place of a file: what hooks ran."""


class Occasions:
    def __init__(self, graph: Graph, runs: Sequence[Run]) -> None:
        self._graph = graph
        self.cases: defaultdict[str, list[RecordedCase]] = defaultdict(list)
        """By test."""
        self._ranks: list[dict[str, int]] = [{} for _ in runs]
        loads: defaultdict[str, set[str]] = defaultdict(set)
        for run, ranks in zip(runs, self._ranks, strict=True):
            for case in run.cases:
                test = self._test_of(case)
                self.cases[test].append(case)
                ranks.setdefault(test, len(ranks))
            for file, used in (*run.loading.items(), (SESSION, run.session)):
                loads[file].update(used)
        # A doctest, or a test that is gone, cannot be selected. But it may have filled a cache for those that can.
        self._tests = list(dict.fromkeys((*graph.order, *self.cases)))
        self.of_test = {test: 1 << position for position, test in enumerate(self._tests)}
        self._all_tests = (1 << len(self._tests)) - 1
        self._of_file = {file: 1 << position for position, file in enumerate(loads, len(self._tests))}
        self.session = self._of_file.get(SESSION, 0)
        self._of: defaultdict[str, OccasionSet] = defaultdict(int)
        for test, cases in self.cases.items():
            for name in set().union(*(case.used for case in cases)):
                self._of[name] |= self.of_test[test]
        for file, names in loads.items():
            for name in names:
                self._of[name] |= self._of_file[file]

    def _test_of(self, case: RecordedCase) -> str:
        path, separator, name = case.id.partition("::")
        test = path + separator + name.partition("[")[0]
        return unlisted(path) if test not in self._graph.tests and unlisted(path) in self._graph.tests else test

    def of(self, name: str) -> OccasionSet:
        return self._of.get(name, 0)

    @property
    def used(self) -> list[str]:
        return list(self._of)

    def own_tests(self, occasions: OccasionSet) -> TestSet:
        return occasions & self._graph.everything

    def files(self, occasions: OccasionSet) -> list[str]:
        return list(members(list(self._of_file), occasions >> len(self._tests)))

    def tests_of(self, file: str) -> TestSet:
        """Any test may use a module that was loaded though none is known to import it."""
        return self._graph.reach(file) or self._graph.everything

    def importers(self, occasions: OccasionSet) -> TestSet:
        return union(map(self.tests_of, self.files(occasions)))

    def tests(self, occasions: OccasionSet) -> TestSet:
        return self.own_tests(occasions) | self.importers(occasions)

    def are_few(self, occasions: OccasionSet) -> bool:
        """Whether they could be one for each process."""
        return occasions.bit_count() <= _WORKERS * len(self._ranks)

    def first(self, occasions: OccasionSet) -> OccasionSet:
        """Those of them that may have been the earliest in their process."""
        found = occasions & ~self._all_tests
        if not found & ~self._late:
            tests = list(members(self._tests, occasions))
            for ranks in self._ranks:
                if ranked := [test for test in tests if test in ranks]:
                    found |= self.of_test[min(ranked, key=ranks.__getitem__)]
        return found

    def after(self, occasions: OccasionSet) -> OccasionSet:
        """Those that may come after one of these. Most imports are over before the first test starts."""
        return -1 if occasions & ~self._all_tests else self._all_tests | self._late

    @cached_property
    def _late(self) -> OccasionSet:
        """The hooks, and the imports that collecting the tests does not cause."""
        graph = self._graph
        early = list(graph.names.sources.test_files.union(*graph.names.sources.plugins.values()))
        seen = set(early)
        for module in early:
            imported = {each for each, kind in graph.kinds.get(module, {}).items() if kind == "imports"}
            early += imported - seen
            seen |= imported
        return union(bit for file, bit in self._of_file.items() if file not in seen)
