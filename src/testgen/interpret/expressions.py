"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from testgen import limits
from testgen.interpret import branching, calls, loops, names, operators, strings, terms
from testgen.interpret.branching import NEXT
from testgen.interpret.containers import Dict, List, Set
from testgen.interpret.core import Exit, Frame, Keywords, Machine, Scope, Thing, Value
from testgen.interpret.functions import Function
from testgen.interpret.references import External
from testgen.interpret.values import (
    MORE,
    UNKNOWN,
    Falsy,
    Maybe,
    OneOf,
    Truthy,
    anything,
    facts_of,
    join,
    unknown,
    vaguely,
)
from testgen.syntax import ir


def evaluate(m: Machine, node: ir.Expr, frame: Frame) -> Value:
    return _FORMS[type(node)](m, node, frame)


def evaluate_all(m: Machine, nodes: tuple[ir.Expr, ...], frame: Frame) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        if type(node) is ir.Star:
            more = m.elements(evaluate(m, node.value, frame))
            values += more if len(more) + len(values) <= limits.ELEMENTS.most else [anything()]
        else:
            values.append(_FORMS[type(node)](m, node, frame))
    return values


def evaluate_keywords(m: Machine, nodes: tuple[tuple[str | None, ir.Expr], ...], frame: Frame) -> Keywords:
    keywords: Keywords = {}
    for name, node in nodes:
        value = _FORMS[type(node)](m, node, frame)
        if name is not None:
            keywords[name] = value
        elif isinstance(value := m.contents(value), Dict):
            keywords.update((key, entry) for key, entry in value.data.items() if type(key) is str)
        else:
            held = value.parts() if isinstance(value, Thing) else ()
            keywords[MORE] = Maybe(vaguely(m, held, facts_of(value)), facts_of(value), many=True)
    return keywords


def _call(m: Machine, node: ir.Call, frame: Frame) -> Value:
    target = node.function
    head = target.value if type(target) is ir.Attr else target
    first = _FORMS[type(head)](m, head, frame)
    args = evaluate_all(m, node.args, frame) if node.args else []
    keywords = evaluate_keywords(m, node.keywords, frame) if node.keywords else {}
    if type(target) is ir.Attr:
        result = calls.call_method(m, first, target.name, args, keywords)
        is_pure = target.name in terms.PURE_METHODS and not keywords
        return terms.derived(result, terms.METHOD, [first, target.name, *args]) if is_pure else result
    result = first.call(m, args, keywords) if isinstance(first, Thing) else UNKNOWN
    is_pure = type(first) is External and first.name in terms.PURE_FUNCTIONS and not keywords
    return terms.derived(result, terms.CALL, [first, *args]) if is_pure else result


def _item(m: Machine, node: ir.Item, frame: Frame) -> Value:
    holder, key = evaluate(m, node.value, frame), evaluate(m, node.key, frame)
    return terms.derived(operators.item(m, holder, key), terms.ITEM, [holder, key])


def _attribute(m: Machine, node: ir.Attr, frame: Frame) -> Value:
    holder = node.value
    return operators.attr(m, _FORMS[type(holder)](m, holder, frame), node.name)


def _op(m: Machine, node: ir.Op, frame: Frame) -> Value:
    op = node.op
    if op in ("and", "or"):
        return _shortcut(m, op == "or", node.operands[0], node.operands[1], frame)
    values = evaluate_all(m, node.operands, frame)
    if op == "not":
        return terms.derived(m.negate(values[0]), op, values)
    if op == "slice":
        return slice(*map(m.demand, values))
    if op == "await":
        return values[0]
    if op in ("yield", "yield from"):
        sent = None
        if frame.on_yield is not None:
            for value in values if op == "yield" else m.elements(values[0]):
                sent = frame.on_yield(value)
        return sent
    if op in ("pattern", "opaque"):
        return unknown(*values)
    return terms.derived(m.operate(op, *values), op, values)


def _shortcut(m: Machine, stops_on: bool, first: ir.Expr, second: ir.Expr, frame: Frame) -> Value:
    left = m.demand(evaluate(m, first, frame))
    truth = m.truth(left)
    if truth is not None:
        return left if truth is stops_on else evaluate(m, second, frame)
    facts = facts_of(left)
    stopped: Value = (Truthy if stops_on else Falsy)(facts)
    if type(left) is OneOf:
        options = [stopped if m.truth(o) is None else o for o in left.options if m.truth(o) in (None, stops_on)]
        stopped = join(options, facts)
    operands = [left]

    def go_on() -> Exit:
        operands.append(m.demand(evaluate(m, second, frame)))
        return Exit("next", operands[1])

    sides = [lambda: Exit("next", stopped), go_on]
    result = branching.branch_on(m, left, *(sides if stops_on else sides[::-1])).value
    is_open = len(operands) == 2 and operands[1] is not stops_on
    return terms.connected(result, "or" if stops_on else "and", operands) if is_open else result


