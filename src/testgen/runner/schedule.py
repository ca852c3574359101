"""Runs batches in parallel children, and decides what follows each child's end."""

from __future__ import annotations

import signal
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from testgen.runner.batches import Batch, Search, halves
from testgen.runner.child import Child, Limits
from testgen.runner.flight import Flight
from testgen.runner.gpus import GpuPool
from testgen.runner.journal import Item, RunJob
from testgen.runner.launch import Launcher
from testgen.runner.processes import stop
from testgen.runner.progress import Progress, say
from testgen.runner.report import StepReport
from testgen.runner.results import Attempt, Result, Subject
from testgen.runner.services import Services
from testgen.runner.signals import pause
from testgen.runtime.ids import file_of

SEARCH_SECONDS = 300
"""The most that a process's tests may have taken, for a search among them to be worth running them twice more."""
_GRACE_SECONDS = 3
"""For fixtures to tear down when the run is interrupted."""


@dataclass(frozen=True)
class Policy:
    jobs: int
    limits: Limits
    reruns: Callable[[Item], int]
    gpus: Callable[[Item], int]
    record: bool


@dataclass
class Schedule:
    launcher: Launcher
    fresh: Launcher
    """For pytest-xdist, whose workers find their job on the command line, which in a fork is the server's."""
    scratch: Path
    policy: Policy
    pool: GpuPool | None
    services: Services
    report: StepReport
    progress: Progress
    _waiting: deque[Batch] = field(default_factory=deque)
    _flights: list[Flight] = field(default_factory=list)
    _failures: int = 0
    """Cases that have failed with no rerun left."""
    _reset_due: bool = False

    def run(self, batches: Iterable[Batch]) -> None:
        self._waiting.extend(batches)
        try:
            while (self._waiting or self._flights) and not self._enough_failures:
                self._start_what_fits()
                flying = len(self._flights)
                while len(self._flights) == flying and not self._enough_failures:
                    pause()
                    for flight in list(self._flights):
                        self._watch(flight)
        finally:
            self._abandon()
        self._reset_if_due()

    @property
    def _enough_failures(self) -> bool:
        return 0 < self.report.configured.maxfail <= self._failures

    def _start_what_fits(self) -> None:
        if self._reset_due and self._flights:  # a reset would pull the device from under them
            return
        self._reset_if_due()
        # Strictly in order, or a stream of small batches would hold back a long one that needs several GPUs.
        while self._waiting and len(self._flights) < self.policy.jobs:
            batch, pool = self._waiting[0], self.pool
            devices: Sequence[str] | None = ()
            if pool:
                devices = pool.take(len(pool) if batch.all_gpus else max(map(self.policy.gpus, batch.items)))
            if devices is None:
                return
            variables = pool.variables(devices) if pool else {}
            launcher = self.fresh if batch.spread else self.launcher
            narrowed = len(devices) < len(pool or ())
            all_or_none = not (narrowed or batch.every_file)
            job = RunJob(batch.items, batch.spread, batch.every_file, all_or_none, self.policy.record)
            child = Child(launcher, job, self.scratch, self.policy.limits, variables)
            self._flights.append(Flight(self._waiting.popleft(), child, devices, narrowed))

    def _reset_if_due(self) -> None:
        if self._reset_due:
            self._reset_due = False
            self.services.reset()

    def _watch(self, flight: Flight) -> None:
        flight.note(flight.child.poll())
        self.services.check()  # before a failure counts, since a dead service may be its cause
        if not flight.child.ended:
            self._tell(flight, flight.news(final=False))
            return
        self._flights.remove(flight)
        if self.pool:
            self.pool.give_back(flight.devices)
        if not self.report.configured.captures:
            say(flight.child.output())
        death = flight.judge_exit()
        self._tell(flight, flight.news(final=True))
        if flight.batch.search:
            self._narrow_search(flight, flight.batch.search, death)
        else:
            following = flight.follow_up(self.policy.reruns)
            self._waiting.extendleft(reversed([batch for batch in following if not batch.all_gpus]))
            # These wait until the end, since every other child must finish first.
            self._waiting.extend(batch for batch in following if batch.all_gpus)
            if death:
                self._start_search(flight, death)
        if death or any(attempt.status.fatal for attempt in flight.attempts.values()):
            self._reset_due = self.services.resets
        flight.child.discard()

    def _tell(self, flight: Flight, news: Iterable[tuple[Item, Attempt]]) -> None:
        if not flight.batch.search:
            for item, attempt in news:
                self._record(item, attempt, attempt.status.bad and flight.batch.rerun < self.policy.reruns(item))

    def _record(self, item: Item, attempt: Attempt, again: bool = False) -> None:
        attempts = self.report.attempts.setdefault(item, [])
        attempts.append(attempt)
        self._failures += attempt.status.bad and not again
        self.progress.show(Result(item.id, tuple(attempts)), len(self.report.attempts), again)

    def _start_search(self, flight: Flight, death: Attempt) -> None:
        """A process of several tests died at exit. That is the file's failure, until one test is shown to cause it."""
        files = {file_of(item.id) for item in flight.attempts}
        name, subject = (files.pop(), Subject.COLLECTOR) if len(files) == 1 else ("pytest", Subject.LANE)
        self.report.others.append(result := Result(name, (death,), subject))
        if sum(attempt.seconds for attempt in flight.attempts.values()) <= SEARCH_SECONDS:
            say(f"{name}: {death.message}; looking for the cause")
            suspects = [item for item in flight.batch.items if item in flight.attempts]
            self._try_half(flight.batch, suspects, result)

    def _narrow_search(self, flight: Flight, search: Search, death: Attempt | None) -> None:
        if death:
            self._try_half(flight.batch, flight.batch.items, search.failure)
        elif flight.culprit:
            self.report.others.remove(search.failure)
            self._record(flight.culprit, flight.attempts[flight.culprit])
        elif search.untried:
            self._waiting.appendleft(flight.batch._replace(items=search.untried, search=Search(search.failure)))

    def _try_half(self, batch: Batch, suspects: Sequence[Item], failure: Result) -> None:
        first, second = halves(suspects)
        if second or not batch.search:
            self._waiting.appendleft(batch._replace(items=first, spread=False, search=Search(failure, second)))

    def _abandon(self) -> None:
        """Keep what the children had finished, but not a failure that the cause of the stop may have caused too."""
        try:
            for flight in self._flights:
                flight.note(flight.child.read())
                trusted = self.services.alive
                self._tell(flight, [news for news in flight.news(final=True) if trusted or not news[1].status.bad])
        finally:
            stop([flight.child.process for flight in self._flights], signal.SIGINT, _GRACE_SECONDS)
