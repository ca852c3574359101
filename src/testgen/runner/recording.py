"""Makes one step's run of a record, from the runner's results and what its children recorded."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from testgen.recorder.secrets import Secrets
from testgen.records.merging import with_traces
from testgen.records.runs import Ending, RecordedCase, Run
from testgen.records.storage import read_records
from testgen.runner.journal import RECORD
from testgen.runner.report import StepReport
from testgen.runner.results import Result, Status, Subject

_ENDINGS = {
    Status.PASSED: Ending.PASSED,
    Status.SKIPPED: Ending.SKIPPED,
    Status.XFAILED: Ending.XFAILED,
    Status.FAILED: Ending.FAILED,
    Status.ERROR: Ending.FAILED,
    Status.CRASHED: Ending.CRASHED,
    Status.TIMED_OUT: Ending.CRASHED,
}


def recorded_step(report: StepReport, scratch: Path, env: Mapping[str, str]) -> Run | None:
    """`env` is the children's. The result is None if pytest never listed the step's tests."""
    parts = read_records(scratch.glob(f"*/{RECORD}"))
    # Only the child that listed has looked at the checkout and the clock.
    if not parts or not parts[-1].started:
        return None
    listing = parts.pop()
    secrets = Secrets(env)
    cases = [_case(result, secrets) for result in report.results if result.subject is not Subject.LANE]
    unreached = (item for item in report.items if item not in report.attempts)
    cases += [RecordedCase(secrets.without_known(item.id), Ending.NOT_RUN) for item in unreached]
    # The runner's own arguments come first, and end with the rootdir.
    args = listing.invocation.args
    start = next(place for place, word in enumerate(args, 1) if word.startswith("--rootdir="))
    invocation = dataclasses.replace(listing.invocation, args=args[start:])
    return with_traces(dataclasses.replace(listing, invocation=invocation, cases=tuple(cases)), parts)


def _case(result: Result, secrets: Secrets) -> RecordedCase:
    attempt = result.decisive
    reason = secrets.value("", attempt.message) if attempt.status is Status.SKIPPED else ""
    seconds = round(max(attempt.seconds, 0), 5)
    return RecordedCase(secrets.without_known(result.id), _ENDINGS[attempt.status], seconds, reason=reason)
