"""Which nodes of the graph some changes to files amount to, and which tests reach each."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from testgen.analysis.changes import Change
from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.edges import ANNOTATED, ANY_DOCSTRING, MAY_READ, namespace
from testgen.analysis.graph.importing import ImportComparer, compiles
from testgen.analysis.graph.names import Names, is_special, name_of, owner_of, path_of
from testgen.analysis.graph.reach import TestSet
from testgen.analysis.graph.ripples import broken_imports, effects, globbing, import_time_readers, starred
from testgen.analysis.graph.sources import Sources
from testgen.config.settings import Settings
from testgen.index.store import index_all
from testgen.index.tables import EMPTY, EXPORTED, READS_DOCS, Definition, ModuleIndex
from testgen.model import Suite
from testgen.project.files import Files


class Cause(NamedTuple):
    edited: str
    start: str
    """The node that counts as changed because of it; most often the same."""
    tests: TestSet
    of_docstring: bool = False


class Comparison(NamedTuple):
    graph: Graph
    """Of the old code and perhaps the new, so that what was removed still has its users."""
    causes: list[Cause]
    edited: set[str]
    bodies: dict[str, set[str]]
    """The functions of which only the body has changed, each with the closures in it if only those have."""
    unreached: list[str]
    """Edited code that no test is known to reach, though one may."""
    altered: set[str]
    """The files that differ in more than comments, docstrings and layout."""
    unknown: set[str]
    """Those of them that the graph does not account for."""


def compare(settings: Settings, suite: Suite, changes: Sequence[Change]) -> Comparison:
    python = [change for change in changes if change.path.endswith(".py")]
    before = dict.fromkeys((change.path for change in python), EMPTY)
    before |= index_all(settings, {each.path: each.before for each in python if each.before is not None})
    deleted = [change.path for change in changes if not os.path.lexists(settings.rootdir / change.path)]
    files = Files(settings.rootdir)
    now = index_all(settings, {path: text for path in before if (text := files.read(path)) is not None})
    # A test reaches the first edited function along unedited code, so what the edited bodies now use does not matter.
    # The earlier version's edges are then enough, and they are in the cache however the bodies are edited.
    same_outline = all(each.path in now and now[each.path].outline == before[each.path].outline for each in python)
    combine = ModuleIndex.relocated if same_outline else ModuleIndex.merged
    sources = Sources(settings, suite, before, [change.path for change in changes], deleted, combine)
    old = {node: each for path, index in before.items() for node, each in index.by_node(path).items()}
    new = {node: each for path in before for node, each in now.get(path, EMPTY).by_node(path).items()}
    edited = _differing(old, new, "digest")
    graph = Graph(suite, Names(sources), set(edited))
    return _Comparer(graph, changes, old, new).compare(edited, set(deleted))


def _differing(old: dict[str, Definition], new: dict[str, Definition], field: str) -> list[str]:
    return [node for node in old | new if getattr(old.get(node), field, "") != getattr(new.get(node), field, "")]


class _Comparer:
    """`old` and `new` have the definitions of the changed Python files, by node."""

    def __init__(
        self, graph: Graph, changes: Sequence[Change], old: dict[str, Definition], new: dict[str, Definition]
    ) -> None:
        self.graph, self.names, self.sources = graph, graph.names, graph.names.sources
        self.changes, self.old, self.new = {change.path: change for change in changes}, old, new
        self.added = frozenset(change.path for change in changes if change.added)
        self.whole = {change.path for change in changes if not change.added and change.before is None}
        """The files with no earlier version to compare with."""

    def compare(self, differing: list[str], deleted: set[str]) -> Comparison:
        graph, sources = self.graph, self.sources
        symbols = [node for node in differing if node != path_of(node)]
        symbols += [node for node in graph.kinds if node != path_of(node) and path_of(node) in self.whole]
        modules = [path for path in sources.before if path in self.names.modules]
        data = [path for path in self.changes if path not in sources.before]
        gone = {node for node in symbols if node in self.old and node not in self.new}
        starts = [(node, node) for node in (*symbols, *data)]
        starts += self.imports(modules, set(differing))
        starts += (*effects(graph, symbols), *starred(self.names), *broken_imports(self.names, gone))
        starts += import_time_readers(graph, [node for node in symbols if node in self.old], gone)
        altered = {*self.whole, *data, *map(path_of, differing)}
        starts += globbing(self.names, sorted(altered))
        causes = [Cause(edited, start, graph.reach(start)) for edited, start in dict.fromkeys(starts)]
        causes += self.docstrings()
        unreached, felt = [], {cause.edited for cause in causes if cause.tests and not cause.of_docstring}
        for node in dict.fromkeys(edited for edited, start in starts if edited == start and edited not in data):
            if node not in felt and self.may_be_used(node):
                holder = self.holder(node)
                causes += [Cause(node, holder, graph.reach(holder))] if holder else []
                unreached += [] if holder else [node]
        # Nothing tells what a module had in it that is gone and has no earlier version.
        unknown = {path for path in altered if not self.is_known(path) or path in self.whole & deleted & {*modules}}
        bodies = {node: self.edited_closures(node) for node in symbols if self.is_body_edit(node)}
        causes = [cause for cause in causes if cause.tests]
        return Comparison(graph, causes, set(symbols), bodies, unreached, altered, unknown)

    def imports(self, modules: list[str], differing: set[str]) -> Iterator[tuple[str, str]]:
        """The modules whose import has changed, and the code that finds a new one where there was none."""
        comparer = ImportComparer(self.names, self.added)
        for path in modules:
            index = self.sources.now.get(path)
            if index is None or index.problem or self.stopped_compiling(path):
                yield path, path
            elif path in self.whole:
                if index.effects or index.stars or self.changes[path].opaque or path.endswith("__init__.py"):
                    yield path, path
            elif path in self.added:
                # An edited module that newly imports this one is judged by a rehearsal, which runs both.
                users = [user for user in self.graph.users(path) if not self.newly_imports(user, path)]
                yield from ((path, user) for user in users if path_of(user) != path or user not in self.new)
                if index.effects and not self.graph.reach(path):
                    yield path, path
            elif path in differing or not comparer.is_same(path):
                yield path, path
            else:  # a class that was never loaded before is now among its bases' subclasses
                for module in sorted(comparer.newly_loaded(path)):
                    classes = self.names.members.get(module, {}).values()
                    yield from ((path, node) for node in classes if self.names.definitions[node].bases)

    def stopped_compiling(self, path: str) -> bool:
        """Python refuses more than a parser does, such as a late `from __future__`. Newer syntax it refused before."""
        return not compiles(self.sources.files.read(path) or b"") and compiles(self.changes[path].before or b"")

    def newly_imports(self, user: str, module: str) -> bool:
        if user in self.added:
            return True
        if user not in self.sources.before or user in self.whole or module in self.sources.packages_above(user):
            return False
        earlier = self.sources.before[user].body.uses.imports
        return module not in self.names.imported_modules(earlier, user)

    def docstrings(self) -> Iterator[Cause]:
        """A docstring counts for code that reads docstrings, and for a library that is handed its owner."""
        graph = self.graph
        for node in _differing(self.old, self.new, "docs"):
            # Every test imports a package, so for a module it takes code that names the module as well.
            for start in self.module_readers(node) if node == path_of(node) else [node]:
                yield Cause(node, start, graph.reach(start) & graph.reach(ANY_DOCSTRING), of_docstring=True)
            for owner in (node, owner_of(node)):
                if owner in self.names.definitions:
                    yield Cause(node, namespace(owner), graph.reach(namespace(owner)), of_docstring=True)

    def module_readers(self, module: str) -> Iterator[str]:
        names = self.names
        yield from (namespace(module), f"{module}::__doc__")
        for user in (module, *names.definitions) if module in names.modules else ():
            uses = names.code(user).uses
            if READS_DOCS in uses.traits:
                values = (value for meaning in names.meanings(uses.references, user) for value in meaning.values)
                yield from [user] if path_of(user) == module or module in values else ()

    def is_known(self, path: str) -> bool:
        if path in self.sources.before:
            return path in self.names.modules
        users = self.graph.users(path)
        return any(self.graph.kinds[user][path] != MAY_READ and self.graph.reach(user) for user in users)

    def is_body_edit(self, node: str) -> bool:
        old, new = self.old.get(node), self.new.get(node)
        if not (old and new and old.header and old.kind == new.kind == "function"):
            return False
        return old.header == new.header and old.digest.endswith(EXPORTED) == new.digest.endswith(EXPORTED)

    def edited_closures(self, node: str) -> set[str]:
        old, new = self.old[node].closures, self.new[node].closures
        names = {name for name, _ in {*old} ^ {*new}}
        return set() if "" in names else names

    def may_be_used(self, node: str) -> bool:
        """Whether code outside the repository could use an edited symbol or module that no test is known to reach."""
        old, new, name, path = self.old.get(node), self.new.get(node), name_of(node), path_of(node)
        definition = new or old
        if definition is None or definition.kind == "import" or name.startswith("<") or path not in self.names.modules:
            return False
        if definition.fixture or self.sources.is_test_code(path) or posixpath.basename(path) == "conftest.py":
            return False  # pytest's ways in are all linked
        if node == path:
            return True
        if old and new and old.digest.rstrip(EXPORTED) == new.digest.rstrip(EXPORTED):
            return False
        if old is None:  # nothing can ask for a new name, but a framework finds classes and what is decorated
            return bool(definition.bases) and path in self.added and not self.graph.reach(path)
        users = self.graph.users(node)
        if definition.kind == "constant" and any(self.graph.kinds[user][node] == ANNOTATED for user in users):
            return False  # a type alias
        is_private = name.startswith("_") and (definition.kind == "constant" or not is_special(name))
        return not is_private or definition.decorated or any(map(self.names.kind, users))

    def holder(self, node: str) -> str | None:
        """The innermost class around a member that some test reaches."""
        while self.names.kind(node := owner_of(node)) == "class":
            if self.graph.reach(node):
                return node
        return None
