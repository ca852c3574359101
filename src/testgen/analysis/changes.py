"""Asks git what has changed."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.errors import UserError

# Left behind by running tests, in a repository that may not ignore them.
_CACHES = frozenset({"__pycache__", ".pytest_cache", "testgen-entries"})


class Change(NamedTuple):
    path: str
    """Relative to the rootdir."""
    before: bytes | None = None
    """A Python file's content at the base. With none, all of the file counts as changed."""
    added: bool = False


def changes_since(settings: Settings, ref: str) -> list[Change]:
    """Committed, staged, unstaged and untracked, from the merge base. A rename is a deletion and an addition."""
    top = settings.top
    base = _merge_base(top, ref)
    blobs: dict[str, str] = {}
    for staged in ([], ["--cached"]):
        fields = _git(top, "diff", *staged, "--raw", "-z", "--no-renames", "--no-abbrev", base, "--").split(b"\0")
        for status, name in zip(fields[::2], fields[1::2], strict=False):
            blobs[os.fsdecode(name)] = status.split()[2].decode()
    for name in filter(None, _git(top, "ls-files", "--others", "--exclude-standard", "-z").split(b"\0")):
        blobs.setdefault(os.fsdecode(name).rstrip("/"), "")
    changes = []
    for path, blob in sorted(blobs.items()):
        if _CACHES.isdisjoint(path.split("/")):
            added = not blob.strip("0")
            before = _git(top, "cat-file", "blob", blob) if path.endswith(".py") and not added else None
            changes.append(Change(Path(os.path.relpath(top / path, settings.rootdir)).as_posix(), before, added))
    return changes


def _merge_base(top: Path, ref: str) -> str:
    shallow = _git(top, "rev-parse", "--is-shallow-repository").strip() == b"true"
    commit = _run(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").stdout.strip()
    if commit and (base := _run(top, "merge-base", commit.decode(), "HEAD").stdout.strip()):
        return base.decode()
    problem = f"{ref!r} and HEAD have no commit in common" if commit else f"git knows no commit {ref!r}"
    if shallow:
        raise UserError(
            f"{problem} in this shallow clone; fetch the base branch and its history with `git fetch --unshallow`,"
            " or set `fetch-depth: 0` on actions/checkout"
        )
    raise UserError(problem)


def _run(top: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=top, capture_output=True, check=False)


def _git(top: Path, *arguments: str) -> bytes:
    done = _run(top, *arguments)
    if done.returncode:
        raise UserError(f"--since needs git, which says: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
