"""Finds the calls that use a GPU. Where the world lacks it, such a call raises, as it would on a real machine."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from testgen.collect.execution import UNRESOLVED
from testgen.devices.catalog import Catalog, Entry
from testgen.devices.handles import DEFAULT_DEVICE, SIMULATED, Handle, Place, has, place_of, spelled
from testgen.devices.vocabulary import GPU_WORD, is_device_name
from testgen.interpret.containers import Dict, List
from testgen.interpret.library.mocks import MOCKED
from testgen.interpret.machine import Machine
from testgen.interpret.references import External
from testgen.interpret.values import (
    MISSING,
    MORE,
    PLACEMENT,
    UNKNOWN,
    Args,
    Facts,
    Keywords,
    OneOf,
    Raised,
    Result,
    Text,
    Unknown,
    Value,
    facts_of,
    sure,
)
from testgen.model import Device, Evidence
from testgen.profiles import ArgumentRule, Profile

_NARROW_ERRORS = ("KeyError", "IndexError", "ImportError", "ModuleNotFoundError", "StopIteration", "KeyboardInterrupt",
                  "TypeError", "ValueError", "NameError", "OSError", "FileNotFoundError", "SkipTest")  # fmt: skip


_CAN_NAME_DEVICES = frozenset({str, Text, Handle, OneOf, List, Unknown})


class Use(NamedTuple):
    device: Device
    housekeeping: bool = False


class DeviceMissing(Raised):
    """Frameworks raise many types for this, so any handler catches it unless it is plainly about something else."""

    precedence = 2

    def __init__(self, device: Device, evidence: tuple[Evidence, ...], incidental: bool = False) -> None:
        super().__init__((), UNKNOWN, evidence[-1].message, evidence)
        self.device, self.incidental = device, incidental

    def matches(self, name: str) -> bool:
        return not name.endswith((*_NARROW_ERRORS, "OutOfMemoryError", "skip.Exception"))


def fakes(m: Machine) -> list[str]:
    """What the test has mocked about GPUs, which code that is not followed may then rely on."""
    return [name.removeprefix(MOCKED) for name in filter(_is_fake, m.patches.data)]


@lru_cache(maxsize=4096)
def _is_fake(patch: str) -> bool:
    return patch.startswith(MOCKED) and bool(GPU_WORD.search(patch) or "device" in patch)


def _is_tests_choice(m: Machine) -> bool:
    """False inside product code to which the test gave no device. What such code may do is no reason for doubt."""
    entry = next((frame for frame in m.frames if not frame.module.support), None)
    return entry is None or m.observer.carries_device(entry.arguments, {})


def use(m: Machine, place: Place, message: str, housekeeping: bool = False, optional: bool = False) -> None:
    in_product = not all(frame.module.support for frame in m.frames)
    if SIMULATED in m.patches.data or (in_product and fakes(m)):
        return
    kinds, _, least = place.kinds.partition(":")
    device = Device(kinds.partition("|")[0], max(place.least, int(least or 1)))
    evidence = m.evidence(message)
    if place.origin and place.origin[:2] != evidence[-1][:2]:
        evidence = (place.origin, *evidence)
    follows = m.in_doubt and PLACEMENT in m.doubt()  # as in `if x.is_cuda:`, it goes where other data already is
    if has(m, kinds, device.count):
        m.note("use", Use(device, housekeeping or follows or m.trace.ambient), evidence=evidence)
    elif not optional:
        missing = DeviceMissing(device, evidence, incidental=follows or not _is_tests_choice(m))
        if m.in_body or m.would_catch(missing):
            raise missing
        m.note("use at import", None, evidence=evidence)  # and go on, so that the module's tests are still listed


def suspect(m: Machine, message: str, value: Value = None) -> None:
    """A GPU may be used here."""
    if _is_tests_choice(m) and not fakes(m) and not m.would_catch(DeviceMissing(Device(), (Evidence("", 0, ""),))):
        m.note("suspicion", facts_of(value), message)


def use_value(m: Machine, value: Value, spellings: Mapping[str, str], what: str) -> None:
    """`value` says where a call puts its data."""
    value = m.demand(value)
    if type(value) is OneOf:
        if any(place_of(m, option, spellings) for option in value.options):
            m.each(value, lambda option: use_value(m, option, spellings, what))
    elif type(value) is Dict:
        for entry in value.data.values():
            use_value(m, sure(entry), spellings, what)
    elif place := place_of(m, value, spellings):
        m.note("depends", facts_of((spelled(m, value) or ("", None))[1]))
        use(m, place, f"{what} uses the device {place.label!r}")
    elif isinstance(value, Unknown) and value.facts:
        m.note("depends", value.facts)
        if _is_undecided_device(value.facts):
            suspect(m, f"{what} is given a device that the source does not decide", value)


def inspect_call(m: Machine, catalog: Catalog, name: str, callee: Value, args: Args, keywords: Keywords) -> None:
    """Look at a call that is not followed."""
    if type(callee) is External and callee.inherited:
        name, args = f".{name.rpartition('.')[2]}", args[1:]
    role, what = catalog.role(name), f"{name or 'a call'}()"
    if role.method:
        _inspect_method(m, catalog, role.method, name, args, keywords)
    elif role.harmless:
        return
    elif entry := role.housekeeping or role.use:
        index = args[0] if args and type(args[0]) is int and name.endswith("_device") else 0
        use(m, Place(entry.value, index + 1, name), f"{what} needs a GPU", housekeeping=entry is role.housekeeping)
    else:
        # A mock of `synchronize` or the like does not make a library believe in a GPU.
        if role.rules and all(catalog.role(fake).housekeeping for fake in fakes(m)):
            for rule in role.rules:
                _apply_rule(m, rule, what, args, keywords)
        if DEFAULT_DEVICE in m.patches.data and keywords.get("device") is None and MORE not in keywords:
            _on_default_device(m, catalog, name)
        for value in args:
            if role.placing and (len(args) == 1 or type(value) is not int):
                _place(m, catalog, role.placing, value, name)
            elif type(value) in _CAN_NAME_DEVICES and not role.rules:
                _flows_in(m, catalog, value, "", name)
        for key, value in keywords.items():
            if profile := role.placing or role.keywords.get(key):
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


def _on_default_device(m: Machine, catalog: Catalog, name: str) -> None:
    default = m.patches.data[DEFAULT_DEVICE]
    if entry := catalog.find("creators", name):
        _place(m, catalog, entry.profile, default, name)
    elif m.in_body and m.observer.carries_device([default], {}):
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
    options = value.options if type(value) is OneOf else value.data[:8] if type(value) is List else (value,)
    for option in map(sure, options):
        if type(option) is Unknown:
            if _is_undecided_device(option.facts):
                suspect(m, f"{name}() is given a device that the source does not decide", value)
        elif isinstance(option, Handle) and option.live and option.kinds:
            use_value(m, value if type(value) is OneOf else option, {}, f"{name}()")
        elif (place := place_of(m, option, catalog.spellings)) and key != "target":
            alone = not key and option is value and name[:1] != "." and not m.observer.is_opaque(name)
            if isinstance(option, Handle) or alone or is_device_name(key) or key == "accelerator":
                suspect(m, f"{name}() is given the device {place.label!r}, and is not followed", value)


@lru_cache(maxsize=4096)
def _is_undecided_device(facts: Facts) -> bool:
    return any(fact.startswith(UNRESOLVED) and is_device_name(fact) for fact in facts)


def _apply_rule(m: Machine, rule: ArgumentRule, what: str, args: Args, keywords: Keywords) -> None:
    tables = [value.data for value in (*args, *keywords.values()) if type(value) is Dict]
    tables += [value.keywords for value in keywords.values() if isinstance(value, Result)]
    given = {key: value for table in (*tables, keywords) for key, value in table.items()}
    positional = args[rule.position] if rule.position is not None and rule.position < len(args) else MISSING
    value = m.demand(given.get(rule.keyword, positional))

    def apply(value: Value) -> None:
        if isinstance(value, Unknown) and not (spelled(m, value) and rule.values):
            m.note("depends", facts_of(value))
        elif rule.kind and (least := _how_many(m, value)):
            use(
                m,
                Place(rule.kind, least, ""),
                f"{what} is given {rule.keyword}, which needs a GPU",
                optional=rule.optional,
            )
        for each in value.data if isinstance(value, List) else [value]:
            if place := place_of(m, sure(each), rule.values):
                count = m.demand(given.get(rule.count, 1))
                m.note("depends", facts_of(count))
                place = place._replace(least=max(place.least, _how_many(m, count)))
                use(m, place, f"{what} is given {rule.keyword}={place.label!r}", optional=rule.optional)

    if type(value) is OneOf:
        m.each(value, apply)
    elif value is not MISSING:
        apply(value)


def _how_many(m: Machine, value: Value) -> int:
    """A count, a list of indices, or either as text. -1 asks for all that there are."""
    if type(value) is str and "," not in value:
        value = int(value) if value.lstrip("-").isdecimal() else 0
    if isinstance(value, int):
        return max(int(value), 1) if value else 0
    indices = value.split(",") if type(value) is str else m.elements(value) if isinstance(value, List | tuple) else []
    return max((int(each) + 1 if str(each).strip().isdecimal() else 1 for each in indices if each != ""), default=0)
