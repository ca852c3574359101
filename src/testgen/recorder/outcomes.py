"""Each case's outcome and duration, from pytest's reports."""

from __future__ import annotations

import pytest

from testgen.records.runs import Ending, RecordedCase
from testgen.runtime.nodes import skip_reason

_PHASES = ("setup", "call", "teardown")


def after_report(case: RecordedCase, report: pytest.TestReport) -> RecordedCase:
    """A set-up starts the case afresh, so the last try of one that is rerun counts."""
    if report.when == "setup":
        case = RecordedCase(case.id, Ending.NOT_RUN)
    is_subtest = hasattr(report, "context")
    outcome, reason = case.outcome, case.reason
    if report.failed:
        # pytest-xdist makes up a report, of no phase, for a worker that died.
        outcome = Ending.FAILED if report.when in _PHASES else Ending.CRASHED
    elif is_subtest or outcome is not Ending.NOT_RUN:
        pass
    elif report.skipped:
        outcome, reason = (Ending.XFAILED, "") if hasattr(report, "wasxfail") else (Ending.SKIPPED, skip_reason(report))
    elif report.passed and report.when == "call":
        outcome = Ending.PASSED
    seconds = case.seconds if is_subtest else round(case.seconds + max(report.duration, 0), 5)
    return RecordedCase(case.id, outcome, seconds, reason=reason)
