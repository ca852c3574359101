"""A top-level package's files, and which of them hold which words."""

from __future__ import annotations

import posixpath
import re
import string
import sys
from collections.abc import Collection, Iterator
from functools import cached_property

from testgen.project.imports import join, parent
from testgen.project.sources import Project
from testgen.syntax.lines import without_prose

_DEEPEST = 16
"""Of folders. A link can lead back to a folder above it."""
_WORD_BYTES = frozenset(f"{string.ascii_letters}{string.digits}_.".encode())
_SEPARATORS_TO_SPACES = bytes(byte if byte in _WORD_BYTES or byte > 127 else ord(" ") for byte in range(256))
_AFTER_IMPORT, _AFTER_FROM = (re.compile(rf"{word} +(\w+)") for word in ("import", "from"))
_DEFINITION_OR_IMPORT = re.compile(
    r"""^(?:def|class)[ ]+([^\s(:\[\\]+) .* (?:\n[ \t)].*|\n$)*  # with its body
      | ^[ \t]*(?:from[ ]+[\w.]+[ ]+)?import[ ]+(?:\([^)]*\)|[\w., ]*)""",
    re.MULTILINE | re.VERBOSE,
)


def root_of(project: Project, location: str) -> str:
    """The folder of the top-level package that a module is in, or the module itself if it is in none."""
    root = parent(location) if posixpath.basename(location) == "__init__.py" else location
    for _ in range(project.imports.name_of(location).count(".")):
        root = parent(root)
    return root


class Words:
    """Code cannot use a name without holding that word. So only the files that do need to be parsed to find its uses.

    It covers a package and each other one of the repository that it imports, without their tests.
    """

    def __init__(self, project: Project, root: str) -> None:
        self._project = project
        self.by_file: dict[str, frozenset[str]] = {}
        """A word after a dot is there twice: with the dot, and without."""
        self.roots = [root]
        self._tried = set(sys.stdlib_module_names)
        for each in self.roots:  # which grows
            for path in self._modules_under(each):
                self._read(path)
        # Packages that import each other are then covered alike, whichever one is asked about.
        self.roots.sort()
        self.by_file = dict(sorted(self.by_file.items()))

    @cached_property
    def _importable(self) -> set[str]:
        """The names that could be top-level modules, so that prose such as "from a list" leads to no search."""
        folders = self._project.imports.roots
        return {name.removesuffix(".py") for folder in folders for name in self._project.files.names(folder)}

    def files_with_any(self, words: Collection[str]) -> list[str]:
        return [path for path, held in self.by_file.items() if not held.isdisjoint(words)]

    def files_defining_any(self, names: Collection[str]) -> list[str]:
        """Those that may do so at their top level, other than by an import."""
        scanned = self._project.scanned
        return [path for path in self.files_with_any(names) if not scanned(path, _words_at_top_level).isdisjoint(names)]

    def _modules_under(self, path: str) -> Iterator[str]:
        files = self._project.files
        if path.endswith(".py"):
            if not self._project.is_test_module(path):
                yield path
            return
        for name in files.names(path):
            is_subpackage = name.isidentifier() and name not in ("test", "tests") and path.count("/") < _DEEPEST
            if name.endswith(".py") or (is_subpackage and files.kind(join(path, name)) == "folder"):
                yield from self._modules_under(join(path, name))

    def _read(self, path: str) -> None:
        self.by_file[path], imported = self._project.scanned(path, _words_in)
        for name in sorted(imported & self._importable):
            self._add_root(name, path)

    def _add_root(self, name: str, importer: str) -> None:
        imports = self._project.imports
        if name in self._tried or not name.isidentifier():
            return
        self._tried.add(name)
        location = imports.locate_own(name, importer)
        if location and location.endswith(".py") and name not in ("test", "tests", "setup"):
            root = root_of(self._project, location)
            if root not in self.roots:
                self.roots.append(root)


def _words_in(source: bytes) -> tuple[frozenset[str], frozenset[str]]:
    """All that are not in prose, and those that follow `import` or `from`."""
    text = source.decode("latin-1")
    spaced = _spaced(without_prose(text) or text)
    distinct = set(spaced.split())
    distinct.update([word[1:] for word in distinct if word[0] == "."])
    imported = [*_AFTER_IMPORT.findall(spaced), *_AFTER_FROM.findall(spaced)]
    return frozenset(map(sys.intern, distinct)), frozenset(imported)


def _words_at_top_level(source: bytes) -> frozenset[str]:
    """They include each name that the module defines or assigns to."""
    text = source.decode("latin-1")
    code = without_prose(text)
    return frozenset(_spaced(text if code is None else _DEFINITION_OR_IMPORT.sub(r"\1", code)).split())


def _spaced(text: str) -> str:
    """From bytes that were read as Latin-1, with a space between words and before each dot."""
    return text.encode("latin-1").translate(_SEPARATORS_TO_SPACES).replace(b".", b" .").decode("utf-8-sig", "replace")
