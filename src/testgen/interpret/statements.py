"""Executes statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from testgen.interpret import branching, calls, exceptions, loops, names
from testgen.interpret.branching import NEXT
from testgen.interpret.classes import Class, Descriptor
from testgen.interpret.containers import Dict, List, Set
from testgen.interpret.core import Exit, Frame, Machine, OutOfSteps, Scope, Thing, Value
from testgen.interpret.events import Defined, ReturnsEarly
from testgen.interpret.expressions import evaluate, evaluate_all, evaluate_keywords, make_function
from testgen.interpret.functions import Function
from testgen.interpret.records import FIELDS, finish_class
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import MISSING, Falsy, OneOf, Truthy, facts_of, is_exact, sure, unknown, vaguely
from testgen.model import Evidence
from testgen.syntax import ir


def run_block(m: Machine, block: Iterable[ir.Statement], frame: Frame) -> Exit:
    for node in block:
        m.steps -= 1
        if m.steps < 0:
            raise OutOfSteps
        frame.line = node[0]
        exit = _FORMS[type(node)](m, node, frame)
        if exit is not None and exit.kind != "next":
            return exit
    return NEXT


def assign(m: Machine, target: ir.Expr, value: Value, frame: Frame) -> None:
    """Assigning `MISSING` deletes."""
    if type(target) is ir.Name:
        names.bind(m, target.id, value, frame)
    elif type(target) is ir.Attr:
        m.set_attr(evaluate(m, target.value, frame), target.name, value)
    elif type(target) is ir.Item:
        m.set_item(evaluate(m, target.value, frame), evaluate(m, target.key, frame), value)
    elif type(target) is ir.Star:
        assign(m, target.value, value, frame)
    elif type(target) is ir.Display:
        for each, part in zip(target.items, _unpack(m, target.items, value), strict=True):
            assign(m, each, part, frame)


def _unpack(m: Machine, targets: tuple[ir.Expr, ...], value: Value) -> list[Value]:
    if value is MISSING:
        return [MISSING] * len(targets)
    parts = m.elements(value)
    star = next((n for n, target in enumerate(targets) if type(target) is ir.Star), None)
    if star is not None and len(parts) >= len(targets) - 1:
        end = len(parts) - (len(targets) - star - 1)
        parts[star:end] = [List(m, parts[star:end])]
    if len(parts) == len(targets) and is_exact(parts):
        return parts
    return [vaguely(m, parts, facts_of(value, *parts[:20]))] * len(targets)


def _eval(m: Machine, node: ir.Eval, frame: Frame) -> Exit | None:
    if type(node.value) is ir.Op and (paused := _pause(m, node.value, frame)) is not None:
        return paused
    value = evaluate(m, node.value, frame)
    if type(value) is Deferred and frame.module.support and not m.in_body:
        m.demand(value)  # a call whose result is dropped is made for its effects
    return None


def _pause(m: Machine, node: ir.Op, frame: Frame) -> Exit | None:
    """The exit of a fixture or context manager that has reached its `yield`."""
    if frame.on_yield is not None or node.op not in ("yield", "yield from"):
        return None
    value = evaluate(m, node.operands[0], frame)
    return Exit("yield", value if node.op == "yield" else sure(next(iter(m.elements(value)), None)))


def _assign(m: Machine, node: ir.Assign, frame: Frame) -> Exit | None:
    if node.annotation is not None and frame.closure is not frame.scope and type(node.targets[0]) is ir.Name:
        fields = sure(frame.scope.data.get(FIELDS, ()))
        if "ClassVar" not in repr(node.annotation) and type(fields) is tuple:
            m.heap.edit(frame.scope)[FIELDS] = (*fields, node.targets[0].id)
    if node.value is None:
        return None
    if type(node.value) is ir.Op and (paused := _pause(m, node.value, frame)) is not None:
        return paused
    value = evaluate(m, node.value, frame)
    for target in node.targets:
        assign(m, target, unknown() if value is MISSING else value, frame)
    return None


def _update(m: Machine, node: ir.Update, frame: Frame) -> None:
    current, value = m.demand(evaluate(m, node.target, frame)), evaluate(m, node.value, frame)
    if isinstance(current, List) and node.op == "+":
        m.call(current.attr(m, "extend"), [value], {})
    elif isinstance(current, Dict | Set) and node.op == "|":
        m.call(current.attr(m, "update"), [value], {})
    else:
        current = m.operate(node.op, current, value)
    assign(m, node.target, current, frame)


def _decorated(
    m: Machine, node: ir.Def | ir.ClassDef, frame: Frame, make: Callable[[], Function | Class], name: str
) -> None:
    decorators = []
    for line, expression in node.decorators:
        frame.line = line
        decorators.append((line, evaluate(m, expression, frame)))
    frame.line = node.line
    defined = make()
    value: Value = defined
    for frame.line, decorator in reversed(decorators):
        value = calls.decorate(m, decorator, value)
    frame.line = node.line
    if frame.module.support and not m.in_body:
        m.note(Defined(frame.scope, name, defined, value, frame.scope.data.get(name)))
    names.bind(m, name, value, frame)


def _def(m: Machine, node: ir.Def, frame: Frame) -> None:
    _decorated(m, node, frame, lambda: make_function(m, node.code, frame), node.code.name)


def _class(m: Machine, node: ir.ClassDef, frame: Frame) -> None:
    def make() -> Class:
        bases = evaluate_all(m, node.bases, frame)
        keywords = evaluate_keywords(m, node.keywords, frame)
        closure = Scope(m.heap, frame.closure, {})
        inner = Frame(frame.module, Scope(m.heap, closure, {}), closure, f"{frame.prefix}{node.name}.", node.line)
        m.frames.append(inner)
        try:
            run_block(m, node.body, inner)
        finally:
            m.frames.pop()
        cls = Class(m, node.name, bases, dict(inner.scope.data), frame)
        m.heap.edit(closure)["__class__"] = cls
        cls.metaclass = keywords.pop("metaclass", None)
        finish_class(m, cls)
        hook = cls.member(m, "__init_subclass__", after=cls, resolve=False)
        if isinstance(hook, Function | Descriptor):
            m.call(hook, [cls], keywords)
        return cls

    _decorated(m, node, frame, make, node.name)


def _if(m: Machine, node: ir.If, frame: Frame) -> Exit:
    test = evaluate(m, node.test, frame)
    if test is True or test is False:
        return run_block(m, node.body if test else node.otherwise, frame)
    return branching.decide(
        m, test, lambda: run_block(m, node.body, frame), lambda: run_block(m, node.otherwise, frame)
    )


def _jump(m: Machine, node: ir.Jump, frame: Frame) -> Exit:
    if node.kind == "raise":
        return exceptions.run_raise(m, node, frame)
    value = None if node.value is None else evaluate(m, node.value, frame)
    if node.kind == "return" and value is None and m.in_body and frame.code and frame.code.body[-1] is not node:
        assert frame.function is not None
        where = Evidence(frame.module.path, node.line, f"{frame.code.name}() returns early")
        m.note(ReturnsEarly(frame.function, m.trace.checks, m.trace.calls), evidence=(where,))
    return Exit(node.kind, value)


def _assert(m: Machine, node: ir.Assert, frame: Frame) -> None:
    check(m, evaluate(m, node.test, frame))


def check(m: Machine, value: Value, expected: bool = True) -> None:
    """An assertion. One may look false only because a call was not followed, so the policy says what it means."""
    m.trace.checks += 1
    if not m.in_body:
        return
    if isinstance(value, External) and m.policy.is_notable(value):
        value = m.demand(value)
    # Finding the truth of an object would mean following code for no other purpose.
    options = value.options if type(value) is OneOf else (value,)
    truths = [
        None if isinstance(each, Thing) and not isinstance(each, Falsy | Truthy | List | Dict) else m.truth(each)
        for each in options
    ]
    if all(truth is (not expected) for truth in truths):
        m.policy.asserted(False, facts_of(value))
    elif any(each is (not expected) for each in options):
        m.choose(facts_of(value), [partial(m.policy.asserted, holds, facts_of(value)) for holds in (False, True)])
    else:
        m.policy.asserted(None if None in truths else True, facts_of(value))


_FORMS: dict[type, Callable[[Machine, Any, Frame], Exit | None]] = {
    ir.Eval: _eval,
    ir.Assign: _assign,
    ir.Update: _update,
    ir.Delete: lambda m, node, frame: assign(m, node.target, MISSING, frame),
    ir.Def: _def,
    ir.ClassDef: _class,
    ir.If: _if,
    ir.For: loops.run_for,
    ir.While: loops.run_while,
    ir.Try: exceptions.run_try,
    ir.With: exceptions.run_with,
    ir.Jump: _jump,
    ir.Assert: _assert,
    ir.Import: names.run_import,
    ir.ImportFrom: names.run_import_from,
}
