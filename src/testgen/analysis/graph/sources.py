"""Finds and indexes the Python files that a suite can import."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from testgen.analysis.graph.configured import configured_names, entry_points, names_in_data
from testgen.analysis.graph.data import Listing
from testgen.config.settings import Settings
from testgen.index.store import index_all
from testgen.index.support import has_support_name
from testgen.index.tables import EMPTY, EXTENDS_PATH, ModuleIndex, all_imports, all_uses
from testgen.model import Suite
from testgen.project.files import Files
from testgen.project.imports import Imports, join, parent


class _FilesWithDeleted(Files):
    """Deleted files are still found, so that an import of one leads to it."""

    def __init__(self, settings: Settings, deleted: Iterable[str]) -> None:
        super().__init__(settings.rootdir)
        self.kinds = dict.fromkeys(deleted, "file")
        for path in list(self.kinds):
            while path := posixpath.dirname(path):
                self.kinds[path] = "folder"

    def kind(self, path: str) -> str | None:
        return super().kind(path) or self.kinds.get(path)


class Sources:
    """The tests, their plugins, and the whole of each package that they import.

    `before` has the earlier index of each changed Python file, `changed` every changed file and `deleted` those gone.
    `combine` makes one index of such a file's two.
    """

    def __init__(
        self,
        settings: Settings,
        suite: Suite,
        before: Mapping[str, ModuleIndex],
        changed: Collection[str] = (),
        deleted: Collection[str] = (),
        combine: Callable[[ModuleIndex, ModuleIndex], ModuleIndex] = ModuleIndex.merged,
    ) -> None:
        self.settings = settings
        self.files = _FilesWithDeleted(settings, deleted)
        self.imports = Imports(settings, self.files)
        self.listing = Listing(settings, changed)
        self.before, self._combine = before, combine
        self.now: dict[str, ModuleIndex] = {}
        self.indexes: dict[str, ModuleIndex] = {}
        """Both versions of each file as one. A namespace package has an empty index, under its folder."""
        self.test_files = {file.path for file in suite.files}
        self.plugins = {file.path: self._plugins_of(file.path, file.plugins) for file in suite.files}
        self._located: dict[tuple[str, str], tuple[str, ...]] = {}
        self._packages: set[str] = set()
        self._searches = False
        defining = {fixture.definition.path for test in suite.tests for fixture in test.fixtures}
        defining |= {test.definition.path for test in suite.tests if test.definition}
        self.entry_points = entry_points(settings, self.files)
        self.configured = configured_names(settings)
        words = (*self.configured, *(entry.target for entry in self.entry_points))
        defining |= {module for _, module in self.spelled(words, "./")}
        self._load({*self.test_files, *defining, *filter(self._is_importable, before)}.union(*self.plugins.values()))

    def fingerprint(self) -> tuple[Any, ...]:
        """All that the answers of this object depend on, as plain data."""
        links = sorted((path, index.links) for path, index in self.indexes.items())
        places = self.listing.paths, self.imports.roots, sorted(self._located.items())
        named = [tuple(entry) for entry in self.entry_points], self.configured, self.named_in_data
        return links, places, named, self.plugins, self.settings.pytest.python_files

    def locate(self, name: str, importer: str) -> tuple[str, ...]:
        """The modules of the repository that an import can mean: several if part of its name is computed."""
        key = name, importer.rpartition("/")[0]
        if key not in self._located:
            self._located[key] = tuple(self._locate(name, importer))
        return self._located[key]

    def spelled(self, words: Iterable[str], importer: str) -> Iterator[tuple[str, str]]:
        """The strings that start with a top-level module, each with that module."""
        for word in words:
            if (first := word.partition(".")[0]) in self._top_level_names:
                location = self.imports.locate(first, importer)
                if location and location.endswith(".py"):
                    yield word, location

    def submodule(self, package: str, name: str) -> str | None:
        if (folder := self.folder_of(package)) is None:
            return None
        stem = name if folder == "." else f"{folder}/{name}"
        return next(filter(self.indexes.__contains__, (f"{stem}/__init__.py", f"{stem}.py", stem)), None)

    def submodules(self, package: str) -> list[str]:
        return self._children.get(self.folder_of(package) or "", [])

    def tree(self, package: str) -> list[str]:
        """A module and all that are under it."""
        return [package, *(module for child in self.submodules(package) for module in self.tree(child))]

    @staticmethod
    def folder_of(module: str) -> str | None:
        """A package's folder."""
        if module.endswith(".py"):
            folder, _, name = module.rpartition("/")
            return (folder or ".") if name == "__init__.py" else None
        return module

    def packages_above(self, module: str) -> list[str]:
        """The `__init__.py` files that run before a module does, innermost first."""
        folder = parent(self.folder_of(module) or module)
        found = []
        while (init := join(folder, "__init__.py")) in self.indexes or folder in self.indexes:
            if init in self.indexes:
                found.append(init)
            folder = parent(folder)
        return found

    def is_test_code(self, path: str) -> bool:
        name = posixpath.basename(path)
        patterns = self.settings.pytest.python_files
        return path in self.test_files or any(fnmatchcase(name, posixpath.basename(each)) for each in patterns)

    def is_test_support(self, path: str) -> bool:
        return self.is_test_code(path) or has_support_name(path)

    @cached_property
    def named_in_data(self) -> dict[str, list[str]]:
        return names_in_data(self.files, self.listing.paths, self._top_level_names)

    @cached_property
    def _top_level_names(self) -> set[str]:
        """Of the modules and packages that are in no package."""
        packages = {parent(path) for path in self.listing.ending("__init__.py")}
        modules = [path.removesuffix(".py") for path in self.listing.paths if path.endswith(".py")]
        return {posixpath.basename(each) for each in (*packages, *modules) if posixpath.dirname(each) not in packages}

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for path in self.indexes:
            if not self.is_test_code(path) and posixpath.basename(path) != "conftest.py":
                children.setdefault(parent(self.folder_of(path) or path), []).append(path)
        return children

    def _locate(self, name: str, importer: str) -> Iterator[str]:
        if "*" in name:
            package, _, rest = name.partition("*")[0].rpartition(".")
            for found in self.locate(package or name[: len(name) - len(name.lstrip("."))], importer):
                folder = self.folder_of(found) or parent(found)
                paths = self.listing.under(folder)
                yield from (path for path in paths if path.endswith(".py") and path.startswith(join(folder, rest)))
        elif level := len(name) - len(name.lstrip(".")):
            yield from filter(None, [self.imports.locate_relative(name[level:], level, importer)])
        elif name and (location := self.imports.locate(name, importer)):
            yield location
        elif name and self._searches and name.partition(".")[0] not in sys.stdlib_module_names:
            stem = name.replace(".", "/")
            for path in (*self.listing.ending(f"{stem}.py"), *self.listing.ending(f"{stem}/__init__.py")):
                if not self.files.kind(join(path[: path.rindex(stem)], "__init__.py")):
                    yield path

    def _plugins_of(self, path: str, known: Sequence[str]) -> tuple[str, ...]:
        """Innermost first, and with conftest files that were deleted."""
        found = []
        while path != self.imports.top and path.count("..") <= self.imports.top.count(".."):
            path = parent(path)
            if self.files.kind(conftest := join(path, "conftest.py")):
                found.append(conftest)
        return tuple(dict.fromkeys([*found, *known]))

    def _is_importable(self, path: str) -> bool:
        """Whether a changed file that nothing imports is still plainly a module, and not a step of the build."""
        name, folder = posixpath.basename(path), parent(path)
        beside = folder in self.imports.roots or any(parent(test) == folder for test in self.test_files)
        return name == "conftest.py" or self.is_test_code(path) or (beside and name != "setup.py")

    def _load(self, wanted: set[str]) -> None:
        while wanted := wanted - self.indexes.keys():
            paths = sorted(path for path in wanted if path.endswith(".py"))
            sources = {path: source for path in paths if (source := self.files.read(path)) is not None}
            self.now |= index_all(self.settings, sources)
            for path in sorted(wanted):
                now = self.now.get(path, EMPTY)
                self.indexes[path] = self._combine(self.before[path], now) if path in self.before else now
            indexes = {path: self.indexes[path] for path in paths}
            if not self._packages:  # only tests and plugins, so that the answer does not depend on the order
                self._searches = any(EXTENDS_PATH in u.traits for each in indexes.values() for u in all_uses(each))
            wanted = {module for path, index in indexes.items() for module in self._named_by(path, index)}
            wanted |= {module for path in {*wanted, *paths} for module in self._package_of(path)}

    def _named_by(self, path: str, index: ModuleIndex) -> Iterator[str]:
        for origin, names, _ in all_imports(index):
            for module in self.locate(origin, path):
                yield module
                if names and not module.endswith(".py"):
                    yield from filter(None, [self.imports.submodule(module, names[0])])
        uses = list(all_uses(index))
        words = {word for each in uses for word in (*each.words, *each.generated)}
        yield from (module for _, module in self.spelled(words, path))
        for pattern in {pattern for each in uses for pattern in each.paths}:
            yield from (file for file in self.listing.match(pattern, path) if file.endswith(".py"))

    def _package_of(self, module: str) -> Iterator[str]:
        """Every module and folder of the outermost package around a module, the first time that it is asked for."""
        folder, root = self.folder_of(module) or parent(module), None if module.endswith(".py") else module
        while folder != "." and not folder.endswith(".."):
            root = folder if self.files.kind(join(folder, "__init__.py")) else root
            folder = parent(folder)
        if root is None or root in self._packages:
            return
        self._packages.add(root)
        for folder, subfolders, names in os.walk(self.settings.rootdir / root):
            subfolders[:] = [name for name in subfolders if name.isidentifier() and name != "__pycache__"]
            here = join(root, os.path.relpath(folder, self.settings.rootdir / root).replace(os.sep, "/"))
            yield from (join(here, name) for name in names if name.endswith(".py"))
            if "__init__.py" not in names:
                yield here
        yield from (path for path in self.before if path.startswith(root + "/"))
