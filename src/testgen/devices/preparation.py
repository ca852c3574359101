"""Collects a file in one world, and works out which cases can share an evaluation, there and with other worlds."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from testgen import limits
from testgen.collect.collector import Collection, collect
from testgen.collect.discovery import Candidate
from testgen.collect.execution import arguments_of, inputs_of
from testgen.collect.generated_methods import Generated
from testgen.collect.likeness import Likeness, NamesInCode
from testgen.collect.marking import Marking
from testgen.collect.nodes import Item
from testgen.devices.cargo import Inspector
from testgen.devices.events import SharedAtImport
from testgen.devices.handles import Handle
from testgen.devices.vocabulary import is_device_name
from testgen.interpret.core import Value
from testgen.interpret.references import External
from testgen.interpret.values import SCALARS

CaseKey = tuple[str, Hashable]
"""A test's id, and what tells this case of it from the others, in any world."""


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
    pinned: frozenset[str]
    """The arguments that are never left unknown."""
    group: Hashable
    """Is the same for the cases that start with the same evaluation."""


class Collected(NamedTuple):
    collection: Collection
    cases: dict[CaseKey, Prepared]
    shares_device: bool
    state: object
    """Is the same for collections in which everything is alike."""
    tests: dict[tuple[str, str], list[SharedTest]]
    """Those that are like none in an earlier collection, by the id of their class or file, and their name."""


class Preparer:
    def __init__(self, inspector: Inspector, candidate: Candidate, bodies: bool) -> None:
        """Without `bodies`, no case will be evaluated."""
        self.inspector, self.m, self.candidate, self.bodies = inspector, inspector.m, candidate, bodies
        self._names = NamesInCode()
        self._earlier: list[Collected] = []

    def collect(self) -> Collected:
        """In the current world."""
        m = self.m
        collection = collect(m, self.candidate)
        modules = [*collection.plugins.modules, collection.module] if collection.items and collection.module else []
        traces = [*(module.trace for module in modules), *(collection.plugins.traces if modules else ())]
        shares_device = any(trace.notes_of(SharedAtImport) for trace in traces)
        similar = [
            (earlier, likeness)
            for earlier in (self._earlier if self.bodies else ())
            if earlier.shares_device == shares_device
            and (likeness := Likeness(m, earlier.collection, collection, self._names)).has_same_surroundings
        ]
        state = next((earlier.state for earlier, likeness in similar if likeness.has_same_modules), object())
        collected = Collected(collection, {}, shares_device, state, {})
        tests: dict[object, SharedTest] = {}
        pins: dict[tuple[str, int], bool] = {}
        with m.heap.overlay(), m.fresh(limits.MODULE_STEPS.most):
            m.heap.apply(collection.changes)
            m.frames += [collection.plugins.base] if collection.items else []
            for definition, items in collection.items.items():
                method = definition.obj
                code = definition.parent, method.wrapped if isinstance(method, Generated) else definition.name
                if code not in tests:
                    tests[code] = SharedTest(inputs_of(m, collection, definition) if self.bodies else [], object())
                alone = not isinstance(method, Generated) and len(items) == 1
                for item in items:
                    key = definition.nodeid, item.id or item.call_spec.positions
                    collected.cases[key] = self._case(item, collection.markings[item], tests[code], alone, pins)
        _match_tests(collected, similar)
        self._earlier.append(collected)
        return collected

    def _case(
        self, item: Item, marking: Marking, test: SharedTest, alone: bool, pins: dict[tuple[str, int], bool]
    ) -> Prepared:
        """A case that is `alone` has no others to share with. `pins` remembers which values are pinned."""
        arguments = arguments_of(item)
        pinned = []
        if self.bodies:
            for name, value in arguments.items():
                if (name, id(value)) not in pins:
                    pins[name, id(value)] = self._must_be_known(name, value)
                if alone or pins[name, id(value)]:
                    pinned.append(name)
        group = test, id(marking), tuple(arguments), *[(name, identity_of(arguments[name])) for name in pinned]
        skips = sum(skip.facts is None for skip in marking.skips) if marking.skips else 0
        return Prepared(item, marking, skips, test, arguments, frozenset(pinned), group)

    def _must_be_known(self, name: str, value: Value) -> bool:
        if is_device_name(name):
            return True
        cargo = self.inspector.cargo([value])
        return bool(cargo) or cargo.steers or cargo.adapts


def _match_tests(collected: Collected, similar: list[tuple[Collected, Likeness]]) -> None:
    """Give each test the `start` of an earlier one with inputs that are alike. The heap must be bare."""
    for test, definition in {case.test: case.item.definition for case in collected.cases.values()}.items():
        name = definition.nodeid.rpartition("::")[0], definition.function.name if definition.function else ""
        others = ((other, likeness) for earlier, likeness in similar for other in earlier.tests.get(name, ()))
        for other, likeness in others:
            if likeness.holds(zip(other.inputs, test.inputs, strict=True)):
                test.start = other.start
                break
        else:
            collected.tests.setdefault(name, []).append(test)


def differing_tests(ours: Collected, theirs: Collected) -> frozenset[SharedTest]:
    """Those with a case that both have, and that starts from other data in each."""
    found = set()
    for key, case in ours.cases.items() if ours is not theirs else ():
        other = theirs.cases.get(key)
        if other and (other.test.start is not case.test.start or _plain_arguments(other) != _plain_arguments(case)):
            found.add(case.test)
    return frozenset(found)


def _plain_arguments(case: Prepared) -> list[Value]:
    return [value for value in case.arguments.values() if type(value) in SCALARS]


def identity_of(value: Value) -> object:
    """The same for equal arguments, in any world, if they cannot change."""
    if type(value) in SCALARS:
        return type(value), value
    if type(value) is Handle:
        return value.spelling, identity_of(value.index), value.kinds, value.live, value.origin
    if type(value) is External:
        return value.name, value.home, value.attrs, value.imported, value.inherited
    if type(value) is tuple and tuple not in map(type, value):
        return tuple, *map(identity_of, value)
    return id(value)
