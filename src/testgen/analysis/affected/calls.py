"""Which of the functions that ran may have called which. A record has only what ran together; the code has the rest.

The graph alone would not do: its edges also stand for having a class or reading a table, which calls nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from testgen.analysis.affected.occasions import Occasions
from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.edges import ANY_INSTANCE, attribute, contents, instance
from testgen.analysis.graph.names import is_special, name_of, owner_of, path_of
from testgen.index.memories import ANY_NAME, LOOKED_UP, OWN_CLASS, Memory, memories_of, result_of
from testgen.index.references import MUTATORS
from testgen.index.tables import CALL, FORWARD, READ, SELF, SUPER

CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
ANYWHERE = ""
"""In place of a name: nothing shows which part of the caller makes the call."""


class Calls:
    def __init__(self, graph: Graph, occasions: Occasions) -> None:
        self.graph, self.names, self.occasions = graph, graph.names, occasions
        self.callers = cache(self._callers)
        self.callees = cache(self._callees)
        self.value_calls = cache(self._value_calls)
        self._memories: dict[str, Memory] = {}
        self._read: set[str] = set()

    def memory(self, function: str) -> Memory:
        if path_of(function) not in self._read:
            sources = self.names.sources
            paths = {path_of(function), *map(path_of, self.ran)} - self._read
            self._memories |= memories_of(sources.settings, {path: sources.files.read(path) or b"" for path in paths})
            self._read |= paths
        return self._memories.get(function, Memory())

    @cached_property
    def ran(self) -> list[str]:
        return list(filter(self.has_run, self.occasions.used))

    def has_run(self, node: str) -> bool:
        return self.names.kind(node) == "function" and bool(self.occasions.of(node))

    def _callers(self, function: str) -> dict[str, set[str]]:
        """Each with the names in its code by which it may make the call."""
        found = defaultdict(set)
        for caller, names in (*self._by_graph(function), *self._by_receiver(function)):
            found[caller].update(names)
        for holder in () if self.is_implicit(function) else self.holders(function):  # it may return the function
            for caller in self.readers(holder):
                found[caller].update(self.value_calls(caller))
        return {caller: names for caller, names in found.items() if names}

    def holders(self, function: str) -> list[str]:
        """The functions that take it as a value, or from a table, and so may pass it on."""
        if self._is_property(function):
            return []
        name = name_of(function)
        return [user for user, names in self._by_graph(function) if not names or self._reads(user, name)]

    def _by_graph(self, function: str) -> Iterator[tuple[str, set[str]]]:
        """Through aliases, tables and the instances that constants hold."""
        classes = self.family(owner_of(function)) if self.is_implicit(function) else set()
        pending = [function, *classes]
        seen = {*pending, ANY_INSTANCE}
        for node in pending:
            needs_instance = node in classes and name_of(function) not in CONSTRUCTORS
            for user in self.graph.users(node):
                if needs_instance and self.names.kind(user) and not self.calls_by_name(user, name_of(node)):
                    continue
                if self.has_run(user):
                    yield user, self._ways_through(node, user, function)
                elif user not in seen and self._passes_on(user):
                    seen.add(user)
                    pending.append(user)

    def _passes_on(self, node: str) -> bool:
        return self.names.kind(node) in ("", "constant", "import") and not node.endswith(instance(""))

    def _ways_through(self, node: str, user: str, function: str) -> set[str]:
        """How a user of the function, or of a node that leads to it, may call it."""
        name, memory = name_of(node.removesuffix(contents(""))).removeprefix(attribute("")), self.memory(user)
        if node == function or (node.startswith(attribute("")) and function in self.graph.kinds[node]):
            if name not in memory.names or name == ANY_NAME:
                # An import has renamed it, or a string names it. If all of that is computed, the receiver decides.
                return set() if user in self._computing_names else {ANYWHERE}
            # A library that is handed a function may call it at once.
            is_run = self.calls_by_name(user, name) or self._is_property(function) or self.handed_to(user, function)
            return {*([name] if is_run else ()), *(self.value_calls(user) if self._reads(user, name) else ())}
        if is_special(name_of(function)) and name_of(function) not in (*CONSTRUCTORS, "__call__"):
            return {ANYWHERE} if self.names.kind(node) in ("class", "constant") else set()
        if self.names.kind(node) == "class" and name_of(function) not in CONSTRUCTORS:
            return {*self.value_calls(user), *self.handed_to(user, function)}
        if self.calls_by_name(user, name):
            return {name if name in memory.names else ANYWHERE}
        return set(self.value_calls(user))

    def calls_by_name(self, user: str, name: str) -> bool:
        """Also under the name that an import has given it."""
        references = self.names.code(user).uses.references
        mentions = [each for each in references if name in each.names]
        if not mentions:
            calls = (each for each in references if each.use != READ)
            return any(name_of(each) == name for meaning in self.names.meanings(calls, user) for each in meaning.values)
        is_adder = name.partition("_")[0] in MUTATORS  # the index has such a call as a store
        return any(each.names[-1] == name and (each.use in (CALL, FORWARD) or is_adder) for each in mentions)

    def _by_receiver(self, member: str) -> Iterator[tuple[str, set[str]]]:
        """By way of `self`, which may be of a subclass, or of a name that is computed."""
        name, klass = name_of(member), owner_of(member)
        if self.names.kind(klass) != "class":
            return
        for each in self.asking_self(name):
            is_below = name_of(each) == name and klass in self.family(owner_of(each))  # `super()` never leads down
            if self._are_related(owner_of(each), klass) and not is_below:
                yield each, {name}
        if name in CONSTRUCTORS:  # as in `cls()`
            relatives = {each for subclass in self.family(klass) for each in self.names.lineage(subclass)}
            methods = filter(self.has_run, self.names.inherited(relatives, "*"))
            for each in methods:
                ways = {OWN_CLASS, "__call__"} if name_of(each) == "__call__" else {OWN_CLASS}  # a metaclass's
                yield each, ways & self.memory(each).names
        elif not is_special(name):
            for each in self._computing_names:
                if each not in self.asking_self(ANY_NAME):
                    yield each, {LOOKED_UP} & self.memory(each).names
                elif self._are_related(owner_of(each), klass):
                    yield each, {"getattr" if self._is_property(member) else LOOKED_UP} & self.memory(each).names

    def is_implicit(self, function: str) -> bool:
        """Whether Python or a library calls a method for whoever has an instance."""
        return self.graph.kinds.get(owner_of(function), {}).get(function) == "has"

    def _is_property(self, function: str) -> bool:
        return self.names.kind(owner_of(function)) == "class" and self.memory(function).is_property

    def _reads(self, user: str, name: str) -> bool:
        return any(each.use == READ and each.names[-1:] == (name,) for each in self.names.code(user).uses.references)

    def _value_calls(self, function: str) -> frozenset[str]:
        """The names by which a function calls what a variable, an item or an attribute of `self` holds."""
        calls = (each for each in self.names.code(function).uses.references if each.use in (CALL, FORWARD))
        on_self = [each for each in calls if each.origin == SELF and len(each.names) == 1]
        meanings = zip(on_self, self.names.meanings(on_self, function), strict=True)
        held = (each.names[0] for each, meaning in meanings if not meaning.values or self._is_set(each.names[0]))
        return self.memory(function).names.intersection((ANY_NAME, *held))

    def _is_set(self, name: str) -> bool:
        return any(store.names[1:] == (name,) for each in self.asking_self(name) for store in self.memory(each).stores)

    def _callees(self, node: str) -> list[str]:
        """The functions that some code names, on whatever receiver."""
        targets = self.graph.kinds.get(node, {})
        by_name = (self.graph.kinds.get(target, ()) for target in targets if target.startswith(attribute("")))
        return list(filter(self.has_run, set(targets).union(*by_name)))

    def readers(self, node: str) -> list[str]:
        users = self.graph.users(node)
        by_name = (self.graph.users(user) for user in users if user.startswith(attribute("")))
        return list(filter(self.has_run, set(users).union(*by_name)))

    def imports_that_call(self, function: str) -> list[str]:
        names, found = self.names, []
        for module in (user for user in self.graph.users(function) if user in names.modules):
            calls = (each for each in names.code(module).uses.references if each.use == CALL)
            if any(function in meaning.symbols for meaning in names.meanings(calls, module)):
                found.append(module)
        return found

    def handed_to(self, caller: str, function: str) -> set[str]:
        """The names of those to whom a caller gives a function: as a value, in a closure, or with an instance."""
        given = {name_of(function)}
        if self.is_implicit(function):
            classes = [name_of(each) for each in self.family(owner_of(function))]
            given = {*classes, *(() if name_of(function) in CONSTRUCTORS else map(result_of, classes))}
        elif self._is_property(function):
            return set()
        return {receiver for receiver, name in self.memory(caller).handed if name in given}

    def receivers(self, caller: str, called: set[str]) -> list[str]:
        """The functions that a caller means by these names. What a method is given, its whole class may have."""
        names = self.names
        found = [each for each in (*self.callees(caller), *self.graph.kinds[caller]) if name_of(each) in called]
        nearest = (*found, *map(owner_of, found), *([owner_of(caller)] if SELF in called else ()))
        lineages = (names.lineage(each) for each in nearest if names.kind(each) == "class")
        return list(filter(self.has_run, set(found).union(*(names.inherited(each, "*") for each in lineages))))

    def family(self, klass: str) -> set[str]:
        """A class and its subclasses."""
        return self._descendants.get(klass, set())

    def _are_related(self, first: str, second: str) -> bool:
        return not self.family(first).isdisjoint(self.family(second))

    def asking_self(self, name: str) -> set[str]:
        """The methods that look a name up on `self`."""
        return self._on_self.get(name, set())

    @cached_property
    def _descendants(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for klass in self.names.classes:
            for ancestor in self.names.lineage(klass):
                found[ancestor].add(klass)
        return found

    @cached_property
    def _on_self(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for function in self.ran:
            for origin, names, _ in self.names.code(function).uses.references:
                if origin in (SELF, SUPER) and names:
                    found[names[0]].add(function)
        return found

    @cached_property
    def _computing_names(self) -> set[str]:
        return {
            each for each in self.ran if any(ANY_NAME in names for _, names, _ in self.names.code(each).uses.references)
        }
