"""Matches the paths that code names with the files of the checkout."""

from __future__ import annotations

import os
import posixpath
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from testgen.config.settings import Settings
from testgen.project.imports import join, parent

_NOT_THE_PROJECT = ("__pycache__", "node_modules", "site-packages")


def walk(settings: Settings) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """The files and links of the checkout, but for those in hidden folders and environments."""
    pending = [str(settings.top)]
    for folder in pending:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        if any(entry.name == "pyvenv.cfg" for entry in entries):
            continue
        here = Path(os.path.relpath(folder, settings.rootdir)).as_posix()
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.name if here == "." else f"{here}/{entry.name}", entry
            elif entry.name[0] != "." and entry.name not in _NOT_THE_PROJECT:
                pending.append(entry.path)


class Listing:
    def __init__(self, settings: Settings, changed: Iterable[str] = ()) -> None:
        paths = set(changed)  # also those that are deleted, or in a folder that is not searched
        paths.update(path for path, entry in walk(settings) if not (entry.is_symlink() and os.path.isdir(entry)))
        self.paths = sorted(paths)
        self.folders: set[str] = set()
        self._named: dict[str, list[str]] = {}
        for path in self.paths:
            self._named.setdefault(posixpath.basename(path), []).append(path)
            while (path := posixpath.dirname(path)) and path not in self.folders:
                self.folders.add(path)
        self._folder_names = set(map(posixpath.basename, self.folders))

    def under(self, folder: str) -> list[str]:
        if folder == ".":
            return self.paths
        return self.paths[bisect_left(self.paths, folder + "/") : bisect_left(self.paths, folder + "0")]

    def ending(self, tail: str) -> list[str]:
        return [path for path in self._named.get(posixpath.basename(tail), ()) if f"/{path}".endswith(f"/{tail}")]

    def match(self, pattern: str, source: str) -> list[str]:
        """The files that a path or glob in the file `source` can mean. A folder means all that is in it."""
        if "*" not in pattern and (files := self.ending(pattern)):
            return _nearest(files, source) if pattern.endswith(".py") else files
        fixed = pattern.partition("*")[0].rpartition("/")[0] if "*" in pattern else pattern
        if not fixed:
            beside = self.under(parent(source)) if "." in pattern and not pattern.endswith((".py", "*")) else ()
            return [path for path in beside if fnmatchcase(posixpath.basename(path), posixpath.basename(pattern))]
        if posixpath.basename(fixed) not in self._folder_names:
            return []
        folder = source
        while folder != "." and not folder.endswith(".."):
            folder = parent(folder)
            found = join(folder, fixed)
            if found in self.folders and not source.startswith(found + "/"):
                # A package's modules are reached by importing them, whereas loose scripts are run by their paths.
                package = join(found, "__init__.py") in self.ending("__init__.py")
                files = [path for path in self.under(found) if not (package and path.endswith(".py"))]
                return [path for path in files if fixed == pattern or fnmatchcase(path, f"*{pattern}*")]
        return []


def _nearest(paths: list[str], source: str) -> list[str]:
    shared = {path: posixpath.commonprefix([path, source]).count("/") for path in paths}
    return [path for path in paths if shared[path] == max(shared.values())]
