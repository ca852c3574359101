"""Audits a finished CI run: every test in the repository should have run, and at most once in a step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from testgen.analysis.lane_paths import repository_paths
from testgen.analysis.suite import analyse
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.model import Case, Suite, Test
from testgen.plan.junit import NodeIds
from testgen.runtime.ids import enclosing_ids, file_of, without_parameters
from testgen.runtime.manifest import Manifest
from testgen.verify.allowances import Allowances
from testgen.verify.findings import Discrepancy, Verification
from testgen.verify.jobs import Report, job_faults, may_be_absent

Outcomes = dict[str, list[tuple[Report, str]]]
"""For each node id, the files that have it, with its outcome there."""


def audit(
    settings: Settings, reports: Sequence[Report], paths: Sequence[str], only: Sequence[Lane], manifest: Manifest | None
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
    by_test: dict[str, Outcomes] = defaultdict(dict)
    for node, seen in outcomes.items():
        by_test[without_parameters(node)][node] = seen
    found = [*job_faults(reports, lanes, manifest), *_ran_twice(outcomes, bool(settings.lanes))]
    for test in suite.tests:
        cases = [case for case in test.cases if not worlds.keys().isdisjoint(case.behaviours)]
        if cases and test.id != test.path:
            found += _absences(test, cases, by_test.pop(test.id, {}), outcomes, allowances)
    found += _unlisted_absences(suite, by_test, outcomes, allowances)
    if unmatched and not paths:
        message = f"{len(unmatched)} results are of no test file that the analysis knows, such as {unmatched[0]}"
        found.append(Discrepancy("not-compared", "", message, error=False))
    summary = {"reports": len(reports), "results": sum(len(report.results) for report in reports)}
    return Verification(found, {**summary, "tests": len(suite.tests)})


def _outcomes(suite: Suite, reports: Sequence[Report]) -> tuple[Outcomes, list[str]]:
    """The second result names what matches no test file. A file that was skipped whole has its path as its id."""
    ids = NodeIds(node for file in suite.files for node in (file.path, *(test.id for test in file.tests)))
    outcomes: Outcomes = defaultdict(list)
    unmatched = []
    for report in reports:
        for result in report.results:
            nodes = ids.find_all(result.classname, result.name) or ids.find_all("", result.name)
            for node in nodes:
                # Where two paths have one JUnit name, a result may be either's.
                outcomes[node].append((report, result.outcome if len(nodes) == 1 else "ambiguous"))
            if not nodes and result.name:
                unmatched.append(f"{result.classname}.{result.name}".lstrip("."))
    return dict(outcomes), unmatched


def _ran_twice(outcomes: Outcomes, has_lanes: bool) -> Iterator[Discrepancy]:
    for node, seen in outcomes.items():
        steps = defaultdict(list)
        for report, outcome in seen:
            if "::" in node and outcome != "ambiguous" and (report.job.lane or not has_lanes):
                steps[report.job.label].append(report.file)
        for label, files in steps.items():
            if len(files) > 1:
                yield Discrepancy("ran-twice", node, f"it is in {' and '.join(files)}", lane=label)


def _absences(test: Test, cases: list[Case], own: Outcomes, every: Outcomes, allowances: Allowances) -> Iterator[Discrepancy]:
    """Case by case where the run bears out the analysed ids, and for the test as a whole otherwise."""
    known = {case.id: [case] for case in test.cases}
    subjects = {test.id: ([entry for seen in own.values() for entry in seen], cases)}
    if own and test.stable:
        subjects = {node: (seen, known.get(node, cases)) for node, seen in own.items()}
        if own.keys() <= known.keys():
            subjects |= {case.id: ([], [case]) for case in cases if case.id and case.id not in own}
    outer = [entry for name in enclosing_ids(test.id) if name != test.id for entry in every.get(name, ())]
    for node, (seen, its_cases) in subjects.items():
        if fault := _absence(node, seen, outer):
            yield from allowances.judged(fault, test, its_cases)


def _absence(node: str, seen: list[tuple[Report, str]], outer: list[tuple[Report, str]]) -> Discrepancy | None:
    """`outer` are the results of its file or class, which pytest writes when it cannot list their tests."""
    if any(outcome != "skipped" for _, outcome in seen):
        return None
    if lanes := sorted({report.job.label for report, outcome in (*seen, *outer) if outcome == "skipped"}):
        where = ", ".join(filter(None, lanes))
        return Discrepancy("always-skipped", node, f"every job that had it skipped it{f' ({where})' if where else ''}")
    return Discrepancy("ran-nowhere", node, "pytest failed to collect it" if outer else "no job ran it")


def _unlisted_absences(
    suite: Suite, by_test: dict[str, Outcomes], every: Outcomes, allowances: Allowances
) -> Iterator[Discrepancy]:
    """Of tests that the analysis could not list, only the results can speak."""
    reported = set(map(file_of, every))
    for file in suite.files:
        if not file.complete and file.path not in reported:
            message = "no job ran anything in this file, whose tests the analysis could not all list"
            yield Discrepancy("not-compared", file.path, message, error=False)
    for test_id, own in by_test.items():
        fault = _absence(test_id, [entry for seen in own.values() for entry in seen], [])
        if fault and "::" in test_id and not allowances.may_run_elsewhere(file_of(test_id)):
            yield fault
