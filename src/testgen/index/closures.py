"""Separates what a call runs from the closures that it only returns."""

from __future__ import annotations

from collections import Counter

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
            wraps = all(last_name(callee(each.value)) == "wraps" for each in node.decorators)
            return node._replace(code=part_run_by(calls - 1, node.code)) if wraps else node
        return node

    return code._replace(body=tuple(map(trimmed, code.body)))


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
