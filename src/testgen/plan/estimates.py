"""How long each case takes in one step: measured where it can be, and otherwise estimated."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable
from functools import cached_property

from testgen.plan.durations import EVERY_LANE, Durations
from testgen.runtime.ids import enclosing_ids, file_of, without_parameters

UNTIMED_SECONDS = 0.1
"""Where nothing at all is timed."""
SLOW_FACTOR = 100


class Timings:
    def __init__(self, durations: Durations, label: str, slow: Iterable[str] = (), sparse: bool = False) -> None:
        """A few untimed files are likely typical, or never collected. With `sparse` timings they are a fair sample."""
        self._sparse = sparse
        self.cases: dict[str, float] = {}
        for source in (EVERY_LANE, label.rpartition("/")[0], label):
            self.cases.update(durations.get(source, {}))
        self._own = durations.get(label, {})
        self._slow = {node_id: place for place, node_id in enumerate(dict.fromkeys(slow))}
        self._estimates: dict[str, float] = {}

    def seconds(self, node_id: str) -> float:
        measured = self.cases.get(node_id)
        return self.estimate(node_id) if measured is None else measured

    def estimate(self, node_id: str) -> float:
        """For one case: its test's mean, or its file's median, or the step's median or mean."""
        if self._slow and self.slow_places([node_id]):
            return self._mean * SLOW_FACTOR
        test = without_parameters(node_id)
        if test not in self._estimates:
            times = self.times_of(test)
            self._estimates[test] = statistics.fmean(times) if times else self._file_median(file_of(test))
        return self._estimates[test]

    def slow_places(self, ids: Iterable[str]) -> dict[str, int]:
        """Where the list of slow tests names these cases, or something that holds them, if they have no timing."""
        untimed = (node_id for node_id in ids if node_id not in self.cases) if self._slow else ()
        return {node: self._slow[outer] for node in untimed for outer in enclosing_ids(node) if outer in self._slow}

    def cases_of(self, test_id: str) -> list[str]:
        return self._by_test.get(test_id, [])

    def times_of(self, test_id: str) -> list[float]:
        return [self.cases[node_id] for node_id in self.cases_of(test_id)]

    @cached_property
    def own_files(self) -> set[str]:
        """Those that were timed in this very step, which therefore runs them."""
        return set(map(file_of, self._own))

    def tests_in(self, path: str) -> list[str]:
        return self._by_file.get(path, [])

    def _file_median(self, path: str) -> float:
        if path not in self._estimates:
            times = [seconds for test in self.tests_in(path) for seconds in self.times_of(test)]
            self._estimates[path] = statistics.median(times) if times else self._typical
        return self._estimates[path]

    @cached_property
    def _typical(self) -> float:
        return statistics.median(self.cases.values()) if self.cases and not self._sparse else self._mean

    @cached_property
    def _mean(self) -> float:
        return statistics.fmean(self.cases.values()) if self.cases else UNTIMED_SECONDS

    @cached_property
    def _by_test(self) -> dict[str, list[str]]:
        tests: dict[str, list[str]] = {}
        for test, ids in itertools.groupby(self.cases, without_parameters):
            tests.setdefault(test, []).extend(ids)
        return tests

    @cached_property
    def _by_file(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for test in sorted(self._by_test):
            files.setdefault(file_of(test), []).append(test)
        return files
