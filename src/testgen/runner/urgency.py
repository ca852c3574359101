"""Puts first the tests that are likeliest to fail: those that failed last time, then those nearest to the change."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from testgen.records.runs import Ending, Run
from testgen.runner.batches import units
from testgen.runner.journal import Item
from testgen.runtime.ids import without_parameters

_FAILED_LAST_TIME = -1


class Urgency:
    """A lower number goes first. With no record, all are equal."""

    def __init__(self, runs: Sequence[Run], label: str, distances: Mapping[str, int]) -> None:
        own = [run for run in runs if run.label == label] or runs
        last = {case.id: case.outcome for run in own for case in run.cases if case.outcome is not Ending.NOT_RUN}
        self._failed = {node_id for node_id, outcome in last.items() if outcome in (Ending.FAILED, Ending.CRASHED)}
        self._distances = distances if runs else {}

    def of(self, items: Iterable[Item]) -> float:
        return min(
            _FAILED_LAST_TIME if item.id in self._failed else self._distances.get(without_parameters(item.id), math.inf)
            for item in items
        )

    def sorted_items(self, items: Sequence[Item]) -> list[Item]:
        """Groups keep their order. After the failures, files and classes stay whole, to share their fixtures."""
        if not (self._failed or self._distances):
            return list(items)
        ranked = [(self.of(unit), unit) for unit in units(items)]
        first = [item for rank, unit in ranked if rank == _FAILED_LAST_TIME for item in unit]
        rest = [(rank, unit) for rank, unit in ranked if rank != _FAILED_LAST_TIME]
        nearest: dict[str, tuple[float, int]] = {}
        for place, (rank, unit) in enumerate(rest):
            for holder in _holders(unit[0]):
                nearest[holder] = min(nearest.get(holder, (rank, place)), (rank, place))
        rest.sort(key=lambda entry: [nearest[holder] for holder in _holders(entry[1][0])])
        return first + [item for _, unit in rest for item in unit]


def _holders(item: Item) -> list[str]:
    """The ids of its file, its classes and its test."""
    names = item.test.split("::")
    return ["::".join(names[:length]) for length in range(1, len(names) + 1)]
