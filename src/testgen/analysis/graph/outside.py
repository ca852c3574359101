"""The edges for calls that come from outside the repository: from a library, a framework or another process."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

from testgen.analysis.graph import edges
from testgen.analysis.graph.configured import SCRIPTS, EntryPoint
from testgen.analysis.graph.edges import CONFIGURED
from testgen.analysis.graph.link import Linker
from testgen.analysis.graph.names import Meaning, name_of, owner_of, path_of
from testgen.analysis.graph.places import is_aside, is_build_input
from testgen.index import tables
from testgen.index.tables import PARAMETER, SELF, TEXT, Argument, Reference, Uses

# Libraries that call only special methods of what they are given.
_INCURIOUS = frozenset({
    "abc", "collections", "contextlib", "copy", "dataclasses", "enum", "functools", "itertools", "math", "mock",
    "operator", "pickle", "pytest", "re", "types", "typing", "typing_extensions", "unittest", "warnings", "weakref",
})  # fmt: skip
_LOADS_BY_NAME = re.compile(r"os\.(environ|putenv)|logging\.config|pkgutil|pydoc|runpy")
_STARTS_PROGRAM = re.compile(r"subprocess|pexpect|os\.(system|popen|exec|spawn)|asyncio\.create_subprocess")
_GATES = {
    tables.READS_ANNOTATIONS: edges.ANY_ANNOTATION,
    tables.READS_DOCS: edges.ANY_DOCSTRING,
    tables.READS_SOURCE: edges.ANY_SOURCE,
    tables.RUNS_TEXT: edges.ANY_PROGRAM,
}


class OutsideLinker:
    def __init__(self, linker: Linker) -> None:
        self.linker, self.names, self.sources = linker, linker.names, linker.sources
        self._loaded: set[str] = set()

    def link(self) -> None:
        names, linker = self.names, self.linker
        linker.edges.add(edges.ANY_PROGRAM, [edges.ANY_MEMBER], "may look up in")
        for user in (*names.modules, *names.definitions):
            uses = names.code(user).uses
            if uses.traits:
                linker.edges.add(user, filter(None, map(_GATES.get, uses.traits)), "may use")
            if tables.UNPICKLES in uses.traits and tables.PICKLES not in uses.traits:  # a round trip makes nothing new
                linker.edges.add(user, [edges.ANY_INSTANCE], "may use")
            if uses.annotations:
                linker.edges.add(user, self.annotations(user), edges.ANNOTATED, edges.ANY_ANNOTATION)
            for module in (module for name in uses.generated for module in names.locate(name, path_of(user))):
                linker.open(user, [module], edges.ANY_PROGRAM)
            for argument in uses.arguments:
                self.pass_out(user, argument)
            for entry in self.sources.entry_points:
                if self.may_load(user, uses, entry):
                    self.load(user, entry.target, ".")
        for word in self.sources.configured:
            self.load(CONFIGURED, word, "./")
        self.link_data()

    def annotations(self, user: str) -> list[str]:
        meanings = self.names.meanings(self.names.code(user).uses.annotations, user)
        return [node for meaning in meanings for node in meaning.symbols if node not in self.linker.transparent]

    def pass_out(self, user: str, argument: Argument) -> None:
        """A library may call any method of what it is given, and may import a module whose name it is given."""
        callee = self.names.outside_name(argument.callee, user) or self.maker_of(argument.callee, user)
        library = (callee or "").partition(".")[0]
        if not callee or library in _INCURIOUS:
            return
        if argument.value.origin == TEXT:
            if library not in sys.stdlib_module_names or _LOADS_BY_NAME.match(callee):
                self.load(user, argument.value.names[0], path_of(user))
            return
        for value in self.values_of(argument.value, user):
            self.hand_out(user, value)
            if self.names.kind(value) != "class":  # it may stand for what it gives
                for made in self.classes_made_by(value):
                    self.hand_out(user, made)

    def maker_of(self, method: Reference, user: str) -> str | None:
        """For `logger.addFilter`, the library's function that made the constant `logger`."""
        for holder in self.names.meaning(method, user).holders:
            calls = (each for each in self.names.code(holder).uses.references if each.use == tables.CALL)
            for call in calls if self.names.kind(holder) == "constant" else ():
                if maker := self.names.outside_name(call, holder):
                    return maker
        return None

    def values_of(self, value: Reference, user: str) -> Iterable[str]:
        if value.origin == PARAMETER:
            return self.linker.fixtures_named(value.names[0], user)
        if value == Reference(SELF):
            return [] if owner_of(user) in self.linker.tests else [owner_of(user)]
        return [node for node in self.names.meaning(value, user).values if node in self.names.definitions]

    def classes_made_by(self, node: str) -> list[str]:
        calls = [each for each in self.names.code(node).uses.references if each.use in (tables.CALL, tables.FORWARD)]
        values = (value for meaning in self.names.meanings(calls, node) for value in meaning.values)
        return [value for value in values if self.names.kind(value) == "class"]

    def hand_out(self, user: str, node: str) -> None:
        """Whoever has a symbol can use its members, and read its annotations and docstring."""
        names, linker = self.names, self.linker
        handle = edges.namespace(node)
        if handle not in linker.edges.of:
            members = names.inherited(names.lineage(node), "*") if names.kind(node) == "class" else []
            kept = [member for member in members if member not in linker.tests]
            linker.depend(handle, [node, *kept, *self.annotations(node)], "holds", reads=False)
        linker.edges.add(user, [handle], "hands out")

    def may_load(self, user: str, uses: Uses, entry: EntryPoint) -> bool:
        if entry.group == SCRIPTS:
            if entry.name in uses.programs:
                return True
            # A library that starts whatever it is told to is not taken to start the project's own command.
            is_open = "*" in uses.programs and (path_of(user) in self.linker.fixture_code or entry.name in uses.words)
            return is_open and any(map(_STARTS_PROGRAM.match, self.libraries(user)))
        # A group is named after the library that loads it, as `xarray.backends` and `flake8.extension` are.
        owner = re.split(r"[._]", entry.group)[0]
        is_owner = (name.partition(".")[0] == owner for name in self.libraries(user))
        return tables.READS_ENTRY_POINTS in uses.traits or any(is_owner)

    def libraries(self, user: str) -> Iterable[str]:
        references = self.names.code(user).uses.references
        return filter(None, (self.names.outside_name(reference, user) for reference in references))

    def meaning(self, word: str, place: str) -> Meaning:
        first, *rest = word.split(".")
        return self.names.meaning(Reference(first, tuple(rest)), place)

    def load(self, user: str, word: str, place: str) -> None:
        """A framework that is given a name uses what it finds there, and loads what is named there in turn."""
        pending = [(user, word, place)]
        while pending:
            user, word, place = pending.pop()
            for value in self.meaning(word, place).values:
                if value in self.names.definitions:
                    self.hand_out(user, value)
                elif value in self.names.modules:
                    self.linker.edges.add(user, [_loaded(value)], "has a framework load")
                    pending += self.expose(value)

    def expose(self, module: str) -> list[tuple[str, str, str]]:
        """Link what a framework may find in a module or package. Returns the strings there that name more."""
        if module in self._loaded:
            return []
        self._loaded.add(module)
        names, node, more = self.names, _loaded(module), []
        for each in self.sources.tree(module):
            if each != module and self.sources.is_test_support(each) and not self.sources.is_test_support(module):
                continue
            self.linker.edges.add(node, [each], "imports")
            for symbol in (found for name in names.namespace(each) for found in names.lookup(each, name)):
                definition = names.definitions.get(symbol)
                # A plain function is found by a name that some code has, or is left to count as unreached.
                if not definition or (definition.kind == "function" and not definition.decorated):
                    continue
                if path_of(symbol) == each or name_of(symbol).isupper():  # settings are often star imports
                    self.hand_out(node, symbol)
                    words = definition.uses.words if definition.kind == "constant" else ()
                    more += [(node, word, each) for word, _ in self.sources.spelled(words, each)]
        return more

    def link_data(self) -> None:
        """A name in a data file is loaded by those who read the file, or by anyone if none is known to."""
        linked = self.linker.edges.of.values() if self.sources.named_in_data else ()
        read = {target for targets in linked for target, kind in targets.items() if kind == "reads"}
        for path, words in self.sources.named_in_data.items():
            if is_build_input(path) or (path not in read and is_aside(path)):
                continue
            for value in (value for word in words for value in self.meaning(word, path).values):
                if value in self.names.definitions:
                    self.hand_out(path if path in read else CONFIGURED, value)
                elif path in read and value in self.names.modules:
                    self.linker.open(path, [value])


def _loaded(module: str) -> str:
    return f"{module}::<loaded by name>"
