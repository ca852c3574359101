"""Waiting. Ctrl-C and SIGTERM become an exception that is raised only here, when every process is accounted for."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait

_TICK = 0.05
"""Seconds between looks at the children, unless one exits sooner."""
_DOZE = 0.005

_received: list[signal.Signals] = []
_bells: list[int] = []


class Interrupted(Exception):
    """The user or the CI system asked the run to stop."""


@contextmanager
def bell() -> Iterator[int]:
    """A pipe that gets a byte when a child exits, or when another signal is handled."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    earlier = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    try:
        yield reader
    finally:
        signal.set_wakeup_fd(earlier)
        signal.signal(signal.SIGCHLD, handler)
        os.close(reader)
        os.close(writer)


@contextmanager
def deferred_signals() -> Iterator[list[signal.Signals]]:
    """Yields the signals received so far."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = [signal.signal(number, lambda got, _: _received.append(signal.Signals(got))) for number in numbers]
    try:
        with bell() as reader:
            _bells.append(reader)
            yield _received
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
        _received.clear()
        _bells.clear()


def pause() -> None:
    if _received:
        raise Interrupted
    if wait(_bells, _TICK):
        os.read(_bells[0], 4096)


def doze() -> None:
    """A pause for cleaning up, which no signal cuts short."""
    time.sleep(_DOZE)


def wait_for(condition: Callable[[], object], seconds: float, rest: Callable[[], None] = pause) -> bool:
    """Whether the condition came to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        rest()
    return True
