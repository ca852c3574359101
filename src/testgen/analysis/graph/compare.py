"""Which nodes an edit changes."""

from __future__ import annotations

from collections.abc import Iterator

from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.edges import namespace
from testgen.analysis.graph.names import Names, owner_of, path_of
from testgen.analysis.graph.records import CALL, EMPTY, READS_DOCS, Definition, Summary


def _parts(path: str, summary: Summary) -> dict[str, Definition]:
    return {path: summary.body} | {f"{path}::{name}": each for name, each in summary.definitions.items()}


def differing(path: str, before: Summary, now: Summary, field: str = "digest") -> list[str]:
    """The symbols, and the module if its import-time code, that differ in their `digest` or their `docs`."""
    old, new = _parts(path, before), _parts(path, now)
    return [node for node in old | new if getattr(old.get(node), field, "") != getattr(new.get(node), field, "")]


def whole_file(path: str, graph: Graph) -> list[str]:
    """The nodes of a file of which no earlier version is known."""
    summary = graph.names.modules[path]
    nodes = [node for node in graph.digraph if path_of(node) == path and node != path]
    return [*nodes, path] if summary.effects or summary.problem else nodes


def consequences(graph: Graph, changed: list[str], redocumented: list[str]) -> Iterator[tuple[str, str]]:
    """Further nodes that count as changed, each with the node that is the reason."""
    names, digraph = graph.names, graph.digraph
    for node in changed:
        definition = names.definitions.get(node)
        if definition is None or definition.kind != "constant" or owner_of(node) != path_of(node):
            continue
        # `handle = install()` is there for what it does, if nothing reads it or it runs the project's own code.
        calls = [each for each in definition.uses.references if each.use == CALL]
        own = any(names.kind(value) == "function" for call in calls for value in names.meaning(call, node).values)
        if own or (calls and not digraph.in_degree(node)):
            yield path_of(node), node
    for node in redocumented:
        users = {user for each in (node, namespace(path_of(node))) if each in digraph for user in digraph.pred[each]}
        for user in sorted(users):
            reader = names.definitions.get(user) or names.modules.get(user, EMPTY).body
            if READS_DOCS in reader.uses.traits:
                yield user, node
    yield from _changed_imports(names, set(changed))


def _changed_imports(names: Names, changed: set[str]) -> Iterator[tuple[str, str]]:
    """The code with a `from m import name` that no longer finds the name, or that newly loads a module."""
    sources = names.sources
    words = {node.rpartition("::")[2] for node in changed}
    edited = {path_of(node) for node in changed}
    for path, summary in sources.now.items():
        for user, definition in _parts(path, summary).items():
            for origin, imported, _ in definition.uses.imports:
                if not imported or not (imported[0] in words or path in edited):
                    continue
                earlier = sources.before[path].body.uses.imports if path in sources.before else None
                added = user == path and earlier is not None and (origin, imported) not in [r[:2] for r in earlier]
                for module in filter(names.modules.__contains__, sources.locate(origin, path)):
                    found = names.lookup(module, imported[0])
                    gone = [node for node in found if node in changed and _is_gone(node, names)]
                    defined = [node for node in found if names.kind(node) != "import" and node not in gone]
                    if gone and (not defined or f"{module}::{imported[0]}" in gone):
                        yield user, gone[0]
                    elif added and (not defined or sources.submodule(module, imported[0])):
                        yield user, user


def _is_gone(node: str, names: Names) -> bool:
    path, _, name = node.partition("::")
    now = names.sources.now.get(path, EMPTY)
    return bool(name) and name not in now.definitions
