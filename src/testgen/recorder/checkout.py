"""The state of the checkout that a run started in, and which of its files a path or a module is."""

from __future__ import annotations

import os
import posixpath
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from testgen.records.runs import content_digest

_INSTALLED = ("site-packages", "dist-packages")


class Checkout:
    """Results are relative to the rootdir."""

    def __init__(self, root: Path, top: Path) -> None:
        self.root = root
        self._top = top
        self._prefixes = tuple({f"{top}{os.sep}", f"{top.resolve()}{os.sep}"})
        self._up = Path(os.path.relpath(root, top)).as_posix()
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        # An environment that git does not ignore is still no part of the project.
        self._files = {name for name in listed or self._walked() if not any(part in name for part in _INSTALLED)}

    def commit(self) -> str:
        return "".join(self._git("rev-parse", "--verify", "--quiet", "HEAD")).strip()

    def edited(self) -> dict[str, str | None]:
        changed = self._git("diff", "--name-only", "--no-renames", "-z", "HEAD", "--")
        untracked = self._git("ls-files", "-z", "--others", "--exclude-standard")
        names = sorted({*changed, *self._files.intersection(untracked)})
        return {self._from_root(name): _digest_of(self._top / name) for name in names if "__pycache__" not in name}

    def file_at(self, path: str) -> str | None:
        name = self._from_top(path)
        return self._from_root(name) if name in self._files else None

    def folder_at(self, path: str) -> str | None:
        name = self._from_top(os.path.join(path, "."))
        return self._from_root(name) if name in self._folders else None

    def sources_of(self, filename: str) -> list[str]:
        """The file that some code was loaded from or, if that is an installed copy, those that it can be a copy of."""
        if own := self.file_at(filename):
            return [own]
        if filename.startswith(os.path.dirname(os.__file__)) and not any(part in filename for part in _INSTALLED):
            return []
        entries = [entry for entry in sys.path if entry and filename.startswith(entry + os.sep)]
        module = filename[max(map(len, entries), default=len(filename)) :].replace(os.sep, "/")
        namesakes = self._by_name.get(posixpath.basename(module), ())
        return [self._from_root(name) for name in namesakes if f"/{name}".endswith(module)]

    def _from_top(self, path: str) -> str:
        """It is empty for a path outside the checkout."""
        absolute = os.path.abspath(path) + os.sep
        for prefix in self._prefixes:
            if absolute.startswith(prefix):
                return absolute[len(prefix) : -1].replace(os.sep, "/") or "."
        return ""

    def _from_root(self, name: str) -> str:
        return name if self._up == "." else posixpath.relpath(f"/{name}", f"/{self._up}")

    @cached_property
    def _folders(self) -> set[str]:
        folders = {"."}
        for name in self._files:
            while (name := posixpath.dirname(name)) and name not in folders:
                folders.add(name)
        return folders

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in sorted(name for name in self._files if name.endswith(".py")):
            names.setdefault(posixpath.basename(name), []).append(name)
        return names

    def _git(self, *arguments: str) -> list[str]:
        """Nothing outside a checkout, or where there is no git."""
        try:
            done = subprocess.run(["git", *arguments], cwd=self._top, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return []
        return [name for name in os.fsdecode(done.stdout).split("\0") if name]

    def _walked(self) -> list[str]:
        found = []
        for folder, subfolders, names in os.walk(self._top):
            subfolders[:] = [name for name in subfolders if name[0] != "." and name not in (*_INSTALLED, "__pycache__")]
            found += [self._from_top(os.path.join(folder, name)) for name in names]
        return found


def _digest_of(file: Path) -> str | None:
    return content_digest(file.read_bytes()) if file.is_file() and os.access(file, os.R_OK) else None
