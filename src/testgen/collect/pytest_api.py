"""Models of what `import pytest` gives, of its built-in fixtures, and of common plugins."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from testgen.collect.marks import FixtureValue, MarkGenerator, MarkValue, ParameterSet, site, store_mark
from testgen.interpret import exceptions, names
from testgen.interpret.branching import Exit
from testgen.interpret.exceptions import Skipped
from testgen.interpret.functions import Wrapper
from testgen.interpret.library import mocks
from testgen.interpret.library.functional import Manager
from testgen.interpret.library.system import ENVIRON
from testgen.interpret.machine import Machine
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, Entered, Raised, Text, Thing, Value

HIDDEN = Thing()
HOOK_OPTIONS = "<hook options>"
DRAWN = "<drawn>"
"""A note on a Hypothesis test: how many of its last arguments are drawn, and the names of any others."""
_SKIP_LINEAGE = ("pytest.skip.Exception", "pytest.Skipped", "builtins.BaseException")


class Record(Thing):
    """An object with fixed attributes. Any other is unknown."""

    __slots__ = ("attributes",)

    def __init__(self, **attributes: Value) -> None:
        self.attributes = attributes

    def attr(self, m: Machine, name: str) -> Value:
        found = self.attributes.get(name, UNKNOWN)
        return Builtin(found) if callable(found) else found


def reason_of(value: Value) -> str:
    return value if type(value) is str else f"{value.prefix}…" if isinstance(value, Text) else ""


def skip(m: Machine, reason: Value = "", *args: Value, msg: Value = "", **options: Value) -> NoReturn:
    text = reason_of(reason or msg)
    raise Skipped(_SKIP_LINEAGE, UNKNOWN, text, m.evidence(f"it skips: {text}" if text else "it skips"))


def _fail(m: Machine, reason: Value = "", *args: Value, **options: Value) -> NoReturn:
    raise Raised(
        ("pytest.fail.Exception", "builtins.BaseException"), UNKNOWN, reason_of(reason), m.evidence("it fails")
    )


def _importorskip(m: Machine, modname: Value, *args: Value, **options: Value) -> Value:
    if type(modname := m.demand(modname)) is not str:
        return UNKNOWN
    if modname.partition(".")[0] in m.missing_packages():
        skip(m, f"could not import {modname!r}")
    m.note("importorskip", modname)
    return names.import_module(m, modname, m.frames[-1].module.path)


def expects_error(m: Machine, function: Value = None, /, *args: Value, **keywords: Value) -> Value:
    """Any error but a skip counts as the expected one: a call that was not followed may have raised first."""
    entered = Entered(UNKNOWN, lambda raised: not isinstance(raised, Skipped))
    m.trace.checks += 1
    if function is None:
        return Manager(lambda m: entered)
    exceptions.within(m, entered, lambda: Exit("next", m.call(function, args, keywords)))
    return UNKNOWN


def _fixture(m: Machine, fixture_function: Value = None, **options: Value) -> Value:
    options.pop("loop_scope", None)
    if type(fixture_function) is str:  # older pytest took the scope first
        fixture_function, options["scope"] = None, fixture_function
    if fixture_function is None:
        return Builtin(lambda m, function: FixtureValue(m, function, **options))
    return FixtureValue(m, fixture_function, **options)


def _hookimpl(m: Machine, function: Value = None, **options: Value) -> Value:
    if function is None:
        return Builtin(lambda m, function: _hookimpl(m, function, **options))
    m.set_attr(function, HOOK_OPTIONS, tuple(name for name, value in options.items() if value is True))
    return function


def _given(m: Machine, /, *positional: Value, **named: Value) -> Builtin:
    def decorate(m: Machine, function: Value) -> Wrapper:
        test = Wrapper(m, function)
        test.data[DRAWN] = len(positional), tuple(named)
        store_mark(m, test, MarkValue("hypothesis", (), {}, site(m)))
        return test

    return Builtin(decorate)


def _setattr(m: Machine, target: Value, name: Value, value: Value = MISSING, raising: Value = True) -> mocks.Undo:
    if value is MISSING:
        (target, _, name), value = target.rpartition("."), name
    return mocks.replace(m, target, name, value)


def _patch_context(m: Machine) -> Manager:
    def start(m: Machine) -> Entered:
        undos: list[mocks.Undo] = []
        return Entered(monkeypatch(m, undos.append), leave=lambda: mocks.undo_all(undos))

    return Manager(start)


def monkeypatch(m: Machine, keep: Callable[[mocks.Undo], None] = lambda undo: None) -> Record:
    return Record(
        setattr=lambda m, *args, **keywords: keep(_setattr(m, *args, **keywords)),
        setenv=lambda m, name, value, prepend=None: ENVIRON.set_item(m, name, m.call(m.builtin("str"), [value], {})),
        delenv=lambda m, name, raising=True: ENVIRON.set_item(m, name, MISSING),
        setitem=lambda m, mapping, key, value: m.set_item(mapping, key, value),
        delitem=lambda m, mapping, key, raising=True: m.set_item(mapping, key, MISSING),
        context=_patch_context,
    )


class Mocker(Thing):
    """pytest-mock's fixture: `unittest.mock`, with each patch started at once."""

    __slots__ = ("name",)

    def __init__(self, name: str = "unittest.mock") -> None:
        self.name = name

    def attr(self, m: Machine, name: str) -> Value:
        return Mocker(f"{self.name}.{name}")

    def call(self, m: Machine, args: Value, keywords: Value) -> Value:
        made = m.call(m.external(self.name), args, keywords)
        return made.enter(m).value if isinstance(made, mocks.Patch) else made


MODELS: dict[str, Callable[..., Value]] = {
    "pytest.param": ParameterSet,
    "pytest.fixture": _fixture,
    "pytest.yield_fixture": _fixture,
    "pytest_asyncio.fixture": _fixture,
    "pytest.hookimpl": _hookimpl,
    "hypothesis.given": _given,
    "pytest.skip": skip,
    "pytest.xfail": skip,
    "pytest.fail": _fail,
    "pytest.exit": _fail,
    "pytest.importorskip": _importorskip,
    "pytest.raises": lambda m, expected=None, function=None, /, *args, **keywords: expects_error(
        m, function, *args, **keywords
    ),
    "pytest.MonkeyPatch": monkeypatch,
    "pytest.MonkeyPatch.context": _patch_context,
}
CONSTANTS: dict[str, Callable[..., Value]] = {
    "pytest.mark": lambda m: MarkGenerator(),
    "pytest.HIDDEN_PARAM": lambda m: HIDDEN,
}
