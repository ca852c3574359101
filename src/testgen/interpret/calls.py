"""Calls and decorators. The policy says which are followed; this module does as it says."""

from __future__ import annotations

from testgen.interpret import branching
from testgen.interpret.classes import CONTENTS, DECORATORS, Class, Instance, construct
from testgen.interpret.core import (
    Apply,
    Args,
    Follow,
    Invocation,
    Keywords,
    Leave,
    Machine,
    OutOfSteps,
    Raised,
    Thing,
    Value,
)
from testgen.interpret.facts import facts, names_in
from testgen.interpret.functions import Function, Wrapper, invoke
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import (
    MISSING,
    UNKNOWN,
    Embedded,
    OneOf,
    Result,
    Unknown,
    facts_of,
    run_model,
    sure,
    unknown,
)
from testgen.limits import Limit

_LONGEST_QUESTION = 60


def call(m: Machine, callee: Value, args: Args, keywords: Keywords) -> Value:
    return callee.call(m, args, keywords) if isinstance(callee, Thing) else UNKNOWN


def call_method(m: Machine, receiver: Value, name: str, args: Args, keywords: Keywords) -> Value:
    """Where the method itself is unknown, its name still says something."""
    if type(receiver) is OneOf:
        return receiver.each(m, lambda option: call_method(m, option, name, args, dict(keywords)))
    method = receiver if isinstance(receiver, Unknown) else m.attr(receiver, name)
    if isinstance(method, Unknown) and type(method) is not OneOf:
        return unfollowed(m, Invocation(method, f".{name}", args, keywords))
    return call(m, method, args, keywords)


def dispatch(m: Machine, call: Invocation) -> Value:
    may_be_answered = m.oracle.answerable and call.name.rpartition(".")[2] in m.oracle.last_names
    if may_be_answered and (answer := _answer(m, call)) is not MISSING:
        return answer
    if model := m.model(call.name):
        return run_model(m, model, call.args, call.keywords)
    route = m.policy.route(call)
    if isinstance(route, Follow):
        return _enter(m, call) if route.steps is None else _follow_within(m, call, route)
    if isinstance(route, Apply):
        return route.result
    return Deferred(m, call) if route is Leave.FOR_LATER else unfollowed(m, call)


def force(m: Machine, callee: Value, args: Args, keywords: Keywords) -> Value:
    call = Invocation(callee, callee.name if isinstance(callee, External | Function | Class) else "", args, keywords)
    unordered = m.unordered
    result = _follow_within(m, call, m.policy.route_for_value(call), routed=False)
    if not _can_show_an_order(result):  # so it does not matter that the call went through a set
        m.unordered = unordered
    return result


def _can_show_an_order(value: Value) -> bool:
    if type(value) is OneOf:
        return any(map(_can_show_an_order, value.options))
    if isinstance(value, Instance):
        return CONTENTS in value.data
    return not (value is None or isinstance(value, bool | Unknown))


def _enter(m: Machine, call: Invocation) -> Value:
    callee, _, args, keywords = call
    if isinstance(callee, Function):
        if m.in_body:
            return invoke(m, callee, args, keywords)
        return m.remembered(callee, args, keywords)
    if isinstance(callee, Class):
        return construct(m, callee, args, keywords)
    resolved = m.demand(callee)
    # In an import cycle, one of the things that a name may stand for can be that name again.
    attempt = m.frames[-1].module, f"{call.name}() at depth {len(m.frames)}"
    if type(resolved) is OneOf:
        if attempt in m.searching:
            return UNKNOWN
        m.searching.add(attempt)
        try:
            return m.call(resolved, args, keywords)
        finally:
            m.searching.discard(attempt)
    if resolved is callee or isinstance(resolved, Unknown):
        outside = m.library.outside_part(call.name)
        return m.call(m.external(outside), args, keywords) if outside else unfollowed(m, call)
    return m.call(resolved, args, keywords)


