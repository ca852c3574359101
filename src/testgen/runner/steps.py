"""Runs one step of a lane: lists its items, then schedules them."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from testgen.config.lanes import Step
from testgen.config.runner import RunSettings
from testgen.plan.description import default_lane, sharding_of
from testgen.plan.durations import Durations
from testgen.plan.estimates import Timings
from testgen.runner.batches import Batch, make_batches
from testgen.runner.child import Child, Limits
from testgen.runner.gpus import gpu_pool
from testgen.runner.journal import COVERAGE, CoverageJob, Item, ListJob
from testgen.runner.launch import Forked, Fresh, Launcher
from testgen.runner.listing import Listed, follow, list_items
from testgen.runner.preparation import Prepared
from testgen.runner.progress import Progress, say
from testgen.runner.report import StepReport
from testgen.runner.request import Request
from testgen.runner.results import StepFailure
from testgen.runner.schedule import Policy, Schedule
from testgen.runner.services import Services
from testgen.runner.signals import pause
from testgen.runner.urgency import Urgency
from testgen.runtime.ids import without_parameters
from testgen.runtime.properties import JobProperties

_MIN_STARTUP_SECONDS = 20
"""A short `timeout` is meant for tests, and must not fail the import of a large framework."""


@dataclass(frozen=True)
class StepRunner:
    prepared: Prepared
    step: Step
    services: Services
    scratch: Path

    @property
    def request(self) -> Request:
        return self.prepared.request

    @property
    def coverage_files(self) -> list[str]:
        return sorted(map(str, self.scratch.glob(f"*/{COVERAGE}*")))

    def run(self, report: StepReport) -> None:
        keys = self.request.keys
        pool = gpu_pool(self.step.world if self.request.lane else None, self.env, keys.jobs_per_gpu or 1)
        with self._launcher() as launcher:
            listed = self.list_items()
            report.configured, report.items, report.others = listed
            if listed.configured.properties:
                report.job = JobProperties.from_junit(listed.configured.properties)
            urgency = Urgency(self.request.runs, self.step.label, self.prepared.distances)
            batches = make_batches(
                urgency.sorted_items(listed.items), self.prepared.isolation_of, listed.configured.xdist
            )
            jobs = min(keys.jobs or 1, len(batches))
            say(f"{report.name}: cases: {len(listed.items)}, processes: {len(batches)}, at a time: {jobs}")
            if jobs > 1 and self.prepared.durations is not None:
                batches = self._longest_first(batches, self.prepared.durations)
                batches.sort(key=lambda batch: urgency.of(batch.items))
            elif (keys.jobs or 1) > 1 and keys.isolate == "none" and not listed.configured.xdist:
                say(f"without isolation there is one process; for pytest-xdist, add `-- -n {keys.jobs}`")
            policy = Policy(jobs, _limits(keys), self._reruns(listed), self._gpus, bool(self.request.write_record))
            with closing(Progress(report.name, len(listed.items))) as progress:
                for result in listed.uncollected:
                    progress.show(result, 0)
                pool = pool if jobs > 1 else None  # a child that runs alone sees every device
                schedule = Schedule(launcher, self._fresh, self.scratch, policy, pool, self.services, report, progress)
                schedule.run(batches)

    def list_items(self, every_shard: bool = False) -> Listed:
        """Always in a fresh interpreter, whose coverage includes the import of what the fork server preloads."""
        settings = self.request.settings
        sharding = sharding_of(settings, default_lane(settings))
        together = [*sharding.keep_together, *([prefix] for prefix in sharding.pins)]
        record = bool(self.request.write_record) and not every_shard
        job = ListJob(str(settings.rootdir), self.request.paths, together, every_shard=every_shard, record=record)
        return list_items(self._fresh, job, self.scratch, _limits(self.request.keys), self.services)

    def report_coverage(self, files: list[str], failed: bool) -> str:
        child = Child(self._fresh, CoverageJob(files, failed), self.scratch, Limits())
        follow(child, pause)
        if child.status == 1:
            reasons = [line for line in child.output().splitlines() if line.startswith("FAIL ")]
            raise StepFailure("coverage", reasons[0].removeprefix("FAIL ") if reasons else "failed", child.output())
        if child.status not in (0, 5):
            ending = child.ending("while it combined the data")
            raise StepFailure("coverage", ending.message, ending.details)
        return child.output()

    @property
    def env(self) -> dict[str, str]:
        """Set-up may have changed a variable of the whole lane, but not one of this step or of the command line."""
        shared = self.request.shared_env
        own = {name: value for name, value in self.step.world.env if name not in shared}
        return {**self.services.env, **own, **self.request.variables}

    @property
    def _fresh(self) -> Fresh:
        return Fresh(self.request.arguments(self.step), self.request.cwd, self.env)

    @contextmanager
    def _launcher(self) -> Iterator[Launcher]:
        keys = self.request.keys
        if keys.fork_server:
            server = Forked(self._fresh, keys.preload or (), self.scratch, _limits(keys).startup)
            with closing(server):
                yield server
        else:
            yield self._fresh

    def _longest_first(self, batches: list[Batch], durations: Durations) -> list[Batch]:
        settings = self.request.settings
        lane = self.request.lane or default_lane(settings)
        timings = Timings(durations, self.step.label or lane.name, sharding_of(settings, lane).slow)
        return sorted(batches, key=lambda batch: -sum(timings.seconds(item.id) for item in batch.items))

    def _reruns(self, listed: Listed) -> Callable[[Item], int]:
        """The command line decides, or else a `flaky` mark, testgen's configuration, and last pytest's."""
        given, configured = self.request.given.reruns, self.request.keys.reruns
        return lambda item: next(n for n in (given, item.reruns, configured, listed.configured.reruns) if n is not None)

    def _gpus(self, item: Item) -> int:
        """Where the need is unknown, all that the lane or the run has: given too few, a test might skip in silence."""
        counts = self.prepared.gpu_counts
        count = counts.get(item.id, counts.get(without_parameters(item.id), 1))
        return count or max((device.count for device in self.step.world.gpus), default=sys.maxsize)


def _limits(keys: RunSettings) -> Limits:
    test = keys.timeout or math.inf
    return Limits(test, keys.startup_timeout or max(test, _MIN_STARTUP_SECONDS))
