"""Whether anything else in the repository uses a file, or a name in it. A doubt counts as a use."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice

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
        for batch in self._batches(path, stem):
            # `test.py` must not be found in `conftest.py`.
            if any(f"{edge}{name}".encode() in source for source in batch.values() for edge in "/ \"'\t"):
                return True
            if any(imports_any(index, {stem}) for index in self._indexes(batch).values()):
                return True
        return False

    def takes(self, path: str, name: str) -> bool:
        """Whether another module may get a name from this one."""
        stem = posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py")
        for batch in self._batches(path, name if path.endswith("__init__.py") else stem):
            sources = {other: source for other, source in batch.items() if name.encode() in source or _has_star(source)}
            for other, index in self._indexes(sources).items():
                references = [*all_imports(index), *(found for uses in all_uses(index) for found in uses.references)]
                is_named = any(name in found.names and found.origin != "<global>" for found in references)
                if is_named or any(star.rpartition(".")[2] in (stem, "") for star in index.stars):
                    return True
                if name.encode() in sources[other] and imports_any(index, {stem}) and name not in index.definitions:
                    return True
        return False

    def _indexes(self, sources: dict[str, bytes]) -> dict[str, ModuleIndex]:
        return index_all(self.settings, {path: source for path, source in sources.items() if path.endswith(".py")})

    def _batches(self, subject: str, word: str) -> Iterator[dict[str, bytes]]:
        """Each starts workers, so they grow. The first is small, since it often settles the matter."""
        sources, size = self._sources(subject, word), 1
        while batch := dict(islice(sources, size)):
            yield batch
            size *= 4

    def _sources(self, subject: str, word: str) -> Iterator[tuple[str, bytes]]:
        """The other files that have this word."""
        whole_word = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(word.encode()))
        for path in self._paths():
            source = self.files.read(path) or b""
            if path != subject and word.encode() in source and whole_word.search(source):
                yield path, source

    def _paths(self) -> Iterator[str]:
        yield from self.likely
        folders = [".", *(folder for folder in _CI_FOLDERS if self.files.kind(folder) == "folder")]
        seen = set(self.likely)
        yield from (path for path, _ in discover(self.settings, self.files, folders, _SCRIPTS) if path not in seen)


def _has_star(source: bytes) -> bool:
    return re.search(rb"import[\s\\]*\*", source) is not None


def imports_any(index: ModuleIndex, names: set[str]) -> bool:
    """By a statement, or by a string as in `pytest_plugins`. A module of the same name elsewhere counts too."""
    dotted = [".".join((found.origin, *found.names)) for found in all_imports(index)]
    dotted += [*index.stars, *(word for uses in all_uses(index) for word in uses.words)]
    return index.problem is not None or any(names.intersection(name.split(".")) for name in dotted)
