"""Module names to files, as Python finds them under pytest."""

from __future__ import annotations

import glob
import os
import posixpath
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from testgen.config.pytest_config import read_ini
from testgen.config.settings import Settings
from testgen.config.tables import read_toml
from testgen.errors import UserError
from testgen.project.files import Files
from testgen.project.memo import Memo

_SOURCE_FOLDERS = ("src", "python", "lib")
T = TypeVar("T")


@lru_cache(maxsize=100_000)
def join(*parts: str) -> str:
    """A normalized path, in which the rootdir is `.`."""
    return posixpath.normpath(posixpath.join(*parts))


def parent(path: str) -> str:
    return join(path, "..")


def _without_init(location: str) -> str:
    return parent(location) if posixpath.basename(location) == "__init__.py" else location


class Imports:
    """A *location* is a module's `.py` file, a package's `__init__.py`, or the folder of a namespace package."""

    def __init__(self, settings: Settings, files: Files) -> None:
        self.settings = settings
        self.files = files
        self.top = Path(os.path.relpath(settings.top, settings.rootdir)).as_posix()
        self._found: Memo[Any] = Memo(files)
        with files.recording() as self._root_reads:
            self.plugins: list[str] = []
            """Modules that the project's own packaging registers with pytest."""
            declared = [*settings.options.source_roots, *settings.pytest.pythonpath, *self._packaging_roots()]
            usual = [join(base, name) for base in (".", self.top) for name in (".", *_SOURCE_FOLDERS)]
            roots = dict.fromkeys(join(root.replace("\\", "/")) for root in (*declared, *usual))
            self.roots = [root for root in roots if files.kind(root) == "folder"]

    def locate(self, name: str, importer: str) -> str | None:
        """The location of the absolute name that the file `importer` imports, if it is in the repository."""
        first, *rest = name.split(".")
        location = self._once(Imports._top_level, first, parent(importer))
        for part in rest:
            location = location and self.submodule(location, part)
        return location

    def locate_own(self, name: str, importer: str) -> str | None:
        """The same, unless the two were installed side by side by two distributions, and so are third parties."""
        location = self.locate(name.partition(".")[0], importer)
        is_foreign = location is not None and self._once(Imports._is_third_party, location, importer)
        return None if is_foreign else self.locate(name, importer)

    def locate_relative(self, name: str, level: int, importer: str) -> str | None:
        """The location of `from ..name import …`, with `level` dots and perhaps no name."""
        folder = join(importer, *[".."] * level)
        location: str | None = init if self.files.kind(init := join(folder, "__init__.py")) else folder
        for part in filter(None, name.split(".")):
            location = location and self.submodule(location, part)
        return location

    def submodule(self, package: str, name: str) -> str | None:
        return self._once(Imports._submodule, package, name)

    def name_of(self, location: str) -> str:
        """The dotted name by which a location is imported."""
        return self._once(Imports._name_of, location)

    def _once(self, find: Callable[..., T], *args: str) -> T:
        def compute() -> T:
            self.files.reads.include(self._root_reads)
            return find(self, *args)

        found: T = self._found.get((find, *args), compute)
        return found

    def _is_third_party(self, location: str, importer: str) -> bool:
        folder = parent(_without_init(location))
        installers = self._once(Imports._installers, folder)
        ours, theirs = (installers.get(self._relative(each, folder).split("/")[0]) for each in (importer, location))
        return bool(ours and theirs and ours.isdisjoint(theirs))

    def _installers(self, folder: str) -> dict[str, set[str]]:
        """For each entry of a folder such as `site-packages`, the distributions whose RECORD lists it."""
        found: dict[str, set[str]] = {}
        records = self.files.look("glob", join(glob.escape(folder), "*.dist-info", "RECORD")) or ""
        for record in filter(None, records.split("\0")):
            for line in (self.files.read(record) or b"").decode(errors="replace").splitlines():
                found.setdefault(line.partition(",")[0].partition("/")[0], set()).add(record)
        return found

    def _submodule(self, package: str, name: str) -> str | None:
        if posixpath.basename(package) == "__init__.py":
            package = parent(package)
        elif package.endswith(".py"):
            return None
        return self._regular(package, name) or (
            folder if self.files.kind(folder := join(package, name)) == "folder" else None
        )

    def _name_of(self, location: str) -> str:
        base = self._above_packages(parent(location))
        stem = _without_init(location).removesuffix(".py")
        root = next((root for root in self.roots if self._is_namespace_under(base, root)), base)
        return self._relative(stem, root).replace("/", ".")

    def _relative(self, path: str, folder: str) -> str:
        rootdir = self.settings.rootdir
        return os.path.relpath(rootdir / path, rootdir / folder).replace(os.sep, "/")

    def _is_namespace_under(self, folder: str, root: str) -> bool:
        """Whether a folder with no `__init__.py` lies inside a regular package of this root."""
        inside = posixpath.relpath(folder, root) if not (folder + root).count("..") else ".."
        return not inside.startswith(".") and bool(self.files.kind(join(root, inside.split("/")[0], "__init__.py")))

    def _above_packages(self, folder: str) -> str:
        while self.files.kind(join(folder, "__init__.py")):
            if folder.endswith("..") and folder.count("..") > self.top.count(".."):
                break
            folder = parent(folder)
        return folder

    def _regular(self, folder: str, name: str) -> str | None:
        for candidate in (join(folder, name, "__init__.py"), join(folder, f"{name}.py")):
            if self.files.kind(candidate) == "file":
                # The rootdir may itself be a package, whose files must not get a second path through its parent.
                return self._relative(candidate, ".") if candidate.startswith("..") else candidate
        return None

    def _top_level(self, name: str, folder: str) -> str | None:
        # pytest puts the folder above a test's or a conftest's package on sys.path.
        nearby = [self._above_packages(folder)]
        ancestors = []
        while folder.count("..") <= self.top.count(".."):
            ancestors.append(folder)
            if self.files.kind(join(folder, "conftest.py")):
                nearby.append(self._above_packages(folder))
            folder = parent(folder)
        for root in dict.fromkeys([*nearby, *self.roots]):
            if found := self._regular(root, name):
                return found
        for entry in self.files.names(self.top):
            holder = join(self.top, entry)
            if entry.isidentifier() and entry not in ("build", "dist") and not entry.startswith(("test", "doc")):
                init = join(holder, name, "__init__.py")
                if self.files.kind(init) and not self.files.kind(join(holder, "__init__.py")):
                    return init
        for root in self.roots:
            if self.files.kind(namespace := join(root, name)) == "folder" and self._is_importable(namespace, ancestors):
                return namespace
        return None

    def _is_importable(self, folder: str, ancestors: list[str]) -> bool:
        """An installed package wins over a bare folder, so take only one that is plainly the project's own code."""
        names = self.files.names(folder)
        return folder in ancestors or any(
            name.endswith(".py") or self.files.kind(join(folder, name, "__init__.py")) for name in names
        )

    def _packaging_roots(self) -> Iterator[str]:
        for base in dict.fromkeys((".", self.top)):
            try:
                roots = list(self._declared(base))
            except UserError:  # another tool's broken file says nothing about imports
                continue
            yield from (join(base, root) for root in roots if isinstance(root, str))

    def _declared(self, base: str) -> Iterator[object]:
        if self.files.look("read", path := join(base, "pyproject.toml")):
            document = read_toml(self.settings.rootdir / path)
            self.files.read(path)  # again, so that a change since the first look is noticed
            self.plugins += _at(document, "project", "entry-points", "pytest11")
            self.plugins += _at(document, "tool", "poetry", "plugins", "pytest11")
            yield from _at(document, "tool", "setuptools", "package-dir", "")
            yield from _at(document, "tool", "setuptools", "packages", "find", "where")
            yield from _at(document, "tool", "maturin", "python-source")
            yield from _at(document, "tool", "pdm", "build", "package-dir")
            yield from _at(document, "tool", "uv", "build-backend", "module-root")
            yield from (
                _at(entry, "from")[0] for entry in _at(document, "tool", "poetry", "packages") if _at(entry, "from")
            )
            for keys in (("hatch", "build", "targets", "wheel", "packages"), ("scikit-build", "wheel", "packages")):
                yield from (parent(str(package)) for package in _at(document, "tool", *keys))
        if self.files.look("read", path := join(base, "setup.cfg")):
            sections = read_ini(self.settings.rootdir / path)
            self.files.read(path)
            yield sections.get("options.packages.find", {}).get("where")
            lines = sections.get("options", {}).get("package_dir", "").splitlines()
            yield from (line.strip()[1:].strip() for line in lines if line.strip().startswith("="))
            lines = sections.get("options.entry_points", {}).get("pytest11", "").splitlines()
            self.plugins += [line.partition("=")[2].strip() for line in lines if "=" in line]


def _at(table: Any, *keys: str) -> list[Any]:
    """The values under a nested key, whether it holds one, a list or a table."""
    for key in keys:
        table = table.get(key, []) if isinstance(table, dict) else []
    return list(table.values()) if isinstance(table, dict) else table if isinstance(table, list) else [table]
