"""What a call's arguments hold that its summary did not allow for: a GPU, or code that may use one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from testgen import limits
from testgen.devices.catalog import Catalog
from testgen.devices.events import DeviceState, Place
from testgen.devices.handles import Handle, Target, spelled
from testgen.devices.signs import Signs
from testgen.devices.summaries import SAFE, Summaries, Summary
from testgen.index.mentions import Mentions, absolute_name, mentions_in
from testgen.interpret.classes import Class, Instance
from testgen.interpret.core import Attributes, Machine, Module, Scope, Thing, Value
from testgen.interpret.functions import Bound, Function
from testgen.interpret.modules import package_of
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, Result, Text, Unknown, sure
from testgen.syntax import ir

_EMPTY_HANDED = frozenset({int, float, bool, type(None), bytes, range, Unknown, Result})
_NAME_DEVICES = frozenset({str, Handle})


@dataclass(slots=True)
class Cargo:
    devices: list[Place] = field(default_factory=list)
    code: list[Value] = field(default_factory=list)
    """Functions and classes that may use a GPU, or skip, when they are called."""
    objects: list[Value] = field(default_factory=list)
    """Instances that have such methods, and their classes."""
    steers: bool = False
    """It has a name whose value depends on the machine's devices."""
    adapts: bool = False
    """It has code that uses a GPU where there is one."""

    def __bool__(self) -> bool:
        return bool(self.devices or self.code or self.objects)


_NOTHING = Cargo()


