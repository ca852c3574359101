"""What CI files say, before it is turned into lanes."""

from __future__ import annotations

import glob
import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from testgen.model import Device

UNKNOWN = "\ue000"
"""Stands, inside any text, for a part that is known only when CI runs."""

WORKSPACE = "/github/workspace"
"""Stands for the folder in which GitHub starts a job, which need not be the top of the checkout."""

MAX_FILE_BYTES = 1_000_000

_NOT_OURS = (".git", "3rdparty", "third_party", "vendor", "node_modules", "site-packages", "build", ".tox", ".nox")


class Origin(NamedTuple):
    path: str
    line: int = 1
    """0 for a record, which has no lines."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Call(NamedTuple):
    """A command that runs tests."""

    origin: Origin
    text: str
    arguments: tuple[str, ...] = ()
    """pytest's."""
    cwd: str = "."
    """Absolute, or relative to the top of the checkout."""
    env: tuple[tuple[str, str], ...] = ()
    doubt: str = ""
    """Why `arguments` may select more than the command does."""
    has_step: bool = True
    """False for a call that is only listed, for the reason in `doubt`."""
    machine: str = ""
    """What it adds to its job's hints at hardware."""
    paths: tuple[str, ...] | None = None
    """The arguments that pytest took for paths, from the rootdir, where a record says so."""


@dataclass(frozen=True)
class Job:
    """A job, for one combination of its matrix."""

    name: str
    file: str
    calls: tuple[Call, ...]
    matrix: Mapping[str, str] = field(default_factory=dict)
    machine: str = ""
    """The labels and names that hint at its hardware and platform."""
    python: str = ""
    gating: bool = True
    when_changed: tuple[str, ...] = ()
    wired: bool = True
    """False for a script or tox environment that no CI file was seen to call."""
    devices: tuple[Device, ...] | None = None
    """Those that a record saw. Otherwise they are guessed from `machine`."""

    def deserves_step(self, call: Call) -> bool:
        """What only may run tests, in a script that only may be part of CI, is merely listed."""
        return call.has_step and (self.wired or not call.doubt)


class Checkout:
    """The files of a repository, and which of them have been read."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.followed: set[str] = set()
        self.written: dict[Origin, str | None] = {}
        """The text of each call of pytest in them, until some job reaches it."""
        self.expanded: set[str] = set()
        """The variables that shell scripts read."""

    @cached_property
    def files(self) -> list[str]:
        """All but those of other projects and of builds."""
        found: list[str] = []
        for folder, folders, names in os.walk(self.top):
            folders[:] = [] if "pyvenv.cfg" in names else sorted(name for name in folders if name not in _NOT_OURS)
            start = os.path.relpath(folder, self.top).replace(os.sep, "/")
            found += (posixpath.normpath(f"{start}/{name}") for name in sorted(names))
        return found

    def relative(self, cwd: str, name: str) -> str | None:
        """The path from the top of a file that is in the checkout."""
        try:
            path = (self.top / cwd / name).resolve()
            return path.relative_to(self.top.resolve()).as_posix() if path.is_file() else None
        except (OSError, ValueError, RuntimeError):
            return None

    def read(self, path: str) -> str:
        """Raises ValueError, with a predicate, for a file that cannot be used."""
        self.followed.add(path)
        if (self.top / path).stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"is larger than {MAX_FILE_BYTES // 10**6} MB, the limit")
        return (self.top / path).read_text(encoding="utf-8-sig", errors="replace")

    def matching(self, cwd: str, pattern: str) -> list[str]:
        """The files of the checkout that a shell's glob names."""
        names = sorted(glob.glob(pattern, root_dir=self.top / cwd))
        return [path for name in names if (path := self.relative(cwd, name))]

    def peek(self, path: str) -> str:
        """A file's start, without counting it as followed."""
        with open(self.top / path, encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(MAX_FILE_BYTES)

    def glob(self, *patterns: str) -> list[str]:
        found = {path for pattern in patterns for path in self.top.glob(pattern) if path.is_file()}
        return sorted(path.relative_to(self.top).as_posix() for path in found)


def unreadable(path: str, error: Exception) -> Call:
    """Stands for whatever tests a file that could not be read may run."""
    return Call(Origin(path), "", (".",), doubt=f"the file {error}")


def shown(text: str) -> str:
    return " ".join(text.replace(UNKNOWN, "…").replace("\\\n", " ").split())
