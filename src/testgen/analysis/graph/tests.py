"""The edges that pytest adds: from a test to its fixtures, set-up methods, marks and hooks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from testgen.analysis.graph.edges import ANY_FIXTURE, ANY_MEMBER, CONFIGURED
from testgen.analysis.graph.link import Linker
from testgen.analysis.graph.names import Names, name_of, path_of
from testgen.index.tables import GLOBAL, Reference
from testgen.model import Suite, Symbol, Test, TestFile

# The names that pytest and unittest look for in a module, a class or a plugin.
_IMPLICIT = re.compile(r"(?i:(async)?(setup|teardown))|pytest(mark$|_)|collect_ignore|(run|debug|__test__|load_tests)$")
# Hooks that act on the whole session, wherever their conftest file is.
_SESSION_HOOKS = ("pytest_addoption", "pytest_configure", "pytest_sessionstart", "pytest_collection_modifyitems")
# The fixtures of pytest and of common plugins, which ask for none of the repository's.
_SELF_CONTAINED = re.compile(
    r"self|cls|request|pytestconfig|monkeypatch|cache|caplog|cap(sys|fd|teesys)(binary)?|recwarn|tmp(_path|dir)(_factory)?"
    r"|record_\w+|doctest_namespace|pytester|testdir|subtests|\w*mocker|benchmark|worker_id|testrun_uid"
)


def node_of(symbol: Symbol, names: Names) -> str:
    """The symbol that a definition is, or is nested in."""
    node = symbol.path
    for part in symbol.name.split("."):
        if f"{node}::{part}" not in names.definitions:
            break
        node = f"{node}::{part}"
    return node


def collected(suite: Suite, names: Names) -> set[str]:
    """The definitions of the tests, and their classes with their ancestors."""
    found = {node_of(test.definition, names) for test in suite.tests if test.definition}
    for symbol in {symbol for test in suite.tests for symbol in test.classes}:
        if names.kind(node := node_of(symbol, names)) == "class":
            found.update(names.lineage(node))
    return found


def fingerprint(suite: Suite) -> list[Any]:
    """All that linking reads of a suite, as plain data."""

    def symbols(test: Test) -> object:
        parts = filter(None, [test.definition]), test.classes, (fixture.definition for fixture in test.fixtures)
        return test.id, sorted(_parametrized(test)), [[(symbol.path, symbol.name) for symbol in part] for part in parts]

    return [(file.path, file.complete, file.lists, [*map(symbols, file.tests)]) for file in suite.files]


def _parametrized(test: Test) -> set[str]:
    return {name for case in test.cases[:1] for name, _ in case.parameters}


def setup(scope: str) -> str:
    """The node for what pytest does around every test of a module, class or plugin."""
    return f"{scope}::<setup>"


class TestLinker:
    def __init__(self, linker: Linker) -> None:
        self.linker, self.names = linker, linker.names
        self._fixtures: dict[str, dict[str, list[str]]] = {}

    def link(self, suite: Suite) -> None:
        names, linker = self.names, self.linker
        plugins = sorted(set().union(*linker.sources.plugins.values()))
        hooks = [node for plugin in plugins for name in _SESSION_HOOKS for node in self.bound(plugin, name)]
        for file in suite.files:
            linker.depend(setup(file.path), map(setup, linker.sources.plugins[file.path]), "runs under")
            linker.depend(setup(file.path), [*hooks, CONFIGURED], "runs under")
            linker.edges.add(setup(file.path), file.lists, "reads")
            for test in file.tests:
                if test.id != file.path:
                    self.link_test(test, file)
            if not is_listed(file):
                self.fixtures_of(file.path)
                self.link_unlisted(file.path)
        for plugin in plugins:
            self.fixtures_of(plugin)
        fixtures = {node: each.fixture for node, each in names.definitions.items() if each.fixture}
        for scope, table in self._fixtures.items():  # a computed name finds only the fixtures that the test can see
            if visible := [node for name, nodes in table.items() if name for node in nodes]:
                linker.depend(f"{scope}::<fixtures>", visible, "may be")
                linker.edges.add(ANY_FIXTURE, [f"{scope}::<fixtures>"], "may be", setup(scope))
        for node, definition in names.definitions.items():
            if definition.uses.fixtures and node not in linker.tests:  # a helper cannot tell who calls it
                linker.depend(node, [n for n, name in fixtures.items() if name in definition.uses.fixtures], "requests")

    def link_unlisted(self, path: str) -> None:
        """Such tests may be any function or method that the file has."""
        names = self.names
        classes = [node for name in names.namespace(path) for node in self.bound(path, name)]
        lineages = [each for node in classes if names.kind(node) == "class" for each in names.lineage(node)]
        scopes = [each for each in lineages if each in names.definitions]
        for scope in scopes:
            self.fixtures_of(scope)
        self.linker.depend(unlisted(path), [*map(setup, (path, *scopes)), ANY_FIXTURE, ANY_MEMBER], "may use")
        self.linker.depend(unlisted(path), names.inherited(scopes, "test*"), "may use")
        self.linker.open(unlisted(path), [path])

    def link_test(self, test: Test, file: TestFile) -> None:
        names, linker = self.names, self.linker
        spelled = names.meaning(Reference(GLOBAL, tuple(test.id.split("::")[1:])), file.path).symbols
        classes = [node for node in spelled if names.kind(node) == "class"]
        classes += [node for symbol in test.classes if names.kind(node := node_of(symbol, names)) == "class"]
        functions = [node_of(test.definition, names)] if test.definition else []
        functions += [node for node in spelled if names.kind(node) != "class"]
        scopes = [each for node in reversed(classes) for each in names.lineage(node) if each in names.definitions]
        scopes = [*dict.fromkeys(scopes), file.path, *linker.sources.plugins[file.path]]
        linker.depend(test.id, [*functions, *classes], "is defined by")
        linker.depend(test.id, [setup(scope) for scope in scopes[: scopes.index(file.path) + 1]], "runs under")
        linker.depend(test.id, [node_of(fixture.definition, names) for fixture in test.fixtures], "requests")
        linker.depend(test.id, self.requested(functions + classes, scopes, _parametrized(test)), "requests")
        if not test.definition:
            linker.open(test.id, [file.path])

    def requested(self, users: list[str], scopes: list[str], parametrized: set[str]) -> Iterator[str]:
        """Fixtures by name. Analysis knows them better, but not those that a change removed."""
        tables = [self.fixtures_of(scope) for scope in scopes]
        pending = [name for user in users for name in self.requests(user)]
        pending += [name for table in tables for name in table.get("", ())]
        seen = set()
        for name in pending:
            if name in seen:
                continue
            seen.add(name)
            if not (name in parametrized or _SELF_CONTAINED.fullmatch(name) or any(name in each for each in tables)):
                yield ANY_FIXTURE  # a plugin's fixture may ask for the repository's, as `client` does for `app`
            for nodes in filter(None, (table.get(name) for table in tables)):
                yield from nodes
                requests = [request for node in nodes for request in self.requests(node)]
                pending += requests
                if name not in requests:  # only an override that asks for its own name runs the outer fixture
                    break

    def requests(self, node: str) -> tuple[str, ...]:
        definition = self.names.definitions.get(node)
        return (*definition.parameters, *definition.uses.fixtures) if definition else ()

    def fixtures_of(self, scope: str) -> dict[str, list[str]]:
        """A scope's fixtures by name, and under "" the names that all of its tests ask for. Links its set-up."""
        if scope not in self._fixtures:
            names = self.names
            table = self._fixtures[scope] = {}
            self.linker.depend(setup(scope), [path_of(scope)], "imports")
            for name in names.namespace(scope) if scope in names.modules else names.members.get(scope, ()):
                nodes = self.bound(scope, name)
                if _IMPLICIT.match(name) and name != ("run" if scope in names.modules else ""):
                    self.linker.depend(setup(scope), nodes, "runs")
                    table.setdefault("", []).extend(n for node in nodes for n in names.definitions[node].uses.fixtures)
                for definition in (names.definitions[node] for node in nodes):
                    if definition.fixture:
                        renamed = definition.fixture not in map(name_of, nodes)
                        table[key := definition.fixture if renamed else name] = nodes
                        table.setdefault("", []).extend([key] if definition.autouse else [])
        return self._fixtures[scope]

    def bound(self, scope: str, name: str) -> list[str]:
        names = self.names
        found = names.lookup(scope, name) if scope in names.modules else names.inherited([scope], name)
        return [node for node in found if node in names.definitions]


def is_listed(file: TestFile) -> bool:
    return file.complete and all(test.id != file.path for test in file.tests)


def unlisted(path: str) -> str:
    """The node for the tests of a file that analysis could not list."""
    return f"{path}::<unlisted tests>"
