"""Why a test is selected, and why most are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.compare import Cause
from testgen.analysis.graph.reach import TestSet

_FEWEST_TESTS = 10
_SAMPLED_ROUTES = 9
_GIVE_RECORD = "a record (`--record`) selects only the tests that ran a changed function"
_BEYOND_RECORD = "a record narrows only an edit to a function's body, and only in a lane that it is of"
# What would narrow each kind of edge that stands for more than the code says.
_ADVICE = {
    "imports": "keep what an import runs apart from what changes often, or import it where it is used",
    "runs": "hooks and set-up functions run for all tests in their folder, so put them in a deeper conftest.py",
    "looks in": "name what is looked up, where the name is now computed; {record}",
    "may be": "the method is matched by its name; {record}",
    "may look up": "name the attribute, where the name is now computed; {record}",
    "has": "whoever has a class may call this member; {record}",
    "has a framework load": "a framework may use all that it loads; {record}",
}


class Hop(NamedTuple):
    """One line of the way from a change to a test."""

    node: str
    reason: str
    line: int | None = None


class Route(NamedTuple):
    """A way through the graph, which is looked for only when it is asked for."""

    graph: Graph
    cause: Cause
    test: str
    shares: Mapping[str, TestSet] | None = None
    """If a record has narrowed the cause, its tests by their reasons."""

    def hops(self) -> tuple[Hop, ...]:
        graph, cause = self.graph, self.cause
        hops = [Hop(cause.edited, "changed", graph.node(cause.edited).line)]
        if cause.edited != cause.start:
            hops.append(Hop(cause.start, "depends on it", graph.node(cause.start).line))
        for used, user in pairwise(graph.route(cause.start, self.test)):
            hops.append(Hop(user, f"{graph.kinds[user][used]} it", graph.node(user).line))
        return tuple(hops)


Reason = Route | tuple[Hop, ...]


def hops_of(reason: Reason) -> tuple[Hop, ...]:
    return reason.hops() if isinstance(reason, Route) else reason


def explain_width(reasons: list[Reason], total: int, has_record: bool) -> str | None:
    """If one edit selects most of the suite: the edge through which it does, and what would narrow it."""
    routes = [reason for reason in reasons if isinstance(reason, Route)]
    if total < _FEWEST_TESTS or 2 * len(routes) <= total:
        return None
    widest = max(routes, key=lambda route: route.cause.tests.bit_count())
    graph, cause = widest.graph, widest.cause
    tests = list(graph.members(cause.tests))
    heading = f"{cause.edited} selects {len(tests)} of {total} tests"
    if widest.shares:
        why, share = max(widest.shares.items(), key=lambda pair: (pair[1] & cause.tests).bit_count())
        return f"{heading}, {(share & cause.tests).bit_count()} of them since {why}"
    if cause.start in graph.names.modules:
        return f"{heading}, since it changes what importing {cause.start} does. To narrow it: {_ADVICE['imports']}"
    # Of the edges that most routes take, the wide one nearest to the change is the one to blame.
    sample = tests[:: max(len(tests) // _SAMPLED_ROUTES, 1)]
    taken = Counter(edge for test in sample for edge in pairwise(graph.route(cause.start, test)))
    common = [edge for edge, count in taken.items() if 2 * count > len(sample)] or list(taken)[:1]
    if not common:
        return None
    wide = [(used, user) for used, user in common if user in graph.names.modules or graph.kinds[user][used] in _ADVICE]
    used, user = wide[0] if wide else common[-1]
    kind = graph.kinds[user][used]
    advice = _ADVICE["imports"] if user in graph.names.modules else _ADVICE.get(kind, "{record}")
    advice = advice.format(record=_BEYOND_RECORD if has_record else _GIVE_RECORD)
    return f"{heading}, through the edge `{user}` {kind} `{used}`. To narrow it: {advice}"
