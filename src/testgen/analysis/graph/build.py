"""Builds the networkx graph. An edge goes from a node to what it depends on."""

from __future__ import annotations

import marshal
import posixpath
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import networkx as nx

from testgen.analysis.graph.edges import ANY_MEMBER, MAY_USE
from testgen.analysis.graph.link import Linker
from testgen.analysis.graph.lookups import link_attributes, link_classes, link_searches
from testgen.analysis.graph.names import Names, owner_of, path_of
from testgen.analysis.graph.sources import Sources
from testgen.analysis.graph.tests import TestLinker, collected, fingerprint, is_listed, unlisted
from testgen.config.settings import Settings
from testgen.model import Suite
from testgen.project.cache import Cache, code_version
from testgen.project.files import digest
from testgen.project.garbage import uncollected

if TYPE_CHECKING:
    Digraph = nx.DiGraph[str]


class Node(NamedTuple):
    id: str
    kind: str
    """`test`, `fixture`, `function`, `method`, `class`, `constant`, `module`, `conftest`, `data` or `group`."""
    path: str | None
    line: int | None


class Edge(NamedTuple):
    source: str
    target: str
    kind: str


class Graph:
    def __init__(self, suite: Suite, names: Names, changed: Collection[str] = ()) -> None:
        self.names = names
        self.tests = {test.id: test.line for test in suite.tests if test.id != test.path}
        self.tests |= {unlisted(file.path): 1 for file in suite.files if not is_listed(file)}
        self.kinds = _edges(suite, names, sorted(node for node in changed if names.kind(node) == "import"))
        """Of each edge, by its source and then its target."""
        self.digraph: Digraph = nx.DiGraph()
        self.digraph.add_nodes_from(self.kinds)
        self.digraph.add_edges_from((source, target) for source, targets in self.kinds.items() for target in targets)

    def node(self, node: str) -> Node:
        names, path = self.names, path_of(node)
        if node in self.tests:
            return Node(node, "test", path, self.tests[node])
        if definition := names.definitions.get(node):
            method = definition.kind == "function" and owner_of(node) != path
            kind = "fixture" if definition.fixture else "method" if method else definition.kind
            return Node(node, kind, path, definition.line)
        if node in names.modules:
            return Node(node, "conftest" if posixpath.basename(node) == "conftest.py" else "module", node, None)
        if node == path and not node.startswith(("*.", "<")):
            return Node(node, "data", node, None)
        return Node(node, "group", path if node != path else None, None)

    def records(self, chosen: Iterable[str]) -> tuple[list[Node], list[Edge]]:
        """These nodes and the edges between them, sorted."""
        kept = set(chosen)
        edges = (Edge(a, b, self.kinds[a][b]) for a, b in self.digraph.edges(kept) if b in kept)
        return [self.node(node) for node in sorted(kept)], sorted(edges)

    def around(self, centre: str, depth: int) -> set[str]:
        """What a node depends on and what depends on it, up to `depth` edges away."""
        directions = (self.digraph, self.digraph.reverse(copy=False))
        return {node for each in directions for node in nx.single_source_shortest_path_length(each, centre, depth)}

    def routes(self, changed: Iterable[str]) -> dict[str, list[str]]:
        """For each test that depends on a changed node, a shortest path from one to it."""
        sources = [node for node in changed if node in self.digraph]
        sure = self._towards(sources, wide=False)
        rest = [test for test in self.tests if test not in sure]
        wide = self._towards(sources, wide=True) if rest else {}
        doubtful = [test for test in rest if test in wide]
        searching = self._towards([ANY_MEMBER], wide=False) if doubtful and ANY_MEMBER in self.digraph else {}
        routes = {test: list(_route(test, sure))[::-1] for test in self.tests if test in sure}
        return routes | {test: list(_route(test, wide))[::-1] for test in doubtful if test in searching}

    def _towards(self, sources: list[str], wide: bool) -> dict[str, str]:
        """For each node that depends on the sources, the next node on the way, which for a source is empty."""

        def dependants(node: str) -> Iterable[str]:
            if not node:
                return sources
            users = self.digraph.predecessors(node)
            return users if wide else [user for user in users if self.kinds[user][node] != MAY_USE]

        return {user: node for node, user in nx.generic_bfs_edges(self.digraph, "", dependants)}


def _edges(suite: Suite, names: Names, changed_imports: list[str]) -> dict[str, dict[str, str]]:
    cache = Cache(names.sources.settings.cache)
    inputs = marshal.dumps((names.sources.fingerprint(), fingerprint(suite), changed_imports), 2)
    key = f"edges {code_version()} {digest(inputs)}"
    edges: dict[str, dict[str, str]] | None = cache.get(key)
    if edges is None:
        linker = Linker(names, collected(suite, names), changed_imports)
        linker.link()
        link_searches(linker)
        link_attributes(linker)
        link_classes(linker)
        TestLinker(linker).link(suite)
        linker.finish()
        cache.put(key, edges := dict(linker.edges.of))
    return edges


def _route(node: str, towards: dict[str, str]) -> Iterator[str]:
    while node:
        yield node
        node = towards[node]


@uncollected()
def build_graph(settings: Settings, suite: Suite) -> Graph:
    return Graph(suite, Names(Sources(settings, suite, {})))
