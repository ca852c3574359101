"""Which nodes of the graph some changes to files amount to."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from testgen.analysis.changes import Change
from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.edges import namespace
from testgen.analysis.graph.names import Names, name_of, owner_of, path_of
from testgen.analysis.graph.sources import Sources
from testgen.config.settings import Settings
from testgen.index.store import index_all
from testgen.index.tables import CALL, EMPTY, READS_DOCS, Definition, ModuleIndex
from testgen.model import Suite
from testgen.project.files import Files


class Comparison(NamedTuple):
    graph: Graph
    """Of the old code and perhaps the new, so that what was removed still has its users."""
    causes: dict[str, str]
    """Each node that counts as changed, with the one that was edited."""
    altered: set[str]
    """The files that differ in more than comments, docstrings and layout."""
    known: set[str]
    """The changed files that the graph accounts for."""


def compare(settings: Settings, suite: Suite, changes: Sequence[Change]) -> Comparison:
    python = [change for change in changes if change.path.endswith(".py")]
    before = dict.fromkeys((change.path for change in python), EMPTY)
    before |= index_all(settings, {each.path: each.before for each in python if each.before is not None})
    deleted = [change.path for change in changes if not os.path.lexists(settings.rootdir / change.path)]
    files = Files(settings.rootdir)
    now = index_all(settings, {path: text for path in before if (text := files.read(path)) is not None})
    # A test reaches the first edited function along unedited code, so what the edited bodies now use does not matter.
    # The earlier version's edges are then enough, and they are in the cache however the bodies are edited.
    bodies = all(each.path in now and now[each.path].outline == before[each.path].outline for each in changes)
    sources = Sources(settings, suite, before, deleted, ModuleIndex.relocated if bodies else ModuleIndex.merged)
    whole = [change.path for change in changes if change.path not in before or not _is_compared(change)]
    edited, redocumented = [], []
    for path, old in before.items():
        new = now.get(path, EMPTY)
        nodes = _differing(path, old, new, "digest")
        # With no earlier version, a module that only binds names matters only to those who use them.
        inert = path in whole and not (new.effects or new.stars or path.endswith("__init__.py"))
        edited += [node for node in nodes if not (inert and node == path)] + ([path] if new.problem else [])
        redocumented += _differing(path, old, new, "docs")
    graph = Graph(suite, Names(sources), set(edited))
    for path in whole:
        edited += [node for node in graph.digraph if node.startswith(f"{path}::")] if path in before else [path]
    causes = {node: node for node in edited}
    for node, cause in (*_effects(graph, edited), *_doc_readers(graph, redocumented), *_imports(graph.names, edited)):
        causes.setdefault(node, cause)
    unread = {*whole} & {*deleted} & {*before}  # nothing tells what such a module had in it
    known = {change.path for change in changes if change.path in graph.digraph} - unread
    return Comparison(graph, causes, {*whole, *map(path_of, edited)}, known)


def _is_compared(change: Change) -> bool:
    return change.added or change.before is not None


def _parts(path: str, index: ModuleIndex) -> dict[str, Definition]:
    return {path: index.body} | {f"{path}::{name}": each for name, each in index.definitions.items()}


def _differing(path: str, before: ModuleIndex, now: ModuleIndex, field: str) -> list[str]:
    old, new = _parts(path, before), _parts(path, now)
    return [node for node in old | new if getattr(old.get(node), field, "") != getattr(new.get(node), field, "")]


def _effects(graph: Graph, edited: list[str]) -> Iterator[tuple[str, str]]:
    """`handle = install()` is there for what it does, if nothing reads it or it runs the project's own code."""
    names = graph.names
    for node in edited:
        path = path_of(node)
        if names.kind(node) == "constant" and owner_of(node) == path and names.sources.before[path] is not EMPTY:
            calls = [names.meaning(each, node) for each in names.definitions[node].uses.references if each.use == CALL]
            own = any(names.kind(value) == "function" for call in calls for value in call.values)
            if own or (calls and not graph.digraph.in_degree(node)):
                yield path, node


def _doc_readers(graph: Graph, redocumented: list[str]) -> Iterator[tuple[str, str]]:
    names, digraph = graph.names, graph.digraph
    for node in redocumented:
        routes = [each for each in (node, owner_of(node), namespace(path_of(node))) if each in digraph]
        for user in sorted({user for each in routes for user in digraph.pred[each] if path_of(user) in names.modules}):
            if names.kind(user) and READS_DOCS in names.code(user).uses.traits:
                yield user, node


def _imports(names: Names, edited: list[str]) -> Iterator[tuple[str, str]]:
    """The code with a `from m import name` that no longer finds the name, or that newly loads a module."""
    sources = names.sources
    present = {node for path in sources.before for node in _parts(path, sources.now.get(path, EMPTY))}
    gone = {node for node in edited if node in names.definitions and node not in present}
    words = set(map(name_of, gone))
    for path, index in sources.now.items():
        earlier = sources.before.get(path, EMPTY)
        added = set() if earlier is EMPTY else {*index.body.uses.imports} - {*earlier.body.uses.imports}
        for user, definition in _parts(path, index).items():
            for imported in definition.uses.imports:
                if not imported.names or not (imported.names[0] in words or imported in added):
                    continue
                name = imported.names[0]
                for module in names.locate(imported.origin, path):
                    found = names.lookup(module, name)
                    lost = [node for node in found if node in gone]
                    defined = [node for node in found if names.kind(node) != "import" and node not in gone]
                    if lost and (not defined or f"{module}::{name}" in lost):
                        yield user, lost[0]
                    elif imported in added and (not defined or sources.submodule(module, name)):
                        yield user, user
