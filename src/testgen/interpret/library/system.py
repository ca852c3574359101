"""What the code learns about its machine: variables, platform, packages and versions."""

from __future__ import annotations

import json
import re
import string
import sys
import textwrap
from collections.abc import Callable
from typing import Any

from testgen import limits
from testgen.interpret import names
from testgen.interpret.classes import Class
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Machine, Model, Thing, Unsupported, Value
from testgen.interpret.facts import AnyMachine, Unstable, facts
from testgen.interpret.functions import Function
from testgen.interpret.host import from_python, pure
from testgen.interpret.operators import ORDER
from testgen.interpret.values import (
    MISSING,
    UNKNOWN,
    Builtin,
    Maybe,
    Truthy,
    expect,
    join,
    undecided,
    unknown,
    vaguely,
)
from testgen.interpret.world import VARIABLE

_SEEDED = "<seeded>"
_BACKTRACKS = re.compile(r"\)[*+{]|(?:[*+].*){5}")


class Environ(Thing):
    """`os.environ`: the world's variables, under the code's own writes."""

    __slots__ = ()

    def _get(self, m: Machine, key: Value, default: Value = None) -> Value:
        if type(key := m.demand(key)) is not str:
            return unknown(key)
        if m.in_body and not m.any_machine:
            m.oracle.depend_on_preset(f"{VARIABLE}{key}")
        written = m.patches.data.get(f"{VARIABLE}{key}", MISSING)
        if written is not MISSING and type(written) is not Maybe:
            return default if written is None else written
        given: Value = None if VARIABLE in m.patches.data else m.oracle.variable(key)
        if m.any_machine:
            return vaguely(m, [given, default], facts(AnyMachine()))
        given = default if given is None else given
        return join([written.value, given], written.facts) if type(written) is Maybe else given

    def attr(self, m: Machine, name: str) -> Value:
        method = getattr(self, f"_{name}", None) if hasattr(dict, name) else None
        return Builtin(method) if method else self._copy(m).attr(m, name)

    def item(self, m: Machine, key: Value) -> Value:
        value = self._get(m, key, MISSING)
        return m.fail("KeyError") if value is MISSING else value

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        if type(key) is str:
            m.heap.edit(m.patches)[f"{VARIABLE}{key}"] = None if value is MISSING else value
            m.policy.stored(m.patches, value)

    def contains(self, m: Machine, value: Value) -> Value:
        return m.compare("is not", self._get(m, value), None)

    def elements(self, m: Machine) -> list[Value]:
        return self._copy(m).elements(m)

    def _copy(self, m: Machine) -> Dict:
        if m.in_body and not m.any_machine:
            m.oracle.depend_on_preset(VARIABLE)
        written = [key.removeprefix(VARIABLE) for key in m.patches.data if key.startswith(VARIABLE) and key != VARIABLE]
        values = {key: self._get(m, key) for key in (*m.oracle.variable_names(), *written)}
        return Dict(m, [entry for entry in values.items() if entry[1] is not None])

    def _pop(self, m: Machine, key: Value, default: Value = None) -> Value:
        value = self._get(m, key, default)
        self.set_item(m, key, MISSING)
        return value

    def _setdefault(self, m: Machine, key: Value, default: Value) -> Value:
        self.set_item(m, key, value := self._get(m, key, default))
        return value

    def _update(self, m: Machine, *args: Value, **keywords: Value) -> None:
        for key, value in expect(m.call(m.builtin("dict"), args, keywords), Dict).data.items():
            self.set_item(m, key, value)


class Modules(Thing):
    """`sys.modules`."""

    __slots__ = ()

    def item(self, m: Machine, key: Value) -> Value:
        return next((frame.module for frame in m.frames if frame.module.name == key), None) or _import(m, key)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        if type(key) is str:
            m.heap.edit(m.patches)[f"<module>{key}"] = value


