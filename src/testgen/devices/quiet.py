"""Tells whether code is quiet, so that evaluating it could find nothing.

Code is quiet if neither its text, nor any value or support function that it names, has a sign of devices or skips,
and if the product code that it names is safe. Whatever is not known to be quiet is loud.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from testgen import limits
from testgen.collect.marks import FixtureValue
from testgen.collect.nodes import Node
from testgen.devices.cargo import Inspector
from testgen.devices.events import DeviceState
from testgen.devices.gists import NEVER_NUMBERS, Chain, Gist
from testgen.devices.handles import Handle, Target
from testgen.devices.quiet_names import QuietNames
from testgen.devices.uses import is_undecided_device
from testgen.index.mentions import absolute_name
from testgen.interpret import names
from testgen.interpret.classes import Class, Descriptor, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Frame, Machine, Module, Mutable, Scope, Value
from testgen.interpret.facts import NO_FACTS, Facts
from testgen.interpret.functions import Bound, Function, Wrapper
from testgen.interpret.host import Host
from testgen.interpret.library.functional import ContextFunction, Partial
from testgen.interpret.library.mocks import Mock
from testgen.interpret.library.reflection import Sentinel
from testgen.interpret.modules import package_of
from testgen.interpret.records import FIELDS, Field, Synthesized
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import SCALARS, Result, Text, Unknown, facts_of, sure
from testgen.syntax import ir

_HOLDERS = (List, Dict, Descriptor, Partial, Deferred, Host, Sentinel, FixtureValue, Field, Bound, Synthesized)
"""The values that can do nothing but give up their parts. One of a kind that is not named here is never quiet."""
_WHOLE = ""
"""Among the names that code takes from `self`, this stands for the object itself."""


@dataclass(slots=True)
class Reach:
    """What quiet code may do all the same."""

    size: int = 0
    """How many names it has."""
    checks: bool = False
    returns_early: bool = False
    stores: bool = False
    stores_far: bool = False
    """It may change a global, a class, or an object that a module made."""
    takes_any_method: bool = False
    methods: set[str] = field(default_factory=set)
    homes: set[str] = field(default_factory=set)
    """The locations of the product code that it names."""
    numbers: Facts = NO_FACTS
    """What the values depend on that would be a device's index if they were numbers."""
    adapting: str = ""
    """The name of product code in it that may use a GPU where there is one."""
    own: set[str] = field(default_factory=set)
    """What it takes from `self`."""
    assigned: set[str] = field(default_factory=set)
    """What it sets on `self`."""

    def add(self, other: Reach) -> None:
        self.size += other.size
        self.checks |= other.checks
        self.returns_early |= other.returns_early
        self.stores |= other.stores
        self.stores_far |= other.stores_far
        self.takes_any_method |= other.takes_any_method
        self.methods |= other.methods
        self.homes |= other.homes
        self.numbers |= other.numbers
        self.adapting = other.adapting or self.adapting
        self.assigned |= other.assigned


class Finished(NamedTuple):
    """The search of a function or class that a module made."""

    is_quiet: bool
    reach: Reach
    objects: list[Mutable[Any]]
    """Those that it looked into."""
    excuses: dict[Function, bool]
    """Whether each helper that it asked about was harmless."""


class Knowledge(Protocol):
    """What searches share."""

    m: Machine
    inspector: Inspector

    def gist_of(self, code: ir.Code, module: Module) -> Gist: ...

    def is_harmless(self, helper: Function) -> bool:
        """Whether its signs have been shown to lead to nothing."""

    def finished(self, key: Hashable, module: Module, search: Callable[[], Finished]) -> Finished:
        """The search's result, or an earlier one that still holds."""


