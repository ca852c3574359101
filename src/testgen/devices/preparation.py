"""Collects a file in one world, and works out which cases can share an evaluation, there and with other worlds."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from testgen import limits
from testgen.collect.collector import Collection
from testgen.collect.discovery import Candidate
from testgen.collect.execution import arguments_of, inputs_of
from testgen.collect.generated_methods import Generated
from testgen.collect.grids import Folding
from testgen.collect.likeness import Likeness, NamesInCode
from testgen.collect.marking import Marking
from testgen.collect.nodes import Definition, Item
from testgen.collect.set_ups import SetUps
from testgen.collect.sharing import Collector
from testgen.devices.cargo import Cargo
from testgen.devices.events import SharedAtImport
from testgen.devices.handles import Handle
from testgen.devices.machines import Rig
from testgen.devices.vocabulary import is_device_name, may_name_a_target
from testgen.interpret.core import Value
from testgen.interpret.references import External
from testgen.interpret.values import SCALARS, Unknown
from testgen.project.memo import Memo

CaseKey = tuple[str, Hashable]
"""A test's id, and what tells this case of it from the others, in any world."""
ADAPTS = "<adapts>"
"""Stands for any argument that may use a GPU where there is one, and is otherwise safe."""
_Pins = dict[str, dict[int, object]]
"""By parameter and then by the `id` of a value, what `Prepared.pinned` has for it."""


@dataclass(slots=True, eq=False)
class SharedTest:
    """What the cases of one collection share that run the same code under the same fixtures."""

    inputs: list[object]
    start: object
    """Is the same in the collections where those inputs are alike."""


class Prepared(NamedTuple):
    item: Item
    marking: Marking
    skips: int
    test: SharedTest
    arguments: dict[str, Value]
    pinned: tuple[tuple[str, object], ...]
    """Each argument that is never left unknown, with its `identity_of`; and each that is, if it `ADAPTS`."""
    group: Hashable
    """Is the same for the cases that start with the same evaluation."""


@dataclass(slots=True, eq=False)
class Collected:
    collection: Collection
    cases: dict[CaseKey, Prepared]
    shares_device: bool
    state: object
    """Is the same for collections in which everything is alike."""
    set_ups: SetUps


class _Unmarked(NamedTuple):
    """What `Prepared` has that no mark can change."""

    item: Item
    test: SharedTest
    arguments: dict[str, Value]
    pinned: tuple[tuple[str, object], ...]
    shape: tuple[str, ...] | None
    """Generated methods of one function can differ in which arguments they are given."""


class _Listing(NamedTuple):
    """What the collections share that differ only in marks."""

    collection: Collection
    """The first of them."""
    cases: dict[CaseKey, _Unmarked]
    shares_device: bool
    state: object
    tests: dict[tuple[str, str], list[SharedTest]]
    """Those that are like none in an earlier listing, by the id of their class or file, and their name."""
    set_ups: SetUps


class Preparer:
    def __init__(self, rig: Rig, candidate: Candidate, bodies: bool) -> None:
        """Without `bodies`, no case will be evaluated."""
        self.inspector, self.m, self.bodies = rig.inspector, rig.m, bodies
        self.folding = Folding(lambda name: not may_name_a_target(name))
        self._collector = Collector(rig.configurations, candidate, self.folding)
        self._names = NamesInCode()
        self._earlier: list[_Listing] = []
        self._listings: Memo[_Listing] = Memo(self.m.project.files, self.m.oracle.agrees)
        self._collected: Memo[Collected] = Memo(self.m.project.files, self.m.oracle.agrees)

    def collect(self) -> Collected:
        """In the current world. Worlds in which it comes out the same get the same object."""
        collection = self._collector.collect()
        return self._collected.get(collection, lambda: self._prepare(collection))

    def _prepare(self, collection: Collection) -> Collected:
        modules = [*collection.plugins.modules, collection.module] if collection.items and collection.module else []
        traces = [*(module.trace for module in modules), *(collection.plugins.traces if modules else ())]
        shares_device = any(trace.notes_of(SharedAtImport) for trace in traces)
        key = collection.listing or collection, shares_device
        listing = self._listings.get(key, lambda: self._list(collection, shares_device))
        markings = collection.markings
        cases = {key: _marked(case, markings[case.item]) for key, case in listing.cases.items()}
        return Collected(collection, cases, shares_device, listing.state, listing.set_ups)

    def _list(self, collection: Collection, shares_device: bool) -> _Listing:
        m = self.m
        similar = [
            (earlier, likeness)
            for earlier in (self._earlier if self.bodies else ())
            if earlier.shares_device == shares_device
            and (likeness := Likeness(m, earlier.collection, collection, self._names)).has_same_surroundings
        ]
        state = next((earlier.state for earlier, likeness in similar if likeness.has_same_modules), object())
        listing = _Listing(collection, {}, shares_device, state, {}, SetUps(m))
        tests: dict[object, SharedTest] = {}
        cargoes: dict[int, Cargo] = {}  # by the `id` of an argument, since many tests are given the same ones
        with m.heap.overlay(), m.fresh(limits.MODULE_STEPS.most):
            m.heap.apply(collection.changes)
            m.frames += [collection.plugins.base] if collection.items else []
            for definition, items in collection.items.items():
                method = definition.obj
                code = definition.parent, method.wrapped if isinstance(method, Generated) else definition.name
                if code not in tests:
                    tests[code] = SharedTest(inputs_of(m, collection, definition) if self.bodies else [], object())
                alone = not isinstance(method, Generated) and len(items) == 1 and not items[0].call_spec.fold
                arguments = list(map(arguments_of, items))
                pins = self._pins(definition, arguments, alone, cargoes) if self.bodies and any(arguments) else {}
                test, nodeid = tests[code], definition.nodeid
                for item in items[:1]:
                    item.unfold(pins)
                for item, given in zip(items, arguments, strict=True):
                    listing.cases[nodeid, item.id or item.call_spec.positions] = _unmarked(item, given, test, pins)
        _match_tests(listing, similar)
        self._earlier.append(listing)
        return listing

    def _pins(
        self, definition: Definition, arguments: list[dict[str, Value]], alone: bool, cargoes: dict[int, Cargo]
    ) -> _Pins:
        """A case that is `alone` has no others to share with, so all of its values are known."""
        given = [(name, value) for name, column in definition.columns.items() for _, value in column]
        if isinstance(definition.obj, Generated):
            given[:0] = arguments[0].items()
        pins: _Pins = {}
        for name, value in given:
            if id(value) not in cargoes:
                cargoes[id(value)] = self.inspector.cargo([value])
            cargo = cargoes[id(value)]
            if alone or is_device_name(name) or cargo or cargo.steers:
                pins.setdefault(name, {})[id(value)] = identity_of(value)
            elif cargo.adapts:
                pins.setdefault(name, {})[id(value)] = ADAPTS
        return pins


