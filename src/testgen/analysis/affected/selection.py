"""Selects tests for a change, lane by lane."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from testgen.analysis.affected.drift import drift
from testgen.analysis.affected.impact import Impact
from testgen.analysis.affected.reasons import Hop, Reason, explain_width, hops_of
from testgen.analysis.affected.traces import Trace, runs_of
from testgen.analysis.affected.verdict import Verdict, all_ids, judge
from testgen.analysis.changes import Change
from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Lane, Step
from testgen.config.settings import Settings
from testgen.model import Case, Suite, Test
from testgen.project.garbage import uncollected
from testgen.records.runs import Run


class Affected(NamedTuple):
    reasons: Mapping[str, Reason]
    """By the id of each test to run. A file whose tests cannot all be listed is there by its path, too."""
    left_out: frozenset[str]
    """The ids that the change cannot reach. Any other test must run, even one that analysis missed."""
    everything: str | None
    """Why all tests were selected, if they were."""
    linked: frozenset[str]
    """The tests that are selected for a reason of their own, and not just as one of everything."""
    has_record: bool = False

    def why(self, test: str) -> tuple[Hop, ...]:
        return hops_of(self.reasons[test])

    def width(self, total: int) -> str | None:
        return None if self.everything else explain_width(list(self.reasons.values()), total, self.has_record)

    def with_groups(self, groups: Iterable[frozenset[str]]) -> Affected:
        """With the whole of each group that has an affected test."""
        reasons = dict(self.reasons)
        for group in groups:
            if first := min(group & reasons.keys(), default=None):
                kept = Hop(first, "is affected")
                reasons |= {test: (kept, Hop(test, "is kept together with it")) for test in group - reasons.keys()}
        return self._replace(reasons=reasons, left_out=self.left_out.difference(reasons))


class Selector:
    @uncollected()
    def __init__(self, settings: Settings, suite: Suite, changes: Sequence[Change], runs: Sequence[Run] = ()) -> None:
        self.settings, self.suite, self.changes, self.runs = settings, suite, changes, runs
        self.impact = Impact(settings, suite, changes)
        self.notes: dict[str, None] = {}
        """Why records were not used."""
        self._impacts = {frozenset(changes): self.impact}
        self._by_graph = judge(self.impact, None)

    @uncollected()
    def select(self, lanes: Sequence[Lane]) -> Affected:
        """The tests that one of these lanes must run. With none, the project has no lanes."""
        impact = self.impact
        reasons, everything = self._with_records(lanes) if self.runs and impact.changes else self._by_graph
        reasons = dict(reasons)
        for lane in (lane for lane in lanes if lane.name in impact.lanes):
            for test in (test for step in lane.steps for test in self.run_by(step)):
                hops = Hop(impact.lanes[lane.name], "changed"), Hop(test, f"is in lane {lane.name}, which it runs")
                reasons.setdefault(test, hops)
        linked = frozenset(reasons)
        for test in all_ids(self.suite.files) if everything else ():
            reasons.setdefault(test, (Hop(test, f"is selected like every test, since {everything}"),))
        for each in self.suite.tests:
            if marks := _marks(each).intersection(self.settings.options.affected.always):
                reasons.setdefault(each.id, (Hop(each.id, f"is marked {min(marks)}", each.line),))
        if impact.reaches_unlisted:
            steps = [step for lane in lanes for step in lane.steps] or impact.unlisted.steps
            for path in (path for step in steps for path in impact.unlisted.files_of(step)):
                reasons.setdefault(path, (Hop(path, "has tests that are not analysed, so any change selects it"),))
        left_out = frozenset(test.id for test in self.suite.tests if test.id not in reasons)
        return Affected(reasons, left_out, everything, linked, bool(self.runs))

    def reaches_unlisted(self, steps: Sequence[Step] | None) -> bool:
        """Whether these steps, or a bare `pytest`, may have affected tests that analysis does not list."""
        impact = self.impact
        return impact.reaches_unlisted and any(map(impact.unlisted.may_run_in, steps or impact.unlisted.steps))

    def distances(self) -> dict[str, int]:
        comparison = self.impact.comparison
        return comparison.graph.distances(cause.start for cause in comparison.causes) if comparison else {}

    def run_by(self, step: Step) -> list[str]:
        """The tests that a step may select, and the files in which it may find more."""
        selection = Selection(self.settings, step)
        files = [file for file in self.suite.files if selection.reaches(file.path)]
        unselected = {test.id for file in files for test in file.tests} - self._cases(step).keys()
        return [test for test in all_ids(files) if test not in unselected]

    def _cases(self, step: Step | None) -> dict[str, list[Case]]:
        """By test, the cases that a step may select. With no step, that is all."""
        selection = Selection(self.settings, step) if step else None
        cases = {
            test.id: [case for case in test.cases if not selection or selection.selects(test, case) is not False]
            for test in self.suite.tests
        }
        return {test: selected for test, selected in cases.items() if selected}

    def _with_records(self, lanes: Sequence[Lane]) -> Verdict:
        """Each step is judged by its own runs. What no step runs is left to the graph."""
        if not lanes:
            return self._with_runs(runs_of(self.runs, None, None), None)
        reasons: dict[str, Reason] = {}
        everything, covered = None, set()
        for lane in lanes:
            for step in lane.steps:
                verdict, own = self._with_runs(runs_of(self.runs, lane, step), step), self.run_by(step)
                reasons |= {test: verdict.reasons[test] for test in own if test in verdict.reasons}
                everything = everything or verdict.everything
                covered.update(own)
        rest = {test: reason for test, reason in self._by_graph.reasons.items() if test not in covered}
        return Verdict(rest | reasons, everything)

    def _with_runs(self, runs: Sequence[Run], step: Step | None) -> Verdict:
        """The change, and all that has changed since each run, as the runs judge them."""
        where = f" for {step.label}" if step else ""
        if not runs:
            return self._do_without(f"no record is of {'that lane' if step else 'a run with no lane'}", where)
        impacts = [self.impact]
        for state in dict.fromkeys((run.commit, tuple(run.edited.items())) for run in runs):
            alike = [run for run in runs if (run.commit, tuple(run.edited.items())) == state]
            changes = drift(self.settings, alike, self.changes)
            if changes is None:
                return self._do_without(f"git does not have the record's commit {state[0][:12]}".strip(), where)
            if frozenset(changes) not in self._impacts:
                self._impacts[frozenset(changes)] = Impact(self.settings, self.suite, changes)
            impacts.append(self._impacts[frozenset(changes)])
        reasons: dict[str, Reason] = {}
        cases = self._cases(step)
        for impact in dict.fromkeys(impacts):
            trace = Trace(runs, cases, self.suite, impact.comparison.graph) if impact.comparison else None
            verdict = judge(impact, trace)
            if impact is self.impact and verdict.everything:
                return verdict
            if impact is not self.impact and (verdict.everything or (step and step.lane in impact.lanes)):
                since = verdict.everything or "the lane's CI file changed"
                return self._do_without(f"the record is out of date: {since}", where)
            reasons = {**verdict.reasons, **reasons}
        return Verdict(reasons, None)

    def _do_without(self, problem: str, where: str) -> Verdict:
        self.notes[f"selecting by the graph alone{where}: {problem}"] = None
        return self._by_graph


def _marks(test: Test) -> set[str]:
    return {mark.name for case in test.cases for behaviour in case.behaviours.values() for mark in behaviour.marks}
