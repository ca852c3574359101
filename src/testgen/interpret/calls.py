"""Decides which calls are followed: test support code always, and product code only where it can matter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from testgen.interpret import branching, names
from testgen.interpret.classes import Class, Instance
from testgen.interpret.functions import Bound, Function, Wrapper, invoke, unknown_arguments
from testgen.interpret.modules import MODULE_STEPS
from testgen.interpret.references import Deferred, External
from testgen.interpret.shortcuts import call_helper
from testgen.interpret.values import (
    MISSING,
    NO_FACTS,
    UNKNOWN,
    Args,
    Embedded,
    Keywords,
    OutOfSteps,
    Raised,
    Result,
    Thing,
    Unknown,
    Value,
    facts_of,
    is_class_name,
    run_model,
    sure,
    unknown,
)

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

_COLLECTION_CALL_STEPS = 60_000
_BODY_CALL_STEPS = 1_000
_CASE_PRODUCT_STEPS = 2_000
_PRODUCT_MODULE_STEPS = 10_000
"""Once importing a product module has taken this many, its calls get `_LEAST_CALL_STEPS` each."""
_LEAST_CALL_STEPS = 30
_MAX_PRODUCT_DEPTH = 3
_MAX_PRODUCT_DOUBTS = 3
"""Under more unknown conditions than this, product code has no known result to give."""
_LOGGING = frozenset({"getLogger", "get_logger", "debug", "info", "warning", "warn", "error"})


def call(m: Machine, callee: Value, args: Args, keywords: Keywords) -> Value:
    return callee.call(m, args, keywords) if isinstance(callee, Thing) else UNKNOWN


def call_function(m: Machine, function: Function, args: Args, keywords: Keywords) -> Value:
    name = f"{function.module.name}.{function.name}"
    m.observer.entering(name)
    if m.answerable and (answer := _answer(m, name, args)) is not MISSING:
        return answer
    if model := m.model(name):
        return run_model(m, model, args, keywords)
    if function.module.support and m.in_body and not m.forcing:
        return call_helper(m, function, args, keywords, invoke)
    if m.forcing and not function.module.support and len(m.doubts) > _MAX_PRODUCT_DOUBTS:
        return unfollowed(m, function, name, args, keywords)
    if function.module.support or m.forcing:
        return invoke(m, function, args, keywords)
    if not m.in_body:
        return force(m, function, args, keywords)
    if m.observer.is_described(name):
        return unfollowed(m, function, f".{function.code.name}", args[1:], keywords)
    depth = sum(not frame.module.support for frame in m.frames)
    if (
        depth < _MAX_PRODUCT_DEPTH
        and m.trace.product_steps < _CASE_PRODUCT_STEPS
        and (m.observer.carries_device(args, keywords) or m.observer.concerns(function))
    ):
        return call_helper(m, function, args, keywords, _limited)
    if args and isinstance(args[0], Instance) and not args[0].cls.module.support:
        args[0].forget(m)
    return _postpone(m, function, name, args, keywords)


def call_external(m: Machine, callee: External, args: Args, keywords: Keywords) -> Value:
    if m.answerable and (answer := _answer(m, callee.name, args)) is not MISSING:
        return answer
    if model := m.model(callee.name):
        return run_model(m, model, args, keywords)
    if callee.home is None or m.observer.is_opaque(callee.name) or m.observer.is_described(callee.name):
        return unfollowed(m, callee, callee.name, args, keywords)
    if m.forcing or m.observer.carries_device(args, keywords) or (m.frames[-1].module.support and _is_near(m, callee)):
        resolved = m.demand(callee)
        if resolved is not callee and not isinstance(resolved, Unknown):
            return m.call(resolved, args, keywords)
        return unfollowed(m, callee, callee.name, args, keywords)
    return _postpone(m, callee, callee.name, args, keywords)


def _postpone(m: Machine, callee: Value, name: str, args: Args, keywords: Keywords) -> Value:
    """In a test's body, only a call that looks like a question, such as `has_feature("x")`, may be taken up later."""
    if m.in_body and (is_class_name(name) or any(type(arg) not in (str, bool) for arg in (*args, *keywords.values()))):
        return unfollowed(m, callee, name, args, keywords)
    return Deferred(m, callee, name, args, keywords)


def _is_near(m: Machine, callee: External) -> bool:
    """Whether a name has a definition that mentions devices, found by parsing only the packages on the way."""
    return m.once((callee.home, callee.attrs), lambda: _leads_near(m, callee))


def _leads_near(m: Machine, value: Value) -> bool:
    for _ in range(20):
        if not isinstance(value, External) or value.home is None or not value.attrs:
            return True
        if value.home.endswith(".py") and not value.home.endswith("__init__.py"):
            return m.observer.concerns_definition(value.home, "".join(value.attrs[:1]))
        if value is (value := names.step(m, value)):
            return True
    return False


