"""Spares repeating work in a test file: resolving a reference, and a helper with no bearing on devices or skips."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from testgen.interpret.classes import Class, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.functions import Bound, Function, Wrapper
from testgen.interpret.values import UNKNOWN, Args, Keywords, Raised, Result, Unknown, Value
from testgen.project.files import Reads

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

T = TypeVar("T")
_WORTH_STEPS = 4
_ASSERTION_STEPS = 200
"""An `assert…` helper that has shown nothing in this many steps is followed only if it is given a device or code."""
_ALWAYS = -(10**12)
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
    trace, given = m.trace, [*args, *keywords.values()]
    if "<" in function.name or function in trace.wanted or (trace.setting_up and not _is_bare_instance(given)):
        return run(m, function, args, keywords)
    in_world = function, m.world
    asserts = function.code.name.lstrip("_").startswith("assert") and not m.observer.concerns(function)
    if asserts and m.asserting[in_world] > _ASSERTION_STEPS and not _may_matter(m, given):
        trace.checks, trace.calls = trace.checks + 1, trace.calls + 1
        return UNKNOWN
    key = function, trace.setting_up, *map(_shape, given), *keywords, *m.patches.data
    for known in m.uneventful.get(key, ()):
        if m.agrees(known.reads) and not m.observer.mentions_device(given):
            m.files.reads.include(known.reads)
            trace.checks += known.checks
            trace.calls += known.calls
            return known.result
    shown, changed, steps, checks, calls = _shown(m), _changed(m, given), m.steps, trace.checks, trace.calls
    outer = m.files.reads
    with m.files.recording() as reads:
        try:
            result = run(m, function, args, keywords)
        except Raised as raised:
            if asserts and raised.precedence:
                m.asserting[in_world] = _ALWAYS
            raise
        finally:
            outer.include(reads)
    quiet = (result is None or type(result) in (Unknown, Result)) and shown == _shown(m)
    if asserts:
        m.asserting[in_world] += steps - m.steps if quiet else _ALWAYS
    if quiet and steps - m.steps > _WORTH_STEPS and changed == _changed(m, given) and not m.catchers:
        entry = Uneventful(reads, result and UNKNOWN, trace.checks - checks, trace.calls - calls)
        m.uneventful.setdefault(key, []).append(entry)
    return result


def _is_bare_instance(given: Args) -> bool:
    """As `setUp` gets. A fixture's helper may be given the item, whose marks no shape describes."""
    return len(given) == 1 and isinstance(given[0], Instance) and not given[0].data


def _may_matter(m: Machine, given: Args) -> bool:
    undecided = (fact for value in given if type(value) is Unknown for fact in value.facts)
    code = any(isinstance(value, Function | Bound | Wrapper | Class) for value in given)
    return code or m.observer.mentions_device(given) or any("device" in fact for fact in undecided)


def _shape(value: Value) -> Hashable:
    if isinstance(value, Instance):
        return value.cls, *value.data, *(each for each in value.data.values() if type(each) in (str, bool))
    if type(value) is Unknown:
        return value.facts
    if type(value) is int:
        return "int", max(min(value, 2), 0)  # as in `gpus=0`
    return value if value is None or isinstance(value, str | bool | Function | Wrapper) else type(value).__name__


def _shown(m: Machine) -> tuple[int, int]:
    return sum(raised.precedence for raised, _ in m.trace.possible), len(m.trace.notes)


def _changed(m: Machine, given: Args) -> tuple[object, ...]:
    """Differs after a call that wrote to anything but its own variables, or that returned before any check."""
    holders = [m.patches, *(value for value in given if isinstance(value, List | Dict))]
    contents = [[*map(id, each.data.values() if type(each.data) is dict else each.data)] for each in holders]
    return m.trace.writes, m.heap.foreign_writes, contents, sum(not each.checks for each in m.trace.returns)
