"""Turns a profile's entries into models: probes that read the world, device constructors, and guards."""

from __future__ import annotations

from collections.abc import Callable

from testgen.collect.marks import is_markable
from testgen.collect.pytest_api import expects_error
from testgen.collect.unittest_api import skip_decorator
from testgen.devices.catalog import Entry
from testgen.devices.events import BuildSupport, DeviceState, Place
from testgen.devices.handles import DEFAULT_DEVICE, NO_FALLBACK, SIMULATED, Handle, has, make_target, spelled
from testgen.devices.launches import is_every_gpu
from testgen.devices.uses import use
from testgen.interpret.containers import List
from testgen.interpret.core import Entered, Machine, Model, Thing, Value
from testgen.interpret.functions import Bound, Function, Wrapper, unknown_arguments
from testgen.interpret.host import from_python
from testgen.interpret.library import functional, system
from testgen.interpret.library.mocks import overwrite
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, Likely, OneOf, Text, Unknown, join, undecided, unknown
from testgen.profiles import Profile

_VIRTUAL_CPUS = "<virtual CPUs>"
_MOST_DEVICES = 1024
"""A larger number in a guard is something else, such as bytes of memory."""


def _count(m: Machine, kinds: str) -> int:
    return m.oracle.count(kinds) if has(m, kinds) else 0


def _cpus(m: Machine) -> int:
    virtual = m.patches.data.get(_VIRTUAL_CPUS)
    return max(m.oracle.count("cpu"), virtual if type(virtual) is int else 0)


def _virtual_cpus(name: str, entry: Entry) -> Model:
    def model(m: Machine, option: Value = None, value: Value = None, **keywords: Value) -> None:
        if type(option) is str and option == entry.value:
            m.store(m.patches, _VIRTUAL_CPUS, m.demand(value))

    return model


def _soft_placement(name: str, entry: Entry) -> Model:
    def model(m: Machine, enabled: Value) -> None:
        m.store(m.patches, NO_FALLBACK, m.truth(enabled) is False)

    return model


def _best(m: Machine, profile: Profile) -> str | None:
    """The spelling of the first kind in the profile that the world has."""
    return next((word for word, kinds in profile.spellings.items() if has(m, kinds)), None)


def _kinds_asked(m: Machine, argument: Value, profile: Profile) -> str | None:
    parts = spelled(m, m.demand(argument))
    return profile.spellings.get(parts[0], "cpu" if parts[0] in ("llvm", "c") else parts[0]) if parts else None


def _of_unknown_kind(m: Machine, kind: Value) -> Value:
    m.trace.state(DeviceState).asks_vaguely = True
    return unknown(kind)


def _counts(name: str, entry: Entry) -> Model:
    def model(m: Machine, kind: Value = None, *args: Value) -> Value:
        if entry.value not in ("", "default"):
            return _count(m, entry.value)
        default = (_best(m, entry.profile) or "cpu") if entry.value else "gpu"
        kinds = _kinds_asked(m, kind or default, entry.profile)
        if entry.value and kinds not in (None, "cpu") and not has(m, str(kinds)):
            use(m, Place(str(kinds), 1, name), f"{name}() raises without that device", housekeeping=True)
        return _of_unknown_kind(m, kind) if kinds is None else _cpus(m) if kinds == "cpu" else _count(m, kinds)

    return model


def _device_lists(name: str, entry: Entry) -> Model:
    profile = entry.profile

    def listed(m: Machine, word: str) -> list[Value]:
        count = _cpus(m) if word == "cpu" else _count(m, profile.spellings.get(word, word))
        return [Handle(m, word, index, profile) for index in range(min(count, 64))]

    def model(m: Machine, kind: Value = None, **keywords: Value) -> Value:
        kind = m.demand(kind or keywords.get("backend") or keywords.get("device_type"))
        if kind is None:
            best = _best(m, profile)
            return List(
                m, [*(listed(m, "cpu") if entry.value == "all" or not best else ()), *(listed(m, best) if best else ())]
            )
        if type(kind) is not str:
            return _of_unknown_kind(m, kind)
        found = listed(m, kind.lower())
        devices = List(m, found)
        if kinds := profile.spellings.get(kind.lower()):
            if not found and entry.value == "default":
                use(m, Place(kinds, 1, kind), f"{name}() asks for {kind!r}")
            devices.past_end = lambda index: use(m, Place(kinds, index + 1, kind), f"{name}() lists too few devices")
        return devices

    return model


