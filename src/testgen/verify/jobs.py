"""Checks that a CI run's JUnit files are one whole run: every step and shard once, from one manifest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from testgen.config.lanes import Lane
from testgen.plan.junit import Result, junit_name
from testgen.records.runs import Ending, Run
from testgen.runtime.limits import MAX_SHARDS
from testgen.runtime.manifest import DEFAULT_LANE, Manifest
from testgen.runtime.properties import JobProperties
from testgen.verify.findings import Discrepancy

_AS_IN_JUNIT: dict[Ending, Literal["failed", "skipped"]] = {
    Ending.FAILED: "failed",
    Ending.CRASHED: "failed",
    Ending.SKIPPED: "skipped",
}


class Report(NamedTuple):
    """One pytest call's results, from JUnit XML or from a record."""

    file: str
    job: JobProperties
    results: list[Result]
    run: Run | None = None


def recorded_report(file: str, run: Run) -> Report:
    results = [
        Result(*junit_name(case.id), case.seconds, _AS_IN_JUNIT.get(case.outcome, "passed"), reason=case.reason)
        for case in run.cases
        if case.outcome is not Ending.NOT_RUN
    ]
    return Report(file, JobProperties(run.lane, run.step, run.shard, run.shards, run.manifest), results, run)


def job_faults(reports: Sequence[Report], lanes: Sequence[Lane], manifest: Manifest | None) -> Iterator[Discrepancy]:
    for label in sorted({report.job.label for report in reports}):
        yield from _shard_faults(label, [report for report in reports if report.job.label == label])
    yield from _manifest_faults(reports, manifest)
    if len(commits := {report.run.commit[:10] or "none" for report in reports if report.run}) > 1:
        yield Discrepancy("commits-differ", "", f"the records are of several commits: {', '.join(sorted(commits))}")
    if any(report.job.lane in ("", DEFAULT_LANE) for report in reports):
        return  # those files may be of any lane
    labels = {report.job.label for report in reports}
    for lane in lanes:
        missing = [step.label for step in lane.steps if step.label not in labels]
        optional = may_be_absent(lane, reports, manifest)
        for label in [lane.name] if len(missing) == len(lane.steps) else missing:
            message = "no file is of this lane" + (", which does not run for every change" if optional else "")
            yield Discrepancy("missing-lane", "", message, not optional, label)


def may_be_absent(lane: Lane, reports: Sequence[Report], manifest: Manifest | None) -> bool:
    """Whether the lane did not run, and need not have."""
    skipped = bool(manifest and lane.name in manifest.lanes and manifest.lanes[lane.name].skip)
    absent = all(report.job.lane != lane.name for report in reports)
    return absent and (skipped or not lane.gating or bool(lane.when_changed))


def _shard_faults(label: str, reports: list[Report]) -> Iterator[Discrepancy]:
    counts = sorted({report.job.shards for report in reports if report.job.shards})
    if len(counts) > 1:
        message = f"its jobs disagree on the number of shards: {', '.join(map(str, counts))}"
        yield Discrepancy("manifests-differ", "", message, lane=label)
        return
    present = {report.job.shard for report in reports}
    for shard in range(min(counts[0], MAX_SHARDS) if counts else 0):
        if shard not in present:
            yield Discrepancy("missing-shard", "", f"no file is of shard {shard} of {counts[0]}", lane=label)


def _manifest_faults(reports: Sequence[Report], manifest: Manifest | None) -> Iterator[Discrepancy]:
    """Two lanes may have manifests of their own, but the shards of one lane may not."""
    for lane in sorted({report.job.lane for report in reports}):
        files = {r.job.manifest: r.file for r in reversed(reports) if r.job.lane == lane and r.job.shard is not None}
        if len(files) > 1:
            used = ", ".join(f"{file} used {digest or 'none'}" for digest, file in sorted(files.items()))
            yield Discrepancy("manifests-differ", "", f"its shards used different manifests: {used}", lane=lane)
        elif manifest and files and manifest.digest not in files:
            message = f"it used manifest {next(iter(files)) or 'none'}, and the one here is {manifest.digest}"
            yield Discrepancy("other-manifest", "", message, False, lane)
