"""How an unknown value follows from the inputs that an evaluation left open.

A branch on such a value is a question that each set of inputs can answer without being evaluated. All those that
answer alike then share the next evaluation, which is told the answers and takes only their branches.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Machine, Value
from testgen.interpret.facts import Marker, Term
from testgen.interpret.references import External
from testgen.interpret.values import SCALARS, UNKNOWN, Result, Unknown, is_exact

_INPUT, _CONSTANT, _TUPLE, _OPAQUE = "input", "constant", "tuple", "opaque"
ITEM, CALL, METHOD = "[]", "()", ".()"
_CONNECTIVES = ("and", "or")
"""A term with one of these gives only its value's truth."""
PURE_FUNCTIONS = frozenset(
    f"builtins.{name}" for name in ("len", "isinstance", "str", "int", "bool", "abs", "max", "min")
)
PURE_METHODS = frozenset({"startswith", "endswith", "lower", "upper", "split", "strip", "count", "replace"})


def open_input(name: str, marker: Marker) -> Unknown:
    return Unknown(frozenset((marker,)), (_INPUT, name))


def term_of(value: Value) -> Term | None:
    return value.term if type(value) is Unknown else None


def derived(result: Value, op: str, operands: Sequence[Value]) -> Value:
    """The result of an operation, with its term if it follows from open inputs and constants alone."""
    if type(result) is not Unknown or not result.facts or not any(map(term_of, operands)):
        return result
    if op in ("in", "not in") and isinstance(table := operands[1], List | Dict):
        is_known = is_exact(table.data if isinstance(table, List) else table.data.values())
        operands = [operands[0], tuple(table.data) if is_known else UNKNOWN]
    parts = [_operand(each, for_truth=op == "not") for each in operands]
    return result if None in parts else Unknown(result.facts, (op, *parts))


def connected(result: Value, op: str, operands: Sequence[Value]) -> Value:
    """The same for `and` and `or`, which one operand can settle."""
    is_plain = all(type(each) in (Unknown, Result, bool) for each in operands)
    if not (is_plain and any(map(term_of, operands)) and isinstance(result, Unknown)):
        return result
    return Unknown(result.facts, (op, *(_operand(each, for_truth=True) or (_OPAQUE,) for each in operands)))


def _operand(value: Value, for_truth: bool = False) -> Term | None:
    if type(value) is Unknown:
        return value.term if for_truth or not (value.term and value.term[0] in _CONNECTIVES) else None
    if type(value) is tuple:
        parts = [None if type(each) is tuple else _operand(each) for each in value]
        return None if None in parts else (_TUPLE, *parts)
    return (_CONSTANT, type(value), value) if type(value) in SCALARS or type(value) is External else None


def inputs_in(term: Term) -> Iterator[str]:
    if term[0] == _INPUT:
        yield term[1]
    elif term[0] != _CONSTANT:
        for part in term[1:]:
            yield from inputs_in(part)


def value_of(m: Machine, term: Term, inputs: Callable[[str], Value]) -> Value:
    op, *parts = term
    if op == _INPUT:
        return inputs(parts[0])
    if op in (_CONSTANT, _OPAQUE):
        constant: Value = parts[1] if parts else UNKNOWN
        return constant
    values = [value_of(m, part, inputs) for part in parts]
    if op in _CONNECTIVES:
        truths, settles = [m.truth(each) for each in values], op == "or"
        return settles if settles in truths else UNKNOWN if None in truths else not settles
    if op in _FORMS:
        return _FORMS[op](m, values)
    return m.compare(op, *values) if op in ("in", "is") else m.operate(op, *values)


_FORMS: Mapping[str, Callable[[Machine, list[Value]], Value]] = {
    _TUPLE: lambda m, values: tuple(values),
    "not": lambda m, values: m.negate(values[0]),
    ITEM: lambda m, values: m.item(*values),
    CALL: lambda m, values: m.call(values[0], values[1:], {}),
    METHOD: lambda m, values: m.call(m.attr(values[0], str(values[1])), values[2:], {}),
}
