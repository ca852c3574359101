"""Every look at the file system, recorded, so that a result can be cached with what it read."""

from __future__ import annotations

import glob
import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from testgen import limits
from testgen.model import LimitHit

Look = tuple[str, str]
"""`read`, `kind`, `list` or `glob`, and a path; or `holds`, and a word before a path."""
Question = tuple[str, str]
"""A topic and a subject: something that was asked of the world, or of a package's summaries."""
Footprint = dict[Look, str | None]
_CHANGED = "\0changed"
"""What a look gave if it gave two answers in one run. No file matches it, so the result is never used again."""


def merge(footprint: Footprint, more: Footprint) -> None:
    for look, seen in more.items():
        if footprint.setdefault(look, seen) != seen:
            footprint[look] = _CHANGED


class Reads:
    """What one computation read: files, facts of the world, summaries, and other computations."""

    __slots__ = ("direct", "facts", "files", "limits", "names", "parts", "summaries")

    def __init__(self) -> None:
        self.files: Footprint = {}
        self.facts: dict[Question, object] = {}
        self.direct: set[Question] = set()
        """Those of the facts that were not asked only by a product module, as it was imported."""
        self.names: set[tuple[object, str]] = set()
        """Those that were taken from such a module, each after the module."""
        self.summaries: dict[Question, object] = {}
        self.limits: set[LimitHit] = set()
        self.parts: set[Reads] = set()

    def include(self, other: Reads) -> None:
        if other not in self.parts:
            self.parts.add(other)
            if other.facts:
                self.facts.update(other.facts)
                self.direct |= other.direct
            self.names |= other.names

    def flattened(self) -> Reads:
        """With all that its parts read."""
        whole = Reads()
        seen, pending = {self}, [self]
        while pending:
            reads = pending.pop()
            merge(whole.files, reads.files)
            whole.summaries.update(reads.summaries)
            whole.limits |= reads.limits
            pending.extend(reads.parts - seen)
            seen |= reads.parts
        return whole

    def footprint(self) -> Footprint:
        return self.flattened().files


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

    def holds(self, path: str, word: str) -> bool:
        """Whether the word is anywhere in the file. Code cannot use a name without that, so a no spares parsing it."""
        return self.look("holds", f"{word} {path}") is not None

    def spoil(self) -> None:
        """Keep the result that is being recorded from ever being used again."""
        self.reads.files["kind", "."] = _CHANGED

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
            if how == "holds":
                word, _, path = path.partition(" ")
                return word if word.encode() in (self._read(path) or b"") else None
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
                return stream.read(min(os.fstat(stream.fileno()).st_size, limits.SOURCE_BYTES.most + 1))
        except OSError:
            return None
