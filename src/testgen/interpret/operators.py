"""Attributes, subscripts, iteration, arithmetic and comparison, on any value."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from testgen.interpret import strings
from testgen.interpret.classes import CONTENTS, Class, Instance, Namespace
from testgen.interpret.containers import MAX_ELEMENTS, Dict, List, Set, anything, index, is_nonempty
from testgen.interpret.functions import Function
from testgen.interpret.host import MAX_TEXT, scalar_attribute
from testgen.interpret.references import External
from testgen.interpret.values import (
    MISSING,
    SCALARS,
    UNKNOWN,
    Maybe,
    OneOf,
    Result,
    Text,
    Thing,
    Truthy,
    Unknown,
    Value,
    is_exact,
    join,
    sure,
    unknown,
)

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_,
    "|": operator.or_, "^": operator.xor, "@": operator.matmul, "neg": operator.neg, "pos": operator.pos,
    "~": operator.invert,
}  # fmt: skip
ORDER: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NEGATED = {"!=": "==", "not in": "in", "is not": "is"}
_MAX_BITS = 4096


def find(m: Machine, value: Value, name: str) -> Value:
    """An attribute, or `MISSING`."""
    if isinstance(value, Thing):
        return value.attr(m, name)
    if type(value) is tuple:
        return List(m, value).attr(m, name) if name in ("index", "count") else MISSING
    return scalar_attribute(value, name) if type(value) in SCALARS else UNKNOWN


def attr(m: Machine, value: Value, name: str) -> Value:
    found = value.attr(m, name) if isinstance(value, Thing) else find(m, value, name)
    return m.fail("AttributeError") if found is MISSING else found


def set_attr(m: Machine, target: Value, name: str, value: Value) -> None:
    if isinstance(target, External) and not m.in_body:
        target = m.demand(target)
    if isinstance(target, Thing):
        target.set_attr(m, name, value)


def item(m: Machine, value: Value, key: Value) -> Value:
    value, key = m.demand(value), m.demand(key)
    if isinstance(value, Thing):
        return value.item(m, key)
    if type(value) is tuple:
        found = index(m, value, key)
        return strings.charged(m, tuple(found)) if type(key) is slice else found
    try:
        return strings.charged(m, value[key])
    except IndexError:
        return m.fail("IndexError")
    except (TypeError, ValueError, OverflowError):
        return unknown(key)


def set_item(m: Machine, target: Value, key: Value, value: Value) -> None:
    if isinstance(target := m.demand(target), Thing):
        target.set_item(m, key, value)


def elements(m: Machine, value: Value) -> list[Value]:
    value = m.demand(value)
    if isinstance(value, Thing):
        found = value.elements(m)
    elif type(value) in (tuple, str, bytes, range) and len(value[: MAX_ELEMENTS + 1]) <= MAX_ELEMENTS:
        found = list(value)
    else:
        return [anything()]
    m.steps -= len(found) >> 4
    return found


def contents(m: Machine, value: Value) -> Value:
    """The container or string that a value extends or stands for, or the value itself."""
    value = m.demand(value)
    if isinstance(value, Instance):
        return sure(value.data.get(CONTENTS, value))
    return value.snapshot(m) if isinstance(value, Namespace) else value


def key(m: Machine, value: Value) -> Value:
    """A value as the key of a dict: equal keys are equal in Python, and an undecided one is `Unknown`."""
    if type(value) is str:
        return value
    value = m.demand(value)
    if type(value) is tuple:
        m.spend(len(value))
        parts = tuple(key(m, part) for part in value)
        return unknown(parts) if any(isinstance(part, Unknown) for part in parts) else parts
    return UNKNOWN if type(value) is slice else value


def truth(m: Machine, value: Value) -> bool | None:
    if isinstance(value, Thing):
        value = m.demand(value)
        if isinstance(value, Thing):
            return value.truth(m)
    return is_nonempty(value) if type(value) is tuple else bool(value)


def negate(m: Machine, value: Value) -> Value:
    value = m.demand(value)
    answer = truth(m, value)
    return unknown(value) if answer is None else not answer


def operate(m: Machine, op: str, *operands: Value) -> Value:
    if op in ORDER or op in _NEGATED:
        return compare(m, op, *operands)
    if m.in_body and not m.forcing and any(type(operand) in (Unknown, Result) for operand in operands):
        return Text(operands[1].facts, operands[0]) if op == "+" and type(operands[0]) is str else unknown(*operands)
    values = [m.demand(operand) for operand in operands]
    left, right = values[0], values[-1]
    if op == "%" and type(left) is str:
        return strings.percent(m, left, right)
    if type(left) in SCALARS and type(right) in SCALARS:
        return strings.charged(m, _calculate(op, values))
    for position, value in enumerate(values):
        if type(value) is OneOf:
            results = [operate(m, op, *values[:position], option, *values[position + 1 :]) for option in value.options]
            return join(results, value.facts)
    if len(values) == 1:
        return unknown(left)
    if isinstance(left, Thing) and (result := left.operate(m, op, right)) is not NotImplemented:
        return result
    return strings.charged(m, _combine(m, op, left, right))


def _calculate(op: str, values: list[Value]) -> Value:
    left, right = values[0], values[-1]
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() * right if op == "**" else left.bit_length() + (right if op == "<<" else 0)
        if max(bits, right.bit_length()) > _MAX_BITS:
            return UNKNOWN
    elif op in ("*", "+", "%") and (sized := [value for value in values if isinstance(value, str | bytes)]):
        times = max(value if isinstance(value, int) else 1 for value in values)
        if op == "%" or sum(map(len, sized)) * times > MAX_TEXT:
            return UNKNOWN
    try:
        return _ARITHMETIC[op](*values)
    except (TypeError, ValueError, ArithmeticError):
        return UNKNOWN


def _combine(m: Machine, op: str, left: Value, right: Value) -> Value:
    if op == "+" and (type(left) is str or type(left) is Text):
        return strings.concatenate([left, m.contents(right)])
    if op == "|" and type(left) is Dict:
        merged = Dict(m, left.data.items())
        merged.update(m, right)
        return merged
    if op == "|" and all(isinstance(side, Class | External) or type(side) is tuple for side in (left, right)):
        return (left, right)  # a union of types, which only `isinstance` will look at
    sequence = next((side for side in (left, right) if isinstance(side, List) or type(side) is tuple), None)
    if sequence is None or op not in ("+", "*") or isinstance(left, Result) or isinstance(right, Result):
        return unknown(left, right)
    unordered = m.unordered
    if op == "+":
        found = m.elements(left) + m.elements(right)
    else:
        times, once = right if sequence is left else left, m.elements(sequence)
        found = once * times if isinstance(times, int) and len(once) * times <= MAX_ELEMENTS else [anything(times)]
    if len(found) > MAX_ELEMENTS:
        found = [anything()]
    return tuple(found) if type(sequence) is tuple else List(m, found, m.unordered != unordered)


def compare(m: Machine, op: str, left: Value, right: Value) -> Value:
    if op in _NEGATED:
        answer = compare(m, _NEGATED[op], left, right)
        return (not answer) if type(answer) is bool else unknown(answer)
    if type(left) in SCALARS and type(right) in SCALARS:
        return _compare_scalars(op, left, right)
    if (
        m.in_body
        and op != "in"
        and op != "is"
        and (type(left) in (Unknown, Result) or type(right) in (Unknown, Result))
    ):
        return unknown(left, right)
    m.spend(1)
    left, right = m.demand(left), m.demand(right)
    if type(left) is OneOf:
        return _agreed([compare(m, op, option, right) for option in left.options], left)
    if type(right) is OneOf:
        return _agreed([compare(m, op, left, option) for option in right.options], right)
    if op == "in":
        return _contains(m, right, left)
    if type(left) in SCALARS and type(right) in SCALARS:
        return _compare_scalars(op, left, right)
    if op != "is":
        for first, relation, second in ((left, op, right), (right, _MIRRORED[op], left)):
            if isinstance(first, Thing) and (answer := first.operate(m, relation, second)) is not NotImplemented:
                return answer
        for kind in (tuple, List):
            if isinstance(left, kind) and isinstance(right, kind):
                return _compare_sequences(m, op, m.elements(left), m.elements(right))
        if op == "==" and isinstance(left, Dict) and isinstance(right, Dict):
            return _equal_dicts(m, left, right)
    return _identical(m, left, right) if op in ("is", "==") else unknown(left, right)


def _compare_scalars(op: str, left: Value, right: Value) -> Value:
    try:
        if op == "in":
            return left in right if type(right) is not range or type(left) is int else UNKNOWN
        return type(left) is type(right) and left == right if op == "is" else ORDER[op](left, right)
    except (TypeError, ValueError):
        return UNKNOWN


def _agreed(answers: list[Value], source: OneOf) -> Value:
    return answers[0] if all(answer is answers[0] for answer in answers) else unknown(source, *answers)


def _identical(m: Machine, left: Value, right: Value) -> Value:
    if left is None or right is None:
        other = right if left is None else left
        if isinstance(other, External):
            return False if other.imported or other.truth(m) else unknown(other)
        solid = isinstance(other, Text | Truthy) or (isinstance(other, Result) and other.constructed)
        return unknown(other) if isinstance(other, Unknown) and not solid else False
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return unknown(left, right)
    if isinstance(left, External) and isinstance(right, External):
        siblings = left.name.rpartition(".")[0] == right.name.rpartition(".")[0]
        return left == right if siblings or left.name.startswith("builtins.") else unknown(left, right)
    if isinstance(left, Class | Function) and type(left) is type(right):
        return left.symbol == right.symbol
    for outside, other in ((left, right), (right, left)):
        if (
            isinstance(outside, External)
            and not outside.name.startswith("builtins.")
            and not isinstance(other, Class | Function)
        ):
            return unknown(outside)
    return left is right


def _contains(m: Machine, container: Value, value: Value) -> Value:
    if isinstance(container, Thing) and (answer := container.contains(m, value)) is not NotImplemented:
        return answer
    if type(container) is str:
        return value in container if type(value := m.contents(value)) is str else unknown(value)
    if isinstance(container, Text) and type(value) is str and value in container.prefix:
        return True
    doubts = []
    for element in m.elements(container):
        answer = element == value if type(element) is str is type(value) else compare(m, "==", sure(element), value)
        if answer is True and type(element) is not Maybe:
            return True
        if answer is not False:
            doubts += [element, answer]
    return unknown(*doubts) if doubts else False


def _compare_sequences(m: Machine, op: str, left: list[Value], right: list[Value]) -> Value:
    if op == "==" and is_exact(left) and is_exact(right) and len(left) != len(right):
        return False
    for first, second in zip(left, right, strict=False):
        equal = compare(m, "==", first, second)
        if equal is not True:
            return compare(m, op, first, second) if equal is False else unknown(equal)
    return ORDER[op](len(left), len(right)) if is_exact(left + right) else unknown(*left, *right)


def _equal_dicts(m: Machine, left: Dict, right: Dict) -> Value:
    if not is_exact([*left.data.values(), *right.data.values()]):
        return unknown(left, right)
    if left.data.keys() != right.data.keys():
        return False
    return isinstance(left, Set) or _compare_sequences(
        m, "==", list(left.data.values()), [right.data[k] for k in left.data]
    )
