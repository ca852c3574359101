"""Decides which worker gets which task.

Neighbouring files import the same modules, and each worker evaluates those for itself. So a worker keeps to a stretch
of the tasks, and one that has none left takes the far half of the longest.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable


class Dealer:
    def __init__(self, count: int, urgent: int) -> None:
        """The first tasks are `urgent`: they go to whoever is free, before any other."""
        self._urgent = deque(range(urgent))
        self._unclaimed = range(urgent, count)
        self._stretches: dict[Hashable, range] = {}

    def __bool__(self) -> bool:
        return bool(self._urgent or self._unclaimed or any(self._stretches.values()))

    def deal(self, worker: Hashable) -> int:
        """The position of its next task. There must be one left."""
        if self._urgent:
            return self._urgent.popleft()
        stretch = self._stretches.get(worker) or self._claim()
        self._stretches[worker] = stretch[1:]
        return stretch[0]

    def take_back(self, task: int) -> None:
        self._urgent.appendleft(task)

    def _claim(self) -> range:
        if self._unclaimed:
            stretch, self._unclaimed = self._unclaimed, range(0)
            return stretch
        owner, longest = max(self._stretches.items(), key=lambda entry: len(entry[1]))
        middle = len(longest) // 2
        self._stretches[owner] = longest[:middle]
        return longest[middle:]
