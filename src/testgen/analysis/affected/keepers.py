"""Which functions may give a result that an earlier call made, and what holds it meanwhile."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from testgen.analysis.affected.calls import ANYWHERE, CONSTRUCTORS, Calls
from testgen.analysis.graph.names import OUTSIDE, name_of, owner_of
from testgen.index.memories import ANY_NAME, CLOSURE, FILLS, MAKES, Branch
from testgen.index.tables import CACHES_IN_INSTANCE, GLOBAL, PARAMETER, READ, SELF, USES_CACHE, Reference
from testgen.index.traits import is_cache

_HELPER_LEVELS = 2
"""How many calls may lie between a check and the store that settles it, or a decorator and its cache."""
# Python calls these only for what it has not found, so the check is its own.
_ON_MISS = ("__getattr__", "__missing__")


class Keeper(NamedTuple):
    function: str
    is_bypassed: bool
    """Whether a kept result is given with no call of the function, as by `functools.cache`."""
    holder: str | None
    """The class whose instance, or the function whose closure, has the result. With None, it is there for all."""


class Keepers:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.graph, self.names = calls, calls.graph, calls.names
        self.in_place_of = cache(self._in_place_of)
        self._guards = cache(self._find_guards)
        self._may_keep = cache(self._has_cache_near)

    def _in_place_of(self, function: str) -> list[Keeper]:
        """What may answer for a function without calling it."""
        definition, owner = self.names.definitions[function], owner_of(function)
        if definition.fixture or function in self.graph.tests:  # the record credits a shared fixture to all its users
            return []
        holders: set[str | None] = set()
        if CACHES_IN_INSTANCE in definition.uses.traits and self.names.kind(owner) == "class":
            holders.add(owner)
        if self._is_wrapped(function):
            holders.add(None)
        if name_of(function) in _ON_MISS:
            holders.update(self._holders(self.calls.memory(function).stores, function))
        return [Keeper(function, True, holder) for holder in holders]

    def guards_of(self, function: str) -> set[Keeper]:
        return {keeper for _, keeper in self._guards(function)}

    def around(self, callee: str, caller: str) -> set[Keeper]:
        """The ways in which a caller may do without one of its calls."""
        ways = self.calls.callers(callee)[caller]
        return {keeper for names, keeper in self._guards(caller) if ANYWHERE in ways or not ways.isdisjoint(names)}

    def given(self, value: str, receiver: str) -> set[Keeper]:
        """The same for a function that is handed another, or an object: `len` calls its `__len__`."""
        ways = self.calls.value_calls(receiver) | {name_of(value).strip("_")}
        return {keeper for names, keeper in self._guards(receiver) if not ways.isdisjoint(names)}

    def _find_guards(self, function: str) -> list[tuple[frozenset[str], Keeper]]:
        """The code that a function skips once it, or a helper, has written the state that it checks."""
        if self.names.definitions[function].fixture or function in self.graph.tests:
            return []
        found = []
        for branch in self.calls.memory(function).branches:
            holders = {*self._holders(branch.settled_by, function), *self._settled_by_helpers(branch, function)}
            if holders and self._only_builds(function):
                holders.discard(owner_of(function))
            found += [(branch.names, Keeper(function, False, holder)) for holder in holders]
        return found

    def _only_builds(self, function: str) -> bool:
        """Whether a method runs only on an instance that is still being made, which nothing has used."""
        callers = [function] if name_of(function) in CONSTRUCTORS else self.calls.callers(function)
        own = (name_of(each) in CONSTRUCTORS and owner_of(each) == owner_of(function) for each in callers)
        return bool(callers) and all(own)

    def _settled_by_helpers(self, branch: Branch, function: str) -> Iterator[str | None]:
        calls, checks = self.calls, set(branch.checks)
        for helper in calls.callees(function):
            if name_of(helper) in branch.checks and not calls.memory(helper).stores:  # as `is_loaded()` is
                references = self.names.code(helper).uses.references
                checks.update(name for each in references if each.origin in (SELF, GLOBAL) for name in each.names)
        writers = {helper for helper in calls.callees(function) if name_of(helper) in branch.names}
        writers = {helper for helper in writers if calls.calls_by_name(function, name_of(helper))}
        for _ in range(_HELPER_LEVELS - 1):
            writers |= {each for writer in writers for each in self.graph.kinds[writer] if calls.has_run(each)}
        for writer in (each for each in writers if name_of(each) not in CONSTRUCTORS):
            stores = (each for each in calls.memory(writer).stores if each.origin not in (PARAMETER, CLOSURE))
            yield from self._holders((each for each in stores if each.names[-1] in checks - {ANY_NAME}), writer)

    def _holders(self, stores: Iterable[Reference], function: str) -> Iterator[str | None]:
        for store in stores:
            if store.origin == CLOSURE:
                yield function
            elif store.origin == SELF and self._is_in_instance(store, owner_of(function)):
                yield owner_of(function)
            elif store.origin == PARAMETER or (store.origin == SELF and store.names[2:]):
                yield from self._owners(store, function)
            elif store.origin != GLOBAL or not self._is_setting(store, function):
                yield None

    def _owners(self, store: Reference, function: str) -> set[str | None]:
        """An object of unknown class is taken to be of those that set the attribute. Any may be given a new one."""
        if not store.names[1:]:  # a container that the caller supplies
            is_lasting = any(self._hands_state(caller, function) for caller in self.calls.callers(function))
            return {None} if is_lasting or is_cache(store.names[0]) else set()
        return {owner_of(method) for method in self.calls.asking_self(store.names[-1])} or {None}

    def _hands_state(self, caller: str, function: str) -> bool:
        """Whether it gives the function a constant or an attribute of `self`."""
        given = {name for receiver, name in self.calls.memory(caller).handed if receiver == name_of(function)}
        constants = (name_of(each) for each in self.graph.kinds[caller] if self.names.kind(each) == "constant")
        return not given.isdisjoint(constants) or any(caller in self.calls.asking_self(name) for name in given)

    def _is_setting(self, store: Reference, function: str) -> bool:
        """To set `sys.stdout` is to keep no result."""
        outside = self.names.outside_name(store, function)
        return outside is not None and not is_cache(outside)

    def _is_in_instance(self, store: Reference, klass: str) -> bool:
        """`self.table[key] = value` stays in the instance only if the table is its own, and not its class's."""
        attribute = store.names[1:2]
        if (store.use != FILLS and not store.names[2:]) or attribute in ((), (ANY_NAME,)):
            return True
        members = self.names.inherited(self.names.lineage(klass), "*")
        stores = (each for member in members for each in self.calls.memory(member).stores)
        return {each.use for each in stores if each.origin == SELF and each.names[1:] == attribute} - {FILLS} == {MAKES}

    def _is_wrapped(self, function: str) -> bool:
        """By a decorator, or as in `fast = cache(slow)`. A library's decorator may do anything."""
        names = self.names
        for meaning in names.meanings(self.calls.memory(function).wrappers, function):
            own = [value for value in meaning.values if value in names.definitions]
            if not own or OUTSIDE in meaning.values or any(map(self._may_keep, own)):
                return True
        return bool(self.wrapping_constants(function))

    def wrapping_constants(self, function: str) -> list[str]:
        constants = (user for user in self.graph.users(function) if self.names.kind(user) == "constant")
        found = list(filter(self._may_keep, constants))
        return [] if found and self.calls.imports_that_call(function) else found

    def _has_cache_near(self, start: str) -> bool:
        """Whether a decorator or a constant, or what it is made of, keeps results."""
        names = self.names
        found = level = {start}
        for _ in range(_HELPER_LEVELS):
            level = {part for node in level for part in self._parts(node)} - found
            found = found | level
        uses_cache = any(USES_CACHE in names.code(node).uses.traits for node in found)
        return uses_cache or any(self.given("", node) for node in found if self.calls.has_run(node))

    def _parts(self, node: str) -> list[str]:
        """What a symbol calls, with the methods of the classes among that."""
        names = self.names
        called = [each for each in names.code(node).uses.references if each.use != READ]
        found = [each for meaning in names.meanings(called, node) for each in meaning.symbols if names.kind(each)]
        classes = [each for each in (node, *found) if names.kind(each) == "class"]
        return found + [member for each in classes for member in names.inherited(names.lineage(each), "*")]
