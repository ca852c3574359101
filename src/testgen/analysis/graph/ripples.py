"""Code that an edit elsewhere changes with no edge between them. Each function gives the edit, then the code."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from functools import partial

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.names import Names, is_special, name_of, owner_of, path_of
from testgen.analysis.graph.places import is_aside, is_prose
from testgen.index.tables import CALL, EMPTY

_BY_EXTENSION = re.compile(r"\*+\.\w+")


def effects(graph: Graph, edited: list[str]) -> Iterator[tuple[str, str]]:
    """`handle = install()` was there for what it did, if nothing reads it or it ran the project's own code."""
    names = graph.names
    for node in edited:
        path = path_of(node)
        earlier = names.sources.before[path].definitions.get(name_of(node)) if owner_of(node) == path else None
        if earlier and earlier.kind == "constant" and path in names.modules:
            calls = [names.meaning(each, node) for each in earlier.uses.references if each.use == CALL]
            own = any(names.kind(value) == "function" for call in calls for value in call.values)
            if own or (calls and not graph.users(node)):
                yield node, path


def starred(names: Names) -> Iterator[tuple[str, str]]:
    """The symbols that a module has begun or ceased to take with `import *`, or to pass on in `__all__`."""
    sources = names.sources
    for path, before in sources.before.items():
        now = sources.now.get(path, EMPTY)
        if before is EMPTY or path not in names.modules:
            continue
        found: list[str] = []
        for star in sorted({*before.stars} ^ {*now.stars}):
            for name in (name for module in names.locate(star, path) for name in names.namespace(module)):
                meanings = [node for node in names.lookup(path, name) if names.kind(node) != "import"]
                # A name that is gained matters only if it hides something else.
                if star in before.stars or len(meanings) > 1 or hasattr(builtins, name):
                    found += names.lookup(path, name)
        listed = {*(before.exports or ())} ^ {*(now.exports or ())}
        found += [node for name in sorted(listed - now.definitions.keys()) for node in names.lookup(path, name)]
        yield from ((path, node) for node in found if names.kind(node) not in ("", "module"))


def globbing(names: Names, changed: list[str]) -> Iterator[tuple[str, str]]:
    """The code with a pattern such as `*.md` and no folder, which may search the whole checkout."""
    for user in (*names.modules, *names.definitions):
        for pattern in names.code(user).uses.paths:
            if _BY_EXTENSION.fullmatch(pattern):
                # In a package, such a pattern is most often the name of a file in a folder that it is given.
                is_test = names.sources.is_test_support(path_of(user))
                matching = (path for path in changed if path.endswith(pattern.rpartition("*")[2]))
                yield from ((path, user) for path in matching if is_test or is_prose(path) or is_aside(path))


def broken_imports(names: Names, gone: set[str]) -> Iterator[tuple[str, str]]:
    """The code with a `from m import name` that no longer finds the name."""
    words = set(map(name_of, gone))
    for path, index in names.sources.now.items() if gone else ():
        for user, definition in index.by_node(path).items():
            for origin, imported, _ in definition.uses.imports:
                for module in names.locate(origin, path) if imported and imported[0] in words else ():
                    found = names.lookup(module, imported[0])
                    lost = [node for node in found if node in gone]
                    defined = [node for node in found if names.kind(node) != "import" and node not in gone]
                    if lost and (not defined or f"{module}::{imported[0]}" in lost):
                        yield lost[0], user


def import_time_readers(graph: Graph, edited: list[str], gone: set[str]) -> Iterator[tuple[str, str]]:
    """The modules whose import reads a name that is gone, or computes with a value that has changed."""
    names = graph.names
    values = {node: node for node in edited if names.kind(node) in ("constant", "import", "class")}
    for node in filter(partial(_is_implicit, names), edited):  # `len(TABLE)` runs a method of the table
        holders = (user for user in graph.users(owner_of(node)) if names.kind(user) == "constant")
        values |= {user: node for user in holders if user not in values and _is_made_by_call(names, user)}
    pending = list(values)
    for node in pending:
        for user in graph.users(node):
            if user not in values and names.kind(user) == "constant":
                values[user] = values[node]
                pending.append(user)
    for path, index in names.sources.now.items() if values or gone else ():
        for step in index.steps:
            for meaning in names.meanings(step.reads, path):
                used = meaning.symbols if step.may_fail else meaning.holders
                yield from ((values[node], path) for node in used if node in values)
                # A module's own names are rehearsed, and so are those that it imports one by one.
                yield from ((node, path) for node in meaning.symbols if node in gone and path_of(node) != path)
            # A base that has changed may refuse the class, or its fields.
            for meaning in names.meanings(step.bases, path) if step.declares or len(step.bases) > 1 else ():
                yield from ((values[node], path) for node in meaning.symbols if node in values)


def _is_implicit(names: Names, node: str) -> bool:
    """Whether a method may run with no call in sight, as an operator or a property does."""
    is_method = names.kind(node) == "function" and names.kind(owner_of(node)) == "class"
    return is_method and (names.code(node).decorated or (is_special(name_of(node)) and name_of(node) != "__call__"))


def _is_made_by_call(names: Names, constant: str) -> bool:
    return any(reference.use == CALL for reference in names.code(constant).uses.references)