def _unmarked(item: Item, arguments: dict[str, Value], test: SharedTest, pins: _Pins) -> _Unmarked:
    pinned = tuple([(name, held[key]) for name, held in pins.items() if (key := id(arguments.get(name))) in held])
    return _Unmarked(item, test, arguments, pinned, None if arguments is item.call_spec.params else tuple(arguments))


def _marked(case: _Unmarked, marking: Marking) -> Prepared:
    item, test, arguments, pinned, shape = case
    skips = sum(skip.facts is None for skip in marking.skips) if marking.skips else 0
    return Prepared(item, marking, skips, test, arguments, pinned, (test, id(marking), pinned, shape))


def _match_tests(listing: _Listing, similar: list[tuple[_Listing, Likeness]]) -> None:
    """Give each test the `start` of an earlier one with inputs that are alike. The heap must be bare."""
    for test, definition in {case.test: case.item.definition for case in listing.cases.values()}.items():
        name = definition.nodeid.rpartition("::")[0], definition.function.name if definition.function else ""
        others = ((other, likeness) for earlier, likeness in similar for other in earlier.tests.get(name, ()))
        for other, likeness in others:
            if likeness.holds(zip(other.inputs, test.inputs, strict=True)):
                test.start = other.start
                break
        else:
            listing.tests.setdefault(name, []).append(test)


def differing_tests(ours: Collected, theirs: Collected) -> frozenset[SharedTest]:
    """Those with a case that both have, and that starts from other data in each."""
    found, judged = set(), set()
    for key, case in ours.cases.items() if ours is not theirs else ():
        if key[0] not in judged and (other := theirs.cases.get(key)):
            judged.add(key[0])
            if other.test.start is not case.test.start or _differ_in_plain_data(case, other):
                found.add(case.test)
    return frozenset(found)


def _differ_in_plain_data(ours: Prepared, theirs: Prepared) -> bool:
    """Whether some id of their test stands for another number or string in each."""

    def values(case: Prepared) -> dict[object, Value]:
        found: dict[object, Value] = dict(case.arguments.items())
        for name, column in case.item.definition.columns.items():
            found.update(((name, part), value) for part, value in column if type(part) is str)
        return found

    if not ours.item.definition.columns and ours.arguments == theirs.arguments:  # as for most generated methods
        return False
    others = values(theirs)
    return any(type(value) in SCALARS and others.get(key, value) != value for key, value in values(ours).items())


def identity_of(value: Value) -> object:
    """The same for equal arguments, in any world, if they cannot change."""
    if type(value) in SCALARS:
        return type(value), value
    if type(value) is Handle:
        return value.spelling, identity_of(value.index), value.kinds, value.live, value.origin
    if type(value) is Unknown:
        return Unknown, value.facts
    if type(value) is External:
        return value.name, value.home, value.attrs, value.imported, value.inherited
    if type(value) is tuple and tuple not in map(type, value):
        return tuple, *map(identity_of, value)
    return id(value)