class Search:
    """One look at some code, with the values that its names have now.

    In its methods, `excused` is the helper, if any, that was shown to be harmless with all that it calls by name.
    """

    def __init__(self, known: Knowledge, quiet_names: QuietNames, is_inner: bool = False) -> None:
        """An inner search looks at everything itself, so that its result does not depend on what was kept."""
        self.known, self.m, self.inspector, self.names = known, known.m, known.inspector, quiet_names
        self.is_inner = is_inner
        self.reach = Reach()
        self.objects: list[Mutable[Any]] = []
        """Those that the code can get hold of, and the scopes that it reads."""
        self.shared_objects: list[Mutable[Any]] = []
        """The same, by way of functions and classes that a module made."""
        self.receivers: list[Instance] = []
        self._excuses: dict[Function, bool] = {}
        self._with_signs: set[Function] = set()
        self._seen: dict[tuple[int, bool], Value] = {}
        """What is quiet within an excused helper need not be so outside it, so each counts by itself."""

    # Code.

    def is_quiet_call(self, frame: Frame, function: Function, is_shared: bool) -> bool:
        """A call that is about to start. `is_shared` is false for a function that is not worth remembering."""
        arguments = dict(frame.scope.data)
        receiver = arguments.pop("self") if isinstance(arguments.get("self"), Instance) else None
        search = self._is_quiet_function if is_shared else self._search_function
        return search(function, receiver, None) and self.are_quiet(arguments.values())

    def is_quiet_code(self, gist: Gist, frame: Frame, excused: Function | None = None) -> bool:
        if gist.is_unclear or (gist.has_sign and excused is None) or (gist.imported and gist.decorated):
            return False
        reach = self.reach
        reach.size += len(gist.chains) + len(gist.own) + len(gist.methods)
        reach.checks |= gist.checks
        reach.returns_early |= gist.returns_early and excused is None
        reach.methods |= gist.methods
        if gist.stores:
            reach.stores = True
            reach.assigned |= gist.assigned
            reach.stores_far |= gist.rebinds or any(self._is_far(name, frame) for name in gist.changed)
        for position, chain in enumerate(gist.chains):
            value = self._look_up(chain, frame)
            if not self._is_quiet(value, excused) or (excused and self._is_not_as_tried(chain, frame)):
                gist.suspect(position)
                return False
        for chain in gist.places:
            place = self._look_up(chain, frame)
            if type(place) is int:
                return False
            if not ".".join(chain).endswith(NEVER_NUMBERS):
                reach.numbers |= facts_of(place)
        for chain in gist.searched:
            reach.takes_any_method = True
            holder = self._look_up(chain, frame) if chain else None
            if type(holder) is External and holder.home and not self.m.library.is_opaque(holder.name):
                return False  # it may be a module under another name
        return not (gist.imported or gist.own or gist.decorated) or (
            all(self._is_quiet_import(name, frame.module, excused) for name in gist.imported)
            and all(self.is_quiet_member(name, self._look_up(("self",), frame), excused) for name in gist.own)
            and all(self._is_quiet_definition(node, frame, excused) for node in gist.decorated)
        )

    def _is_far(self, name: str, frame: Frame) -> bool:
        value = self._look_up((name,), frame)
        if isinstance(value, List | Dict | Instance):
            return bool(value.owner)
        return name == "cls" or isinstance(value, Mutable | External)

    def _is_not_as_tried(self, chain: Chain, frame: Frame) -> bool:
        """A helper is shown harmless as things stand after the imports."""
        values = [self._look_up(chain[:end], frame) for end in range(1, len(chain) + 1)]
        is_patched = type(values[0]) is External and ".".join([values[0].name, *chain[1:]]) in self.m.patches.data
        return is_patched or any(map(_was_changed, [frame.module, *values]))

    def _is_quiet_definition(self, node: ir.Def, frame: Frame, excused: Function | None) -> bool:
        decorator = node.decorators[-1].value
        name = ir.dotted(decorator.function if type(decorator) is ir.Call else decorator)
        found = self._look_up(tuple(name.split(".")), frame) if name else None
        if type(found) is External and self.m.library.is_opaque(found.name) and not self.m.model(found.name):
            return True
        gist = self.known.gist_of(node.code, frame.module)
        # What it takes from the function around it may not be bound yet.
        return not gist.places and self.is_quiet_code(gist, frame, excused)

    def _is_quiet_function(self, function: Function, receiver: Value, excused: Function | None) -> bool:
        if not function.module.support and not function.is_nested:
            return self._is_safe(function)
        if self.is_inner or not function.owner:
            return self._search_function(function, receiver, excused)
        if not isinstance(receiver, Instance):
            found = self._finished(function, function.module, lambda inner: inner._search_function(function, None))
            return found.is_quiet
        # One search serves all the classes that inherit the method. Each then looks at what it adds itself.
        classes = [base for base in receiver.cls.mro(self.m) if isinstance(base, Class)]
        base = next((base for base in classes if base.data.get(function.code.name) is function), receiver.cls)
        if not base.owner:
            return self._search_function(function, receiver, excused)
        found = self._finished(
            (function, base), base.module, lambda inner: inner._search_function(function, Instance(self.m, base))
        )
        inherited = base.mro(self.m)
        added = [each for each in classes if each not in inherited]
        return found.is_quiet and all(self._is_quiet_in(name, receiver, added, None) for name in found.reach.own)

    def _finished(self, key: Hashable, module: Module, action: Callable[[Search], bool]) -> Finished:
        def search() -> Finished:
            inner = Search(self.known, self.names.afresh(), is_inner=True)
            return Finished(action(inner), inner.reach, list(dict.fromkeys(inner.objects)), inner._excuses)

        found = self.known.finished(key, module, search)
        self.reach.add(found.reach)
        self.shared_objects += found.objects
        return found

    def _search_function(self, function: Function, receiver: Value, excused: Function | None = None) -> bool:
        gist = self.known.gist_of(function.code, function.module)
        around: Scope | None = function.closure
        while around is not None:
            if self.is_inner:
                self.objects.append(around)
            around = around.parent
        scope = Scope(self.m.heap, function.closure, {"self": receiver}) if receiver else function.closure
        frame = Frame(function.module, scope, scope, "", 0)
        defaults = function.defaults.values()

        def is_quiet(excused: Function | None) -> bool:
            return self.is_quiet_code(gist, frame, excused) and all(self._is_quiet(each, excused) for each in defaults)

        if excused is not None or function in self._with_signs:
            return is_quiet(excused or function)
        seen = len(self._seen)
        if is_quiet(None):
            return True
        while len(self._seen) > seen:
            self._seen.popitem()
        if function.is_nested or gist.is_unclear:
            return False
        if function not in self._excuses:
            self._excuses[function] = self.known.is_harmless(function)
        if not self._excuses[function]:
            return False
        self._with_signs.add(function)
        return is_quiet(function)

    def _is_quiet_import(self, name: str, importer: Module, excused: Function | None) -> bool:
        m = self.m
        first, *rest = absolute_name(name, package_of(importer)).split(".")
        home = m.project.imports.locate_own(first, importer.path)
        if self.inspector.catalog.find("device_packages", first) or (home and m.policy.is_support(home)):
            return False
        value = self._attribute(m.external(first, home), rest)
        return self._is_quiet(value, excused) or (isinstance(value, External) and self.names.is_module(value))

    def is_quiet_member(self, name: str, receiver: Value, excused: Function | None = None) -> bool:
        if not isinstance(receiver, Instance):
            return self._is_quiet(receiver, None)
        return self._is_quiet_in(name, receiver, receiver.cls.mro(self.m), excused)

    def _is_quiet_in(self, name: str, receiver: Instance, bases: Iterable[Value], excused: Function | None) -> bool:
        """Any of the bases may be the one that gives it."""
        self.reach.own.add(name)
        if receiver not in self.receivers:
            self.receivers.append(receiver)
        if name == _WHOLE or (name.startswith("__") and name != "__init__"):
            return self._is_quiet(receiver, None)
        if name in receiver.data and not self._is_quiet(receiver.data[name], None):
            return False
        for base in bases:
            if not isinstance(base, Class):
                continue
            if self.is_inner:
                self.objects.append(base)
            member = sure(base.data.get(name))
            if isinstance(member, Function):
                # A subclass's override was not part of the trial.
                its_excuse = excused if excused and _is_method_of(base, excused) else None
                if self._is_new(member, its_excuse) and not self._is_quiet_function(member, receiver, its_excuse):
                    return False
            elif member is not None and not self._is_quiet(receiver if _binds(member) else member, None):
                return False
        return True

    def _look_up(self, chain: Chain, frame: Frame) -> Value:
        return self._attribute(names.variable(self.m, chain[0], frame), chain[1:])

    def _attribute(self, value: Value, path: Iterable[str]) -> Value:
        """As far as modules and dotted names lead. Any other value stands for all that is in it."""
        for name in path:
            if name.startswith("__") or not (type(value) is External or type(value) is Module):
                break
            if type(value) is Module and self.is_inner:
                self.objects.append(value)
            value = value.attr(self.m, name)
        return value

    # Values.

    def _is_new(self, value: Value, excused: Function | None) -> bool:
        key = id(value), excused is None
        if key in self._seen:
            return False
        self._seen[key] = value
        return True

    def _is_quiet(self, value: Value, excused: Function | None) -> bool:
        kind = type(value)
        if type(value) is External:
            return self._is_quiet_name(value, excused)
        if kind is str or kind is Text or kind is Handle or kind is Target:
            return self._is_quiet_text(value)
        if kind in SCALARS or kind is slice or not self._is_new(value, excused):
            return True
        if len(self._seen) > limits.HELD_VALUES.most:
            return False
        if type(value) is tuple:
            return self.are_quiet(value)
        if isinstance(value, Unknown):
            is_described = type(value) is Result and self.names.gives_loud_result(value.origin)
            return not is_described and not is_undecided_device(value.facts) and self.are_quiet(value.parts())
        if isinstance(value, Function):
            return self._is_quiet_function(value, None, excused)
        if isinstance(value, Mutable):
            self.objects.append(value)
        return self._is_quiet_object(value)

    def _is_quiet_object(self, value: Value) -> bool:
        if isinstance(value, Dict | Instance | Class) and _may_keep_an_index(value):
            return False
        if isinstance(value, Class):
            if self.is_inner or not value.owner:
                return self._is_quiet_class(value)
            return self._finished(value, value.module, lambda inner: inner._is_quiet(value, None)).is_quiet
        if isinstance(value, Instance):
            return self._is_quiet(value.cls, None) and self.are_quiet(value.parts())
        if isinstance(value, Wrapper):
            is_plain = value.run is None or isinstance(value, ContextFunction)
            is_plain = is_plain and (not value.by or self._is_quiet_name(External(value.by), None))
            return is_plain and self.are_quiet(value.parts())
        if isinstance(value, Mock):
            return self.are_quiet(value.data.values())
        if isinstance(value, Dict) and not self.are_quiet(key for key in value.data if not isinstance(key, Node)):
            return False
        return isinstance(value, _HOLDERS) and self.are_quiet(value.parts())

    def are_quiet(self, values: Iterable[Value]) -> bool:
        return all(self._is_quiet(value, None) for value in values if type(value) is not int)

    def _is_quiet_text(self, value: Value) -> bool:
        cargo = self.inspector.cargo([value])
        if type(value) is str and not cargo.devices:
            return not self.inspector.signs.may_lead_to_gpu(value)
        used = self.m.trace.state(DeviceState).used
        return all(used.get(place.kinds.partition("|")[0], 0) >= place.least for place in cargo.devices)

    def _is_quiet_name(self, reference: External, excused: Function | None) -> bool:
        verdict, reach = self.names.of(reference), self.reach
        if verdict.checks:
            reach.checks = True
        if verdict.stores:
            reach.stores = reach.stores_far = True
        if verdict.adapts:
            reach.adapting = reference.name
        if reference.home:
            reach.homes.add(reference.home)
        return not verdict.is_unclear and (excused is not None or not verdict.has_sign)

    def _is_quiet_class(self, cls: Class) -> bool:
        for base in cls.mro(self.m):
            if not isinstance(base, Class):
                is_quiet = self._is_quiet(base, None)
            elif base.module.support or "<" in base.name:
                self.objects.append(base)
                is_quiet = self.are_quiet(each for name, each in base.data.items() if not _is_for_pytest(name))
            else:
                is_quiet = self._is_safe(base)
            if not is_quiet:
                return False
        return True

    def _is_safe(self, definition: Function | Class) -> bool:
        summary = self.inspector.summary_of(definition)
        self.reach.homes.add(definition.module.path)
        if summary.adapts:
            self.reach.adapting = f"{definition.module.name}.{definition.name}"
        return not summary.is_followed


def _is_for_pytest(name: str) -> bool:
    return name.startswith("test") or name == "pytestmark"


def _may_keep_an_index(holder: Dict | Instance | Class) -> bool:
    fields = holder.data.get(FIELDS)
    return type(holder.data.get("device")) is int or (type(fields) is tuple and "device" in fields)


def _was_changed(value: Value) -> bool:
    """Since its module was imported."""
    return isinstance(value, Module | List | Dict | Instance | Class) and value.owner not in (0, value.layer)


def _is_method_of(cls: Class, function: Function) -> bool:
    return function.module is cls.module and function.name.startswith(f"{cls.name}.")


def _binds(member: Value) -> bool:
    """Whether it is a decorated method, whose `self` would not be looked into."""
    return isinstance(member, Wrapper | Descriptor) and getattr(member, "kind", "") != "staticmethod"
