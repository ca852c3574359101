"""Shows how far a long job has come: a bar on a terminal, and a plain line now and then in a log."""

from __future__ import annotations

import heapq
import sys
import time
from typing import Any

_LINE_SECONDS = 15
_SLOW_SECONDS = 60
"""After a job that took longer, the slowest files are named."""
_SLOWEST_SHOWN = 5


class Progress:
    def __init__(self, what: str, total: int) -> None:
        self.what, self.total = what, total
        self._seconds: list[tuple[float, str]] = []
        self._started = self._last_line = time.monotonic()
        self._bar: Any = None
        if total > 1 and sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its thread would make forking unsafe
            self._bar = tqdm(desc=what, total=total, unit="file", delay=1, leave=False)

    def __enter__(self) -> Progress:
        return self

    def advance(self, name: str, seconds: float) -> None:
        self._seconds.append((seconds, name))
        if self._bar is not None:
            self._bar.update()

    def tick(self) -> None:
        now = time.monotonic()
        if self._bar is None and now - self._last_line >= _LINE_SECONDS:
            self._last_line = now
            done = f"{len(self._seconds):,} of {self.total:,} files"
            print(f"testgen: {self.what}: {done} after {now - self._started:.0f} s", file=sys.stderr, flush=True)

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if self._bar is not None:
            self._bar.close()
        if error is None and self.total > 1 and time.monotonic() - self._started > _SLOW_SECONDS:
            slowest = heapq.nlargest(_SLOWEST_SHOWN, self._seconds)
            listed = ", ".join(f"{name} ({seconds:.0f} s)" for seconds, name in slowest)
            print(f"testgen: {self.what} took longest on {listed}", file=sys.stderr)