class Inspector:
    def __init__(self, m: Machine, catalog: Catalog, signs: Signs, summaries: Summaries) -> None:
        self.m, self.catalog, self.signs, self.summaries = m, catalog, signs, summaries
        self._plain_words: set[Value] = set()
        """Strings that name no GPU."""
        self._mentions: dict[int, tuple[ir.Code, Mentions, bool]] = {}

    def forget_code(self) -> None:
        self._mentions.clear()
        self._plain_words.clear()

    def cargo(self, values: Iterable[Value]) -> Cargo:
        pending = []
        for value in values:
            kind = type(value)
            if kind not in _EMPTY_HANDED and not (kind is str and value in self._plain_words):
                pending.append(value)
        if not pending:
            return _NOTHING
        found = Cargo()
        seen: dict[int, Value] = {}
        self._search(pending, found, seen)
        self.m.steps -= len(seen) >> 3
        return found

    def summary_of(self, callee: Value) -> Summary:
        """For a reference that is not resolved, it covers every definition that the name could lead to."""
        if isinstance(callee, Function | Class):
            if callee.module.support:
                return SAFE
            return self.summaries.covering(callee.module.path, callee.name, is_resolved=True)
        if isinstance(callee, External) and callee.home and not self.m.library.is_opaque(callee.name):
            return self.summaries.covering(callee.home, callee.name, is_resolved=False)
        return SAFE

    def risky_methods(self, cls: Class) -> dict[str, Value]:
        """By name, for a class and its bases. A test class's own tests are left out."""
        members: dict[str, Value] = {}
        for base in reversed(cls.mro(self.m)):
            if isinstance(base, Class):
                members.update(base.data)
        methods = {name: sure(value) for name, value in members.items() if not name.startswith(("test", "<"))}
        return {name: value for name, value in methods.items() if self._is_risky_method(value)}

    def _is_risky_method(self, member: Value) -> bool:
        if type(member) is Function and not member.module.support and not member.is_nested:
            return self.summary_of(member).risky  # as nearly all are, and a search would say no more
        return not isinstance(member, Class) and bool(self.cargo([member]).code)

    def _search(self, pending: list[Value], found: Cargo, seen: dict[int, Value]) -> None:
        """`seen` keeps the objects themselves, so that no other can take one's id."""
        while pending:
            value = pending.pop()
            kind = type(value)
            if kind in _EMPTY_HANDED:
                continue
            if kind is str or kind is Text or kind is Handle or kind is Target:
                self._add_device(value, found)
            elif id(value) not in seen:
                seen[id(value)] = value
                if len(seen) > limits.HELD_VALUES.most:
                    self.m.hit(limits.HELD_VALUES)
                    found.devices.append(Place("gpu", 1, "gpu"))
                    return
                pending += self._inside(value, found, seen)

    def _add_device(self, value: Value, found: Cargo) -> None:
        parts = spelled(self.m, value)
        if parts and parts[0] in self.catalog.device_words and not _is_word_of_prose(value):
            word, index = parts
            found.devices.append(Place(self.catalog.device_words[word], index + 1 if type(index) is int else 1, word))
        elif type(value) is str:
            self._plain_words.add(value)

    def _inside(self, value: Value, found: Cargo, seen: dict[int, Value]) -> Iterable[Value]:
        """Adds the value itself if it is risky code, and returns what it holds."""
        if type(value) is tuple:
            return value
        if isinstance(value, External):
            return self._inside_reference(value, found)
        if isinstance(value, Function):
            self._add_function(value, value, None, found, seen)
            return ()
        if isinstance(value, Bound) and isinstance(value.function, Function):
            if id(value.function) not in seen:  # a method is bound anew at each mention
                seen[id(value.function)] = value.function
                self._add_function(value, value.function, value.receiver, found, seen)
            return () if value.function.module.support else (value.receiver,)
        if isinstance(value, Instance):
            is_subject = value is self.m.trace.state(DeviceState).subject
            return [*value.parts(), *(() if is_subject else self._inside_class(value, value.cls, found, seen))]
        if isinstance(value, Class):
            return self._inside_class(value, value, found, seen)
        return value.parts() if isinstance(value, Thing) else ()

    def _inside_reference(self, reference: External, found: Cargo) -> Iterable[Value]:
        if self.signs.is_acting_name(reference.name):
            found.code.append(reference)
            return ()
        summary = self.summary_of(reference)
        found.steers |= summary.steers
        found.adapts |= summary.adapts
        return (self.m.demand(reference),) if summary.is_followed else ()

    def _inside_class(self, holder: Value, cls: Class, found: Cargo, seen: dict[int, Value]) -> list[Value]:
        """`holder` is the class, or an instance of it."""
        constants: list[Value] = []
        behaviour = Cargo()
        has_risky_methods = False
        for base in cls.mro(self.m):
            if not isinstance(base, Class):
                continue
            if base.module.support:
                is_test_class = any(name.startswith("test") for name in base.data)
                for member in map(sure, base.data.values()):
                    if type(member) in _NAME_DEVICES or type(member) is External:
                        constants.append(member)
                    elif not is_test_class:
                        self._search([member], behaviour, seen)
            else:
                summary = self.summaries.of(base.module.path, base.name)
                found.adapts |= summary.adapts
                if summary.risky:
                    has_risky_methods = True
                    constants += [member for member in base.data.values() if type(member) in _NAME_DEVICES]
        if has_risky_methods or behaviour:
            initializer = cls.own(self.m, "__init__")
            builds_riskily = holder is cls and (bool(behaviour) or self.summary_of(initializer).risky)
            (found.code if builds_riskily else found.objects).append(holder)
        return constants

    def _add_function(
        self, value: Value, function: Function, receiver: Value, found: Cargo, seen: dict[int, Value]
    ) -> None:
        """Product code has a summary. Other code is risky if it mentions a sign, or anything that is risky."""
        if not function.module.support and not function.is_nested:
            summary = self.summary_of(function)
            is_risky = summary.risky
            found.adapts |= summary.adapts
        else:
            mentions, is_risky = self._mentions_of(function.code)
            if not is_risky:
                reached = Cargo()
                self._search(
                    [*self._mentioned(function, mentions, receiver), *function.defaults.values()], reached, seen
                )
                is_risky = bool(reached.devices or reached.code)
                found.adapts |= reached.adapts
        if is_risky:
            found.code.append(value)

    def _mentions_of(self, code: ir.Code) -> tuple[Mentions, bool]:
        if id(code) not in self._mentions:
            mentions = mentions_in(code)
            self._mentions[id(code)] = code, mentions, self.signs.acts(mentions)
        return self._mentions[id(code)][1:]

    def _mentioned(self, function: Function, mentions: Mentions, receiver: Value) -> Iterator[Value]:
        """The values behind a function's names, as far as they can be had without calling anything."""
        for chain in mentions.free:
            root, *attributes = chain.split(".")
            yield self._attribute(_variable(function.closure, root), attributes)
        if mentions.own:
            receiver = receiver or _variable(function.closure, "self")
            for name in mentions.own:
                member = self._attribute(receiver, [name])
                yield Bound(member, receiver) if isinstance(member, Function) else member
        for name in mentions.imported:
            first, *rest = absolute_name(name, package_of(function.module)).split(".")
            if home := self.m.project.imports.locate_own(first, function.module.path):
                yield External(".".join([first, *rest]), home, tuple(rest))

    def _attribute(self, value: Value, names: list[str]) -> Value:
        for position, name in enumerate(names):
            if isinstance(value, External):
                rest = names[position:]
                return External(".".join([value.name, *rest]), value.home, (*value.attrs, *rest))
            if not isinstance(value, Attributes) or isinstance(value, Function):
                break
            cls = value.cls if isinstance(value, Instance) else value
            if name in value.data:
                value = sure(value.data[name])
            elif isinstance(cls, Class):
                value = cls.member(self.m, name, resolve=False)
        return None if value is MISSING else value


def _is_word_of_prose(value: Value) -> bool:
    """Devices are spelled in one letter case. `Cl` is chlorine."""
    return type(value) is str and value.istitle()


def _variable(scope: Scope | None, name: str) -> Value:
    while scope is not None:
        if isinstance(scope, Module):
            scope.note_read(name)
        if name in scope.data:
            return sure(scope.data[name])
        scope = scope.parent
    return None
