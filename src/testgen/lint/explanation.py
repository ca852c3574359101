"""What is known of one test, as text: its need, marks, cases, lanes and shard, with the evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from testgen.analysis.verdicts import Status, Verdict
from testgen.config.filters import contains
from testgen.lint.context import Context
from testgen.lint.findings import Report, counted
from testgen.lint.placement import describe
from testgen.model import Case, Evidence, Need, Test
from testgen.runtime.manifest import Manifest

_STATUS = {
    Status.RUNS: "runs",
    Status.FAILS: "fails",
    Status.SKIPS: "skips",
    Status.RETURNS: "returns early",
    Status.UNDECIDED: "undecided",
    Status.DESELECTED: "deselected",
    Status.ABSENT: "not collected",
}
_LISTED = 20


def explain_test(context: Context, report: Report, manifest: Manifest | None, test: Test, node: str) -> Iterator[str]:
    """Of its cases, those that `node` names. Cases of which the same is true are listed together."""
    yield test.id
    if test.definition:
        yield f"  defined at {test.definition.path}:{test.definition.line}"
    yield f"  need: {test.need.value}"
    if test.fixtures:
        yield f"  fixtures: {', '.join(fixture.name for fixture in test.fixtures)}"
    if not test.complete:
        yield "  it may have more cases than these"
    yield from (f"  undecided: {found.reason}" for found in report.undecided if found.test == test.id)
    outline = context.outlines[test.path]
    lines = outline.extent(outline.statement(test.line))
    for finding in report.findings:
        is_inside = finding.test is None and finding.path == test.path and finding.line in lines
        if finding.test != test.id and not is_inside:
            continue
        yield f"  {finding.severity.value}[{finding.rule}] {finding.headline}"
    alike: dict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in test.cases:
        if contains(node, test.id) or case.id in (node, None):
            alike[tuple(_explain_case(context, manifest, test, case))].append(case)
    for said, cases in alike.items():
        yield ""
        yield from (f"  case {_name(test, case)}" for case in cases[:_LISTED])
        if cases[_LISTED:]:
            yield f"  and {counted(len(cases) - _LISTED, 'more case')}"
        yield from (f"    {line}" for line in said)


def _explain_case(context: Context, manifest: Manifest | None, test: Test, case: Case) -> Iterator[str]:
    devices = f" ({describe(case.devices)})" if case.devices and case.need is not Need.NONE else ""
    yield f"need: {case.need.value}{devices}"
    yield from _evidence(case.evidence)
    if case.target:
        yield f"target: {case.target}"
    marks = {mark.name for behaviour in case.behaviours.values() for mark in behaviour.marks}
    unsure = ["perhaps others"] * any(behaviour.open_marks for behaviour in case.behaviours.values())
    yield f"marks: {', '.join([*sorted(marks), *unsure]) or 'none'}"
    verdicts = [(selection.step, selection.verdict(test, case)) for selection in context.selections]
    for step, verdict in verdicts:
        yield from _verdict(f"{'lane' if context.configured else 'assumed lane'} {step.label}", verdict, case)
    if manifest:
        absent = (Status.DESELECTED, Status.ABSENT)
        selecting = {step.lane for step, verdict in verdicts if verdict.status not in absent}
        known = {lane.name for lane in context.lanes if context.configured}
        yield from _shards(
            manifest, case.id or test.id, [n for n in manifest.lanes if n in selecting or n not in known]
        )


def _verdict(label: str, verdict: Verdict, case: Case) -> Iterator[str]:
    word, reason = _STATUS[verdict.status], verdict.reason
    yield f"{label}: {reason if reason.startswith(word) else f'{word}: {reason}' if reason else word}"
    if verdict.behaviour and verdict.status not in (Status.DESELECTED, Status.RUNS):
        if verdict.behaviour.evidence != case.evidence:
            yield from _evidence(verdict.behaviour.evidence)
        if facts := verdict.behaviour.facts:
            yield f"  these facts of the lane would decide it: {', '.join(facts)}"


def _shards(manifest: Manifest, node: str, lanes: Sequence[str]) -> Iterator[str]:
    for name in lanes:
        assignment = manifest.lanes[name].assignment
        if assignment.leaves_out(node):
            yield f"shard in {name}: none; the manifest is for a change that cannot reach it"
        else:
            yield f"shard in {name}: {assignment.shard_of(node)} (of {assignment.shards}, counted from 0)"


def _evidence(steps: Iterable[Evidence]) -> Iterator[str]:
    return (f"  {step.path}:{step.line}  {step.message}" for step in steps)


def _name(test: Test, case: Case) -> str:
    return case.id.partition("::")[2] or case.id if case.id else f"{test.id.partition('::')[2]} (id unknown)".strip()
