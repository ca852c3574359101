"""Answers about a module from its text, where a sure one spares parsing it."""

from __future__ import annotations

import re
from functools import lru_cache

from testgen.project.files import Files

_BOUND = re.compile(
    rb"\b(?:def|class|import|as|for)\s+(\w+)|(?<![.\w])(\w+)(?=[ \t]*(?:[,:)#;\r]|=(?!=)|$))", re.MULTILINE
)
_TOP_LEVEL = re.compile(rb"^(?:def|class) (\w+)", re.MULTILINE)
_CLASS = re.compile(rb"^class (\w+)", re.MULTILINE)
_STAR_IMPORT = re.compile(rb"import\s+\*")


class Texts:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._texts: dict[str, bytes] = {}
        self._names: dict[str, tuple[frozenset[bytes] | None, frozenset[bytes]]] = {}

    def of(self, path: str) -> bytes:
        self.files.look("read", path)
        if path not in self._texts:
            self._texts[path] = self.files.read(path) or b""
        return self._texts[path]

    def may_define(self, path: str, name: str) -> bool:
        """False only if the module surely lacks the name."""
        possible = self._scan(path)[0]
        return possible is None or not name.isascii() or name.encode() in possible

    def plainly_exports(self, path: str, name: str) -> bool:
        """True only if a star import of the module surely gives the name."""
        return not name.startswith("_") and name.encode() in self._scan(path)[1]

    def has_class(self, path: str, name: str) -> bool:
        """Whether a `class` statement at the margin has this name."""
        return name.encode() in _classes(self.of(path))

    def _scan(self, path: str) -> tuple[frozenset[bytes] | None, frozenset[bytes]]:
        text = self.of(path)
        if path not in self._names:
            possible = None if _STAR_IMPORT.search(text) else frozenset(map(b"".join, _BOUND.findall(text)))
            self._names[path] = possible, frozenset(() if b"__all__" in text else _TOP_LEVEL.findall(text))
        return self._names[path]


@lru_cache(maxsize=256)
def _classes(text: bytes) -> frozenset[bytes]:
    return frozenset(_CLASS.findall(text))
