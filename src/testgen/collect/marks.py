"""Marks, parameter sets and fixture definitions, as the evaluated code sees them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from testgen.interpret.classes import Class, Descriptor
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Args, Attributes, Keywords, Machine, Thing, Value
from testgen.interpret.functions import Bound, Function, Wrapper, layers
from testgen.interpret.library.functional import Partial
from testgen.interpret.trace import Event
from testgen.interpret.values import (
    MISSING,
    SCALARS,
    UNKNOWN,
    Builtin,
    Maybe,
    OneOf,
    Unknown,
    facts_of,
    merge_sequences,
    sure,
)
from testgen.model import Mark

UNITTEST_SKIP = "<skip>"
"""The name under which `unittest.skip` and its family are kept among the marks."""


class Site(NamedTuple):
    path: str
    line: int


def site(m: Machine) -> Site:
    """The decorator or top-level statement being evaluated or, in a hook, the hook's current line."""
    frame = next((frame for frame in reversed(m.frames) if frame.function is None and frame.line), m.frames[-1])
    return Site(frame.module.path, frame.line)


class MarkValue(Thing):
    """Both a `Mark` and its `MarkDecorator`."""

    __slots__ = ("args", "keywords", "name", "site")
    lineage = ("Mark", "MarkDecorator", "Callable")

    def __init__(self, name: str, args: Args, keywords: Keywords, site: Site) -> None:
        self.name, self.args, self.keywords, self.site = name, tuple(args), keywords, site

    def attr(self, m: Machine, name: str) -> Value:
        if name == "kwargs":
            return Dict(m, self.keywords.items())
        if name == "with_args":
            return Builtin(lambda m, /, *args, **keywords: self.with_args(m, args, keywords))
        known: dict[str, Value] = {"name": self.name, "markname": self.name, "args": self.args, "mark": self}
        return known.get(name, MISSING)

    def with_args(self, m: Machine, args: Args, keywords: Keywords) -> MarkValue:
        if self.name == "parametrize" and len(args) > 1:  # now, as a generator may read a loop's variable
            args = [args[0], m.demand(args[1]), *args[2:]]
        return MarkValue(self.name, (*self.args, *args), {**self.keywords, **keywords}, site(m))

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        if len(args) == 1 and not keywords and is_markable(args[0]):
            store_mark(m, args[0], self)
            return args[0]
        return self.with_args(m, args, keywords)

    def record(self, m: Machine) -> Mark:
        if self.name == "parametrize":
            return Mark(self.name, (), (), *self.site)
        conditional = self.name in ("skipif", "xfail")
        args = tuple(_plain(m, arg, conditional) for arg in self.args)
        keywords = tuple(
            (key, _plain(m, arg, conditional and key == "condition")) for key, arg in self.keywords.items()
        )
        return Mark(self.name, args, keywords, *self.site)


@dataclass(slots=True)
class Marked(Event):
    """A mark was put on a function or class while a module was imported."""

    target: Value
    mark: MarkValue


def _plain(m: Machine, value: Value, condition: bool = False) -> object:
    if condition:
        truth = None if type(value) is str else m.truth(value)
        return ... if truth is None else truth
    if type(value) is tuple or isinstance(value, List):
        return tuple(_plain(m, each) if type(each) in SCALARS else ... for each in m.elements(value)[:1000])
    return value if type(value) in SCALARS and type(value) is not range else ...


class MarkGenerator(Thing):
    """`pytest.mark`."""

    __slots__ = ()

    def attr(self, m: Machine, name: str) -> Value:
        return MISSING if name.startswith("_") else MarkValue(name, (), {}, site(m))


class ParameterSet(Thing):
    __slots__ = ("id", "marks", "values")
    lineage = ("ParameterSet", "tuple", "Sequence", "Iterable")

    def __init__(self, m: Machine, *values: Value, marks: Value = (), id: Value = None) -> None:
        self.values, self.id = values, id
        self.marks = [each if type(each) is not MarkValue else placed(m, each) for each in as_marks(m, marks)]

    def attr(self, m: Machine, name: str) -> Value:
        known: dict[str, Value] = {"values": self.values, "id": self.id}
        return List(m, self.marks) if name == "marks" else known.get(name, MISSING)

    def elements(self, m: Machine) -> list[Value]:
        return [self.values, List(m, self.marks), self.id]

    def item(self, m: Machine, key: Value) -> Value:
        return m.item(tuple(self.elements(m)), key)


