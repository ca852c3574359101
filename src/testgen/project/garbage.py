"""Decides when Python's cycle collector runs."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For work that makes millions of records and no garbage, where looking for cycles would double the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Sweeper:
    """Collects between tasks, when their garbage is dead, and only once memory has grown enough to repay the cost."""

    GROWTH = 700_000

    def __init__(self) -> None:
        self._start = self._kept = sys.getallocatedblocks()

    def sweep(self, now: bool = False) -> int:
        """How many blocks of memory were gained since the start, as of the last collection."""
        if now or sys.getallocatedblocks() > self._kept + self.GROWTH + (self._kept - self._start) // 3:
            gc.collect()
            self._kept = sys.getallocatedblocks()
        return self._kept - self._start
