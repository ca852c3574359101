"""Spares repeating work in a test file: resolving a reference, and a helper with no bearing on devices or skips."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from testgen.interpret.classes import Instance
from testgen.interpret.functions import Function, Wrapper
from testgen.interpret.values import UNKNOWN, Args, Keywords, Result, Unknown, Value
from testgen.project.files import Reads

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

T = TypeVar("T")
_WORTH_STEPS = 4
Runner = Callable[["Machine", Function, Args, Keywords], Value]


class Uneventful(NamedTuple):
    reads: Reads
    result: Value
    checks: int
    calls: int


def once(m: Machine, key: Hashable, resolve: Callable[[], T]) -> T:
    """The answer to a question about where references lead. It can still change while a module is evaluated."""
    if m.loader.stack:
        return resolve()
    found: T
    for reads, found in m.resolved.get(key, ()):
        if not reads.facts or m.agrees(reads):
            m.files.reads.include(reads)
            return found
    outer = m.files.reads
    with m.files.recording() as reads:
        try:
            found = resolve()
        finally:
            outer.include(reads)
    m.resolved.setdefault(key, []).append((reads, found))
    return found


def call_helper(m: Machine, function: Function, args: Args, keywords: Keywords, run: Runner) -> Value:
    """A call that showed nothing, changed nothing and returned nothing known stands for later ones that have the
    same strings, flags and functions as arguments."""
    if "<" in function.name or m.trace.setting_up or function in m.trace.wanted:
        return run(m, function, args, keywords)
    key = function, *map(_shape, args), *keywords, *map(_shape, keywords.values()), *m.patches.data
    trace = m.trace
    for known in m.uneventful.get(key, ()):
        if m.agrees(known.reads) and not m.observer.mentions_device([*args, *keywords.values()]):
            m.files.reads.include(known.reads)
            trace.checks += known.checks
            trace.calls += known.calls
            return known.result
    events, steps, checks, calls = _events(m), m.steps, trace.checks, trace.calls
    outer = m.files.reads
    with m.files.recording() as reads:
        try:
            result = run(m, function, args, keywords)
        finally:
            outer.include(reads)
    vague = result is None or type(result) in (Unknown, Result)
    if vague and steps - m.steps > _WORTH_STEPS and events == _events(m) and not m.catchers:
        entry = Uneventful(reads, result and UNKNOWN, trace.checks - checks, trace.calls - calls)
        m.uneventful.setdefault(key, []).append(entry)
    return result


def _shape(value: Value) -> Hashable:
    if isinstance(value, Instance):
        return value.cls, *value.data, *(each for each in value.data.values() if type(each) in (str, bool))
    if type(value) is Unknown:
        return value.facts
    if type(value) is int:
        return "int", max(min(value, 2), 0)  # as in `gpus=0`
    return value if value is None or isinstance(value, str | bool | Function | Wrapper) else type(value).__name__


def _events(m: Machine) -> tuple[int, ...]:
    trace = m.trace
    skips = sum(raised.precedence for raised, _ in trace.possible)
    return skips, len(trace.notes), trace.writes, sum(not each.checks for each in trace.returns)
