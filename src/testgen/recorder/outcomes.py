"""Each case's outcome and duration, from pytest's reports."""

from __future__ import annotations

import pytest

from testgen.records.runs import Ending
from testgen.runtime.nodes import skip_reason

_PHASES = ("setup", "call", "teardown")


class Outcome:
    __slots__ = ("ending", "reason", "seconds")

    def __init__(self, ending: Ending = Ending.NOT_RUN, reason: str = "") -> None:
        self.ending, self.reason, self.seconds = ending, reason, 0.0

    def add(self, report: pytest.TestReport) -> None:
        """A set-up starts the case afresh, so the last try of one that is rerun counts."""
        when, outcome = report.when, report.outcome
        if when == "setup":
            self.ending, self.reason, self.seconds = Ending.NOT_RUN, "", 0.0
        is_subtest = hasattr(report, "context")
        if outcome == "failed":
            # pytest-xdist makes up a report, of no phase, for a worker that died.
            self.ending = Ending.FAILED if when in _PHASES else Ending.CRASHED
        elif is_subtest or self.ending is not Ending.NOT_RUN:
            pass
        elif outcome == "skipped" and hasattr(report, "wasxfail"):
            self.ending = Ending.XFAILED
        elif outcome == "skipped":
            self.ending, self.reason = Ending.SKIPPED, skip_reason(report)
        elif outcome == "passed" and when == "call":
            self.ending = Ending.PASSED
        if not is_subtest and report.duration > 0:
            self.seconds += report.duration
