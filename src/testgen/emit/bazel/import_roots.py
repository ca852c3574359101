"""The folders that must be on `sys.path` for a file to be imported, where nothing is installed."""

from __future__ import annotations

from collections.abc import Iterable

from testgen.project.imports import Imports, join, parent


class ImportRoots:
    def __init__(self, imports: Imports, loaded: Iterable[str]) -> None:
        """`loaded` are the tests and conftest files, each of which pytest would put a folder on the path for."""
        self._imports = imports
        self._roots = {*imports.roots, *map(self._own_root, loaded)}

    def of(self, path: str) -> set[str]:
        """A file inside a package has none: it depends on the package's `__init__.py`, which has them."""
        is_package = path.rpartition("/")[2] == "__init__.py"
        folder = parent(parent(path) if is_package else path)
        roots = {folder} if is_package and folder == self._own_root(path) else set()
        while folder.count("..") <= self._imports.top.count(".."):
            if folder in self._roots:
                roots.add(folder)
            if self._imports.files.kind(join(folder, "__init__.py")):
                break
            folder = parent(folder)
        return roots

    def _own_root(self, path: str) -> str:
        depth = self._imports.name_of(path).count(".") + 1 + path.endswith("__init__.py")
        return join(path, *[".."] * depth)
