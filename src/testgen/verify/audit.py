"""Audits a finished CI run: every test in the repository should have run, and at most once in a step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from testgen.analysis.lane_paths import repository_paths
from testgen.analysis.suite import analyse
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.model import Behaviour, Case, Suite, Test, World
from testgen.plan.junit import NodeIds, Result
from testgen.runtime.ids import enclosing_ids, file_of, without_parameters
from testgen.runtime.manifest import Manifest
from testgen.verify.allowances import Allowances
from testgen.verify.contradictions import contradictions
from testgen.verify.findings import Discrepancy, Verification
from testgen.verify.jobs import Report, job_faults, may_be_absent


class _Entry(NamedTuple):
    report: Report
    result: Result
    shared: bool
    """Two paths have this JUnit name, so the result may be the other's."""


Outcomes = dict[str, list[_Entry]]
"""By node id. A file that pytest skipped whole, or failed to collect, has its path as its id."""


def audit(
    settings: Settings,
    reports: Sequence[Report],
    paths: Sequence[str],
    only: Sequence[Lane],
    manifest: Manifest | None,
) -> Verification:
    """With `only`, the other lanes are taken to have done their part."""
    lanes = only or settings.lanes
    reports = [report for report in reports if not only or report.job.lane in ("", *(lane.name for lane in only))]
    worlds = {step.world: None for lane in settings.lanes for step in lane.steps} or {settings.base: None}
    suite = analyse(settings, paths or repository_paths(settings), worlds)
    outcomes, unmatched = _outcomes(suite, reports)
    if unmatched and not outcomes and not paths:
        raise UserError(
            f"no test in these files is in the repository, such as {unmatched[0]}; was the rootdir another?"
        )

    absent = [lane for lane in settings.lanes if lane not in lanes or may_be_absent(lane, reports, manifest)]
    allowances = Allowances(settings, absent, reports, manifest)
    found = [*job_faults(reports, lanes, manifest), *_ran_twice(outcomes, bool(settings.lanes))]
    found += contradictions(settings, suite, [report.run for report in reports if report.run])
    for test, cases, own in _subjects(suite, worlds.keys(), outcomes):
        found += _absences(test, cases, own, outcomes, allowances)
    reported = set(map(file_of, outcomes))
    for file in suite.files:
        if not file.complete and file.path not in reported and not allowances.may_run_elsewhere(file.path):
            message = "no job ran anything in this file, whose tests the analysis could not all list"
            found.append(Discrepancy("not-compared", file.path, message, error=False))
    if unmatched and not paths:
        message = f"{len(unmatched)} results are of no test file that the analysis knows, such as {unmatched[0]}"
        found.append(Discrepancy("not-compared", "", message, error=False))
    summary = {"reports": len(reports), "results": sum(len(report.results) for report in reports)}
    return Verification(found, {**summary, "tests": len(suite.tests)})


def _outcomes(suite: Suite, reports: Sequence[Report]) -> tuple[Outcomes, list[str]]:
    """The second result names what matches no test file."""
    ids = NodeIds(node for file in suite.files for node in (file.path, *(test.id for test in file.tests)))
    outcomes: Outcomes = defaultdict(list)
    unmatched = []
    for report in reports:
        for result in report.results:
            nodes = ids.find_all(result.classname, result.name) or ids.find_all("", result.name)
            for node in nodes:
                outcomes[node].append(_Entry(report, result, len(nodes) > 1))
            if not nodes and result.name:
                unmatched.append(f"{result.classname}.{result.name}".lstrip("."))
    return dict(outcomes), unmatched


def _ran_twice(outcomes: Outcomes, has_lanes: bool) -> Iterator[Discrepancy]:
    for node, seen in outcomes.items():
        steps = defaultdict(list)
        for report, _, shared in seen:
            if "::" in node and not shared and (report.job.lane or not has_lanes):
                steps[report.job.label].append(report.file)
        for label, files in steps.items():
            if len(files) > 1:
                yield Discrepancy("ran-twice", node, f"it is in {' and '.join(files)}", lane=label)


def _subjects(suite: Suite, worlds: Set[World], outcomes: Outcomes) -> Iterator[tuple[Test, list[Case], Outcomes]]:
    """Each test that the analysis or the run knows, with the cases that CI's machines have, and its results."""
    by_test: dict[str, Outcomes] = defaultdict(dict)
    for node, seen in outcomes.items():
        by_test[without_parameters(node)][node] = seen
    listed = {file_of(node) for node in outcomes if "::" in node}
    never_listed = outcomes.keys() - listed
    for test in suite.tests:
        cases = [case for case in test.cases if "::" in test.id and not worlds.isdisjoint(case.behaviours)]
        if cases or test.path in never_listed:
            yield test, cases or list(test.cases), by_test.pop(test.id, {})
    others = {test_id: "" for test_id in by_test if "::" in test_id}
    for file in suite.files:
        if not file.tests and file.path not in listed and (file.skipped is not None or file.path in never_listed):
            others[file.path] = file.skipped or ""
    for test_id, reason in others.items():
        unknown = Case(None, dict.fromkeys(worlds, Behaviour(reason=reason, open_marks=True)))
        yield Test(test_id, 1, (unknown,), stable=False), [unknown], by_test[test_id]


def _absences(
    test: Test, cases: list[Case], own: Outcomes, every: Outcomes, allowances: Allowances
) -> Iterator[Discrepancy]:
    """Case by case where the run bears out the analysed ids, and for the test as a whole otherwise."""
    known = {case.id: [case] for case in test.cases}
    parts = {test.id: ([entry for seen in own.values() for entry in seen], cases)}
    if own and test.stable:
        parts = {node: (seen, known.get(node, cases)) for node, seen in own.items()}
        if own.keys() <= known.keys():
            parts |= {case.id: ([], [case]) for case in cases if case.id and case.id not in own}
    outer = [entry for name in enclosing_ids(test.id) if name != test.id for entry in every.get(name, ())]
    for node, (seen, its_cases) in parts.items():
        if all(entry.result.outcome == "skipped" for entry in seen):
            reasons = [entry.result.reason for entry in seen]
            yield from allowances.judged(_absence(node, [*seen, *outer]), test, its_cases, reasons)


def _absence(node: str, entries: list[_Entry]) -> Discrepancy:
    """The entries are skips, or failures to collect its file or class."""
    if lanes := {entry.report.job.label for entry in entries if entry.result.outcome == "skipped"}:
        where = ", ".join(sorted(filter(None, lanes)))
        return Discrepancy("always-skipped", node, f"every job that had it skipped it{where and f' ({where})'}")
    return Discrepancy("ran-nowhere", node, "pytest failed to collect it" if entries else "no job ran it")