def _follow_within(m: Machine, call: Invocation, route: Follow, routed: bool = True) -> Value:
    """A call that runs long, or fails, gives an unknown result: the evaluator sees only part of what it does."""
    held_back = 0 if route.steps is None else max(m.steps - route.steps, 0)
    m.steps -= held_back
    m.forcing += route.for_value
    steps_before, counted_before = m.steps, m.trace.steps_in_calls
    why: Limit | Raised
    try:
        result = _enter(m, call) if routed else m.call(call.callee, call.args, call.keywords)
        return m.demand(result) if route.for_value else result
    except OutOfSteps:
        if held_back <= 0 or route.limit is None:
            raise
        m.hit(why := route.limit)
    except Raised as raised:
        if raised.precedence or not route.contains_errors or m.would_catch(raised):
            raise
        why = raised
    finally:
        m.trace.steps_in_calls = counted_before + steps_before - m.steps
        m.steps += held_back
        m.forcing -= route.for_value
    m.policy.cut_short(call, why)
    return Result(facts_of(call.callee), call.name, call.args, call.keywords)


def unfollowed(m: Machine, call: Invocation) -> Value:
    result = m.policy.unfollowed(call)
    if result is not MISSING:
        return result
    callee, name, args, keywords = call
    if not m.in_body and len(args) == 1 and not keywords and isinstance(args[0], Function | Wrapper):
        return _decorated(m, callee, name, args[0])
    if not name and type(callee) is Result and m.library.describes_part(callee.origin, "[]"):
        return callee  # a kernel's decorator, which was given its options first
    if not name or name[0] == ".":
        keeps_type = type(callee) is Result and m.library.keeps_type(callee.origin, name[1:])
        return callee if keeps_type else unknown(callee)
    m.last_unfollowed = facts(_question(call))
    return Result(m.last_unfollowed, name, args, keywords)


def _answer(m: Machine, call: Invocation) -> Value:
    specific = m.fact(_question(call))
    return m.fact(call.name) if specific is MISSING else specific


def _question(call: Invocation) -> str:
    """The key of the fact that answers a call."""
    for arg in call.args:
        if type(arg) is not str or len(arg) >= _LONGEST_QUESTION:
            return call.name
    return f"{call.name}({', '.join(map(repr, call.args))})" if call.args else call.name


def decorate(m: Machine, decorator: Value, target: Value) -> Value:
    in_support = m.frames[-1].module.support
    if isinstance(decorator, Deferred | External) and (isinstance(decorator, Deferred) or decorator.home):
        is_described = m.library.is_opaque(decorator.name) or m.library.describes_part(decorator.name, "[]")
        if is_described and not m.model(decorator.name):
            return _decorated(m, decorator, decorator.name, target)
        if not in_support and not m.model(decorator.name):
            return _decorate_briefly(m, decorator, target)
        decorator = m.demand(decorator)
    if not in_support and isinstance(decorator, Function | Instance):
        return _decorate_briefly(m, decorator, target)
    if isinstance(decorator, Result | External) or type(decorator) is Unknown:
        name = decorator.origin if isinstance(decorator, Result) else getattr(decorator, "name", "")
        if not (isinstance(decorator, External) and m.model(name)):
            return target if not in_support and isinstance(target, Class) else _decorated(m, decorator, name, target)
    result = m.demand(m.call(decorator, [target], {}))
    return _decorated(m, result, "", target) if type(result) in (Unknown, Result) else result


def _decorate_briefly(m: Machine, decorator: Value, target: Value) -> Value:
    """Outside support code a decorator is run for what it registers. Its wrapper is kept only if that could matter."""
    route = m.policy.route_decorator(decorator, target)
    if not isinstance(route, Follow):
        return target
    mark = len(m.pending)
    m.heap.begin()
    try:
        result = _follow_within(m, Invocation(decorator, "", [target], {}), route, routed=False)
    except BaseException:
        branching.abandon(m, mark)
        m.heap.rollback()
        raise
    branching.abandon(m, mark)
    if isinstance(result, Unknown):
        m.heap.rollback()  # it did not finish, so what it wrote may be half done
        return target
    m.heap.commit()
    wraps = isinstance(result, Function | Wrapper) and not isinstance(target, Class)
    return result if wraps and m.policy.is_notable(result) else target


def _decorated(m: Machine, decorator: Value, name: str, target: Value) -> Value:
    """What a decorator that is not followed makes of a function or class."""
    if name and m.library.is_opaque(name):
        return Embedded(m.find(target, "__name__"))
    label = name or min(names_in(facts_of(decorator)), default="an unknown decorator")
    if isinstance(target, Class):
        m.set_attr(target, DECORATORS, (*m.elements(sure(target.data.get(DECORATORS, ()))), label))
        return target
    return Wrapper(m, target, by=label)