def _answer(m: Machine, name: str, args: Args) -> Value:
    specific = m.fact(_question(name, args))
    return m.fact(name) if specific is MISSING else specific


def _question(name: str, args: Args) -> str:
    """The key of the fact that answers a call."""
    if args and all(type(arg) is str and len(arg) < 60 for arg in args):
        return f"{name}({', '.join(map(repr, args))})"
    return name


def force(m: Machine, callee: Value, args: Args, keywords: Keywords) -> Value:
    """Follow a call into product code, within a budget of its own."""
    m.forcing += 1
    try:
        return m.demand(_limited(m, callee, args, keywords) if m.forcing == 1 else m.call(callee, args, keywords))
    finally:
        m.forcing -= 1


def _limited(m: Machine, callee: Value, args: Args, keywords: Keywords) -> Value:
    """Product code that fails or runs long gives an unknown result: the evaluator sees only part of what it does."""
    vague = m.in_body or any(isinstance(arg, Unknown) for arg in (*args, *keywords.values()))
    budget = _BODY_CALL_STEPS if vague or m.trace.product_steps > 2 * _COLLECTION_CALL_STEPS else _COLLECTION_CALL_STEPS
    if not m.frames[0].module.support:
        budget = max(min(budget, _PRODUCT_MODULE_STEPS - (MODULE_STEPS - m.steps)), _LEAST_CALL_STEPS)
    spare = max(m.steps - budget, 0)
    m.steps -= spare
    before = m.steps
    try:
        if isinstance(callee, Function) and not m.forcing:
            return invoke(m, callee, args, keywords)
        return m.call(callee, args, keywords)
    except OutOfSteps:
        if not spare:
            raise
    except Raised as raised:
        if raised.precedence or m.would_catch(raised) or (isinstance(callee, Function) and callee.module.support):
            raise
    finally:
        m.trace.product_steps += (before - m.steps) * m.frames[-1].module.support
        m.steps += spare
    for receiver in args[:1]:
        if isinstance(receiver, Instance) and not receiver.cls.module.support:
            receiver.forget(m)
    name = getattr(callee, "name", "")
    m.observer.gave_up(name, args, keywords)
    return Result(facts_of(callee), name, args, keywords)


def unfollowed(m: Machine, callee: Value, name: str, args: Args, keywords: Keywords) -> Value:
    """A call whose code is not evaluated. `name` is its dotted name, `.method` on an unknown object, or empty."""
    last = name.rpartition(".")[2]
    m.trace.checks += last.lower().startswith(("assert", "check"))
    m.trace.calls += last not in _LOGGING
    m.observer.entering(name)
    result = m.observer.call(name, callee, args, keywords)
    if result is not MISSING:
        return result
    if args and isinstance(args[0], Function | Wrapper) and len(args) == 1 and not keywords and not m.in_body:
        return decorated(m, callee, name, args[0])
    if m.in_body:
        for value in (*args, *keywords.values()):
            if isinstance(value, Function | Bound) and m.observer.concerns(value):
                _perhaps_call(m, value)
    if not name or name[0] == ".":
        return unknown(callee)
    m.last_unfollowed = frozenset((_question(name, args),))
    return Result(m.last_unfollowed, name, args, keywords)


def _perhaps_call(m: Machine, callback: Value) -> None:
    branching.choose(m, NO_FACTS, [lambda: m.call(callback, *unknown_arguments()), lambda: None])


def decorate(m: Machine, decorator: Value, target: Value) -> Value:
    """Apply a decorator. Product code's own decorators are taken to keep what they decorate."""
    in_product = not m.frames[-1].module.support
    if isinstance(decorator, Deferred) or (isinstance(decorator, External) and decorator.home):
        name = decorator.name
        if m.observer.is_opaque(name) and not m.model(name):
            return decorated(m, decorator, name, target)
        if in_product and not m.model(name):
            return target
        decorator = m.demand(decorator)
    if in_product and isinstance(decorator, Function | Instance):
        return target
    if isinstance(decorator, Result | External) or type(decorator) is Unknown:
        name = getattr(decorator, "origin", None) or getattr(decorator, "name", "")
        if not (isinstance(decorator, External) and m.model(name)):
            return target if in_product and isinstance(target, Class) else decorated(m, decorator, name, target)
    result = m.demand(m.call(decorator, [target], {}))
    return decorated(m, result, "", target) if type(result) in (Unknown, Result) else result


def decorated(m: Machine, decorator: Value, name: str, target: Value) -> Value:
    """What a decorator that is not followed makes of a function or class."""
    if name and m.observer.is_opaque(name):
        return Embedded(m.find(target, "__name__"))
    label = name or min(facts_of(decorator), default="an unknown decorator")
    if isinstance(target, Class):
        m.set_attr(target, "<decorators>", (*m.elements(sure(target.data.get("<decorators>", ()))), label))
        return target
    return Wrapper(m, target, by=label)
