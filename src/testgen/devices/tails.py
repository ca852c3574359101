"""Ends the evaluation of a test as soon as the rest of it is quiet. Most tests are so from their first line.

Code is quiet if neither its text, nor any value or support function that it names, has a sign of devices or skips,
and if the product code that it names is safe. Evaluating it could then find nothing. Whatever is not known to be
quiet is evaluated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from testgen import limits
from testgen.collect.events import CaseState
from testgen.collect.marks import FixtureValue
from testgen.collect.nodes import Node
from testgen.devices.cargo import Inspector
from testgen.devices.events import Depends, DeviceState
from testgen.devices.gists import Chain, Gist, Gists
from testgen.devices.handles import DEFAULT_DEVICE, Handle, Target
from testgen.devices.quiet_names import QuietNames
from testgen.devices.summaries import UNFOLLOWED_FACTORIES
from testgen.devices.uses import is_undecided_device
from testgen.index.mentions import absolute_name
from testgen.interpret import names
from testgen.interpret.classes import Class, Descriptor, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Frame, Machine, Module, Scope, Value
from testgen.interpret.facts import Facts
from testgen.interpret.functions import Bound, Function, Wrapper
from testgen.interpret.host import Host
from testgen.interpret.library.functional import Partial
from testgen.interpret.library.reflection import Sentinel
from testgen.interpret.modules import package_of
from testgen.interpret.records import FIELDS, Field, Synthesized
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import SCALARS, Result, Text, Unknown, facts_of, sure
from testgen.interpret.world import asks_about_devices
from testgen.syntax import ir

_HOLDERS = (List, Dict, Descriptor, Partial, Deferred, Host, Sentinel, FixtureValue, Field)
"""The values that can do nothing but give up their parts. One of a kind that is not named here is never quiet."""


class Tails:
    """For the tests of one file."""

    def __init__(self, m: Machine, inspector: Inspector, is_harmless: Callable[[Function], bool]) -> None:
        """`is_harmless` says whether a helper's signs have been shown to lead to nothing."""
        self.m, self.inspector, self.is_harmless = m, inspector, is_harmless
        self.gists = Gists(self.inspector.signs)
        self.with_signs: set[Function] = set()
        """The helpers that have needed to be shown harmless, and are not searched again without that."""
        self.names = QuietNames(self.m, self.inspector)

    def statements(self, frame: Frame, code: ir.Code, note_adapts: Callable[[str], None]) -> Iterator[ir.Statement]:
        """Those of the test's own function, up to its quiet tail."""
        m, state = self.m, self.m.trace.state(DeviceState)
        last_loud, searched_at = -1, None
        for position, statement in enumerate(code.body):
            # A GPU's name is quiet once that GPU is used, and a helper's early return once anything is called.
            progress = len(state.used), bool(m.trace.calls)
            if position > last_loud or progress != searched_at:
                search, searched_at = _Search(self, frame), progress
                last_loud = search.last_loud(code, position)
                if last_loud < position:
                    state.is_cut = True
                    m.trace.checks += search.checks
                    m.trace.calls += 1
                    m.note(Depends(search.numbers, numbers_only=True))
                    if search.adapting:
                        frame.line = search.adapting[0]
                        note_adapts(search.adapting[1])
                    return
            yield statement


