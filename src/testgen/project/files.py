"""Every look at the file system, recorded, so that a result can be cached with what it read."""

from __future__ import annotations

import glob
import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from testgen.syntax.limits import MAX_SOURCE_BYTES

Look = tuple[str, str]
"""`read`, `kind`, `list` or `glob`, and a path."""
Footprint = dict[Look, str | None]
_CHANGED = "\0changed"
"""What a look gave if it gave two answers in one run. No file matches it, so the result is never used again."""


def merge(footprint: Footprint, more: Footprint) -> None:
    for look, seen in more.items():
        if footprint.setdefault(look, seen) != seen:
            footprint[look] = _CHANGED


class Reads:
    """What one computation read: files, facts of the world, and other computations."""

    __slots__ = ("facts", "files", "parts")

    def __init__(self) -> None:
        self.files: Footprint = {}
        self.facts: dict[tuple[str, str], object] = {}
        self.parts: set[Reads] = set()

    def include(self, other: Reads) -> None:
        if other not in self.parts:
            self.parts.add(other)
            self.facts.update(other.facts)

    def footprint(self) -> Footprint:
        looks: Footprint = {}
        seen, pending = {self}, [self]
        while pending:
            reads = pending.pop()
            merge(looks, reads.files)
            pending.extend(reads.parts - seen)
            seen |= reads.parts
        return looks


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Files:
    """Paths are POSIX and relative to the rootdir. A look is made once, and a read each time."""

    def __init__(self, root: Path, drafts: Mapping[str, bytes] | None = None) -> None:
        self.root = root
        self.drafts = drafts or {}
        self.reads = Reads()
        self._seen: Footprint = {}

    @contextmanager
    def recording(self) -> Iterator[Reads]:
        """Record into new `Reads`, which the caller includes in its own if it depends on them."""
        outer, self.reads = self.reads, Reads()
        try:
            yield self.reads
        finally:
            self.reads = outer

    def kind(self, path: str) -> str | None:
        """`file`, `folder`, or None for anything else."""
        return self.look("kind", path)

    def read(self, path: str) -> bytes | None:
        """The content, cut one byte past the limit on a source file."""
        data = self._read(path)
        self._seen["read", path] = None if data is None else digest(data)
        self.look("read", path)
        return data

    def names(self, path: str) -> list[str]:
        """A folder's entries, sorted."""
        return [name for name in (self.look("list", path) or "").split("/") if name]

    def unchanged(self, footprint: Footprint) -> bool:
        self._seen.update({look: self._look(*look) for look in footprint if look not in self._seen})
        if not footprint.items() <= self._seen.items():
            return False
        merge(self.reads.files, footprint)
        return True

    def look(self, how: str, path: str) -> str | None:
        key = how, path
        if key not in self._seen:
            self._seen[key] = self._look(how, path)
        seen = self._seen[key]
        if self.reads.files.setdefault(key, seen) != seen:
            self.reads.files[key] = _CHANGED
        return seen

    def _look(self, how: str, path: str) -> str | None:
        try:
            if how == "read":
                data = self._read(path)
                return None if data is None else digest(data)
            if how == "glob":
                return "\0".join(sorted(glob.iglob(path, root_dir=self.root, recursive=True)))
            if how == "list":
                return "/".join(sorted(name for name in os.listdir(f"{self.root}/{path}") if name != "__pycache__"))
            mode = os.stat(f"{self.root}/{path}").st_mode
        except (OSError, ValueError):
            return None
        return "folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else None

    def _read(self, path: str) -> bytes | None:
        if path in self.drafts:
            return self.drafts[path]
        if self._look("kind", path) != "file":  # opening a pipe would hang
            return None
        try:
            with open(f"{self.root}/{path}", "rb") as stream:
                return stream.read(min(os.fstat(stream.fileno()).st_size, MAX_SOURCE_BYTES + 1))
        except OSError:
            return None
