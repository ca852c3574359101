"""Results that are kept. A test that is served one depends on the code that made it, which its trace lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.edges import instance
from testgen.analysis.graph.names import name_of, owner_of
from testgen.analysis.graph.reach import TestSet, union
from testgen.analysis.graph.tests import node_of
from testgen.index.stores import COMPUTED, GIVEN
from testgen.index.tables import CACHES_IN_INSTANCE, CLOSURE, GLOBAL, MAY_BE_MEMOISED, OWNER, READ, SELF
from testgen.model import Suite

_HOLDER_LEVELS = 3
"""How many calls may lie between a shared value and the class that it is an instance of."""


class Memos:
    """`together` has what ran in each case and each import. `ran` gives the tests that ran a function."""

    def __init__(
        self, graph: Graph, suite: Suite, together: Sequence[frozenset[str]], ran: Callable[[str], TestSet]
    ) -> None:
        self.graph, self.names, self.suite, self.together, self.ran = graph, graph.names, suite, together, ran
        self._callers_of: dict[str, list[str]] = {}

    def served_without(self, function: str) -> TestSet:
        """The tests that may get a result of a function though they never run it."""
        served, keepers, pending = 0, set[str](), [[function]]
        while pending:
            for node in self._on_stack(pending.pop()):
                if node not in keepers and (sharing := self._sharing(node)):
                    keepers.add(node)
                    askers = [node, *self._callers(node)]
                    for asker in askers:
                        served |= sharing & (self.ran(asker) if self._is_function(asker) else self.graph.reach(asker))
                    pending.append(askers)  # what they make of the result may be kept in turn
        return served

    def _on_stack(self, functions: list[str]) -> list[str]:
        """These functions and their callers, as far as each really ran together with one of them."""
        seen = set().union(*(used for used in self.together if not used.isdisjoint(functions)))
        found = dict.fromkeys(functions)
        pending = list(found)
        for node in pending:
            for caller in self._callers(node):
                if caller in seen and caller not in found:
                    found[caller] = None
                    pending.append(caller)
        return [node for node in found if self._is_function(node)]

    def _callers(self, node: str) -> list[str]:
        """The nearest functions, imports and tests that depend on a node."""
        if node not in self._callers_of:
            found: list[str] = []
            seen, pending = {node}, [node]
            for each in pending:
                for user in (user for user in self.graph.users(each) if user not in seen):
                    seen.add(user)
                    is_caller = self._is_function(user) or user in self.names.modules or user in self.graph.tests
                    (found if is_caller else pending).append(user)
            self._callers_of[node] = found
        return self._callers_of[node]

    def _is_function(self, node: str) -> bool:
        return self.names.kind(node) == "function"

    def _sharing(self, function: str) -> TestSet:
        """The tests among which a function may share what it keeps."""
        definition = self.names.definitions[function]
        if definition.fixture or function in self.graph.tests:  # the record credits a shared fixture to all its users
            return 0
        if self._keeps_for_all(function):
            return self.graph.reach(function)
        places = {store.origin for store in definition.stores if store.use == COMPUTED}
        holders: list[str] = []
        if SELF in places or CACHES_IN_INSTANCE in definition.uses.traits:
            holders += self._holders(self._family(owner_of(function)))
        if CLOSURE in places:
            holders += self._holders([function])
        return union(map(self.graph.reach, holders))

    def _keeps_for_all(self, function: str) -> bool:
        """By a caching decorator or call, as in `fast = cache(slow)`, or by a store of its own or of a helper."""
        names = self.names
        constants = [user for user in self.graph.users(function) if names.kind(user) == "constant"]
        if any(MAY_BE_MEMOISED in names.code(node).uses.traits for node in (function, *constants)):
            return True
        helpers = filter(self._is_function, self.graph.kinds.get(function, ()))
        return self._stores_globally(function, COMPUTED) or any(self._stores_globally(each, GIVEN) for each in helpers)

    def _stores_globally(self, function: str, use: str) -> bool:
        """In the repository's own state: to set `sys.stdout` is to keep no result."""
        stores = [store for store in self.names.code(function).stores if store.use == use]
        named = (store for store in stores if store.origin == GLOBAL)
        is_own = any(self.names.outside_name(store, function) is None for store in named)
        return is_own or any(store.origin == OWNER for store in stores)

    def _family(self, klass: str) -> list[str]:
        """A class and its subclasses."""
        made = (user for user in self.graph.users(instance(klass)) if user.endswith("()"))
        return [klass, *(each.removesuffix("()") for each in made)]

    def _holders(self, makers: list[str]) -> Iterator[str]:
        """The constants, shared fixtures and the like whose value may be, or hold, what these make."""
        level, seen = makers, set(makers)
        for _ in range(_HOLDER_LEVELS):
            level = list({user for node in level for user in self.graph.users(node) if self._calls(user, node)} - seen)
            level += [owner_of(node) for node in level if name_of(node) == "__init__"]
            seen.update(level)
            yield from filter(self._outlives_test, level)

    def _calls(self, user: str, maker: str) -> bool:
        """A decorator counts as called."""
        references = self.names.code(user).uses.references if user in self.names.definitions else ()
        calls = (each for each in references if each.use != READ)
        return any(maker in meaning.symbols for meaning in self.names.meanings(calls, user))

    def _outlives_test(self, node: str) -> bool:
        if not self._is_function(node):
            return self.names.kind(node) == "constant"
        definition = self.names.definitions[node]
        if definition.fixture or node in self.graph.tests:
            return node in self._shared_fixtures
        return name_of(node).lower().replace("_", "") in ("setupclass", "setupmodule") or self._keeps_for_all(node)

    @cached_property
    def _shared_fixtures(self) -> set[str]:
        fixtures = {fixture for test in self.suite.tests for fixture in test.fixtures if fixture.scope != "function"}
        return {node_of(fixture.definition, self.names) for fixture in fixtures}
