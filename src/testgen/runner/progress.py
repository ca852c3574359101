"""Live progress on stderr: a line a case in a log, and a bar with the failures above it on a terminal."""

from __future__ import annotations

import sys
from contextlib import suppress

from testgen.runner.results import Result, Status


def say(text: str) -> None:
    """A closed terminal or pipe must not stop the tear-down."""
    if text:
        with suppress(OSError):
            print(text.removesuffix("\n"), file=sys.stderr, flush=True)


class Progress:
    def __init__(self, label: str, total: int) -> None:
        self._total = total
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(desc=label, total=total, unit="case", leave=False)

    def show(self, result: Result, done: int, again: bool = False) -> None:
        attempt = result.attempts[-1]
        status = Status.FLAKY if result.status is Status.FLAKY else attempt.status
        note = f"{attempt.seconds:.2f} s" + (", will rerun" if again else "")
        line = f"[{done:{len(str(self._total))}}/{self._total}] {status.value:9} {result.id} ({note})"
        if self._bar is None:
            say(line)
            return
        with suppress(OSError):
            self._bar.update(done - self._bar.n)
            if result.failures:
                self._bar.write(line, file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            with suppress(OSError):
                self._bar.close()
