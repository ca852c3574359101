"""Models of what `import pytest` gives, of its built-in fixtures, and of common plugins."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from testgen.collect.events import ImportedOrSkipped, Skipped
from testgen.collect.marks import FixtureValue, MarkGenerator, MarkValue, ParameterSet, site, store_mark
from testgen.interpret import exceptions, names
from testgen.interpret.core import Args, Entered, Exit, Expectation, Keywords, Machine, Model, Raised, Thing, Value
from testgen.interpret.events import KeepsStateOffHeap
from testgen.interpret.functions import Wrapper
from testgen.interpret.library import mocks
from testgen.interpret.library.functional import Manager
from testgen.interpret.library.system import ENVIRON
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, Text, call_if_fitting, expect, unknown

HIDDEN = Thing()
HOOK_OPTIONS = "<hook options>"
DRAWN = "<drawn>"
"""Where a Hypothesis test keeps its `Drawn`."""
_SKIP_LINEAGE = ("pytest.skip.Exception", "pytest.Skipped", "builtins.BaseException")


class Record(Thing):
    """An object with fixed attributes. Any other is unknown."""

    __slots__ = ("attributes",)

    def __init__(self, **attributes: Value | Model) -> None:
        self.attributes = {name: Builtin(each) if callable(each) else each for name, each in attributes.items()}

    def attr(self, m: Machine, name: str) -> Value:
        return self.attributes.get(name, UNKNOWN)


class Drawn(Thing):
    """The arguments that Hypothesis supplies: some number of the last ones, and others by name."""

    __slots__ = ("names", "positional")

    def __init__(self, positional: int, names: tuple[str, ...]) -> None:
        self.positional, self.names = positional, names


def reason_of(value: Value) -> str:
    return value if type(value) is str else f"{value.prefix}…" if isinstance(value, Text) else ""


def skip(m: Machine, reason: Value = "", *args: Value, msg: Value = "", **options: Value) -> NoReturn:
    text = reason_of(reason or msg)
    raise Skipped(_SKIP_LINEAGE, unknown(reason, msg), text, m.evidence(f"it skips: {text}" if text else "it skips"))


def _fail(m: Machine, reason: Value = "", *args: Value, **options: Value) -> NoReturn:
    raise Raised(
        ("pytest.fail.Exception", "builtins.BaseException"), UNKNOWN, reason_of(reason), m.evidence("it fails")
    )


def _importorskip(m: Machine, modname: Value, *args: Value, **options: Value) -> Value:
    if type(modname := m.demand(modname)) is not str:
        return UNKNOWN
    if modname.partition(".")[0] in names.missing_packages(m):
        skip(m, f"could not import {modname!r}")
    m.note(ImportedOrSkipped(modname))
    return names.import_module(m, modname, m.frames[-1].module.path)


def expects_error(m: Machine, classes: Value, pattern: Value, args: Args, keywords: Keywords) -> Value:
    """A context manager or, where `args` start with a function, a call of it."""

    def enter(m: Machine) -> Entered:
        expectation = Expectation(exceptions.class_names(m, classes), pattern, m.trace.blind_calls)
        return Entered(UNKNOWN, lambda raised: raised.satisfies(expectation))

    m.trace.checks += 1
    if not args:
        return Manager(enter)
    exceptions.within(m, enter(m), lambda: Exit("next", m.call(args[0], args[1:], keywords)))
    return UNKNOWN


def _raises(m: Machine, expected: Value = UNKNOWN, /, *args: Value, **keywords: Value) -> Value:
    return expects_error(m, expected, None if args else keywords.get("match"), args, keywords)


def _fixture(m: Machine, fixture_function: Value = None, **options: Value) -> Value:
    options.pop("loop_scope", None)
    if type(fixture_function) is str:  # older pytest took the scope first
        fixture_function, options["scope"] = None, fixture_function
    if fixture_function is None:
        return Builtin(lambda m, function: call_if_fitting(FixtureValue, m, function, **options))
    return call_if_fitting(FixtureValue, m, fixture_function, **options)


def _hookimpl(m: Machine, function: Value = None, **options: Value) -> Value:
    if function is None:
        return Builtin(lambda m, function: _hookimpl(m, function, **options))
    m.set_attr(function, HOOK_OPTIONS, tuple(name for name, value in options.items() if value is True))
    return function


def _given(m: Machine, /, *positional: Value, **named: Value) -> Builtin:
    def decorate(m: Machine, function: Value) -> Wrapper:
        test = Wrapper(m, function)
        test.data[DRAWN] = Drawn(len(positional), tuple(named))
        store_mark(m, test, MarkValue("hypothesis", (), {}, site(m)))
        return test

    return Builtin(decorate)


def _setattr(m: Machine, target: Value, name: Value, value: Value = MISSING, raising: Value = True) -> mocks.Undo:
    if value is MISSING:
        owner, _, last = expect(target, str).rpartition(".")
        return mocks.replace(m, owner, last, name)
    return mocks.replace(m, target, name, value)


def _patch_context(m: Machine) -> Manager:
    def start(m: Machine) -> Entered:
        m.note(KeepsStateOffHeap())
        undos: list[mocks.Undo] = []
        return Entered(monkeypatch(m, undos.append), leave=lambda: mocks.undo_all(undos))

    return Manager(start)


def monkeypatch(m: Machine, keep: Callable[[mocks.Undo], None] = lambda undo: None) -> Record:
    return Record(
        setattr=lambda m, *args, **keywords: keep(call_if_fitting(_setattr, m, *args, **keywords)),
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

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        made = m.call(m.external(self.name), args, keywords)
        return made.enter(m).value if isinstance(made, mocks.Patch) else made


MODELS: dict[str, Model] = {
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
    "pytest.raises": _raises,
    "pytest.MonkeyPatch": lambda m: monkeypatch(m),
    "pytest.MonkeyPatch.context": _patch_context,
}
CONSTANTS: dict[str, Model] = {
    "pytest.mark": lambda m: MarkGenerator(),
    "pytest.HIDDEN_PARAM": lambda m: HIDDEN,
}
