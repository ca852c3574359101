"""The modules that a file has loaded by a given line, on every machine where it gets that far."""

from __future__ import annotations

import posixpath
import sys
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from testgen.collect.discovery import matches
from testgen.config.tables import read_toml
from testgen.lint.scopes import END, Scopes, before, loaded_by, modules_of
from testgen.project.imports import join
from testgen.syntax import ir

_WITH_PYTEST = frozenset({"pytest", "_pytest", "pluggy", "packaging", "iniconfig", *sys.stdlib_module_names})


class Loaded:
    """A module of the repository is named by its location, and any other by its top-level package."""

    def __init__(self, scopes: Scopes, path: str, line: int) -> None:
        self.scopes = scopes
        self.path = path
        self._found: set[str] = set()
        self._pending = deque(self._imports(path, line))
        self._pending += around(scopes, path)

    def has(self, module: str) -> bool:
        """Imports are followed only as far as the answer needs, since that may mean parsing the whole product."""
        while module not in self._found and self._pending:
            found = self._pending.popleft()
            if found not in self._found and found != self.path:
                self._found.add(found)
                self._pending += self._imports(found, END)
        return module in self._found

    def can_import(self, package: str) -> bool:
        """Whether importing a third-party package here can neither fail nor come too early."""
        return package in _WITH_PYTEST or self.has(package) or (package in self._required and not self._defers(package))

    def _imports(self, path: str, line: int) -> Iterator[str]:
        for statement, sure in before(self.scopes.body(path), line):
            if sure:
                yield from modules_of(self.scopes, statement, path)

    def _defers(self, package: str) -> bool:
        """A file may set variables that a package reads as it loads, or have its own reason to import it late."""
        for node in ir.walk(self.scopes.body(self.path)):
            imported = node.module if isinstance(node, ir.Import | ir.ImportFrom) else loaded_by(node) or ""
            if imported.partition(".")[0] == package:
                return True
            if isinstance(node, ir.Name | ir.Attr) and node[-1] in ("environ", "setenv", "putenv", "modules"):
                return True
        return False

    @cached_property
    def _required(self) -> set[str]:
        """The packages that the project's metadata asks for on every platform."""
        file = self.scopes.project.settings.rootdir / "pyproject.toml"
        table = read_toml(file).get("project") if file.is_file() else None
        requirements = table.get("dependencies", ()) if isinstance(table, dict) else ()
        separators = str.maketrans("<>=!~[(@-", "        _")
        unconditional = [str(text).translate(separators).split() for text in requirements if ";" not in str(text)]
        return {words[0].lower() for words in unconditional if words}


def around(scopes: Scopes, path: str) -> list[str]:
    """The packages and conftest files that pytest loads before a test file or a conftest."""
    patterns = (*scopes.project.settings.pytest.python_files, "conftest.py")
    if not matches(patterns, path):
        return []
    found, in_package = [], True
    for folder in PurePosixPath(path).parents:
        init, conftest = join(str(folder), "__init__.py"), join(str(folder), "conftest.py")
        in_package = in_package and scopes.project.files.kind(init) == "file"
        found += [init] * in_package + [conftest] * (scopes.project.files.kind(conftest) == "file")
    return [each for each in found if each != path]


def import_root(scopes: Scopes, location: str) -> str:
    """The folder that must be on `sys.path` for a module to be imported by its name."""
    depth = scopes.project.imports.name_of(location).count(".") + (posixpath.basename(location) == "__init__.py")
    return join(location, *[".."] * (depth + 1))


def folders_on_path(scopes: Scopes, path: str) -> set[str]:
    """Those that pytest puts on `sys.path` for a file, even if it is run alone."""
    config = scopes.project.settings.pytest
    folders = {join(folder) for folder in config.pythonpath}
    if not any(word.endswith("importlib") for word in config.addopts):
        folders |= {import_root(scopes, each) for each in (path, *around(scopes, path))}
    return folders
