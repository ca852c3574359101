"""Separates what a call runs from the closures that it only defines."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from testgen.index.digests import digests
from testgen.index.expressions import callee, last_name
from testgen.syntax import ir


def part_run_by(calls: int, code: ir.Code) -> ir.Code:
    """A function without the bodies that `f()`, or `f()()` if there are two calls, leaves for later."""
    if not calls:
        return code._replace(body=())
    only_returned = _only_returned(code)

    def trimmed(node: ir.Statement) -> ir.Statement:
        if isinstance(node, ir.If):
            return node._replace(body=tuple(map(trimmed, node.body)), otherwise=tuple(map(trimmed, node.otherwise)))
        if isinstance(node, ir.Jump) and isinstance(node.value, ir.Code):
            return node._replace(value=part_run_by(calls - 1, node.value))
        if isinstance(node, ir.Def) and node.code.name in only_returned:
            return node._replace(code=part_run_by(calls - 1, node.code)) if _is_plain(node) else node
        return node

    return code._replace(body=tuple(map(trimmed, code.body)))


def closure_digests(code: ir.Code) -> tuple[tuple[str, str], ...]:
    """Of the body of each function that is defined in another, by its name, and of all the rest, by no name.

    One that a decorator may replace counts as the rest.
    """
    bodies: defaultdict[str, list[ir.Block]] = defaultdict(list)

    def emptied(node: Any) -> Any:
        if isinstance(node, ir.Def) and _is_plain(node):
            bodies[node.code.name].append(node.code.body)
            return node._replace(code=node.code._replace(body=()))
        if isinstance(node, ir.If | ir.For | ir.While | ir.Try | ir.Handler | ir.With):
            return tuple.__new__(type(node), map(emptied, node))
        return tuple(map(emptied, node)) if type(node) is tuple else node

    rest = emptied(code.body)
    return tuple((name, digests(*blocks).code) for name, blocks in {**bodies, "": [rest]}.items()) if bodies else ()


def _is_plain(node: ir.Def) -> bool:
    return all(last_name(callee(each.value)) == "wraps" for each in node.decorators)


def _only_returned(code: ir.Code) -> set[str]:
    """The names that are returned or given attributes, and not otherwise mentioned."""
    mentions: Counter[str] = Counter()
    for node in ir.walk(code.body):
        if isinstance(node, ir.Name):
            mentions[node.id] += 1
        elif isinstance(node, ir.Jump) and isinstance(node.value, ir.Name):
            mentions[node.value.id] -= 1
        elif isinstance(node, ir.Assign):
            owners = [target.value for target in node.targets if isinstance(target, ir.Attr)]
            mentions.subtract(owner.id for owner in owners if isinstance(owner, ir.Name))
    return {name for name, count in mentions.items() if not count} - {*code.globals, *code.nonlocals}
