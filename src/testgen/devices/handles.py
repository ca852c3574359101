"""Values that name a device. Naming one is not using it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from testgen.collect.pytest_api import Record
from testgen.devices.events import DeviceState, Place, checks_in
from testgen.interpret.classes import CONTENTS, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Entered, Machine, Thing, Value
from testgen.interpret.facts import NO_FACTS
from testgen.interpret.library.mocks import overwrite
from testgen.interpret.values import (
    MISSING,
    MORE,
    UNKNOWN,
    OneOf,
    Text,
    Unknown,
    anything,
    facts_of,
    join,
    sure,
    undecided,
    unknown,
)
from testgen.model import Evidence
from testgen.profiles import Profile

DEFAULT_DEVICE = "<default device>"
QUERY = "<compute capability>"
"""The model that reads a device's capability. It is a use, and `uses` lies above this module."""
NO_FALLBACK = "<no fallback to the CPU>"
SIMULATED = "<simulated devices>"
ASKS_THE_MACHINE = frozenset({"exist", "compute_version"})
"""The attributes of a `Handle` that do."""
_DEVICE_TEXT = re.compile(r"/?(?:(?:physical_)?device:)?([a-z_]+)(?::(\d*)$|$| +-)", re.IGNORECASE)


def has(m: Machine, kinds: str, least: int = 1) -> bool:
    """Ask the world for devices. `kinds` may carry its own count."""
    kinds, _, own_count = kinds.partition(":")
    present = m.oracle.has(kinds, int(own_count or least))
    state = m.trace.state(DeviceState)
    if not state.knows_machine:
        state.knows_machine, state.checks_before = True, checks_in(m.trace)
    if not present and m.frames:
        state.refused_at = m.frames[-1], m.frames[-1].line
    return present


@lru_cache(maxsize=4096)
def split_device(text: str) -> tuple[str, int | None] | None:
    match = _DEVICE_TEXT.match(text)
    return (match[1].lower(), int(match[2][:6]) if match[2] else None) if match else None


class Handle(Thing):
    """Such as `torch.device("cuda:1")`. `kinds` is empty for a CPU, or for a device that no profile knows."""

    __slots__ = ("index", "kinds", "live", "origin", "spelling")
    lineage = ("device", "Device")

    def __init__(self, m: Machine, spelling: str, index: Value, profile: Profile) -> None:
        self.spelling, self.index, self.live = spelling, index, profile.live_handles
        self.kinds = profile.spellings.get(spelling, "")
        self.origin = Evidence(m.frames[-1].module.path, m.frames[-1].line, f"the device {self.label!r} is named")

    def __eq__(self, other: object) -> bool:
        """As the frameworks' own are, so that a set or a dict holds each device once."""
        return isinstance(other, Handle) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self.spelling)

    def _identity(self) -> object:
        return id(self) if isinstance(self.index, Thing) else (self.spelling, self.index, self.live)

    @property
    def label(self) -> str:
        return f"{self.spelling}:{self.index}" if type(self.index) is int else self.spelling

    @property
    def least(self) -> int:
        return self.index + 1 if type(self.index) is int and self.index > 0 else 1

    def attr(self, m: Machine, name: str) -> Value:
        if name == "exist" and self.kinds:
            return has(m, self.kinds, self.least)
        if name == "exist":
            return True if self.spelling in ("cpu", "llvm", "c") else undecided(f"device {self.spelling}")
        if name == "compute_version" and self.kinds:
            return m.call(m.external(QUERY), [self.kinds, "reading compute_version"], {})
        if name == "device_type" and self.live:
            return UNKNOWN
        if name in ("type", "platform", "device_type"):
            return self.spelling.upper() if name == "device_type" else self.spelling
        return self._read_index(m) if name in ("index", "id") else MISSING if name == "__name__" else UNKNOWN

    def _read_index(self, m: Machine) -> Value:
        if self.kinds:
            m.trace.state(DeviceState).reads_index = True
        return self.index

    def as_key(self, m: Machine) -> Value:
        self._read_index(m)
        return self

    def enter(self, m: Machine) -> Entered:
        return Entered(self, leave=overwrite(m, m.patches, DEFAULT_DEVICE, self))

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        if op != "==" or not isinstance(other, Handle):
            return MISSING
        return self.spelling == other.spelling and m.compare("==", self._read_index(m), other.index)

    def text(self, m: Machine, conversion: str) -> Value:
        if self.live or conversion != "s":
            return UNKNOWN
        index = self._read_index(m)
        return Text(facts_of(index), f"{self.spelling}:") if isinstance(index, Unknown) else self.label


class Target(Thing):
    """What a compiler builds for. It needs no device."""

    __slots__ = ("kind", "options")
    lineage = ("Target",)

    def __init__(self, kind: Value, options: Value) -> None:
        self.kind, self.options = kind, options

    def attr(self, m: Machine, name: str) -> Value:
        if name == "kind":
            return Record(name=self.kind)
        return self.options if name == "attrs" else MISSING if name == "__name__" else UNKNOWN

    def text(self, m: Machine, conversion: str) -> Value:
        return Text(NO_FACTS, f"{self.kind} -" if type(self.kind) is str else "")


def make_target(m: Machine, target: Value, *args: Value, **keywords: Value) -> Value:
    target = m.demand(target)
    if type(target) is OneOf:
        return join([make_target(m, option) for option in target.options], target.facts)
    if isinstance(target, Dict) and type(kind := target.data.get("kind")) is str:
        return Target(kind, _attributes(m, target.data))
    if type(target) is not str or not target.strip():
        return target if isinstance(target, Target) else unknown(target)
    if "/" in target.split()[0]:  # a tag, such as nvidia/nvidia-a100
        return Target("cuda" if target.startswith("nvidia/") else UNKNOWN, UNKNOWN)
    kind, *words = target.split()
    options = [word.lstrip("-").partition("=") for word in words]
    given: dict[Value, Value] = {
        key: List(m, value.split(",")) if key in ("libs", "keys") else value for key, _, value in options
    }
    return Target(kind, _attributes(m, given))


def _attributes(m: Machine, given: dict[Value, Value]) -> Dict:
    """Each kind fills in defaults of its own, but never libraries."""
    return Dict(m, [("libs", List(m, ())), *given.items(), (MORE, anything())])


def spelled(m: Machine, value: Value) -> tuple[str, Value] | None:
    """The kind's spelling and the index in any value that can name a device."""
    if not isinstance(value, Thing):  # as most are
        return split_device(value[:200]) if type(value) is str else None
    if isinstance(value, Instance):
        value = sure(value.data.get(CONTENTS))
    if type(value) is Dict:
        value = value.data.get("kind")
    if type(value) is str:
        return split_device(value[:200])
    if isinstance(value, Text) and (parts := split_device(value.prefix[:200])) and not value.prefix[-1].isalpha():
        return parts[0], unknown(value)
    if isinstance(value, Target):
        return spelled(m, value.kind)
    return (value.spelling, value.index) if isinstance(value, Handle) else None


def place_of(m: Machine, value: Value, spellings: Mapping[str, str]) -> Place | None:
    if isinstance(value, Handle):
        return Place(value.kinds, value.least, value.label, value.origin) if value.kinds else None
    parts = None if isinstance(value, Target | Dict) else spelled(m, value)
    if parts is None or parts[0] not in spellings:
        return None
    spelling, index = parts
    return (
        Place(spellings[spelling], index + 1, f"{spelling}:{index}")
        if type(index) is int
        else Place(spellings[spelling], 1, spelling)
    )
