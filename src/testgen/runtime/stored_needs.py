"""The cases that a plan found unwanted by their need, and the digest of the sources that it found that from."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class StoredNeeds:
    """What a plan found. It holds while `digest_of_needs` of its inputs is the same."""

    digest: str = ""
    folders: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    unwanted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Ids, by a step's label."""


def digest_of_needs(root: Path, folders: Sequence[str], files: Sequence[str]) -> str:
    """Of every Python file in the folders, so that a new one counts, and of the other files."""
    sources = (f"{folder}/{file.name}" for folder in folders for file in (root / folder).glob("*.py"))
    digest = hashlib.sha256()
    for path in sorted({*sources, *files}):
        content = (root / path).read_bytes().replace(b"\r\n", b"\n") if (root / path).is_file() else None
        digest.update(f"{path!a} {None if content is None else hashlib.sha256(content).hexdigest()}\n".encode())
    return digest.hexdigest()[:16]
