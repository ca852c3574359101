"""The tests that an impact selects: by the graph, and by a trace where that knows better."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from testgen.analysis.affected.impact import Impact
from testgen.analysis.affected.reasons import Hop, Reason, Route
from testgen.analysis.affected.traces import Trace
from testgen.analysis.graph.compare import Comparison
from testgen.analysis.graph.reach import union
from testgen.analysis.graph.tests import is_listed, unlisted
from testgen.model import TestFile


class Verdict(NamedTuple):
    reasons: dict[str, Reason]
    everything: str | None
    """Why every other test must run too, if it must."""


def all_ids(files: Iterable[TestFile]) -> Iterator[str]:
    """Of the tests, and the path of each file whose tests cannot all be listed."""
    for file in files:
        yield from (test.id for test in file.tests)
        yield from () if is_listed(file) else (file.path,)


def judge(impact: Impact, trace: Trace | None) -> Verdict:
    comparison = impact.comparison
    if comparison is None:
        return Verdict({}, None)
    graph, reasons, selected = comparison.graph, dict[str, Reason](), 0
    narrowed = comparison.bodies if trace else {}
    for cause in comparison.causes:
        if cause.start == cause.edited and cause.edited in impact.bystanders:  # any edge to it is only a guess
            continue
        tests, shares = cause.tests, None
        if trace and cause.edited in narrowed and not cause.of_docstring:
            shares = trace.after_edit(cause.edited, tests, comparison)
            tests &= union(shares.values())
        cause = cause._replace(tests=tests)
        reasons.update((test, Route(graph, cause, test, shares)) for test in graph.members(tests & ~selected))
        selected |= tests
    if trace:
        reasons = {**dict(_through_trace(impact, comparison, trace)), **reasons}
    for file in impact.suite.files:
        if not is_listed(file) and (reason := reasons.pop(unlisted(file.path), None)):
            reasons |= {test: reason for test in all_ids([file]) if test not in reasons}
    for test, path in impact.mapped.items():
        reasons.setdefault(test, (Hop(path, "changed"), Hop(test, "is mapped to it by the configuration")))
    doubts = [f"{path} changed, and nothing tells which tests depend on it" for path in impact.unplaced]
    unreached = (node for node in impact.unreached if node not in narrowed)
    doubts += [f"{node} changed, and nothing tells which tests call it, if any do" for node in unreached]
    return Verdict(reasons, doubts[0] if doubts else None)


def _through_trace(impact: Impact, comparison: Comparison, trace: Trace) -> Iterator[tuple[str, Reason]]:
    """What a run shows and the graph may not."""
    graph = comparison.graph
    for node in sorted(comparison.edited):
        if node in graph.names.definitions:
            linked = graph.everything if node in impact.unreached and node in comparison.bodies else 0
            for why, tests in reversed(trace.after_edit(node, linked, comparison).items()):
                for test in graph.members(tests):
                    yield test, (Hop(node, "changed"), Hop(test, f"is among the tests selected since {why}"))
    for path in (change.path for change in impact.changes):
        for test in graph.members(trace.opened(path)):
            yield test, (Hop(path, "changed"), Hop(test, "read it, or its folder, in the recorded run"))