class FixtureValue(Attributes):
    __slots__ = ("autouse", "function", "ids", "name", "params", "scope", "site")
    lineage = ("FixtureFunctionDefinition",)

    def __init__(
        self,
        m: Machine,
        function: Value,
        scope: Value = "function",
        params: Value = None,
        autouse: Value = False,
        ids: Value = None,
        name: Value = None,
    ) -> None:
        super().__init__(m.heap, {})
        self.function, self.params, self.ids, self.name = function, m.demand(params), ids, name
        self.scope = scope if type(scope) is str else "function"
        self.autouse, self.site = m.truth(autouse) is not False, site(m)
        if isinstance(self.params, List):
            self.params = List(m, self.params.data, self.params.unordered)

    def attr(self, m: Machine, name: str) -> Value:
        known: dict[str, Value] = {
            "func": self.function,
            "__wrapped__": self.function,
            "params": self.params,
            "scope": self.scope,
        }
        return known[name] if name in known else m.find(self.function, name) if name == "__name__" else MISSING


class Unreached(Attributes):
    """An object that takes attributes, and so marks, without passing them on to any test."""

    __slots__ = ()


def is_markable(value: Value) -> bool:
    if isinstance(value, OneOf):
        return any(map(is_markable, value.options))
    if isinstance(value, Function):
        return value.code.name != "<lambda>" or "__name__" in value.data
    return isinstance(value, Wrapper | Class | Descriptor | Bound | Partial | FixtureValue | Unreached)


def placed(m: Machine, mark: MarkValue) -> MarkValue:
    return MarkValue(mark.name, mark.args, mark.keywords, site(m))


def store_mark(m: Machine, target: Value, mark: MarkValue) -> None:
    if isinstance(target, OneOf):
        for option in target.options:
            store_mark(m, option, mark)
        return
    target = target.function if isinstance(target, Descriptor | Bound) else target
    if isinstance(target, Attributes):
        applied = placed(m, mark)
        if not m.in_body:
            m.note(Marked(target, applied))
        m.heap.edit(target)["pytestmark"] = List(m, [*own_marks(m, target), applied])


def as_marks(m: Machine, value: Value) -> list[Value]:
    """Each is a `MarkValue`, a `Maybe` of one, or unknown."""
    if type(value) is Maybe:
        return [Maybe(mark, value.facts) for mark in as_marks(m, value.value)]
    value = m.demand(value)
    if isinstance(value, OneOf):
        return merge_sequences([as_marks(m, option) for option in value.options], value.facts)
    if isinstance(value, List) or type(value) is tuple:
        return [
            mark for each in m.elements(value) for mark in ([each] if type(each) is MarkValue else as_marks(m, each))
        ]
    return [] if value is None else [value if isinstance(value, MarkValue) else Unknown(facts_of(value))]


def own_marks(m: Machine, target: Value) -> list[Value]:
    if isinstance(target, OneOf):
        return merge_sequences([own_marks(m, option) for option in target.options], target.facts)
    if isinstance(target, Descriptor | Bound):
        return own_marks(m, target.function)
    if isinstance(target, Attributes) and "pytestmark" in target.data:
        return as_marks(m, target.data["pytestmark"])
    return own_marks(m, target.wrapped) if isinstance(target, Wrapper) else []


def class_marks(m: Machine, cls: Class) -> list[Value]:
    marks = [mark for base in reversed(cls.mro(m)) for mark in own_marks(m, base)]
    if isinstance(skips := cls.own(m, "__unittest_skip__"), bool):  # what `unittest.skip` sets, written by hand
        reason = {"reason": cls.own(m, "__unittest_skip_why__")}
        marks.append(MarkValue(UNITTEST_SKIP, (skips,), reason, Site(cls.module.path, cls.line)))
    return marks


def named(marks: Iterable[Value], name: Value) -> list[Value]:
    """The marks that have, or may have, this name. None stands for any."""
    found = []
    for entry in marks:
        mark = sure(entry)
        if isinstance(mark, MarkValue) and (mark.name == name or (name is None and mark.name != UNITTEST_SKIP)):
            found.append(entry)
    return found


def marks_named(marks: Iterable[Value], name: str) -> list[MarkValue]:
    """The same, with each that may be absent taken to be there."""
    return [mark for mark in map(sure, marks) if isinstance(mark, MarkValue) and mark.name == name]


def definition_of(value: Value) -> Function | None:
    """The function under every decorator."""
    for _ in range(20):
        value = layers(value)[-1]
        if isinstance(value, OneOf):
            value = next((option for option in value.options if not isinstance(option, Unknown)), UNKNOWN)
        elif isinstance(value, Descriptor | Partial):
            value = value.function
        else:
            break
    return value if isinstance(value, Function) else None