class Version(Thing):
    __slots__ = ("value",)
    lineage = ("Version",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def attr(self, m: Machine, name: str) -> Value:
        return (
            from_python(m, getattr(self.value, name))
            if name in ("major", "minor", "micro", "release", "base_version")
            else UNKNOWN
        )

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        return bool(ORDER[op](self.value, other.value)) if op in ORDER and isinstance(other, Version) else MISSING

    def text(self, m: Machine, conversion: str) -> Value:
        return str(self.value) if conversion == "s" else UNKNOWN


ENVIRON = Environ()


def _version(m: Machine, text: Value) -> Value:
    import packaging.version

    text = m.demand(text)
    try:
        return Version(packaging.version.Version(expect(text, str)))
    except (Unsupported, packaging.version.InvalidVersion):
        return unknown(text)


def _python(m: Machine) -> tuple[Value, ...]:
    given = m.fact("python")
    if given is MISSING:
        return tuple(sys.version_info)
    return (*(int(part) for part in f"{given!s}.0.0".split(".")[:3] if part.isdecimal()), "final", 0)


def _platform(linux: Value, darwin: Value, win32: Value) -> Callable[[Machine], Value]:
    def model(m: Machine) -> Value:
        if m.any_machine:
            return undecided(AnyMachine())
        given = m.fact("platform")
        return {"linux": linux, "darwin": darwin, "win32": win32}.get(
            "linux" if given is MISSING else str(given), UNKNOWN
        )

    return model


def _import(m: Machine, name: Value, package: Value = None, *args: Value, **keywords: Value) -> Value:
    if type(name := m.demand(name)) is not str:
        return Truthy(unknown(name).facts)
    if name.startswith("."):
        name = f"{expect(package, str).rsplit('.', len(name) - len(name.lstrip('.')) - 1)[0]}.{name.lstrip('.')}"
    return names.import_module(m, name, m.frames[-1].module.path)


def _find_spec(m: Machine, name: Value, package: Value = None) -> Value:
    if type(name := m.demand(name)) is not str:
        return unknown(name) if names.missing_packages(m) else Truthy(unknown(name).facts)
    package = name.partition(".")[0]
    return (
        None
        if package in names.missing_packages(m) or m.library.is_absent(package)
        else Truthy(frozenset((f"{name}.__spec__",)))
    )


def _installed_version(m: Machine, name: Value) -> Value:
    if name in names.missing_packages(m):
        m.throw("ModuleNotFoundError", f"No package named {name!r}")
    return m.demand(m.external(f"{name}.__version__")) if type(name) is str else UNKNOWN


def _regex(function: Callable[..., Any]) -> Model:
    def bounded(pattern: Any, *args: Any, **keywords: Any) -> Any:
        if _BACKTRACKS.search(getattr(pattern, "pattern", pattern)) or any(
            len(str(arg)) > limits.MATCHED_CHARACTERS.most for arg in args
        ):
            raise RuntimeError  # matching could take for ever
        return function(pattern, *args, **keywords)

    return pure(bounded)


def seed(m: Machine, *args: Value, **keywords: Value) -> None:
    if args or keywords:
        m.heap.edit(m.patches)[_SEEDED] = True


def random(m: Machine, *args: Value, **keywords: Value) -> Value:
    return UNKNOWN if _SEEDED in m.patches.data else clock(m)


def clock(m: Machine, *args: Value, **keywords: Value) -> Value:
    return undecided(Unstable())


def _shuffle(m: Machine, values: Value) -> None:
    if isinstance(values, List):
        values.set_item(m, slice(None), random(m))


def _getmodule(m: Machine, value: Value) -> Value:
    return value.module if isinstance(value, Function | Class) else UNKNOWN


def _fixed(value: Value) -> Model:
    return lambda m: value


_RANDOM = ("random", "randint", "randrange", "uniform", "choice", "choices", "sample", "gauss", "getrandbits")
_CLOCKS = ("time.time", "time.time_ns", "time.monotonic", "time.perf_counter", "datetime.datetime.now", "os.getpid",
           "datetime.datetime.utcnow", "datetime.date.today", "uuid.uuid1", "uuid.uuid4", "os.urandom", "builtins.id",
           "secrets.token_hex")  # fmt: skip
"""Not `tempfile`: a parameter is more often what was read from such a path than the path itself."""
MODELS: dict[str, Model] = {
    "os.getenv": ENVIRON._get,
    "platform.system": _platform("Linux", "Darwin", "Windows"),
    "platform.python_implementation": lambda m: "CPython",
    "platform.python_version": lambda m: ".".join(map(str, _python(m)[:3])),
    "importlib.import_module": _import,
    "builtins.__import__": _import,
    "importlib.util.find_spec": _find_spec,
    "importlib.metadata.version": _installed_version,
    "inspect.getmodule": _getmodule,
    "packaging.version.Version": _version,
    "packaging.version.parse": _version,
    "json.loads": pure(json.loads),
    "json.dumps": pure(lambda value, sort_keys=False: json.dumps(value, sort_keys=sort_keys)),
    "json.load": lambda m, stream: pure(json.loads)(m, m.call(m.attr(stream, "read"), [], {})),
    "textwrap.dedent": pure(textwrap.dedent),
    "re.compile": pure(re.compile),
    "re.escape": pure(re.escape),
    "random.seed": seed,
    "random.shuffle": _shuffle,
    **{f"re.{name}": _regex(getattr(re, name)) for name in ("match", "search", "fullmatch", "sub", "split", "findall")},
    **{f"random.{name}": random for name in _RANDOM},
    **dict.fromkeys(_CLOCKS, clock),
    **dict.fromkeys(
        ("warnings.warn", "logging.info", "logging.warning", "logging.debug"), lambda m, *args, **keywords: None
    ),
}
CONSTANTS: dict[str, Model] = {
    "os.environ": lambda m: ENVIRON,
    "os.name": _platform("posix", "posix", "nt"),
    "os.sep": lambda m: "/",
    "os.path.sep": lambda m: "/",
    "sys.modules": lambda m: Modules(),
    "sys.platform": _platform("linux", "darwin", "win32"),
    "sys.maxsize": lambda m: 2**63 - 1,
    "sys.version_info": lambda m: m.call(
        m.call(m.external("collections.namedtuple"), ["version_info", "major minor micro releaselevel serial"], {}),
        _python(m),
        {},
    ),
    **{
        f"string.{name}": _fixed(getattr(string, name))
        for name in ("ascii_lowercase", "ascii_uppercase", "ascii_letters", "digits")
    },
    **{f"re.{flag.name}": _fixed(int(flag)) for flag in re.RegexFlag},
    "re.I": lambda m: int(re.IGNORECASE),
}
