"""Finds the calls that use a GPU. Where the world lacks it, such a call raises, as it would on a real machine."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from testgen.collect.events import CaseState, OutsideFixture, Parameter
from testgen.devices.cargo import Inspector
from testgen.devices.catalog import Catalog, Entry
from testgen.devices.events import Depends, DeviceMissing, DeviceState, Place, Placement, Suspicion, Use, UseAtImport
from testgen.devices.handles import DEFAULT_DEVICE, NO_FALLBACK, SIMULATED, Handle, has, place_of, spelled
from testgen.devices.launches import STARTS_A_PROCESS, follow_launch
from testgen.devices.vocabulary import GPU_WORD, is_device_name
from testgen.interpret.classes import Class, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Args, Invocation, Keywords, Machine, Value
from testgen.interpret.facts import Facts
from testgen.interpret.library.mocks import MOCKED
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, MORE, Crowd, Maybe, OneOf, Result, Text, Unknown, facts_of, sure
from testgen.model import Device, Evidence
from testgen.profiles import ArgumentRule, Profile

_CAN_NAME_DEVICES = frozenset({str, Text, Handle, OneOf, Crowd, Maybe, List, Dict, Instance, Unknown})
_OTHER_BACKEND = "<ranks without a GPU each>"
"""Set once a backend such as `gloo` or `fake` is chosen, whose ranks can share a GPU."""
_ANY_ABSENCE = DeviceMissing(Device(), (Evidence("", 0, ""),))


def fakes(m: Machine) -> list[str]:
    """What the test has mocked about GPUs, which code that is not followed may then rely on."""
    return [name.removeprefix(MOCKED) for name in filter(_is_fake, m.patches.data)]


@lru_cache(maxsize=4096)
def _is_fake(patch: str) -> bool:
    return patch.startswith(MOCKED) and bool(GPU_WORD.search(patch) or "device" in patch)


def _follows_data(m: Machine) -> bool:
    """As under `if x.is_cuda:`, where nothing has put data on a GPU or been asked to."""
    return m.in_doubt and Placement() in m.doubt() and not m.trace.state(DeviceState).escaped


def _is_faked(m: Machine) -> bool:
    in_product = not all(frame.module.support for frame in m.frames)
    return SIMULATED in m.patches.data or (in_product and bool(fakes(m)))


def use(m: Machine, place: Place, message: str, housekeeping: bool = False, optional: bool = False) -> None:
    if _is_faked(m):
        return
    kinds, _, least = place.kinds.partition(":")
    device = Device(kinds.partition("|")[0], max(place.least, int(least or 1)), place.capability)
    evidence = m.evidence(message)
    if place.origin and place.origin[:2] != evidence[-1][:2]:
        evidence = (place.origin, *evidence)
    state = m.trace.state(DeviceState)
    knew_machine = state.knows_machine
    if has(m, kinds, device.count) and not _is_too_old(m, place):
        state.knows_machine = knew_machine or housekeeping  # a use tells the code nothing, unless it is a query
        housekeeping = housekeeping or _follows_data(m) or m.trace.state(CaseState).ambient
        is_sure = not m.in_doubt or any(_covers(each, device) for each in state.handed)
        m.note(Use(device, housekeeping, is_sure or m.frames[-1].module.support), evidence=evidence)
        if not housekeeping and is_sure:
            state.used[device.kind] = max(device.count, state.used.get(device.kind, 0))
    elif not optional or m.patches.data.get(NO_FALLBACK) is True:
        _lack(m, DeviceMissing(device, evidence, incidental=_follows_data(m)))


def _covers(place: Place, device: Device) -> bool:
    return device.kind in place.kinds.split("|") and device.count <= place.least and not device.capability


def _is_too_old(m: Machine, place: Place) -> bool:
    present = place.capability and m.oracle.capability(place.kinds)
    return bool(present and place.capability and _version(present) < _version(place.capability))


def _version(capability: str) -> list[int]:
    return [int(part) for part in f"{capability}.0".split(".")[:2] if part.isdecimal()]


def _lack(m: Machine, missing: DeviceMissing) -> None:
    caught_anyway = m.would_catch(missing)
    if not m.in_body and not caught_anyway:
        m.note(UseAtImport(), evidence=missing.evidence)  # and go on, so that the module's tests are still listed
        return
    missing.blind_calls = m.trace.blind_calls
    if not caught_anyway and not missing.incidental and m.would_catch(missing):
        *chain, last = missing.evidence
        message = f"{last.message}, unless an earlier call raises the error that is expected"
        m.note(Suspicion(facts_of()), evidence=(*chain, last._replace(message=message)))
    raise missing


def suspect(m: Machine, message: str, value: Value = None) -> None:
    """A GPU may be used here."""
    if not (fakes(m) or SIMULATED in m.patches.data or _follows_data(m) or m.would_catch(_ANY_ABSENCE)):
        m.note(Suspicion(facts_of(value)), message)


def use_value(m: Machine, value: Value, spellings: Mapping[str, str], what: str) -> None:
    """`value` says where a call puts its data."""
    value = m.demand(value)
    if type(value) is OneOf:
        if any(place_of(m, option, spellings) for option in value.options):
            value.each(m, lambda option: use_value(m, option, spellings, what))
    elif type(value) is Crowd or type(value) is Maybe:
        for option in value.parts():
            m.choose(value.facts, [partial(use_value, m, option, spellings, what), lambda: None])
    elif type(value) is Dict:
        for entry in value.data.values():
            use_value(m, sure(entry), spellings, what)
    elif place := place_of(m, value, spellings):
        m.note(Depends(facts_of((spelled(m, value) or ("", None))[1])))
        use(m, place, f"{what} uses the device {place.label!r}")
    elif isinstance(value, Unknown):
        if value.facts:
            m.note(Depends(value.facts, numbers_only=True))
        state = m.trace.state(DeviceState)
        may_be_lost = state.escaped and not state.used and Placement() not in value.facts
        if may_be_lost or is_undecided_device(value.facts):
            suspect(m, f"{what} is given a device that the source does not decide", value)


def inspect_call(m: Machine, catalog: Catalog, inspector: Inspector, call: Invocation) -> None:
    """Look at a call that is not followed."""
    name = call.name
    if name in STARTS_A_PROCESS and m.in_body:
        follow_launch(m, catalog, call)
    switch = catalog.find("simulator_variables", name)
    if switch and m.call(m.external("os.getenv"), [switch.value], {}) == "1":
        return
    if type(call.callee) is Result and (entry := catalog.find("result_uses", f"{call.callee.origin}(){name}")):
        use(m, Place(entry.value, 1, name), f"what {call.callee.origin}() gives needs a GPU")
    _inspect_role(m, catalog, inspector, call)
    least = catalog.find("least_capabilities", name)
    # It may also work on CPUs, or on another make, where NVIDIA's numbers mean nothing.
    if least and "cuda" in m.trace.state(DeviceState).used and has(m, "cuda"):
        use(m, Place("cuda", 1, name, capability=least.value), f"{name}() needs compute capability {least.value}")


def _inspect_role(m: Machine, catalog: Catalog, inspector: Inspector, call: Invocation) -> None:
    _, name, args, keywords = call
    role, what = catalog.role(name), f"{name or 'a call'}()"
    if role.method:
        _inspect_method(m, catalog, role.method, name, args, keywords)
    elif role.harmless:
        for rule in role.rules:
            _apply_rule(m, rule, what, args, keywords)
        for key in (key for key in keywords if key in role.keywords and role.may_take_a_device):
            _place(m, catalog, role.keywords[key], keywords[key], name)
    elif entry := role.housekeeping or role.use:
        index = args[0] if args and type(args[0]) is int and name.endswith("_device") else 0
        use(m, Place(entry.value, index + 1, name), f"{what} needs a GPU", housekeeping=entry is role.housekeeping)
    elif role.namespace and not (role.placing and args and not isinstance(args[0], Unknown)):
        for value in call.given:
            use_value(m, value, catalog.spellings, what)
        by_index = catalog.find("device_indices", name)
        if (
            role.placing
            and by_index
            and m.frames[-1].module.support
            and not any(isinstance(fact, Placement | Parameter | OutsideFixture) for fact in facts_of(*args))
        ):
            use(
                m, Place(by_index.value, 1, name), f"{what} selects a GPU", housekeeping=True
            )  # by an index that is computed
        suspect(m, f"{what} is about devices, and no profile says whether it needs one", tuple(call.given))
    else:
        if isinstance(call.callee, Instance) and name:
            _flows_in(m, catalog, call.callee, "", name)
        # A mock of `synchronize` or the like does not make a library believe in a GPU.
        if role.rules and all(catalog.role(fake).housekeeping for fake in fakes(m)):
            for rule in role.rules:
                _apply_rule(m, rule, what, args, keywords)
        if DEFAULT_DEVICE in m.patches.data and keywords.get("device") is None and MORE not in keywords:
            _on_default_device(m, catalog, inspector, name)
        for value in args:
            if role.placing and (len(args) == 1 or type(value) is not int):
                _place(m, catalog, role.placing, value, name)
            elif type(value) in _CAN_NAME_DEVICES and not role.rules:
                _flows_in(m, catalog, value, "", name)
        for key, value in keywords.items():
            if key == MORE and (profile := role.keywords.get("device")) and type(sure(value)) is OneOf:
                _place(m, catalog, profile, value, name)
            elif profile := role.placing or role.keywords.get(key):
                if key in role.keywords or type(value) is not int:
                    _place(m, catalog, profile, value, name)
            elif type(value) in _CAN_NAME_DEVICES and not any(key == rule.keyword for rule in role.rules):
                _flows_in(m, catalog, value, key, name)


def _inspect_method(m: Machine, catalog: Catalog, entry: Entry, name: str, args: Args, keywords: Keywords) -> None:
    if any(key.startswith(MOCKED) and key.endswith(name) for key in m.patches.data):
        return
    given = [*args[:1], *(value for key, value in keywords.items() if key == "device")]
    if entry.value:
        index = next((value for value in given if type(value) is int), 0)
        use(m, Place(entry.value, index + 1, name), f"{name}() needs a GPU")
    for value in given:
        _place(m, catalog, entry.profile, value, name)


def _on_default_device(m: Machine, catalog: Catalog, inspector: Inspector, name: str) -> None:
    default = m.patches.data[DEFAULT_DEVICE]
    if entry := catalog.find("creators", name):
        _place(m, catalog, entry.profile, default, name)
    elif m.in_body and inspector.cargo([default]).devices:
        suspect(m, f"{name}() is called with a GPU as the default device, and is not followed")


def _place(m: Machine, catalog: Catalog, profile: Profile, value: Value, name: str) -> None:
    """Besides its name, a device can be given by its index, or by a type that lives on it."""
    typename = value.name if type(value) is External else value if type(value) is str and "." in value else None
    what = f"{name}()"
    if type(value) is int and value >= 0 and (entry := catalog.find("device_indices", name)):
        use(m, Place(entry.value, value + 1, str(value)), f"{what} uses device {value}")
    elif typename and (entry := catalog.find("uses", typename)) and entry.profile is profile:
        use(m, Place(entry.value, 1, typename), f"{what} is given {typename}")
    else:
        use_value(m, value, profile.spellings, what)


def _flows_in(m: Machine, catalog: Catalog, value: Value, key: str, name: str) -> None:
    """A handle that is live is used by whatever it is given to. Any other GPU is only a reason for doubt."""
    if type(value) is Unknown and not is_undecided_device(value.facts):
        return
    if isinstance(value, Dict | Instance):
        _holder_flows_in(m, catalog, value, name)
        return
    options = list(value.parts())[:50] if isinstance(value, OneOf | Crowd | Maybe | List) else [value]
    for option in map(sure, options):
        if type(option) is Unknown:
            if is_undecided_device(option.facts):
                suspect(m, f"{name}() is given a device that the source does not decide", value)
        elif isinstance(option, Handle) and option.live and option.kinds:
            use_value(m, value if type(value) is OneOf else option, {}, f"{name}()")
        elif (place := place_of(m, option, catalog.spellings)) and key != "target" and not _is_used(m, place):
            alone = not key and type(value) is not List and name[:1] != "." and not m.library.is_opaque(name)
            if isinstance(option, Handle) or alone or is_device_name(key) or key in ("accelerator", MORE):
                suspect(m, f"{name}() is given the device {place.label!r}, and is not followed", value)


def _is_used(m: Machine, place: Place) -> bool:
    return m.trace.state(DeviceState).has_used([place])


def _holder_flows_in(m: Machine, catalog: Catalog, holder: Dict | Instance, name: str) -> None:
    """An object or a table that keeps a GPU under a name that says so. A test case only keeps it for its tests."""
    if m.library.is_opaque(name) or (isinstance(holder, Instance) and is_test_case(m, holder)):
        return
    if (place := device_of(m, catalog, holder)) and not _is_used(m, place):
        suspect(m, f"{name}() is given an object with the device {place.label!r}, and is not followed")


def device_of(m: Machine, catalog: Catalog, value: Value) -> Place | None:
    """The GPU that a value names, or keeps under a name that says so."""
    candidates = list(value.options) if type(value) is OneOf else [value]
    if isinstance(value, Dict | Instance):
        candidates += [sure(each) for key, each in value.data.items() if type(key) is str and "device" in key]
    return next(filter(None, (place_of(m, each, catalog.spellings) for each in candidates)), None)


def is_test_case(m: Machine, instance: Instance) -> bool:
    bases = instance.cls.mro(m, resolve=False)
    return any(
        name.startswith("test_")
        for base in bases
        if isinstance(base, Class) and base.module.support
        for name in base.data
    )


@lru_cache(maxsize=4096)
def is_undecided_device(facts: Facts) -> bool:
    return any(isinstance(fact, OutsideFixture) and is_device_name(fact.name) for fact in facts)


def _apply_rule(m: Machine, rule: ArgumentRule, what: str, args: Args, keywords: Keywords) -> None:
    tables: list[Mapping[Any, Value]] = [value.data for value in (*args, *keywords.values()) if type(value) is Dict]
    tables += [value.keywords for value in keywords.values() if isinstance(value, Result)]
    given = {key: value for table in (*tables, keywords) for key, value in table.items()}
    positional = args[rule.position] if rule.position is not None and rule.position < len(args) else MISSING
    value = m.demand(given.get(rule.keyword, positional))

    def apply(value: Value) -> None:
        if isinstance(value, Unknown) and not (spelled(m, value) and rule.values):
            m.note(Depends(facts_of(value)))
            if rule.kind and not rule.optional and m.truth(value) is not False:
                suspect(m, f"{what} is given {rule.keyword}, whose value the source does not decide", value)
        elif rule.kind and (least := _how_many(m, value)):
            use(
                m,
                Place(rule.kind, least, ""),
                f"{what} is given {rule.keyword}, which needs a GPU",
                optional=rule.optional,
            )
        if rule.count and type(value) is str and not place_of(m, value, rule.values):
            m.store(m.patches, _OTHER_BACKEND, True)
        for each in value.data if isinstance(value, List) else [value]:
            if place := place_of(m, sure(each), rule.values):
                place = place._replace(least=max(place.least, _count_given(m, rule, args, given)))
                use(m, place, f"{what} is given {rule.keyword}={place.label!r}", optional=rule.optional)

    if type(value) is OneOf:
        value.each(m, apply)
    elif value is not MISSING:
        apply(value)


def _count_given(m: Machine, rule: ArgumentRule, args: Args, given: Mapping[Any, Value]) -> int:
    """A count named `…shape` has a device for each cell, and may also be the argument that follows the kind."""
    if not rule.count.endswith("shape"):
        count = m.demand(given.get(rule.count, 1))
        m.note(Depends(facts_of(count)))
        return _how_many(m, count)
    following = args[rule.position + 1 :] if rule.position is not None else ()
    shape = m.demand(given.get(rule.count, following[0] if following else ()))
    sides = [m.demand(side) for side in m.elements(shape)] if isinstance(shape, List | tuple) else [shape]
    m.note(Depends(facts_of(*sides)))
    known = [side for side in sides if type(side) is int]
    return math.prod(known) if len(known) == len(sides) and _OTHER_BACKEND not in m.patches.data else 1


def _how_many(m: Machine, value: Value) -> int:
    """A count, a list of indices, or either as text. -1 asks for all that there are."""
    if type(value) is str and "," not in value:
        value = int(value) if value.lstrip("-").isdecimal() else 0
    if isinstance(value, int):
        return max(int(value), 1) if value else 0
    indices = value.split(",") if type(value) is str else m.elements(value) if isinstance(value, List | tuple) else []
    return max(
        (int(str(each)) + 1 if str(each).strip().isdecimal() else 1 for each in indices if each != ""), default=0
    )
