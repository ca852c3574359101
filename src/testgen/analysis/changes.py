"""Asks git what has changed."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.errors import UserError

# Left behind by running tests, in a repository that may not ignore them.
_CACHES = frozenset({"__pycache__", ".pytest_cache", "testgen-entries"})
_LINK, _SUBMODULE, _ABSENT = "120000", "160000", "000000"
_COMPARED = (".py", ".yml", ".yaml")


class Change(NamedTuple):
    path: str
    """Relative to the rootdir."""
    before: bytes | None = None
    """A Python or CI file's content at the base. With none, all of the file counts as changed."""
    added: bool = False
    opaque: bool = False
    """It was something else before, and what is not known. So a name that others import from it may be gone."""


class _Entry(NamedTuple):
    """A path's state at the base, and its mode now."""

    mode: str = _ABSENT
    blob: str = ""
    new_mode: str = _ABSENT


def changes_since(settings: Settings, ref: str, committed: bool = False) -> list[Change]:
    """Committed, staged, unstaged and untracked, from the merge base. A rename is a deletion and an addition."""
    return list(_changes(settings, settings.top, _merge_base(settings.top, ref), committed))


def changes_from(settings: Settings, commit: str) -> list[Change] | None:
    """How the checkout differs from one commit, or None if git does not have that."""
    return list(_changes(settings, settings.top, commit, False)) if _has_commit(settings.top, commit) else None


def from_top(settings: Settings, path: str) -> str:
    """A path from the rootdir, as it is from the top of the checkout."""
    return Path(os.path.relpath(settings.rootdir / path, settings.top)).as_posix()


def _changes(settings: Settings, top: Path, base: str, committed: bool) -> Iterator[Change]:
    for path, entry in sorted(_entries(top, base, committed).items()):
        if not _CACHES.isdisjoint(path.split("/")):
            continue
        file = top / path
        if entry.mode == entry.new_mode == _SUBMODULE and (file / ".git").exists() and _has_commit(file, entry.blob):
            yield from _changes(settings, file, entry.blob, committed)
            continue
        # The blob of a link is its target's name, and a new mode can make a script fail to start.
        is_same_kind = entry.mode not in (_ABSENT, _LINK, _SUBMODULE) and entry.new_mode in (entry.mode, _ABSENT)
        before = _git(top, "cat-file", "blob", entry.blob) if is_same_kind and path.endswith(_COMPARED) else None
        added = entry.mode == _ABSENT
        yield Change(
            Path(os.path.relpath(file, settings.rootdir)).as_posix(), before, added, not (added or is_same_kind)
        )


def _entries(top: Path, base: str, committed: bool) -> dict[str, _Entry]:
    entries = {}
    options = "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"
    for sides in [(base, "HEAD")] if committed else [("--cached", base), (base,)]:
        fields = _git(top, "diff", *options, *sides, "--").split(b"\0")
        for status, name in zip(fields[::2], fields[1::2], strict=False):
            mode, new_mode, blob = status.decode().removeprefix(":").split()[:3]
            entries[os.fsdecode(name)] = _Entry(mode, blob, new_mode)
    untracked = b"" if committed else _git(top, "ls-files", "--others", "--exclude-standard", "-z")
    for name in filter(None, untracked.split(b"\0")):
        entries.setdefault(os.fsdecode(name).rstrip("/"), _Entry())
    return entries


def _has_commit(top: Path, commit: str) -> bool:
    return not _run(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}").returncode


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
