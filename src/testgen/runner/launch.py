"""The two ways to start pytest: in a fresh interpreter, or from the fork server."""

from __future__ import annotations

import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Protocol

from testgen.runner.journal import read_output
from testgen.runner.processes import Poll, Process, describe_exit, spawn
from testgen.runner.results import StepFailure
from testgen.runner.signals import pause, wait_for


class Launcher(Protocol):
    def launch(self, arguments: Sequence[str], variables: Mapping[str, str], log: Path) -> Process:
        """Start pytest with these arguments and variables, beside the step's."""


@dataclass(frozen=True)
class Fresh:
    arguments: Sequence[str]
    cwd: Path
    env: Mapping[str, str]

    def launch(self, arguments: Sequence[str], variables: Mapping[str, str], log: Path) -> Process:
        command = [sys.executable, "-m", "pytest", *arguments, *self.arguments]
        return spawn(command, self.cwd, {**self.env, **variables}, log)


class Forked:
    """The server preloads in the background until the first child is asked for."""

    def __init__(self, fresh: Fresh, modules: Sequence[str], log: Path, limit: float) -> None:
        self._arguments = list(fresh.arguments)
        self._log = log
        self._limit = limit
        self._statuses: dict[int, int] = {}
        self._ready = False
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-m", "testgen.runner.fork_server", str(theirs.fileno())]
            self._server = spawn(command, fresh.cwd, fresh.env, log, [theirs.fileno()])
        self._pipe.send((self._arguments, modules))

    def launch(self, arguments: Sequence[str], variables: Mapping[str, str], log: Path) -> Process:
        def start(tag: Mapping[str, str]) -> tuple[int, Poll]:
            self._pipe.send(([*arguments, *self._arguments], {**variables, **tag}, str(log)))
            while (pid := self._receive()) is None:
                pass
            self._statuses.pop(pid, None)
            return pid, lambda: self._poll(pid)

        try:
            if not self._ready:
                if not wait_for(self._pipe.poll, self._limit):
                    raise self._failure(f"was still preloading after {self._limit:g} s; raise startup-timeout")
                self._receive()
                self._ready = True
            return Process(start)
        except (EOFError, ConnectionError):
            while (status := self._server.poll()) is None:
                pause()
            raise self._failure(describe_exit(status)) from None

    def close(self) -> None:
        self._server.kill()
        self._pipe.close()

    def _receive(self) -> int | None:
        """The pid of a new child, or None if the news was of an exit."""
        pid, status = self._pipe.recv()
        if status is None:
            return int(pid)
        self._statuses[pid] = status
        return None

    def _poll(self, pid: int) -> int | None:
        with suppress(EOFError, ConnectionError):
            while self._pipe.poll():
                self._receive()
            return self._statuses.get(pid)
        return self._statuses.get(pid, -signal.SIGKILL)  # with the server gone, the child is given up and killed

    def _failure(self, message: str) -> StepFailure:
        return StepFailure("fork server", message, read_output(self._log))