class _Search:
    """One look at the rest of a test, with the values that its names have now."""

    def __init__(self, tails: Tails, frame: Frame) -> None:
        self.tails, self.m, self.inspector, self.frame = tails, tails.m, tails.inspector, frame
        self.state = self.m.trace.state(DeviceState)
        self.checks = self.stores = False
        self.numbers: Facts = frozenset()
        """What the values depend on that would be a device's index if they were numbers."""
        self.adapting: tuple[int, str] | None = None
        """The first line that names product code which may use a GPU where there is one, and that name."""
        self._line = 0
        self._methods: set[str] = set()
        self._takes_any_method = self._returns_early = False
        self._homes = set(self.state.left_factories.values())
        self._seen: dict[tuple[int, bool], Value] = {}
        """What is quiet within an excused helper need not be so outside it, so each counts by itself."""

    def last_loud(self, code: ir.Code, first: int) -> int:
        """The position of the last statement that must be evaluated, or one before `first`."""
        m, state, last = self.m, self.state, len(code.body) - 1
        if not state.used and (state.escaped or DEFAULT_DEVICE in m.patches.data):
            return last
        for position in range(last, first - 1, -1):
            gist, self._line = self.tails.gists.from_the_end(code, last - position), code.body[position].line
            if (
                gist.has_sign
                or gist.returns_early
                or not self._is_quiet_code(gist, self.frame, excused=None)
                or self._may_call_risky_method()
                or ((self.stores or gist.returns) and self._is_followed_up)
                or ((self.checks or self._returns_early) and self._may_depend_on_devices())
                or (self._returns_early and not m.trace.calls)  # the test would then count as doing nothing
            ):
                return position
        return first - 1

    @cached_property
    def _is_followed_up(self) -> bool:
        """Whether code that is not quiet runs after the test, and may go by what the test has changed."""
        case, search = self.m.trace.state(CaseState), _Search(self.tails, self.frame)
        if case.cleanups or len(self.m.frames) > 2:  # the frames of decorators and hooks around it
            return True
        is_quiet = search._are_quiet(case.paused) and all(
            search._is_quiet_member(name, self.frame, None) for name in case.tear_downs
        )
        return not is_quiet or (search.checks and self._may_depend_on_devices())

    def _may_depend_on_devices(self) -> bool:
        """Whether plain data can have come from a question about the machine."""
        modules = self.m.project.files.reads.parts
        return self.state.knows_machine or any(map(asks_about_devices, modules))

    def _may_call_risky_method(self) -> bool:
        """On an object that was lost track of, or that came from a factory which is not followed."""
        methods, self._methods = self._methods, set()
        summaries = self.inspector.summaries
        homes = [home for home in self._homes if summaries.named(home, UNFOLLOWED_FACTORIES)]
        if self._takes_any_method and (homes or self.state.objects):
            return True
        for instance in self.state.objects:
            members = [instance.cls.own(self.m, name) for name in methods] if isinstance(instance, Instance) else ()
            if self.inspector.cargo(members).code:
                return True
        leads = (lead for home in homes for name in methods for lead in summaries.named(home, name))
        return any(lead.summary.risky and "." in lead.name for lead in leads)

    # Code. `excused` is the helper, if any, that was shown to be harmless with all that it calls by name.

    def _is_quiet_code(self, gist: Gist, frame: Frame, excused: Function | None) -> bool:
        if gist.is_unclear or (gist.imported and gist.decorated):
            return False
        self.checks |= gist.checks
        self.stores |= gist.stores
        self._returns_early |= gist.returns_early and excused is None
        self._methods |= gist.methods
        for chain in gist.places:
            place = self._look_up(chain, frame)
            if type(place) is int:
                return False
            self.numbers |= facts_of(place)
        for chain in gist.searched:
            self._takes_any_method = True
            holder = self._look_up(chain, frame) if chain else None
            if type(holder) is External and holder.home and not self.m.library.is_opaque(holder.name):
                return False  # it may be a module under another name
        for chain in gist.chains:
            value = self._look_up(chain, frame)
            if not self._is_quiet(value, excused) or (excused and self._is_not_as_tried(chain, frame)):
                return False
        return (
            all(self._is_quiet_import(name, frame.module, excused) for name in gist.imported)
            and all(self._is_quiet_member(name, frame, excused) for name in gist.own)
            and all(self._is_quiet_definition(node, frame, excused) for node in gist.decorated)
        )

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
        gist = self.tails.gists.of_function(node.code)
        # What it takes from the function around it may not be bound yet.
        is_plain = not gist.places and (excused is not None or not gist.has_sign)
        return is_plain and self._is_quiet_code(gist, frame, excused)

    def _is_quiet_function(self, function: Function, receiver: Value, excused: Function | None) -> bool:
        if not function.module.support and not function.is_nested:
            return self._is_safe(function)
        gist = self.tails.gists.of_function(function.code)
        scope = Scope(self.m.heap, function.closure, {"self": receiver}) if receiver else function.closure
        frame = Frame(function.module, scope, scope, "", 0)
        defaults = function.defaults.values()

        def is_quiet(excused: Function | None) -> bool:
            if gist.has_sign and excused is None:
                return False
            return self._is_quiet_code(gist, frame, excused) and all(self._is_quiet(each, excused) for each in defaults)

        if excused is not None:
            return is_quiet(excused)
        if function in self.tails.with_signs:
            return self.tails.is_harmless(function) and is_quiet(function)
        seen = len(self._seen)
        if is_quiet(None):
            return True
        while len(self._seen) > seen:
            self._seen.popitem()
        # Showing that is worth it for a helper that many files share.
        is_shared = not function.is_nested and function.module is not self.frame.module
        if not is_shared or gist.is_unclear or not self.tails.is_harmless(function):
            return False
        self.tails.with_signs.add(function)
        return is_quiet(function)

    def _is_quiet_import(self, name: str, importer: Module, excused: Function | None) -> bool:
        m = self.m
        first, *rest = absolute_name(name, package_of(importer)).split(".")
        home = m.project.imports.locate_own(first, importer.path)
        if self.inspector.catalog.find("device_packages", first) or (home and m.policy.is_support(home)):
            return False
        value = _attribute(m, m.external(first, home), rest)
        return self._is_quiet(value, excused) or (isinstance(value, External) and self.tails.names.is_module(value))

    def _is_quiet_member(self, name: str, frame: Frame, excused: Function | None) -> bool:
        """Any class on the way to the bases may be the one that gives it."""
        receiver = self._look_up(("self",), frame)
        if not isinstance(receiver, Instance) or not name or name.startswith("__"):
            return self._is_quiet(receiver, None)
        if not self._is_quiet(receiver.data.get(name), None):
            return False
        for base in receiver.cls.mro(self.m):
            if isinstance(base, Class) and name in base.data:
                member = sure(base.data[name])
                if not isinstance(member, Function):
                    if _binds(member) or not self._is_quiet(member, None):
                        return False
                    continue
                # A subclass's override was not part of the trial.
                its_excuse = excused if excused and _is_method_of(base, excused) else None
                if self._is_new(member, its_excuse) and not self._is_quiet_function(member, receiver, its_excuse):
                    return False
        return True

    def _look_up(self, chain: Chain, frame: Frame) -> Value:
        return _attribute(self.m, names.lookup(self.m, ir.Name(chain[0]), frame), chain[1:])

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
            return self._are_quiet(value)
        if isinstance(value, Unknown):
            is_described = type(value) is Result and self.tails.names.gives_loud_result(value.origin)
            return not is_described and not is_undecided_device(value.facts) and self._are_quiet(value.parts())
        if isinstance(value, Function):
            return self._is_quiet_function(value, None, excused)
        if isinstance(value, Dict | Instance | Class) and _may_keep_an_index(value):
            return False
        if isinstance(value, Class):
            return self._is_quiet_class(value)
        if isinstance(value, Instance):
            return self._is_quiet(value.cls, None) and self._are_quiet(value.parts())
        if isinstance(value, Wrapper):
            is_plain = value.run is None and (not value.by or self._is_quiet_name(External(value.by), None))
            return is_plain and self._are_quiet(value.parts())
        if isinstance(value, Dict) and not self._are_quiet(key for key in value.data if not isinstance(key, Node)):
            return False
        return isinstance(value, (Bound, Synthesized, *_HOLDERS)) and self._are_quiet(value.parts())

    def _are_quiet(self, values: Iterable[Value]) -> bool:
        return all(self._is_quiet(value, None) for value in values if type(value) is not int)

    def _is_quiet_text(self, value: Value) -> bool:
        cargo = self.inspector.cargo([value])
        if type(value) is str and not cargo.devices:
            return not self.inspector.signs.may_lead_to_gpu(value)
        used = self.state.used
        return all(used.get(place.kinds.partition("|")[0], 0) >= place.least for place in cargo.devices)

    def _is_quiet_name(self, reference: External, excused: Function | None) -> bool:
        verdict = self.tails.names.of(reference)
        self.checks |= verdict.checks
        self.stores |= verdict.stores
        if verdict.adapts:
            self.adapting = self._line, reference.name
        if reference.home:
            self._homes.add(reference.home)
        return not verdict.is_unclear and (excused is not None or not verdict.has_sign)

    def _is_quiet_class(self, cls: Class) -> bool:
        for base in cls.mro(self.m):
            if not isinstance(base, Class):
                is_quiet = self._is_quiet(base, None)
            elif base.module.support or "<" in base.name:
                is_quiet = self._are_quiet(each for name, each in base.data.items() if not name.startswith("test"))
            else:
                is_quiet = self._is_safe(base)
            if not is_quiet:
                return False
        return True

    def _is_safe(self, definition: Function | Class) -> bool:
        summary = self.inspector.summary_of(definition)
        self._homes.add(definition.module.path)
        if summary.adapts:
            self.adapting = self._line, f"{definition.module.name}.{definition.name}"
        return not summary.is_followed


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


def _attribute(m: Machine, value: Value, names: Iterable[str]) -> Value:
    """As far as modules and dotted names lead. Any other value stands for all that is in it."""
    for name in names:
        if name.startswith("__") or not (type(value) is External or type(value) is Module):
            break
        value = value.attr(m, name)
    return value