def _compare(m: Machine, node: ir.Compare, frame: Frame) -> Value:
    left = evaluate(m, node.left, frame)
    result: Value = True
    for op, operand in node.rest:
        right = evaluate(m, operand, frame)
        answer = terms.derived(m.compare(op, left, right), op, [left, right])
        if answer is False:
            return False
        result = answer if result is True else unknown(result, answer)
        left = right
    return result


def _choice(m: Machine, node: ir.Choice, frame: Frame) -> Value:
    test = m.demand(evaluate(m, node.test, frame))
    truth = m.truth(test)
    if truth is not None:
        return evaluate(m, node.then if truth else node.otherwise, frame)
    sides = [
        lambda: Exit("next", evaluate(m, node.then, frame)),
        lambda: Exit("next", evaluate(m, node.otherwise, frame)),
    ]
    return branching.branch_on(m, test, *sides).value


def _display(m: Machine, node: ir.Display, frame: Frame) -> Value:
    unordered = m.unordered
    values = evaluate_all(m, node.items, frame)
    if node.kind == "list":
        return List(m, values, m.unordered != unordered and ir.Star in map(type, node.items))
    return tuple(values) if node.kind == "tuple" else Set.of(m, values)


def _dict(m: Machine, node: ir.DictDisplay, frame: Frame) -> Value:
    made = Dict(m)
    for key, value in node.items:
        if key is None:
            made.update(m, evaluate(m, value, frame))
        else:
            made.set_item(m, evaluate(m, key, frame), evaluate(m, value, frame))
    return made


def _run_clauses(m: Machine, node: ir.Comprehension, frame: Frame, found: List, depth: int, passed: int) -> Exit:
    """Go on from the clause at `depth`, of whose conditions some have `passed`; -1 starts its loop."""
    if depth == len(node.clauses):
        value = evaluate(m, node.element, frame)
        m.heap.edit(found).append(value)
        return NEXT
    target, iterable, conditions = node.clauses[depth]
    if passed == len(conditions):
        return _run_clauses(m, node, frame, found, depth + 1, -1)
    go_on = partial(_run_clauses, m, node, frame, found, depth, passed + 1)
    if passed < 0:
        return loops.iterate(m, evaluate(m, iterable, frame), target, go_on, frame)
    return branching.decide(m, evaluate(m, conditions[passed], frame), go_on, lambda: NEXT)


def _comprehension(m: Machine, node: ir.Comprehension, frame: Frame) -> Value:
    scope = Scope(m.heap, frame.scope, {})
    inner = Frame(frame.module, scope, scope, frame.prefix, frame.line)
    found, unordered = List(m, ()), m.unordered

    _run_clauses(m, node, inner, found, 0, -1)
    if node.kind == "set":
        return Set.of(m, found.data)
    if node.kind == "dict":
        made = Dict(m)
        made.update(m, found)
        return made
    found.unordered = m.unordered != unordered
    if node.kind == "generator":
        found.name = "<genexpr>"
    return found


def _walrus(m: Machine, node: ir.Walrus, frame: Frame) -> Value:
    value = evaluate(m, node.value, frame)
    names.bind(m, node.name, value, frame)
    return value


def make_function(m: Machine, code: ir.Code, frame: Frame) -> Function:
    defaults = {each.name: evaluate(m, each.default, frame) for each in code.parameters if each.default is not None}
    return Function(m, code, defaults, frame)


_FORMS: dict[type, Callable[[Machine, Any, Frame], Value]] = {
    ir.Const: lambda m, node, frame: node.value,
    ir.Name: names.lookup,
    ir.Attr: _attribute,
    ir.Item: _item,
    ir.Call: _call,
    ir.Star: lambda m, node, frame: UNKNOWN,
    ir.Op: _op,
    ir.Compare: _compare,
    ir.Choice: _choice,
    ir.Display: _display,
    ir.DictDisplay: _dict,
    ir.Comprehension: _comprehension,
    ir.Format: strings.evaluate_format,
    ir.Walrus: _walrus,
    ir.Code: make_function,
}
