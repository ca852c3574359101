"""Attributes, subscripts, iteration, arithmetic and comparison, on any value."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from testgen import limits
from testgen.interpret import strings
from testgen.interpret.classes import CONTENTS, Class, Instance, Namespace
from testgen.interpret.containers import Dict, List, Set, index, is_nonempty, window
from testgen.interpret.core import Machine, Mutable, Thing, Value
from testgen.interpret.functions import Bound, Function
from testgen.interpret.host import scalar_attribute
from testgen.interpret.references import External
from testgen.interpret.values import (
    MISSING,
    SCALARS,
    UNKNOWN,
    Maybe,
    OneOf,
    Presumed,
    Result,
    Text,
    Truthy,
    Unknown,
    anything,
    facts_of,
    is_exact,
    join,
    sure,
    unknown,
)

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
    if isinstance(target, External):
        resolved = m.demand(target)
        if m.in_body and resolved is not target:  # so that it is seen by this name too, without another look
            target.set_attr(m, name, value)
        target = resolved
    if isinstance(target, Thing):
        target.set_attr(m, name, value)
        _tell_if_shared(m, target, value)


def _tell_if_shared(m: Machine, target: Thing, value: Value) -> None:
    if isinstance(target, Mutable) and target.owner not in (0, m.heap.owner):
        m.policy.stored(target, value)


def item(m: Machine, value: Value, key: Value) -> Value:
    value, key = m.demand(value), m.demand(key)
    if isinstance(value, Thing):
        return value.item(m, key)
    if type(value) is tuple:
        return strings.charged(m, tuple(window(value, key))) if type(key) is slice else index(m, value, key)
    if not isinstance(value, str | bytes | range) or not isinstance(key, int | slice):
        return unknown(key)
    try:
        return strings.charged(m, value[key])
    except IndexError:
        return m.fail("IndexError")
    except (TypeError, ValueError, OverflowError):
        return unknown(key)


def set_item(m: Machine, target: Value, key: Value, value: Value) -> None:
    if isinstance(target := m.demand(target), Thing):
        target.set_item(m, key, value)
        _tell_if_shared(m, target, value)


def elements(m: Machine, value: Value) -> list[Value]:
    value = m.demand(value)
    if isinstance(value, Thing):
        found = value.elements(m)
    elif not isinstance(value, tuple | str | bytes | range):
        return [anything()]
    elif value[limits.ELEMENTS.most :]:
        m.hit(limits.ELEMENTS)
        return [anything()]
    else:
        found = list(value)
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
    if isinstance(value, Thing):
        return value.as_key(m)
    return UNKNOWN if type(value) is slice else value


def truth(m: Machine, value: Value) -> bool | None:
    if isinstance(value, Thing):
        value = m.demand(value)
        if isinstance(value, Thing):
            return value.truth(m)
    return is_nonempty(value) if type(value) is tuple else bool(value)


def negate(m: Machine, value: Value) -> Value:
    value = m.demand(value)
    if type(value) is Presumed:
        return Presumed(value.facts, not value.likely)
    answer = truth(m, value)
    return unknown(value) if answer is None else not answer


def operate(m: Machine, op: str, *operands: Value) -> Value:
    if op in ORDER or op in _NEGATED:
        return compare(m, op, *operands)
    if m.in_body and not m.forcing and not isinstance(operands[0], str | tuple | List | Instance):
        for operand in operands:  # the other operand need not be looked into
            if type(operand) is Result and m.library.keeps_type(operand.origin, "operators"):
                return operand
            if type(operand) is Unknown or type(operand) is Result:
                return unknown(*operands)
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
    if isinstance(left, Thing) and (result := left.operate(m, op, right)) is not MISSING:
        return result
    return strings.charged(m, _combine(m, op, left, right))


def _calculate(op: str, values: list[Value]) -> Value:
    left, right = values[0], values[-1]
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() * right if op == "**" else left.bit_length() + (right if op == "<<" else 0)
        if max(bits, right.bit_length()) > limits.BITS.most:
            return UNKNOWN
    elif op in ("*", "+", "%") and (sized := [value for value in values if isinstance(value, str | bytes)]):
        times = max(value if isinstance(value, int) else 1 for value in values)
        if op == "%" or sum(map(len, sized)) * times > limits.CHARACTERS.most:
            return UNKNOWN
    try:
        result: Value = _ARITHMETIC[op](*values)
        return result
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
        found = (
            once * times if isinstance(times, int) and len(once) * times <= limits.ELEMENTS.most else [anything(times)]
        )
    if len(found) > limits.ELEMENTS.most:
        m.hit(limits.ELEMENTS)
        found = [anything()]
    return tuple(found) if type(sequence) is tuple else List(m, found, m.unordered != unordered)


def compare(m: Machine, op: str, left: Value, right: Value) -> Value:
    if op in _NEGATED:
        return negate(m, compare(m, _NEGATED[op], left, right))
    if type(left) in SCALARS and type(right) in SCALARS:
        return _compare_scalars(op, left, right)
    if m.in_body and op != "is":
        for vague, other in ((left, right), (right, left)):
            if type(vague) is Unknown or type(vague) is Result:
                likely = m.policy.presume(vague, op, other)
                if likely is not None:
                    return Presumed(facts_of(vague), likely)
                if op != "in":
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
            if isinstance(first, Thing) and (answer := first.operate(m, relation, second)) is not MISSING:
                return answer
        if (type(left) is tuple and type(right) is tuple) or (isinstance(left, List) and isinstance(right, List)):
            return _compare_sequences(m, op, m.elements(left), m.elements(right))
        if op == "==" and isinstance(left, Dict) and isinstance(right, Dict):
            return _equal_dicts(m, left, right)
    return _identical(m, left, right) if op in ("is", "==") else unknown(left, right)


def _compare_scalars(op: str, left: Any, right: Any) -> Value:
    try:
        if op == "in":
            return left in right if type(right) is not range or type(left) is int else UNKNOWN
        return type(left) is type(right) and left == right if op == "is" else ORDER[op](left, right)
    except (TypeError, ValueError):
        return UNKNOWN


def _agreed(answers: list[Value], source: OneOf) -> Value:
    if all(answer is answers[0] for answer in answers):
        return answers[0]
    likely = {answer.likely if type(answer) is Presumed else answer for answer in answers}
    if likely in ({True}, {False}):
        return Presumed(facts_of(source, *answers), True in likely)
    return unknown(source, *answers)


def _identical(m: Machine, left: Value, right: Value) -> Value:
    if left is None or right is None:
        other = right if left is None else left
        if isinstance(other, Bound) and other.truth(m) is None:
            return UNKNOWN
        if isinstance(other, External):
            return False if other.imported or other.truth(m) else unknown(other)
        made = isinstance(other, Result) and (other.constructed or m.library.keeps_type(other.origin, "operators"))
        solid = made or isinstance(other, Text | Truthy)
        return unknown(other) if isinstance(other, Unknown) and not solid else False
    if any(isinstance(each, Unknown) or (isinstance(each, Bound) and each.truth(m) is None) for each in (left, right)):
        return unknown(left, right)
    if isinstance(left, External) and isinstance(right, External):
        siblings = left.name.rpartition(".")[0] == right.name.rpartition(".")[0]
        return left == right if siblings or left.name.startswith("builtins.") else unknown(left, right)
    if isinstance(left, Class | Function) and isinstance(right, Class | Function):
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
    if isinstance(container, Thing) and (answer := container.contains(m, value)) is not MISSING:
        return answer
    if type(container) is str:
        return value in container if type(value := m.contents(value)) is str else unknown(value)
    if isinstance(container, Text) and type(value) is str and value in container.prefix:
        return True
    doubts: list[Value] = []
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
    return bool(ORDER[op](len(left), len(right))) if is_exact(left + right) else unknown(*left, *right)


def _equal_dicts(m: Machine, left: Dict, right: Dict) -> Value:
    if not is_exact([*left.data.values(), *right.data.values()]):
        return unknown(left, right)
    if left.data.keys() != right.data.keys():
        return False
    return isinstance(left, Set) or _compare_sequences(
        m, "==", list(left.data.values()), [right.data[k] for k in left.data]
    )
