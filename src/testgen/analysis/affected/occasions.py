"""What ran together. An occasion is one test, one import, or all that ran outside them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.reach import TestSet, members, union
from testgen.records.runs import Run

OccasionSet = int
"""Its low bits are a `TestSet`. Above them is one for each file that was loaded."""

_WORKERS = 8
"""Of a run, since a record does not count them. With more, `are_few` would hold for functions that are only rare."""

SESSION = ""
"""In place of a file: what hooks ran."""


class Occasions:
    """`in_cases` has the tests that used each function or file themselves, and `orders` each run's tests by rank."""

    def __init__(
        self, graph: Graph, runs: Sequence[Run], in_cases: Mapping[str, TestSet], orders: Sequence[Mapping[str, int]]
    ) -> None:
        self._graph, self._orders = graph, orders
        self._loads: defaultdict[str, set[str]] = defaultdict(set)
        for run in runs:
            for file, used in (*run.loading.items(), (SESSION, run.session)):
                self._loads[file].update(used)
        self._bits = {file: 1 << position for position, file in enumerate(self._loads, len(graph.order))}
        self.session = self._bits.get(SESSION, 0)
        self._of = dict(in_cases)
        for file, names in self._loads.items():
            for name in names:
                self._of[name] = self.of(name) | self._bits[file]

    def of(self, name: str) -> OccasionSet:
        return self._of.get(name, 0)

    @property
    def used(self) -> list[str]:
        return list(self._of)

    def own_tests(self, occasions: OccasionSet) -> TestSet:
        return occasions & self._graph.everything

    def files(self, occasions: OccasionSet) -> list[str]:
        return list(members(list(self._bits), occasions >> len(self._graph.order)))

    def tests_of(self, file: str) -> TestSet:
        """Any test may use a module that was loaded though none is known to import it."""
        return self._graph.reach(file) or self._graph.everything

    def importers(self, occasions: OccasionSet) -> TestSet:
        return union(map(self.tests_of, self.files(occasions)))

    def tests(self, occasions: OccasionSet) -> TestSet:
        return self.own_tests(occasions) | self.importers(occasions)

    def are_few(self, occasions: OccasionSet) -> bool:
        """Whether they could be one for each process."""
        return occasions.bit_count() <= _WORKERS * len(self._orders)

    def first(self, occasions: OccasionSet) -> OccasionSet:
        """Those of them that may have been the earliest in their process."""
        imports = occasions & ~self._graph.everything
        if imports & ~self._late:
            return imports
        tests = list(self._graph.members(occasions))
        ranked = (
            min((each for each in tests if each in order), key=order.__getitem__, default="") for order in self._orders
        )
        return imports | union(1 << self._graph.order.index(test) for test in ranked if test)

    def after(self, occasions: OccasionSet) -> OccasionSet:
        """Those that may come after one of these. Most imports are over before the first test starts."""
        return -1 if self.files(occasions) else self._graph.everything | self._late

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
        return union(bit for file, bit in self._bits.items() if file not in seen)
