"""Which tests reach each node.

An edge with a gate counts only for the tests that also reach the gate: `x.split` means `Loss.split` only to a test that
can have a `Loss`. That makes every test's view of the graph its own, so all are worked out at once, with a set of
tests held as the bits of an integer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

Links = Mapping[str, Mapping[str, str]]
TestSet = int
"""Bit `n` stands for the `n`th test."""

_NONE: Mapping[str, str] = {}


def propagate(tests: Sequence[str], edges: Links, gates: Links) -> dict[str, TestSet]:
    reach: defaultdict[str, TestSet] = defaultdict(int, {test: 1 << bit for bit, test in enumerate(tests)})
    behind: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for source, gated in gates.items():
        for target, gate in gated.items():
            behind[gate].append((source, target))
    # With users before what they use, one sweep settles all but cycles and gates.
    order = _postorder(tests, edges)[::-1]
    grown = set(tests)
    while grown:
        for node in order:
            if node not in grown:
                continue
            grown.remove(node)
            users, gated = reach[node], gates.get(node, _NONE)
            for target in edges.get(node, _NONE):
                before = reach[target]
                after = before | (users & reach[gated[target]] if target in gated else users)
                if after != before:
                    reach[target] = after
                    grown.add(target)
            for source, target in behind.get(node, ()):
                before = reach[target]
                after = before | (users & reach[source])
                if after != before:
                    reach[target] = after
                    grown.add(target)
    return {node: users for node, users in reach.items() if users}


def _postorder(roots: Sequence[str], edges: Links) -> list[str]:
    order, seen = [], {""}
    stack = [("", iter(roots))]
    while stack:
        for target in stack[-1][1]:
            if target not in seen:
                seen.add(target)
                stack.append((target, iter(edges.get(target, _NONE))))
                break
        else:
            order.append(stack.pop()[0])
    return order


def union(sets: Iterable[TestSet]) -> TestSet:
    return reduce(or_, sets, 0)


def members(tests: Sequence[str], chosen: TestSet) -> Iterator[str]:
    return (test for test, digit in zip(tests, reversed(f"{chosen:b}"), strict=False) if digit == "1")
