"""Results that are kept. A test that is served one depends on the code that made it, which its trace lacks.

A test is served what a function made if a keeper was under way when the function ran, the test asked that keeper, and
it can have the same instance or closure as whoever asked first.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from testgen.analysis.affected.calls import Calls
from testgen.analysis.affected.keepers import Keeper, Keepers
from testgen.analysis.affected.occasions import OccasionSet
from testgen.analysis.graph.names import is_special, name_of
from testgen.analysis.graph.reach import TestSet, union
from testgen.analysis.graph.tests import node_of
from testgen.index.memories import OWN_CLASS
from testgen.index.tables import CACHES_IN_INSTANCE, USES_CACHE
from testgen.model import Suite

_SHARED_SET_UPS = ("setupclass", "setupmodule")


Served = dict[str, TestSet]
_Chance = tuple[Keeper, OccasionSet]
"""A keeper, and the occasions on which it may have been under way."""


class _Askers(NamedTuple):
    """Who asks a keeper for a result."""

    functions: list[str]
    occasions: OccasionSet
    unseen: TestSet
    """The tests that may ask and leave no trace of it."""


class Memos:
    def __init__(self, calls: Calls, suite: Suite) -> None:
        self.graph, self.names, self.suite, self.occasions = calls.graph, calls.names, suite, calls.occasions
        self._calls = calls
        self._keepers = Keepers(self._calls)
        self._asked = cache(self._find_askers)
        self._keepers_over = cache(lambda function: list(self._find_keepers(function)))
        self._makers = cache(self._find_makers)
        self._given_to_all = cache(self._find_given_to_all)
        self._given_by_keepers: dict[str, TestSet] = {}
        """The tests that are served what each maker made. These depend on each other, so all grow until none does."""
        self._settled = 0

    def served_without(self, function: str, in_closures: OccasionSet = 0) -> Served:
        """The tests that may get a result of a function though they never run it, by the function that keeps it.

        If only some closures in it matter, `in_closures` is where they ran.
        """
        ran = in_closures or self.occasions.of(function)
        over_it = list(self._first_fills) if self.occasions.are_few(ran) else []
        if in_closures:  # nothing shows where a closure goes
            over_it += ((keeper, ran) for keeper in self._keepers.guards_of(function))
            for other in (each for each in self._calls.ran if ran & self.occasions.of(each)):
                over_it += ((keeper, self.occasions.of(other)) for keeper in self._keepers.given("", other))
        while True:
            before = dict(self._given_by_keepers)
            served = self._follow(function, ran, over_it)
            for maker in list(self._given_by_keepers)[self._settled :]:
                made = self.occasions.of(maker)
                own = [(keeper, made) for keeper in self._keepers.guards_of(maker)]
                self._given_by_keepers[maker] = union(self._follow(maker, made, own).values())
            if self._given_by_keepers == before:
                self._settled = len(before)
                return served

    def _follow(self, function: str, start: OccasionSet, over_it: list[_Chance]) -> Served:
        """Follows a result from caller to caller, and through each keeper to the occasions that it serves."""
        ran = self.occasions.of
        served: Served = {}
        having = {function: start}  # the occasions on which each function may have the result
        pending = dict.fromkeys(having)
        while pending:
            del pending[node := next(iter(pending))]
            onward = [(caller, having[node]) for caller in self._calls.callers(node)]
            for keeper, together in (*self._keepers_over(node), *(over_it if node == function else ())):
                if filled := having[node] & together:
                    asked = self._asked(keeper)
                    sharing = self._sharing(keeper.holder)
                    later = self._among(asked.occasions & self.occasions.after(filled), sharing)
                    if tests := (self.occasions.tests(later) | asked.unseen) & sharing:
                        served[keeper.function] = served.get(keeper.function, 0) | tests
                        onward += [(asker, later) for asker in asked.functions]
            for user, occasions in onward:
                if more := occasions & ran(user) & ~having.get(user, 0):
                    having[user] = having.get(user, 0) | more
                    pending[user] = None
        return served

    def _find_keepers(self, function: str) -> Iterator[_Chance]:
        """Those that may spare a call of a function, each with the occasions on which all that it takes ran."""
        calls, keepers, ran = self._calls, self._keepers, self.occasions.of
        yield from ((keeper, ran(function)) for keeper in keepers.in_place_of(function))
        for caller in calls.callers(function):
            if ran(function) & ran(caller):
                yield from ((keeper, ran(caller)) for keeper in keepers.around(function, caller))
            # It may have been handed over long before it runs.
            if called := calls.handed_to(caller, function):
                for receiver in (each for each in calls.receivers(caller, called) if ran(function) & ran(each)):
                    yield from ((keeper, ran(receiver)) for keeper in keepers.given(function, receiver))
                if USES_CACHE in self.names.code(caller).uses.traits and not calls.is_implicit(function):
                    yield Keeper(caller, False, None), ran(caller)  # as in `cache.get_or_set(key, compute)`
                    yield Keeper(function, True, caller), ran(function)  # as in `self.fast = cache(self.slow)`

    @cached_property
    def _first_fills(self) -> list[_Chance]:
        """A function that seldom ran, but did when a shared keeper first did, may be under it by calls not known."""
        found = []
        for function in self._calls.ran:
            keepers = self._keepers.guards_of(function)
            if {USES_CACHE, CACHES_IN_INSTANCE}.intersection(self.names.code(function).uses.traits):
                keepers.update(self._keepers.in_place_of(function))
            for keeper in keepers:
                if sharing := self._given_to_all(keeper.holder) if keeper.holder else self.graph.everything:
                    found.append((keeper, self.occasions.first(self._among(self.occasions.of(function), sharing))))
        return found

    def _among(self, occasions: OccasionSet, tests: TestSet) -> OccasionSet:
        """Nothing tells what the other occasions share, so they all stay."""
        return occasions & (tests | ~self.graph.everything)

    def _find_askers(self, keeper: Keeper) -> _Askers:
        functions, unseen = [keeper.function], 0
        if keeper.is_bypassed:
            functions += self._calls.callers(keeper.function)
            for constant in self._keepers.wrapping_constants(keeper.function):
                functions += self._calls.readers(constant)
            # Whoever is given the function as a value may call it, at any later time.
            holders = self._calls.holders(keeper.function)
            functions += holders
            modules = (user for user in self.graph.users(keeper.function) if user in self.names.modules)
            unseen = union(map(self.graph.reach, modules)) | self.occasions.importers(
                union(map(self.occasions.of, holders))
            )
            # Nothing shows who asks for a special method, or for a function under another name.
            if is_special(name_of(keeper.function)) or self.names.kind(keeper.holder or "") == "function":
                unseen = self.graph.everything
        return _Askers(functions, union(map(self.occasions.of, functions)), unseen)

    def _find_makers(self, holder: str) -> set[str]:
        """The code of which some runs whenever a closure, or an instance of a class or of a subclass, is made."""
        names = self.names
        if names.kind(holder) != "class":
            return {holder}
        found: set[str] = set()
        for klass in self._calls.family(holder):
            lineage = names.lineage(klass)
            own = names.inherited([klass], "__init__") or names.inherited(lineage, "__init__")
            # Without one in Python, the trace shows only the code that names the class.
            found.update(own or filter(names.kind, self.graph.users(klass)))
            for member in names.inherited(lineage, "*"):
                if (
                    self._calls.has_run(member)
                    and {"__new__", *([] if own else [OWN_CLASS])} & self._calls.memory(member).names
                ):
                    found.add(member)
        return {maker for maker in found if names.kind(maker) != "class"}

    def _sharing(self, holder: str | None) -> TestSet:
        """The tests that may have an instance or a closure which was made for another."""
        if holder is None:
            return self.graph.everything
        makers = [maker for maker in self._makers(holder) if self._calls.has_run(maker)]
        return self._given_to_all(holder) | union(self._given_by_keepers.setdefault(maker, 0) for maker in makers)

    def _find_given_to_all(self, holder: str) -> TestSet:
        """By an import, or by a shared fixture, which can have run a maker only if all of its tests have that."""
        tests = 0
        for maker in self._makers(holder):
            ran = self.occasions.of(maker)
            tests |= self.occasions.importers(ran) if self.names.kind(maker) == "function" else self.graph.reach(maker)
            tests |= union(users for users in self._users_of_fixtures if not users & ~ran)
        return tests

    @cached_property
    def _users_of_fixtures(self) -> set[TestSet]:
        """Of each that is not known to be set up anew for every test."""
        names = self.names
        fixtures = {fixture for test in self.suite.tests for fixture in test.fixtures}
        shared = {node_of(each.definition, names) for each in fixtures if each.scope != "function"}
        listed = {node_of(each.definition, names) for each in fixtures}
        for node, definition in names.definitions.items():
            if (definition.fixture and node not in listed) or name_of(node).lower().replace("_", "") in _SHARED_SET_UPS:
                shared.add(node)
        return {self.occasions.own_tests(self.occasions.of(node)) for node in shared}