def query_capability(m: Machine, kinds: Value, what: Value) -> Value:
    """Without the device this fails with an error of any type, so any handler is taken to catch it."""
    if m.in_body and not m.catchers:
        use(m, Place(str(kinds), 1, ""), f"{what!s} needs a GPU", housekeeping=True)
    return m.oracle.capability(str(kinds)) or undecided("capability")


def _capability(as_text: bool) -> Callable[[str, Entry], Model]:
    def make(name: str, entry: Entry) -> Model:
        def model(m: Machine, device: Value = None, *args: Value, **keywords: Value) -> Value:
            if "parse" in name:
                text = m.demand(device)
            elif as_text:
                return query_capability(m, entry.value, f"{name}()")
            else:
                use(m, Place(entry.value, 1, name), f"{name}() needs a GPU", housekeeping=True)
                text = m.oracle.capability(entry.value) or undecided("capability")
            if type(text) is not str:
                return text
            parts = f"{text}.0".split(".")[:2]
            return tuple(map(int, parts)) if all(map(str.isdecimal, parts)) else UNKNOWN

        return model

    return make


def _builds(name: str, entry: Entry) -> Model:
    """A lane's device implies build support for it. Without the device, support is unknown."""

    def model(m: Machine, *args: Value) -> Value:
        kinds = entry.value or _kinds_asked(m, args[0] if args else None, entry.profile)
        if kinds == "cpu" or (kinds and has(m, kinds)):
            return True
        return undecided(f"{name}({args[0]!r})" if args and type(args[0]) is str else name, BuildSupport())

    return model


class BuildTable(Thing):
    __slots__ = ("name", "profile")

    def __init__(self, name: str, profile: Profile) -> None:
        self.name, self.profile = name, profile

    def attr(self, m: Machine, name: str) -> Value:
        return Builtin(lambda m, flag, default=None: self.item(m, flag)) if name == "get" else UNKNOWN

    def item(self, m: Machine, key: Value) -> Value:
        if type(key) is not str:
            return unknown(key)
        if (given := m.fact(f"{self.name}.{key}")) is not MISSING:
            return ("ON" if given else "OFF") if type(given) is bool else given
        kinds = self.profile.build_flags.get(key)
        return "ON" if kinds == "cpu" or (kinds and has(m, kinds)) else undecided(f"{self.name}.{key}", BuildSupport())


def _handles(name: str, entry: Entry) -> Model:
    def model(m: Machine, *args: Value, **keywords: Value) -> Value:
        given: list[Value] = [*filter(None, [entry.value]), *args, *keywords.values(), None, None]
        first, index = m.demand(given[0]), m.demand(given[1])
        if type(first) is OneOf:
            return join([model(m, option, index) for option in first.options], first.facts)
        parts: tuple[str, Value] | None = (
            ("cuda", first) if type(first) is int and not entry.profile.live_handles else spelled(m, first)
        )
        return (
            unknown(first)
            if parts is None
            else Handle(m, parts[0], parts[1] if index is None else index, entry.profile)
        )

    return model


def _best_device(name: str, entry: Entry) -> Model:
    def model(m: Machine, *args: Value, **keywords: Value) -> Value:
        word = _best(m, entry.profile)
        if entry.value:
            return word or str(entry.value)
        return Handle(m, word, None, entry.profile) if word else None

    return model


def _guards(name: str, entry: Entry) -> Model:
    """A decorator that skips without the device, bare or called, perhaps with how many it needs."""

    def model(m: Machine, *args: Value, **keywords: Value) -> Value:
        least = args[0] if args and type(args[0]) is int and args[0] <= _MOST_DEVICES else 1
        if keywords.get("allow_cpu") is True:
            least = 0
        decorator = skip_decorator(m, not has(m, entry.value, least), f"{name.rpartition('.')[2]} found no such device")
        return m.call(decorator, args, {}) if args and is_markable(args[0]) else decorator

    return model


