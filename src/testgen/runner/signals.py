"""Turns Ctrl-C and SIGTERM into an exception that is raised only while waiting, when every process is accounted for."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

TICK = 0.005
"""Seconds between looks at the children: small beside the start-up of even a forked one."""

_received: list[signal.Signals] = []


class Interrupted(Exception):
    """The user or the CI system asked the run to stop."""


@contextmanager
def deferred_signals() -> Iterator[list[signal.Signals]]:
    """Yields the signals received so far."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = [signal.signal(number, lambda got, _: _received.append(signal.Signals(got))) for number in numbers]
    try:
        yield _received
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
        _received.clear()


def pause() -> None:
    if _received:
        raise Interrupted
    doze()


def doze() -> None:
    """A pause for cleaning up, which no signal cuts short."""
    time.sleep(TICK)


def wait_for(condition: Callable[[], object], seconds: float, rest: Callable[[], None] = pause) -> bool:
    """Whether the condition came to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        rest()
    return True
