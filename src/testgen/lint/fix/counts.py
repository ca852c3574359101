"""Raises the number of devices in a guard that is already there."""

from __future__ import annotations

import libcst as cst
import libcst.matchers as m


def with_count(guard: cst.Decorator, count: int) -> cst.Decorator | None:
    """None unless the guard has just one number. Whether that was its count shows when the edit is analysed."""
    numbers = m.findall(guard, m.Integer())
    if len(numbers) != 1:
        return None
    number = cst.ensure_type(numbers[0], cst.Integer)
    # `count > 1` and `count <= 1` ask for two.
    offset = len(m.findall(guard, m.ComparisonTarget(m.GreaterThan() | m.LessThanEqual(), m.Integer())))
    raised = guard.deep_replace(number, cst.Integer(str(count - offset)))
    return cst.ensure_type(raised.visit(_Reason(number.evaluated_value + offset, count)), cst.Decorator)


class _Reason(cst.CSTTransformer):
    def __init__(self, old: int, new: int) -> None:
        self.old, self.new = old, new

    def leave_SimpleString(self, original_node: cst.SimpleString, updated_node: cst.SimpleString) -> cst.SimpleString:
        words = [str(self.new) if word == str(self.old) else word for word in original_node.raw_value.split(" ")]
        quote = original_node.quote
        return updated_node.with_changes(value=f"{original_node.prefix}{quote}{' '.join(words)}{quote}")
