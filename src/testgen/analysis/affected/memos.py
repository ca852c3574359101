"""Results that are kept. A test that is served one depends on the code that made it, which its trace lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.edges import instance
from testgen.analysis.graph.names import name_of, owner_of
from testgen.analysis.graph.reach import TestSet
from testgen.analysis.graph.tests import node_of
from testgen.index.tables import KEEPS_IN_INSTANCE, KEEPS_SHARED, MAY_BE_MEMOISED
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
        traits = definition.uses.traits
        if definition.fixture or function in self.graph.tests:  # the record credits a shared fixture to all its users
            return 0
        if KEEPS_SHARED in traits or MAY_BE_MEMOISED in traits or self._is_wrapped(function):
            return self.graph.reach(function)
        if KEEPS_IN_INSTANCE in traits and self.names.kind(owner_of(function)) == "class":
            tests = 0
            for holder in self._holders(instance(owner_of(function))):
                tests |= self.graph.reach(holder)
            return tests
        return 0

    def _is_wrapped(self, function: str) -> bool:
        """As by `fast = cache(slow)`."""
        constants = (user for user in self.graph.users(function) if self.names.kind(user) == "constant")
        return any(MAY_BE_MEMOISED in self.names.code(user).uses.traits for user in constants)

    def _holders(self, made: str) -> Iterator[str]:
        """The constants, shared fixtures and memoised functions whose value may be this instance."""
        classes = [user for user in (made, *self.graph.users(made)) if user.endswith("()")]
        level = [each.removesuffix("()") for each in classes]
        seen = set(level)
        for _ in range(_HOLDER_LEVELS):
            level = list({user for node in level for user in self.graph.users(node) if self.names.kind(user)} - seen)
            seen.update(level)
            yield from filter(self._outlives_test, level)

    def _outlives_test(self, node: str) -> bool:
        if not self._is_function(node):
            return self.names.kind(node) in ("constant", "module")
        is_set_up = name_of(node).lower().replace("_", "") in ("setupclass", "setupmodule")
        keeps = not {KEEPS_SHARED, MAY_BE_MEMOISED}.isdisjoint(self.names.code(node).uses.traits)
        return is_set_up or node in self._shared_fixtures or (keeps and node not in self.graph.tests)

    @cached_property
    def _shared_fixtures(self) -> set[str]:
        fixtures = {fixture for test in self.suite.tests for fixture in test.fixtures if fixture.scope != "function"}
        return {node_of(fixture.definition, self.names) for fixture in fixtures}
