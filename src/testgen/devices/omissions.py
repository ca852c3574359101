"""Stands in for quiet code that is left out though other code follows it.

Whatever it could have given or changed becomes an unknown value with an `Omitted` fact. If the outcome of the case
comes to depend on such a fact, the case is evaluated again with that code.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from testgen.devices.cargo import Inspector
from testgen.devices.events import Depends, DeviceState, Omitted
from testgen.devices.handles import DEFAULT_DEVICE
from testgen.devices.quiet import Search
from testgen.devices.uses import is_test_case
from testgen.interpret.classes import CONTENTS, Class, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Frame, Invocation, Machine, Mutable, Value
from testgen.interpret.facts import NO_FACTS, Facts
from testgen.interpret.functions import Function
from testgen.interpret.library.mocks import Mock
from testgen.interpret.trace import Trace
from testgen.interpret.values import MORE, Unknown, anything, facts_of
from testgen.interpret.world import asks_about_devices


def may_depend_on_devices(trace: Trace, inspector: Inspector) -> bool:
    """Whether plain data can have come from a question about the machine, asked by the case or during an import."""
    if trace.state(DeviceState).knows_machine:
        return True
    taken = [(module, name) for module, name in trace.taken if asks_about_devices(module.reads)]
    if not taken:
        return False
    # Product code that passes on such an answer is not safe.
    summaries = inspector.summaries
    return any(
        module.support or name == "__dict__" or summaries.covering(module.path, f".{name}", False).is_followed
        for module, name in taken
    ) or any(inspector.summary_of(each).is_followed for each in trace.entered if isinstance(each, Function))


def checks_matter(inspector: Inspector) -> bool:
    """Whether a check could fail here, and pass on a machine with more devices."""
    m = inspector.m
    return may_depend_on_devices(m.trace, inspector) and not m.oracle.has_plenty()


def is_gpu_around(m: Machine) -> bool:
    """Whether code that names no GPU could still come upon one that is not yet used."""
    state = m.trace.state(DeviceState)
    return not state.used and (state.escaped or DEFAULT_DEVICE in m.patches.data)


def can_stand_in(m: Machine, search: Search, frame: Frame) -> bool:
    """Whether all that the searched code may change is an object of the case's own."""
    if search.reach.stores_far:
        return False
    if not search.reach.stores:
        return True
    if any(isinstance(each, Class) for each in frame.given):
        return False
    for each in search.objects:
        if isinstance(each, Mock) or (isinstance(each, List | Dict | Instance) and each.owner):
            return False
        if isinstance(each, Instance) and is_test_case(m, each):
            return False
    return True


def stand_in(m: Machine, search: Search, omitted: Omitted) -> Unknown:
    """Forgets what the searched code may have changed, and gives its result."""
    result = Unknown(frozenset((omitted,)))
    lost: dict[Any, Any] = {}
    for each in (*search.objects, *search.shared_objects):
        if not each.owner and (data := _forgotten(m, each, result)) is not None:
            lost[each] = data
    m.heap.apply(lost)
    for receiver in search.receivers:
        for name in search.reach.assigned:
            m.store(receiver, name, result)
    state = m.trace.state(DeviceState)
    state.lent[omitted] = tuple(dict.fromkeys([*state.lent.get(omitted, ()), *lost]))
    return result


def _forgotten(m: Machine, holder: Mutable[Any], unknown: Unknown) -> object:
    if isinstance(holder, List):
        return [anything(unknown)]
    if isinstance(holder, Dict):
        return {MORE: anything(unknown)}
    if isinstance(holder, Instance) and not is_test_case(m, holder):
        return dict.fromkeys([*holder.data.keys() & {CONTENTS}, MORE], unknown)
    return None


def omitted_in(facts: Facts) -> frozenset[Omitted]:
    return frozenset(fact for fact in facts if type(fact) is Omitted)


def rely_on(m: Machine, facts: Facts) -> None:
    """The evaluation cannot go on as it should without the values that have these facts."""
    if m.trace.state(DeviceState).lent and (omitted := omitted_in(facts)):
        m.note(Depends(omitted))


def note_call(m: Machine, inspector: Inspector, callee: Unknown, given: Iterable[Value]) -> None:
    """The callee may be quiet code, which is not so once it gets hold of a GPU, or of what the machine said."""
    state = m.trace.state(DeviceState)
    lent = [each for fact in callee.facts if type(fact) is Omitted for each in (None, *state.lent.get(fact, ()))]
    if not lent:
        return
    cargo = inspector.cargo([*given, *lent])
    is_given = bool(cargo.devices) and not state.has_used(cargo.devices)
    if is_gpu_around(m) or is_given or cargo.code or cargo.objects or cargo.steers or checks_matter(inspector):
        rely_on(m, callee.facts)


def note_store(m: Machine, inspector: Inspector, holder: Value, value: Value) -> None:
    """An omitted object may act on what is put into it, and its methods may find a GPU in any global."""
    if isinstance(holder, Unknown):
        note_call(m, inspector, holder, [value])
    elif inspector.cargo([value]):
        rely_on(m, frozenset(m.trace.state(DeviceState).lent))


def of_question(call: Invocation) -> Facts:
    """For a call that would have been taken up later, had its arguments been known: what its result depends on."""
    may_be_words = all(type(each) in (str, bool, Unknown) for each in call.given)
    omitted = omitted_in(facts_of(*call.given)) if may_be_words else NO_FACTS
    return omitted and omitted | {call.name}
