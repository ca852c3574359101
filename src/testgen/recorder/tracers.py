"""Tells which functions have run since it was last asked.

coverage.py follows lines, and takes the one tracing hook that pytest-cov needs too. These follow only calls, through
hooks that it leaves free. docs/benchmarks.md has their cost.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from threading import get_ident
from types import CodeType, FrameType
from typing import Any, Protocol

import pytest

from testgen.recorder.naming import UNSEEN

Namer = Callable[[CodeType], tuple[str, ...]]
_identity = object.__hash__
"""A code object's own hash is slow, and `id` calls every audit hook."""
_CALLS_BEFORE_SILENCE = 20
"""Rearming a function costs about as much as hearing of this many calls."""


class Tracer(Protocol):
    def take(self) -> set[str]:
        """The names of what has started or resumed, in any thread."""

    def listen(self, is_on: bool) -> None:
        """It may ignore this thread's calls while it is off."""

    def stop(self) -> None: ...


def start_tracer(name: Namer) -> Tracer:
    return _Monitor(name) if sys.version_info >= (3, 12) else _Profiler(name)


class _Monitor:
    """A function reports a few times and is then silent until it is taken, so a hot loop runs at full speed.

    One tool finds each function, once. A second watches only those that have names, and is rearmed one by one:
    `restart_events` would also wake the hundreds of pytest's own that run for every test.
    """

    def __init__(self, name: Namer) -> None:
        self._name = name
        self._monitoring: Any = vars(sys)["monitoring"]
        monitoring = self._monitoring
        self._names: dict[int, tuple[str, ...]] = {}
        """By `_identity`, as is the next."""
        self._calls: dict[int, int] = {}
        self._watched: list[CodeType] = []
        self._silenced: list[CodeType] = []
        free = [tool for tool in (4, 3, 5, 2) if monitoring.get_tool(tool) is None]
        if len(free) < 2:
            raise pytest.UsageError("testgen: recording needs two tools of sys.monitoring, and others have taken them")
        self._finder, self._watcher = free[:2]
        self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
        for tool in free[:2]:
            monitoring.use_tool_id(tool, "testgen")
        monitoring.register_callback(self._finder, monitoring.events.PY_START, self._on_first_start)
        for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
            monitoring.register_callback(self._watcher, event, self._listener())
        monitoring.set_events(self._finder, monitoring.events.PY_START)

    def _on_first_start(self, code: CodeType, offset: int) -> object:
        if names := self._name(code):
            self._names[_identity(code)] = names
            self._watched.append(code)
            self._calls[_identity(code)] = 1
            self._monitoring.set_local_events(self._watcher, code, self._events)
        return self._monitoring.DISABLE

    def _listener(self) -> Callable[[CodeType, int], object]:
        """A closure is called faster than a method."""
        calls, silenced, thread, disable = self._calls, self._silenced, get_ident(), self._monitoring.DISABLE

        def on_run(code: CodeType, offset: int) -> object:
            key = _identity(code)
            calls[key] = count = calls.get(key, 0) + 1
            # Another thread could silence it just after it was rearmed.
            if count > _CALLS_BEFORE_SILENCE and get_ident() == thread:
                silenced.append(code)
                return disable
            return None

        return on_run

    def take(self) -> set[str]:
        found: set[str] = set()
        # One by one, since another thread may still be adding to it.
        for key in list(self._calls):
            del self._calls[key]
            found.update(self._names[key])
        while self._silenced:
            code = self._silenced.pop()
            self._monitoring.set_local_events(self._watcher, code, 0)
            self._monitoring.set_local_events(self._watcher, code, self._events)
        return found

    def listen(self, is_on: bool) -> None:
        """Only the repository's calls cost anything, so there is nothing to save."""

    def stop(self) -> None:
        self._monitoring.set_events(self._finder, 0)
        for code in self._watched:
            self._monitoring.set_local_events(self._watcher, code, 0)
        for tool in (self._finder, self._watcher):
            self._monitoring.free_tool_id(tool)


class _Profiler:
    """Before Python 3.12. The standard profiler is the one hook on calls that is written in C."""

    def __init__(self, name: Namer) -> None:
        import cProfile

        self._name = name
        self._seen: dict[int, object] = {}
        """By `_identity`, as are the next two. It keeps each alive, so that no other takes its place."""
        self._names: dict[int, tuple[str, ...]] = {}
        self._in_threads: dict[int, CodeType] = {}
        self._profile = cProfile.Profile(subcalls=False, builtins=False)
        self._hook = self._on_thread_event
        self._is_on = True
        threading.setprofile(self._hook)
        self._profile.enable()

    def _on_thread_event(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            code = frame.f_code
            self._in_threads[_identity(code)] = code

    def take(self) -> set[str]:
        hooks: tuple[object, object] = sys.getprofile(), threading.getprofile()
        displaced = hooks != (self._profile if self._is_on else None, self._hook)
        self._profile.disable()  # only now does it count the calls that have not returned
        in_threads, self._in_threads = self._in_threads, {}
        codes = [entry.code for entry in self._profile.getstats()]
        self._profile.clear()
        # Most are pytest's own, and the same for every test, so they are sorted out by whole sets.
        by_key = {**dict(zip(map(_identity, codes), codes, strict=True)), **in_threads}
        for key in set(by_key).difference(self._seen):
            code = self._seen[key] = by_key[key]
            if isinstance(code, CodeType) and (names := self._name(code)):
                self._names[key] = names
        found = {name for key in by_key.keys() & self._names.keys() for name in self._names[key]}
        if displaced:
            found.add(UNSEEN)
        self.listen(self._is_on)
        return found

    def listen(self, is_on: bool) -> None:
        self._is_on = is_on
        if is_on:
            self._profile.enable()
        else:
            self._profile.disable()

    def stop(self) -> None:
        self._profile.disable()
        threading.setprofile(None)
