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
    """Collects between tasks, when their garbage is dead, and only once memory has grown enough to repay the cost.

    What survives is mostly syntax and evaluated modules, which stay. So it is frozen, and not looked at again.
    """

    GROWTH = 1_000_000
    WITHIN_A_TASK = 2_000_000
    """A task that makes this many objects is not left to pile up garbage until it ends."""

    def __init__(self) -> None:
        gc.freeze()
        gc.set_threshold(self.WITHIN_A_TASK)
        gc.enable()
        self._start = self._kept = sys.getallocatedblocks()

    def sweep(self, everything: bool = False) -> int:
        """How many blocks of memory were gained since the start, as of the last collection."""
        if everything:
            gc.unfreeze()
        if everything or sys.getallocatedblocks() > self._kept + self.GROWTH:
            gc.collect()
            gc.freeze()
            self._kept = sys.getallocatedblocks()
        return self._kept - self._start
