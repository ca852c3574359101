"""Compares what the analysis says of each case with what a recorded run did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from testgen.analysis.verdicts import Selection, Status
from testgen.config.settings import Settings
from testgen.model import Case, Need, Outcome, Suite, Test
from testgen.records.runs import Ending, RecordedCase, Run
from testgen.verify.findings import Discrepancy

_NOT_IN_THE_STEP = (Status.DESELECTED, Status.ABSENT, Status.SKIPS)


def contradictions(settings: Settings, suite: Suite, runs: Sequence[Run]) -> Iterator[Discrepancy]:
    cases = {case.id: (test, case) for test in suite.tests if test.stable for case in test.cases if case.id}
    steps = {step.label: Selection(settings, step) for lane in settings.lanes for step in lane.steps}
    passed_with_gpu = {case.id for run in runs if run.devices for case in run.cases if case.outcome is Ending.PASSED}
    for run in runs:
        for seen in (seen for seen in run.cases if seen.id in cases):
            test, case = cases[seen.id]
            if run.label in steps:
                yield from _against_its_lane(steps[run.label], test, case, seen)
            elif not run.devices and seen.outcome is Ending.PASSED and _fails_without_gpu(suite, case):
                yield Discrepancy("verdict-contradicted", seen.id, "it passed with no GPU, and is said to need one")
            is_missed = seen.outcome is Ending.FAILED and case.need in (Need.NONE, Need.OPTIONAL)
            if is_missed and not run.devices and seen.id in passed_with_gpu:
                message = f"it failed with no GPU and passed with one, and its need is said to be {case.need.value}"
                yield Discrepancy("verdict-contradicted", seen.id, message, lane=run.label)


def _fails_without_gpu(suite: Suite, case: Case) -> bool:
    behaviour = case.behaviours.get(suite.base)
    return behaviour is not None and behaviour.outcome is Outcome.FAILS


def _against_its_lane(selection: Selection, test: Test, case: Case, seen: RecordedCase) -> Iterator[Discrepancy]:
    verdict, label = selection.verdict(test, case), selection.step.label
    reason = f" ({verdict.reason})" if verdict.reason else ""
    if verdict.status is Status.FAILS and seen.outcome is Ending.PASSED:
        yield Discrepancy("verdict-contradicted", seen.id, "it passed, and is said to lack its GPU here", lane=label)
    elif verdict.status in _NOT_IN_THE_STEP and seen.outcome is Ending.PASSED:
        message = f"it passed, and is said not to run here{reason}"
        yield Discrepancy("verdict-contradicted", seen.id, message, lane=label)
    elif verdict.status is Status.RUNS and seen.outcome is Ending.SKIPPED:
        # Most often for want of a package, which analysis cannot know; but lint counts on this lane to run it.
        message = f"it is said to run here, and was skipped: {seen.reason}"
        yield Discrepancy("unforeseen-skip", seen.id, message, error=False, lane=label)
