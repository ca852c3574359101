"""The two ways to start pytest on a job: in a fresh interpreter, or from the fork server."""

from __future__ import annotations

import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Protocol

from testgen.runner.journal import OUTPUT, ServeJob, read_output, write_job
from testgen.runner.processes import Poll, Process, describe_exit, spawn
from testgen.runner.results import StepFailure
from testgen.runner.signals import pause, wait_for


class Launcher(Protocol):
    def launch(self, folder: Path, variables: Mapping[str, str]) -> Process:
        """Start pytest on the job in this folder, with these variables beside the step's."""


@dataclass(frozen=True)
class Fresh:
    arguments: Sequence[str]
    cwd: Path
    env: Mapping[str, str]

    def launch(self, folder: Path, variables: Mapping[str, str], keep: Sequence[int] = ()) -> Process:
        command = [sys.executable, "-m", "pytest", "-p", "testgen.runner.plugin", f"--testgen-job={folder}"]
        return spawn([*command, *self.arguments], self.cwd, {**self.env, **variables}, folder / OUTPUT, keep)


class Forked:
    """The server preloads in the background until the first child is asked for.

    It sends a pid with None when it is ready and when it has forked, and with a status when a child has exited.
    """

    def __init__(self, fresh: Fresh, modules: Sequence[str], scratch: Path, limit: float) -> None:
        self._limit = limit
        self._statuses: dict[int, int] = {}
        self._ready = False
        self._pipe, theirs = Pipe()
        with theirs:
            self._folder = write_job(scratch, ServeJob(theirs.fileno(), modules))
            self._server = fresh.launch(self._folder, {}, [theirs.fileno()])

    def launch(self, folder: Path, variables: Mapping[str, str]) -> Process:
        def start(tag: Mapping[str, str]) -> tuple[int, Poll]:
            self._pipe.send((str(folder), {**variables, **tag}))
            while (pid := self._receive()) is None:
                pass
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
            self._statuses.pop(pid, None)  # that of an earlier child with this number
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
        return StepFailure("fork server", message, read_output(self._folder / OUTPUT))
