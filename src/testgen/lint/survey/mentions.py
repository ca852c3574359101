"""Whether anything else in the repository uses a file, or a name in it. A doubt counts as a use."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from testgen.collect.discovery import discover
from testgen.config.settings import Settings
from testgen.index.store import index_all
from testgen.index.tables import ModuleIndex, all_imports, all_uses
from testgen.project.files import Files

_SCRIPTS = ("*.py", "*.sh", "*.yml", "*.yaml", "*.toml", "*.ini", "*.cfg", "*.groovy", "*file", "BUILD*", "*.cmake")
_CI_FOLDERS = (".github", ".circleci", ".buildkite", ".ci", ".azure", ".gitlab")


class Mentions:
    def __init__(self, settings: Settings, files: Files, likely: Sequence[str]) -> None:
        """The `likely` files are looked at first, so that the rest of the repository is seldom read."""
        self.settings, self.files, self.likely = settings, files, likely

    def has_file(self, path: str) -> bool:
        """Whether another file imports it, or has its name as a script that runs it would."""
        name = posixpath.basename(path)
        stem = name.removesuffix(".py")
        for other, source in self._sources(path, stem):
            # `test.py` must not be found in `conftest.py`.
            if any(f"{edge}{name}".encode() in source for edge in "/ \"'\t"):
                return True
            if other.endswith(".py") and imports_any(self._index(other, source), {stem}):
                return True
        return False

    def takes(self, path: str, name: str) -> bool:
        """Whether another module may get a name from this one."""
        stem = posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py")
        for other, source in self._sources(path, name if path.endswith("__init__.py") else stem):
            if other.endswith(".py") and (name.encode() in source or b"*" in source):
                index = self._index(other, source)
                references = [*all_imports(index), *(found for uses in all_uses(index) for found in uses.references)]
                is_named = any(name in found.names and found.origin != "<global>" for found in references)
                if is_named or any(star.rpartition(".")[2] in (stem, "") for star in index.stars):
                    return True
                if name.encode() in source and imports_any(index, {stem}) and name not in index.definitions:
                    return True
        return False

    def _index(self, path: str, source: bytes) -> ModuleIndex:
        return index_all(self.settings, {path: source})[path]

    def _sources(self, subject: str, word: str) -> Iterator[tuple[str, bytes]]:
        """The other files that have this word."""
        for path in self._paths():
            if path != subject and word.encode() in (source := self.files.read(path) or b""):
                yield path, source

    def _paths(self) -> Iterator[str]:
        yield from self.likely
        folders = [".", *(folder for folder in _CI_FOLDERS if self.files.kind(folder) == "folder")]
        seen = set(self.likely)
        yield from (path for path, _ in discover(self.settings, self.files, folders, _SCRIPTS) if path not in seen)


def imports_any(index: ModuleIndex, names: set[str]) -> bool:
    """By a statement, or by a string as in `pytest_plugins`. A module of the same name elsewhere counts too."""
    dotted = [".".join((found.origin, *found.names)) for found in all_imports(index)]
    dotted += [*index.stars, *(word for uses in all_uses(index) for word in uses.words)]
    return index.problem is not None or any(names.intersection(name.split(".")) for name in dotted)
