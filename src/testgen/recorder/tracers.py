"""Tells which functions have run since it was last asked.

coverage.py follows lines, and takes the one tracing hook that pytest-cov needs too. These follow only calls, through
hooks that it leaves free. docs/benchmarks.md has their cost.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, Protocol

import pytest

from testgen.recorder.naming import UNSEEN

Namer = Callable[[CodeType], tuple[str, ...]]


class Tracer(Protocol):
    def take(self) -> set[str]:
        """The names of what has started or resumed, in any thread."""

    def stop(self) -> None: ...


def start_tracer(name: Namer) -> Tracer:
    return _Monitor(name) if sys.version_info >= (3, 12) else _Profiler(name)


class _Monitor:
    """Each function reports once and is then silent until it is taken, so a hot loop runs at full speed.

    One tool finds each function, once. A second watches only those that have names, and is rearmed one by one:
    `restart_events` would also wake the hundreds of pytest's own that run for every test.
    """

    def __init__(self, name: Namer) -> None:
        self._name = name
        self._monitoring: Any = vars(sys)["monitoring"]
        monitoring = self._monitoring
        self._names: dict[int, tuple[str, ...]] = {}
        self._watched: list[CodeType] = []
        """They are kept alive, since they are known by `id`; hashing a code object is slow."""
        self._fired: list[CodeType] = []
        free = [tool for tool in (4, 3, 5, 2) if monitoring.get_tool(tool) is None]
        if len(free) < 2:
            raise pytest.UsageError("testgen: recording needs two tools of sys.monitoring, and others have taken them")
        self._finder, self._watcher = free[:2]
        self._events = monitoring.events.PY_START | monitoring.events.PY_RESUME
        for tool in free[:2]:
            monitoring.use_tool_id(tool, "testgen")
        monitoring.register_callback(self._finder, monitoring.events.PY_START, self._on_first_start)
        for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
            monitoring.register_callback(self._watcher, event, self._on_run)
        monitoring.set_events(self._finder, monitoring.events.PY_START)

    def _on_first_start(self, code: CodeType, offset: int) -> object:
        if names := self._name(code):
            self._names[id(code)] = names
            self._watched.append(code)
            self._fired.append(code)
        return self._monitoring.DISABLE

    def _on_run(self, code: CodeType, offset: int) -> object:
        self._fired.append(code)
        return self._monitoring.DISABLE

    def take(self) -> set[str]:
        found: set[str] = set()
        set_events = self._monitoring.set_local_events
        for _ in range(len(self._fired)):  # other threads may add to it meanwhile
            code = self._fired.pop(0)
            found.update(self._names[id(code)])
            set_events(self._watcher, code, 0)
            set_events(self._watcher, code, self._events)
        return found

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
        self._names: dict[int, tuple[CodeType, tuple[str, ...]]] = {}
        self._in_threads: dict[int, CodeType] = {}
        self._profile = cProfile.Profile(subcalls=False, builtins=False)
        self._hook = self._on_thread_event
        threading.setprofile(self._hook)
        self._profile.enable()

    def _on_thread_event(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self._in_threads[id(frame.f_code)] = frame.f_code

    def take(self) -> set[str]:
        hooks: tuple[object, object] = sys.getprofile(), threading.getprofile()
        displaced = hooks != (self._profile, self._hook)
        self._profile.disable()  # only now does it count the calls that have not returned
        in_threads, self._in_threads = self._in_threads, {}
        codes = [entry.code for entry in self._profile.getstats()] + list(in_threads.values())
        self._profile.clear()
        found = {UNSEEN} if displaced else set()
        known = self._names
        for code in codes:
            if id(code) not in known and isinstance(code, CodeType):
                known[id(code)] = code, self._name(code)
            found.update(known[id(code)][1])
        self._profile.enable()
        return found

    def stop(self) -> None:
        self._profile.disable()
        threading.setprofile(None)
