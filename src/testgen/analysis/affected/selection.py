"""Selects tests for a change, lane by lane."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from testgen.analysis.affected.impact import Impact
from testgen.analysis.affected.reasons import Hop, Reason, Route, explain_width, hops_of
from testgen.analysis.changes import Change
from testgen.analysis.graph.names import path_of
from testgen.analysis.graph.tests import is_listed, unlisted
from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Lane, Step
from testgen.config.settings import Settings
from testgen.model import Suite, Test, TestFile
from testgen.project.garbage import uncollected


class Affected(NamedTuple):
    reasons: Mapping[str, Reason]
    """By the id of each test to run. A file whose tests cannot all be listed is there by its path, too."""
    left_out: frozenset[str]
    """The ids that the change cannot reach. Any other test must run, even one that analysis missed."""
    everything: str | None
    """Why all tests were selected, if they were."""
    linked: frozenset[str]
    """The tests that are selected for a reason of their own, and not just as one of everything."""

    def why(self, test: str) -> tuple[Hop, ...]:
        return hops_of(self.reasons[test])

    def width(self, total: int) -> str | None:
        return None if self.everything else explain_width(list(self.reasons.values()), total)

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
    def __init__(self, settings: Settings, suite: Suite, changes: Sequence[Change]) -> None:
        self.settings, self.suite = settings, suite
        self.impact = Impact(settings, suite, changes)
        self._ids = [each for file in suite.files for each in (*(test.id for test in file.tests), *_open(file))]

    def select(self, lanes: Sequence[Lane]) -> Affected:
        """The tests that one of these lanes must run. With none, the project has no lanes."""
        impact = self.impact
        reasons = self._through_graph()
        for test, path in impact.mapped.items():
            reasons.setdefault(test, (Hop(path, "changed"), Hop(test, "is mapped to it by the configuration")))
        for lane in (lane for lane in lanes if lane.name in impact.lanes):
            for test in (test for step in lane.steps for test in self.run_by(step)):
                hops = Hop(impact.lanes[lane.name], "changed"), Hop(test, f"is in lane {lane.name}, which it runs")
                reasons.setdefault(test, hops)
        linked, everything = frozenset(reasons), None
        if opened := [*impact.unplaced, *impact.unreached][:1]:
            what = "tests depend on it" if impact.unplaced else "tests call it, if any do"
            everything = f"{opened[0]} changed, and nothing tells which {what}"
            for test in self._ids:
                reasons.setdefault(test, (Hop(opened[0], "changed"), Hop(test, "may depend on it, like every test")))
        for each in self.suite.tests:
            if marks := _marks(each).intersection(self.settings.options.affected.always):
                reasons.setdefault(each.id, (Hop(each.id, f"is marked {min(marks)}", each.line),))
        if impact.reaches_unlisted:
            steps = [step for lane in lanes for step in lane.steps] or impact.unlisted.steps
            for path in (path for step in steps for path in impact.unlisted.files_of(step)):
                reasons.setdefault(path, (Hop(path, "has tests that are not analysed, so any change selects it"),))
        left_out = frozenset(test.id for test in self.suite.tests if test.id not in reasons)
        return Affected(reasons, left_out, everything, linked)

    def reaches_unlisted(self, steps: Sequence[Step] | None) -> bool:
        """Whether these steps, or a bare `pytest`, may have affected tests that analysis does not list."""
        impact = self.impact
        return impact.reaches_unlisted and any(map(impact.unlisted.may_run_in, steps or impact.unlisted.steps))

    def distances(self) -> dict[str, int]:
        comparison = self.impact.comparison
        return comparison.graph.distances(cause.start for cause in comparison.causes) if comparison else {}

    def run_by(self, step: Step) -> list[str]:
        """The tests that a step may select."""
        selection = Selection(self.settings, step)
        files = [file for file in self.suite.files if selection.reaches(file.path)]
        tests = (test for file in files for test in file.tests)
        chosen = [test.id for test in tests if any(selection.selects(test, case) is not False for case in test.cases)]
        return [*chosen, *(path for file in files for path in _open(file))]

    def _through_graph(self) -> dict[str, Reason]:
        comparison = self.impact.comparison
        if comparison is None:
            return {}
        graph, reasons, selected = comparison.graph, dict[str, Reason](), 0
        for cause in comparison.causes:
            if path_of(cause.edited) not in self.impact.bystanders:
                reasons.update((test, Route(graph, cause, test)) for test in graph.members(cause.tests & ~selected))
                selected |= cause.tests
        for file in self.suite.files:
            if not is_listed(file) and (reason := reasons.pop(unlisted(file.path), None)):
                reasons |= {test: reason for test in (file.path, *(t.id for t in file.tests)) if test not in reasons}
        return reasons


def _open(file: TestFile) -> list[str]:
    """The path of a file whose tests cannot all be listed."""
    return [] if is_listed(file) else [file.path]


def _marks(test: Test) -> set[str]:
    return {mark.name for case in test.cases for behaviour in case.behaviours.values() for mark in behaviour.marks}
