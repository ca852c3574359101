"""Runs a lane from set-up to tear-down, and reports whatever results there are."""

from __future__ import annotations

import os
import random
import signal
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from testgen.config.lanes import Step
from testgen.output import write_atomically
from testgen.records.storage import write_record
from testgen.runner.junit import junit_xml
from testgen.runner.logs import Logs
from testgen.runner.preparation import Prepared, prepare
from testgen.runner.progress import say
from testgen.runner.recording import recorded_step
from testgen.runner.report import StepReport, tally
from testgen.runner.request import Request
from testgen.runner.results import LaneFailure, Refusal, Result, StepFailure
from testgen.runner.services import Services
from testgen.runner.signals import Interrupted, deferred_signals
from testgen.runner.steps import StepRunner
from testgen.runner.summary import github_summary, log_failures, text_summary
from testgen.runtime.properties import JobProperties


def run_lane(request: Request) -> int:
    """Returns the exit status."""
    with tempfile.TemporaryDirectory(prefix="testgen-run-", ignore_cleanup_errors=True) as scratch:
        prepared = prepare(request, Path(scratch))
        with deferred_signals() as received:
            return _LaneRun(prepared, Path(scratch)).run(received)


class _LaneRun:
    def __init__(self, prepared: Prepared, scratch: Path) -> None:
        self._prepared = prepared
        self._request = request = prepared.request
        self._scratch = scratch
        self._started = time.monotonic()
        self._refused = False
        self._steps: list[StepReport] = []
        self._runners: list[StepRunner] = []
        name = request.lane.name if request.lane else ""
        self._around = StepReport(name, JobProperties(name, shard=request.shard))
        """What goes wrong outside the steps."""
        self._logs = Logs(request.logs, request.settings.rootdir, self._around.name)
        # One seed for all children, or each would give parameters that come from a set in another order.
        env = {"PYTHONHASHSEED": str(random.randrange(1, 2**32)), **os.environ, **request.shared_env}
        self._services = Services(request.keys, request.settings.rootdir, env, scratch, self._logs)

    def run(self, received: Sequence[signal.Signals]) -> int:
        self._checkpoint()
        if self._prepared.skip:
            return self._finish(f"{self._around.name} selects no affected test, and can be skipped")
        try:
            self._services.start()
            self._run_steps()
        except LaneFailure as failure:
            self._around.others.append(failure.result)
        except Interrupted:
            say(f"stopping on {received[0].name}")
        finally:
            with suppress(OSError):  # the last write reports it, and this must not stop the tear-down
                self._checkpoint()
            self._around.others += self._services.stop()
        totals = f"{tally(self._reports)} in {time.monotonic() - self._started:.1f} s"
        status = self._finish(f"interrupted: {totals}" if received else totals)
        return 128 + received[0] if received else status

    def _run_steps(self) -> None:
        runners = [self._runner(step) for step in self._request.steps if self._request.paths_of(step) is not None]
        for runner in runners:
            job = JobProperties(runner.step.lane, runner.step.name, self._request.shard)
            self._steps.append(report := StepReport(runner.step.label, job, runner.env.get("PLATFORM", "")))
            self._runners.append(runner)
            try:
                runner.run(report)
            except StepFailure as failure:
                self._refused |= isinstance(failure, Refusal)
                report.others.append(failure.result)
        self._services.check()
        failed = any(result.status.bad for result in self._results)
        if not failed and not any(report.items for report in self._steps) and not self._has_tests_elsewhere(runners):
            raise LaneFailure("collection", "no test is selected")
        if measured := [runner for runner in runners if runner.coverage_files]:
            files = [file for runner in measured for file in runner.coverage_files]
            print(measured[-1].report_coverage(files, failed).strip("\n"), end="\n\n")

    def _has_tests_elsewhere(self, runners: Sequence[StepRunner]) -> bool:
        """Whether the lane is empty only in this shard, or in this plan for a change."""
        planned = any(report.job.shard is not None or report.job.manifest for report in self._steps)
        return planned and any(runner.list_items(every_shard=True).items for runner in runners)

    def _runner(self, step: Step) -> StepRunner:
        return StepRunner(self._prepared, step, self._services, Path(tempfile.mkdtemp(dir=self._scratch)))

    @property
    def _reports(self) -> list[StepReport]:
        self._around.platform = self._services.env.get("PLATFORM", "")
        return [*self._steps, self._around] if self._around.others or not self._steps else self._steps

    @property
    def _results(self) -> list[Result]:
        return [result for report in self._reports for result in report.results]

    def _checkpoint(self) -> None:
        """At the start it clears stale results; later it keeps them, should CI kill the run during tear-down."""
        junit = self._request.junit
        if junit is not None and not junit.is_char_device() and not junit.is_fifo():
            write_atomically(junit, junit_xml(self._reports))

    def _finish(self, totals: str) -> int:
        reports = self._reports
        files: dict[Path, list[StepReport]] = {}
        for report in reports:
            # Without --junit, each step keeps the file that its own --junitxml names.
            named = report.configured.junit
            if path := self._request.junit or (Path(named) if named else next(reversed(files), None)):
                files.setdefault(path, []).append(report)
        for path, suites in files.items():
            write_atomically(path, junit_xml(suites))
        if self._request.write_record:
            steps = zip(self._steps, self._runners, strict=True)
            runs = (recorded_step(report, runner.scratch, runner.env) for report, runner in steps)
            write_record(self._request.write_record, list(filter(None, runs)))
        failures = list(log_failures(self._request, reports, self._logs))
        if page := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(page, "a", encoding="utf-8", errors="backslashreplace") as stream:
                stream.write(github_summary(failures, f"testgen run: {self._around.name}", totals))
        print(text_summary(failures, totals))
        return 2 if self._refused else int(any(failure.result.status.bad for failure in failures))
