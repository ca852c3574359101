"""What a plan proved of each test file, and whether the sources that it was proved from are still the same."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

EVERY_SOURCE = "*"
"""Among a proof's reads: every Python file in `Proofs.folders`."""


@dataclass(frozen=True)
class Proofs:
    digests: Mapping[str, str] = field(default_factory=dict)
    """By test file. All that is said of a file below holds only while `SourceDigests.of_proof` gives this."""
    reads: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The other files that shape its cases, besides the conftest files above it."""
    folders: tuple[str, ...] = ()
    gathering: frozenset[str] = frozenset()
    """The files whose cases may depend on which files were imported before."""
    ordered: frozenset[str] = frozenset()
    """The tests whose ids mean the same values in every process, and the files whose generated names do."""


class SourceDigests:
    def __init__(self, root: Path, proofs: Proofs) -> None:
        self._root = root
        self._proofs = proofs
        self._known: dict[str, bytes] = {}
        self._holding: dict[str, bool] = {}

    def proof_holds(self, path: str) -> bool:
        if path not in self._holding:
            self._holding[path] = path in self._proofs.digests and self._proofs.digests[path] == self.of_proof(path)
        return self._holding[path]

    def of_proof(self, path: str) -> str:
        """One that is absent counts too, since a new conftest can parametrize the tests below it."""
        conftests = [(folder / "conftest.py").as_posix() for folder in PurePosixPath(path).parents]
        sources = (path, *conftests, *self._proofs.reads.get(path, ()))
        return hashlib.sha256(b"".join(map(self._of_source, sources))).hexdigest()[:16]

    def _of_source(self, path: str) -> bytes:
        if path not in self._known:
            self._known[path] = hashlib.sha256(self._content(path)).digest()
        return self._known[path]

    def _content(self, path: str) -> bytes:
        if path == EVERY_SOURCE:
            files = [(f, file.name) for f in self._proofs.folders for file in (self._root / f).glob("*.py")]
            return b"".join(self._of_source(f"{folder}/{name}") for folder, name in sorted(files))
        try:
            return (self._root / path).read_bytes().replace(b"\r\n", b"\n")
        except OSError:
            return b""