def _callers(name: str, entry: Entry) -> Model:
    def model(m: Machine, *args: Value, **keywords: Value) -> Value:
        given = (m.demand(value) for value in (*args, *keywords.values()))
        function = next(
            (value for value in given if isinstance(value, Function | Bound | Wrapper | functional.Partial)), UNKNOWN
        )
        ranks = m.demand(keywords.get("nprocs", args[2] if args[2:] and "spawn" in name else None))
        if type(ranks) is int and ranks > 1 and not is_every_gpu(m, ranks):
            rest = m.elements(keywords.get("args", args[1] if args[1:] else ()))
            # The last rank needs the most devices, and the first often has work of its own.
            m.call(function, [ranks - 1, *rest], {})
            return m.call(function, [0, *rest], {})
        if "args" in keywords:
            return m.call(function, [UNKNOWN, *m.elements(keywords["args"])], {})
        return m.call(function, [*args[1:], *unknown_arguments()[0]] if "spawn" in name else args[1:], {})

    return model


def _raising(name: str, entry: Entry) -> Model:
    """A probe that raises where there is no device. It gives their number, which is also its truth."""

    def model(m: Machine, *args: Value, **keywords: Value) -> Value:
        if not has(m, entry.value):
            use(m, Place(entry.value, 1, name), f"{name}() raises without a GPU", housekeeping=True)
        return _count(m, entry.value)

    return model


def _device_modules(name: str, entry: Entry) -> Model:
    def model(m: Machine, device: Value = None) -> Value:
        parts = (_best(m, entry.profile) or "cpu", None) if device is None else spelled(m, m.demand(device))
        return m.external(f"{entry.value}.{parts[0]}") if parts else unknown(device)

    return model


def _default_device(name: str, entry: Entry) -> Model:
    def model(m: Machine, device: Value) -> None:
        m.store(m.patches, DEFAULT_DEVICE, MISSING if device is None else device)

    return model


def _simulators(name: str, entry: Entry) -> Model:
    def start(m: Machine) -> Entered:
        return Entered(UNKNOWN, leave=overwrite(m, m.patches, SIMULATED, True))

    return lambda m, *args, **keywords: functional.Manager(start)


def _fixed(name: str, entry: Entry) -> Model:
    return lambda m, *args, **keywords: from_python(m, entry.value)


def _build_version(name: str, entry: Entry) -> Model:
    return lambda m: Text(frozenset((name,)), " ") if has(m, entry.value) else None


def _available(name: str, entry: Entry) -> Model:
    return lambda m, *args, **keywords: has(m, entry.value)


def _in_use(name: str, entry: Entry) -> Model:
    return lambda m: has(m, entry.value) is not False and Unknown(frozenset((name,)))


Maker = Callable[[str, Entry], Model]
CALLABLES: dict[str, Maker] = {
    "returns": _fixed,
    "presumed": lambda name, entry: lambda m, *args, **keywords: Likely(frozenset((name,)), entry.value),
    "raising": _raising,
    "virtual_cpus": _virtual_cpus,
    "soft_placement": _soft_placement,
    "device_modules": _device_modules,
    "available": _available,
    "in_use": _in_use,
    "counts": _counts,
    "device_lists": _device_lists,
    "capabilities": _capability(as_text=False),
    "capability_texts": _capability(as_text=True),
    "builds": _builds,
    "build_tables": lambda name, entry: lambda m: BuildTable(name, entry.profile),
    "handles": _handles,
    "best_device_calls": _best_device,
    "targets": lambda name, entry: make_target,
    "guards": _guards,
    "callers": _callers,
    "transparent": lambda name, entry: functional.transparent,
    "expect_errors": lambda name, entry: lambda m, *args, **keywords: expects_error(m, UNKNOWN, None, (), {}),
    "default_device": _default_device,
    "simulators": _simulators,
    "seeds": lambda name, entry: system.seed,
}
ATTRIBUTES: dict[str, Maker] = {
    "values": _fixed,
    "build_versions": _build_version,
    "flags": _available,
    "best_device": _best_device,
}
