"""Follows one process, and bills what it uses of the repository to the case, fixture or import that is under way."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pytest

from testgen.recorder.checkout import Checkout
from testgen.recorder.importlib_bootstrap import around_imports
from testgen.recorder.naming import UNSEEN, Names
from testgen.recorder.processes import Children, read_by_tool
from testgen.recorder.tracers import start_tracer

_SPAWNING = ("subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system", "os.exec")
_LISTING = ("os.listdir", "os.scandir")
_EVENTS = frozenset({"open", "sys.setprofile", *_SPAWNING, *_LISTING})
_MACHINERY = re.compile(r"importlib\._bootstrap|importlib.metadata|\b_pytest\b")
"""These read the repository in order to load it, which is no use of its data."""


class Usage:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self.names = Names(checkout)
        self.session: set[str] = set()
        self.loading: dict[str, set[str]] = {}
        self._accounts = [self.session]
        """Innermost last."""
        self._cases_open = 0
        self._imports_open = 0
        self._imports_in_threads: list[set[str]] = []
        self._thread = threading.get_ident()
        self._is_tracing = True
        self._is_switching = False
        self._is_stopped = False
        self._children = Children()
        self._patch = pytest.MonkeyPatch()
        around_imports(self._patch, self._importing)
        self._tracer = start_tracer(self.names.of)
        events, on_event = _EVENTS, self._on_event

        def audit(event: str, arguments: tuple[Any, ...]) -> None:  # a function is called faster than a method
            if event in events:
                on_event(event, arguments)

        sys.addaudithook(audit)

    def stop(self) -> None:
        if not self._is_stopped:
            self._settle()
            self._is_stopped = True  # an audit hook cannot be removed
            self._tracer.stop()
            self._patch.undo()

    def set_tracing(self, is_on: bool) -> None:
        if is_on != self._is_tracing and not self._is_stopped:
            self._is_tracing = is_on
            self._is_switching = True
            self._tracer.listen(is_on)
            self._is_switching = False

    @contextmanager
    def tracing(self, is_on: bool) -> Iterator[None]:
        before = self._is_tracing
        self.set_tracing(is_on)
        try:
            yield
        finally:
            self.set_tracing(before)

    @contextmanager
    def billed_to(self, account: set[str]) -> Iterator[None]:
        """What is used meanwhile goes to this account, and not to the one that was open."""
        self._settle()
        self._accounts.append(account)
        try:
            yield
        finally:
            self._settle()
            self._accounts.pop()

    def start_test_code(self) -> set[str]:
        """Opens an account for a case or a shared fixture. It will include the accounts that are opened inside it."""
        # A pool or a server that something earlier started may work for this one too.
        account = {UNSEEN} if self._children.any_alive() else set()
        self._settle()
        self._accounts.append(account)
        self._cases_open += 1
        return account

    def end_test_code(self) -> None:
        self._settle()
        account = self._accounts.pop()
        self._cases_open -= 1
        if threading.active_count() > 1:
            account.update(self._running_in_threads())
        if self._cases_open:
            self._accounts[-1].update(account)

    @contextmanager
    def _importing(self, origin: str) -> Iterator[None]:
        accounts = [self.loading.setdefault(path, set()) for path in self._checkout.sources_of(origin)]
        if not accounts:
            yield
        elif threading.get_ident() == self._thread:
            used: set[str] = set()
            if self._cases_open:
                accounts.append(self._accounts[-1])
            self._imports_open += 1
            try:
                with self.tracing(True), self.billed_to(used):
                    yield
            finally:
                self._imports_open -= 1
                for account in accounts:
                    account.update(used)
        else:
            # The tracer is not this thread's to ask, so the import is billed all that goes on around it.
            self._imports_in_threads += accounts
            yield

    def _settle(self) -> None:
        self._is_switching = True
        used = self._tracer.take()
        self._is_switching = False
        self._accounts[-1].update(used)
        self._children.may_be_new |= UNSEEN in used
        while self._imports_in_threads:
            self._imports_in_threads.pop().update(used)

    def _running_in_threads(self) -> Iterator[str]:
        """A thread's loop may have started long before, and makes no call of its own function."""
        for thread, frame in sys._current_frames().items():
            while thread != self._thread and frame is not None:
                yield from self.names.of(frame.f_code)
                frame = frame.f_back  # type: ignore[assignment]

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_stopped or self._is_switching:
            return
        account = self._accounts[-1]
        if event == "sys.setprofile":
            if sys.version_info < (3, 12) and threading.get_ident() == self._thread:
                account.add(UNSEEN)
        elif event in _SPAWNING:
            read = self._read_by_child(event, arguments)
            account.update([UNSEEN] if read is None else read)
            self._children.may_be_new |= read is None
        elif not isinstance(arguments[0], int) and not _MACHINERY.search(sys._getframe(2).f_code.co_filename):
            with suppress(Exception):  # a test may have replaced anything in `os`, and must not fail here
                account.update(self._read_by(event, arguments))

    def _read_by_child(self, event: str, arguments: tuple[Any, ...]) -> list[str] | None:
        if event in ("subprocess.Popen", "os.posix_spawn"):
            program, words, *others = arguments
            with suppress(Exception):
                return read_by_tool(self._checkout, program, words, others[0] if event == "subprocess.Popen" else None)
        return None

    def _read_by(self, event: str, arguments: tuple[Any, ...]) -> list[str]:
        path = os.fsdecode(arguments[0] or ".")
        if event in _LISTING:
            folder = self._checkout.folder_at(path)
            is_discovery = self._accounts[-1] is self.session  # pytest is looking for conftest files
            return [f"{folder}/"] if folder and not is_discovery else []
        # While a module is loaded, its source is read for assertions, warnings and decorators.
        if arguments[2] & os.O_WRONLY or (path.endswith(".py") and (self._imports_open or not self._cases_open)):
            return []
        return list(filter(None, [self._checkout.file_at(path)]))
