"""Builds the networkx graph. An edge goes from a node to what it depends on."""

from __future__ import annotations

import marshal
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import networkx as nx

from testgen.analysis.graph.link import Linker
from testgen.analysis.graph.lookups import link_attributes, link_classes, link_searches
from testgen.analysis.graph.names import Names, owner_of, path_of
from testgen.analysis.graph.outside import OutsideLinker
from testgen.analysis.graph.reach import TestSet, members, propagate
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


class Linked(NamedTuple):
    """What the cache holds of a graph."""

    kinds: dict[str, dict[str, str]]
    gates: dict[str, dict[str, str]]
    sets: list[TestSet]
    """Many nodes are reached by the same tests, so each set is stored once."""
    set_of: dict[str, int]


class Graph:
    def __init__(self, suite: Suite, names: Names, changed: Collection[str] = ()) -> None:
        self.names = names
        self.tests = {test.id: test.line for test in suite.tests if test.id != test.path}
        self.tests |= {unlisted(file.path): 1 for file in suite.files if not is_listed(file)}
        self.order = list(self.tests)
        """The test that each bit of a `TestSet` stands for."""
        self.everything: TestSet = (1 << len(self.order)) - 1
        self._linked = _link(suite, names, self.order, sorted(node for node in changed if names.kind(node) == "import"))
        self.kinds = self._linked.kinds
        """Of each edge, by its source and then its target."""

    @cached_property
    def digraph(self) -> Digraph:
        digraph: Digraph = nx.DiGraph()
        digraph.add_nodes_from(self.kinds)
        digraph.add_edges_from((source, target) for source, targets in self.kinds.items() for target in targets)
        return digraph

    def users(self, node: str) -> list[str]:
        return self._users.get(node, [])

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        """A fifth of the cost of `digraph`, which a selection can do without."""
        users = defaultdict(list)
        for source, targets in self.kinds.items():
            for target in targets:
                users[target].append(source)
        return users

    def reach(self, node: str) -> TestSet:
        """The tests that depend on a node."""
        return self._linked.sets[self._linked.set_of.get(node, 0)]

    def members(self, tests: TestSet) -> Iterator[str]:
        return members(self.order, tests)

    def distances(self, starts: Iterable[str]) -> dict[str, int]:
        """For each test, the fewest edges from one of these nodes, whether or not they count for it."""
        layers = nx.bfs_layers(self.digraph.reverse(copy=False), [node for node in starts if node in self.digraph])
        return {node: depth for depth, layer in enumerate(layers) for node in layer if node in self.tests}

    def route(self, start: str, test: str) -> list[str]:
        """A shortest path from a node to a test that depends on it."""
        bit = 1 << self.order.index(test)
        gates = self._linked.gates

        def counts(user: str, used: str) -> bool:
            gate = gates.get(user, {}).get(used)
            return gate is None or bool(self.reach(gate) & bit)

        view = nx.subgraph_view(self.digraph, filter_edge=counts)
        return [start] if start == test else nx.shortest_path(view, test, start)[::-1]

    def node(self, node: str) -> Node:
        names, path = self.names, path_of(node)
        if node in self.tests:
            return Node(node, "test", path, self.tests[node])
        if (definition := names.definitions.get(node)) and not node.endswith(">"):
            method = definition.kind == "function" and owner_of(node) != path
            kind = "fixture" if definition.fixture else "method" if method else definition.kind
            return Node(node, kind, path, definition.line)
        if node in names.modules:
            return Node(node, "conftest" if posixpath.basename(node) == "conftest.py" else "module", node, None)
        if node == path and not node.startswith(("*.", "<")) and not node.endswith("[*]"):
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


def _link(suite: Suite, names: Names, tests: list[str], changed_imports: list[str]) -> Linked:
    cache = Cache(names.sources.settings.cache)
    inputs = marshal.dumps((names.sources.fingerprint(), fingerprint(suite), changed_imports), 2)
    key = f"edges {code_version()} {digest(inputs)}"
    linked: Linked | None = cache.get(key)
    if linked is None:
        linker = Linker(names, collected(suite, names), changed_imports)
        linker.link()
        link_searches(linker)
        OutsideLinker(linker).link()
        link_attributes(linker)
        link_classes(linker)
        TestLinker(linker).link(suite)
        linker.finish()
        kinds, gates = dict(linker.edges.of), dict(linker.edges.gates)
        numbers = {0: 0}
        reached = propagate(tests, kinds, gates)
        set_of = {node: numbers.setdefault(users, len(numbers)) for node, users in reached.items()}
        cache.put(key, linked := Linked(kinds, gates, list(numbers), set_of))
    return linked


@uncollected()
def build_graph(settings: Settings, suite: Suite) -> Graph:
    return Graph(suite, Names(Sources(settings, suite, {})))
