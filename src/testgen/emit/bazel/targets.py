"""The rules for a suite: a library for each file or cycle of files, and a test for each test file."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import networkx as nx
from pathspec import GitIgnoreSpec

from testgen.analysis.file_dependencies import FileDependencies
from testgen.config.settings import Settings
from testgen.emit.bazel.import_roots import ImportRoots
from testgen.emit.bazel.layout import Label, Layout
from testgen.emit.bazel.pip_labels import PipLabels
from testgen.emit.bazel.starlark import Call
from testgen.emit.bazel.workspace import Written
from testgen.project.sources import Project

_VISIBILITY = ["//:__subpackages__"]
Arguments = Mapping[str, object]


class Targets:
    """Paths are relative to the rootdir. `tests` has, for each test file, its lanes and whatever goes with them."""

    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        pip: PipLabels,
        files: Mapping[str, FileDependencies],
        tests: Mapping[str, Arguments],
    ) -> None:
        self._settings, self._layout, self._pip, self._files, self._tests = settings, layout, pip, files, tests
        self._imports = Project(settings).imports
        self._roots = ImportRoots(self._imports, {*tests, *(path for each in files.values() for path in each.plugins)})
        self._imported = {path for each in files.values() for path in each.imports}
        self._extra = [(GitIgnoreSpec.from_lines(extra.paths), extra) for extra in settings.options.bazel.extra]
        self._written: defaultdict[str, list[Written]] = defaultdict(list)
        for rule in layout.workspace.written:
            for source in rule.sources:
                self._written[source].append(rule)

        self.libraries = {path: label for path in files if (label := self._written_library(path))}
        """The library that holds each file."""
        self.rules: defaultdict[str, list[Call]] = defaultdict(list)
        self.used: set[Label] = set()
        """The libraries that rules in packages open to testgen depend on."""
        self._add_rules()

    def _add_rules(self) -> None:
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(path for path in self._files if path not in self.libraries)
        graph.add_edges_from([(path, other) for path in graph for other in self._needs([path]) if other in graph])
        components = sorted(
            sorted(members, key=lambda path: (path.count("/"), path))
            for members in nx.strongly_connected_components(graph)
        )
        names = {path: self._layout.new_label(path) for path in self._tests if path in graph}
        for first, *others in components:
            if first in names and not others:
                label = names[first]._replace(name=f"{names[first].name}.lib")
            else:
                label = self._layout.new_label(first, "cycle" if others else "")
            self.libraries.update(dict.fromkeys((first, *others), label))
        # Bazel lets only test code depend on test code.
        tests = [path for path in self._tests if path in graph]
        test_only = {path for layer in nx.bfs_layers(graph.reverse(copy=False), tests) for path in layer}
        running = [path for path in self._tests if self._tests[path] and not self._is_run_by_hand(path)]
        for members in components:
            if len(members) > 1 or members[0] not in running:
                self._add_library(members, members[0] in test_only)
        for path in running:
            self._add_test(path, names.get(path) or self._layout.new_label(path))

    def _add_library(self, members: Sequence[str], test_only: bool) -> None:
        label = self.libraries[members[0]]
        own = {
            "name": label.name,
            "srcs": {self._layout.use_file(path, label.package) for path in members},
            "testonly": test_only,
            "precompile": "disabled",
            "visibility": _VISIBILITY,
        }
        self.rules[label.package].append(Call("py_library", own | self._contents(members, label.package)))

    def _add_test(self, path: str, label: Label) -> None:
        package, config = label.package, self._settings.pytest.file
        contents = self._contents([path], package)
        contents["deps"] |= self._pip.for_pytest()
        if self.libraries[path].name != f"{label.name}.lib":
            contents["deps"].add(self.use_library(path, package))
        # pytest finds the project's own entry points only where it is installed.
        plugins = (plugin.partition(":")[0] for plugin in self._imports.plugins)
        own = {
            "name": label.name,
            "src": self._layout.use_file(path, package),
            "config": config and self._layout.use_file(config, package),
            "args": [
                word for name in plugins if self._imports.locate(name, path) in self._files for word in ("-p", name)
            ],
            "tags": {tag for spec, extra in self._extra if spec.match_file(path) for tag in extra.tags},
        }
        self.rules[package].append(Call("testgen_test", {**own, **contents, **self._tests[path]}))

    def _contents(self, members: Sequence[str], package: str) -> dict[str, set[str]]:
        deps = {self.use_library(path, package) for path in self._needs(members) if path not in members}
        data, imports = set(), set()
        for path in members:
            file = self._files[path]
            deps |= self._pip.labels(file.external, file.optional)
            data |= {self._layout.use_file(each, package) for each in file.data}
            for extra in (extra for spec, extra in self._extra if spec.match_file(path)):
                deps |= set(extra.deps)
                data |= set(extra.data)
            if path in self._imported or (path not in self._tests and posixpath.basename(path) != "conftest.py"):
                imports |= set(self._relative_roots(path, package))
        return {"deps": deps, "data": data, "imports": imports}

    def _relative_roots(self, path: str, package: str) -> Iterator[str]:
        for root in map(self._layout.from_root, self._roots.of(path)):
            if root != "." and self._layout.workspace.has(root):  # the workspace's root is always on the path
                yield posixpath.relpath(root, package)

    def _needs(self, paths: Iterable[str]) -> list[str]:
        return [other for path in paths for other in (*self._files[path].imports, *self._files[path].plugins)]

    def use_library(self, path: str, package: str) -> str:
        if not self._layout.workspace.is_closed(package):
            self.used.add(self.libraries[path])
        return self.libraries[path].seen_from(package)

    def _written_library(self, path: str) -> Label | None:
        for rule in self._written[self._layout.from_root(path)]:
            if rule.name and rule.function == "testgen_test":
                return Label(rule.package, f"{rule.name}.lib")
            if rule.name and "library" in rule.function:
                return Label(rule.package, rule.name)
        return None

    def _is_run_by_hand(self, path: str) -> bool:
        rules = self._written[self._layout.from_root(path)]
        return any("test" in rule.function.replace("testgen_", "") and "lint" not in rule.function for rule in rules)
