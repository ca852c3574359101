"""One pytest process, watched from outside: what it is doing, whether it is overdue, and how it ended."""

from __future__ import annotations

import math
import os
import re
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from testgen.runner import journal
from testgen.runner.journal import Event, Finished, Follower, Job, Started, read_output, section
from testgen.runner.launch import Launcher
from testgen.runner.processes import describe_exit
from testgen.runner.results import Attempt, Status
from testgen.runner.signals import doze, wait_for

_STACK_SECONDS = 3
_PYTEST_FRAME = re.compile(r'^  File "(.*/(_pytest|pluggy|pytest|testgen/runner)/.*|<frozen .*>)".*\n', re.MULTILINE)


class Limits(NamedTuple):
    test: float = math.inf
    startup: float = math.inf
    """For each stretch outside a test: starting, collecting one file, and exiting."""


@dataclass
class _Running:
    start: Started
    since: float
    failures: str = ""


class Child:
    def __init__(
        self, launcher: Launcher, job: Job, scratch: Path, limits: Limits, variables: Mapping[str, str] | None = None
    ) -> None:
        self.folder = journal.write_job(scratch, job)
        self.process = launcher.launch(self.folder, variables or {})
        self.ended = False
        self.status: int | None = None
        """None if it was killed as overdue."""
        self.collecting: str | None = None
        self._limits = limits
        self._events = Follower(self.folder / journal.EVENTS)
        self._running: dict[int, _Running] = {}
        self._heard = time.monotonic()

    def poll(self) -> list[Event]:
        """What has happened since the last call. A case that crashed or hung gets its `Finished` here."""
        status = self.process.poll()  # first, so that no event comes after it
        events = self.read()
        now = time.monotonic()
        overdue = [running for running in self._running.values() if now - running.since > self._limits.test]
        if status is not None:
            self._end(status)
            how = f"the process {describe_exit(status)} before the test finished"
            events += [self._blame(running, Status.CRASHED, how) for running in list(self._running.values())]
        elif overdue or (not self._running and now - self._heard > self._limits.startup):
            self._dump_stack(overdue[0].start.pid if overdue else self.process.pid)
            self._end(None)
            how = f"still running after {self._limits.test:g} s"
            events += [self._blame(running, Status.TIMED_OUT, how) for running in overdue[:1]]
        return events

    def read(self) -> list[Event]:
        events: list[Event] = []
        for event in journal.parse_events(self._events.read()):
            self._heard = time.monotonic()
            events.append(event)
            match event:
                case journal.Collecting(collector):
                    self.collecting = collector
                case Started(number):
                    self._running[number] = _Running(event, self._heard)
                case journal.Failing(number, details):
                    self._running[number].failures += details
                case Finished(number):
                    del self._running[number]
                case journal.WorkerDown(worker):
                    lost = [running for running in self._running.values() if running.start.worker == worker]
                    events += [self._blame(running, Status.CRASHED, f"worker {worker} died") for running in lost]
        return events

    def ending(self, when: str) -> Attempt:
        """Its end as a failure, when no test was running."""
        details = self._evidence("*", 0)
        if self.status is None:
            message = f"the process hung {when} (startup-timeout is {self._limits.startup:g} s)"
            return Attempt(Status.TIMED_OUT, message, details)
        return Attempt(Status.CRASHED, f"the process {describe_exit(self.status)} {when}", details)

    def output(self, start: int = 0) -> str:
        return read_output(self.folder / journal.OUTPUT, start)

    def discard(self) -> None:
        """Delete its files, but for its coverage data and its record."""
        for file in self.folder.iterdir():
            if not file.name.startswith((journal.COVERAGE, journal.RECORD)):
                file.unlink()

    def _end(self, status: int | None) -> None:
        self.process.kill()
        self.ended, self.status = True, status

    def _dump_stack(self, pid: int) -> None:
        """The plugin has faulthandler answer this signal, which works even when native code holds the GIL."""
        stack = self.folder / journal.STACK
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGQUIT)
            wait_for(lambda: stack.stat().st_size, _STACK_SECONDS, doze)
            time.sleep(0.1)  # it is written a few bytes at a time

    def _blame(self, running: _Running, status: Status, message: str) -> Finished:
        start = self._running.pop(running.start.number).start
        details = running.failures + self._evidence(str(start.pid), start.offset)
        return Finished(start.number, Attempt(status, message, details, time.monotonic() - running.since))

    def _evidence(self, pid: str, offset: int) -> str:
        captured = "".join(map(read_output, sorted(self.folder.glob(f"{journal.CAPTURED}-{pid}-*"))))
        stack = read_output(self.folder / journal.STACK)
        text = section("captured output", captured) + section("output", self.output(offset)) + section("stack", stack)
        return _PYTEST_FRAME.sub("", text)
