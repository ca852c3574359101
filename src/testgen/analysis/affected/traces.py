"""What recorded runs tell of one step: which tests ran each function, and of which tests that is the whole story."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from testgen.analysis.affected.calls import Calls
from testgen.analysis.affected.memos import Memos
from testgen.analysis.affected.occasions import SESSION, Occasions, OccasionSet
from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.compare import Comparison
from testgen.analysis.graph.edges import ANY_SOURCE, namespace
from testgen.analysis.graph.names import path_of
from testgen.analysis.graph.reach import TestSet, union
from testgen.analysis.graph.tests import is_listed, unlisted
from testgen.config.lanes import Lane, Step
from testgen.index.tables import USES_CACHE, part_name
from testgen.model import Case, Suite, Test, TestFile
from testgen.records.runs import Run, closure_name

Shares = dict[str, TestSet]
"""Tests, by the reason for which they are selected."""


def runs_of(runs: Sequence[Run], lane: Lane | None, step: Step | None) -> list[Run]:
    """Those of a step, or of a project with no lanes. Another machine takes other branches."""
    if lane is None or step is None:
        return [run for run in runs if run.lane in ("", "all")]
    needs_gpu = any(not device.remote for device in step.world.gpus)
    named = (run for run in runs if run.lane == lane.name and (run.step == step.name or len(lane.steps) == 1))
    return [run for run in named if run.devices or not needs_gpu]


class Trace:
    """`cases` has, for each test, those that the step may select."""

    def __init__(self, runs: Sequence[Run], cases: Mapping[str, Sequence[Case]], suite: Suite, graph: Graph) -> None:
        self.runs, self.cases, self.suite, self.graph = runs, cases, suite, graph
        self._occasions = Occasions(graph, runs)
        self._bits, self._recorded = self._occasions.of_test, self._occasions.cases
        self._calls = Calls(graph, self._occasions)
        self._memos = Memos(self._calls, suite)

    def opened(self, path: str) -> TestSet:
        """The tests that read a file, or listed its folder. pytest itself does both outside the cases."""
        folder = path.rpartition("/")[0] or "."
        listing = 0 if path.endswith(".py") else self._occasions.own_tests(self._occasions.of(f"{folder}/"))
        return self._occasions.tests(self._occasions.of(path) & ~self._occasions.session) | listing

    def after_edit(self, function: str, linked: TestSet, comparison: Comparison) -> Shares:
        """The tests that an edit to a function's body can affect. `linked` are those that the graph gives."""
        occasions = self._occasions
        ran = occasions.of(function)
        if not ran and linked and self._may_be_compiled(function):
            return {"it never ran as Python, and may be compiled, so the graph decides": linked}
        parts = [part_name(function, calls) for calls in (1, 2)]
        # An import may have run the function only to make the closure that was edited.
        is_closure = parts[0] in self.graph.names.definitions and comparison.edited.isdisjoint(parts)
        in_closures = self._in_closures(function, comparison.bodies.get(function, ()))
        shares = {"they ran it": occasions.own_tests(in_closures or ran)}
        for file in occasions.files(ran):
            why = f"it ran when {file} was imported" if file != SESSION else "it ran in a hook, or as pytest started"
            is_only_made = file not in occasions.files(in_closures) if in_closures else is_closure
            shares[why] = occasions.tests_of(file) & (linked if is_only_made else self.graph.everything)
        shares["the record does not show all that they do, so the graph decides"] = linked & self.untraced
        if ran and linked & ~union(shares.values()):
            served = self._memos.served_without(function)
            if in_closures:  # a part of a function affects no more tests than the whole does
                linked &= occasions.own_tests(ran) | union(served.values())
                served = self._memos.served_without(function, in_closures)
            for keeper, tests in served.items():
                shares[f"{keeper} may keep its result for them"] = linked & tests
        return shares

    def _in_closures(self, function: str, closures: Iterable[str]) -> OccasionSet:
        """Where these ran. It is nowhere if the record cannot tell: one never ran as Python, or may be cached."""
        ran = [self._occasions.of(closure_name(function, closure)) for closure in closures]
        return union(ran) if all(ran) and USES_CACHE not in self.graph.names.code(function).uses.traits else 0

    def _may_be_compiled(self, function: str) -> bool:
        """Whether a function that never ran as Python may have run as something else."""
        if self._calls.memory(function).wrappers or namespace(function) in self.graph.kinds:
            return True
        path = path_of(function)
        if any(run.compiled is None for run in self.runs):
            return not any(name.startswith(f"{path}::") for name in self._occasions.used)
        return any(path in (run.compiled or ()) for run in self.runs)

    @cached_property
    def untraced(self) -> TestSet:
        """The tests that may do more than the record shows. Code that is compiled from its source is never run."""
        complete = [self._bits.get(test.id, 0) for test in self.suite.tests if self._is_complete(test)]
        complete += [self._bits[unlisted(file.path)] for file in self.suite.files if self._has_the_rest(file)]
        return (self.graph.everything & ~union(complete)) | self.graph.reach(ANY_SOURCE)

    def _has_the_rest(self, file: TestFile) -> bool:
        """Whether the runs took the whole of a file that analysis could not list, and show all that it did."""
        names_tests = any("::" in path for run in self.runs for path in run.invocation.paths)
        if is_listed(file) or names_tests or not self._is_whole:
            return False
        rest = self._recorded.get(unlisted(file.path), ())
        was_collected = bool(rest) or any(test.id in self._recorded for test in file.tests)
        return was_collected and all(case.complete for case in rest)

    def _is_complete(self, test: Test) -> bool:
        recorded, cases = self._recorded.get(test.id, ()), self.cases.get(test.id, ())
        if not (recorded and all(case.complete for case in recorded)):
            return False
        return self._is_whole or (test.complete and {case.id for case in cases} <= {case.id for case in recorded})

    @cached_property
    def _is_whole(self) -> bool:
        """Whether the runs together selected every case of each test that they have, so that ids need not be known."""
        options = ("--lf", "--last-failed", "--sw", "--stepwise", "--deselect", "--splits", "--shard-id", "-m", "@")
        for call in (run.invocation for run in self.runs):
            has_options = "PYTEST_ADDOPTS" in call.env or any(word.startswith(options) for word in call.args)
            if call.keyword or has_options or any("[" in word for word in call.args):
                return False
        shards = {(run.shard or 0, run.shards or 1) for run in self.runs}
        return all((shard, count) in shards for _, count in shards for shard in range(count))
