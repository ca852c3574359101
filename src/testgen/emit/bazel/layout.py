"""Decides which package each file is in, and hands out names and labels. Paths are relative to the rootdir."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from testgen.emit.bazel.workspace import Workspace, check_name, folders_of
from testgen.project.imports import join


class Label(NamedTuple):
    package: str
    name: str

    def seen_from(self, package: str | None) -> str:
        """Its shortest spelling."""
        if package == self.package:
            return f":{self.name}"
        if self.package == ".":
            return f"//:{self.name}"
        return f"//{self.package}" + ("" if posixpath.basename(self.package) == self.name else f":{self.name}")


class Layout:
    """Each folder of Python files becomes a package, and data belongs to the nearest package above it."""

    def __init__(self, workspace: Workspace, sources: Iterable[str], data: Iterable[str]) -> None:
        self.workspace = workspace
        sources = list(sources)
        found = workspace.build_files.items()
        kept = (package for package, file in found if not workspace.is_own(package) or workspace.merged(file, ()))
        folders = {workspace.rootdir, *(next(folders_of(self.from_root(path))) for path in sources)}
        self._packages = {".", *kept, *filter(workspace.may_add_package, folders)}
        self._taken = {Label(rule.package, rule.name) for rule in workspace.written}
        for path in (*sources, *data):
            check_name(self.from_root(path))
            self._taken.add(self.file(path))
        self.exports: defaultdict[str, set[str]] = defaultdict(set)
        """By package, the files that other packages use."""

    def missing_exports(self, package: str) -> set[str]:
        by_hand = {path for rule in self.workspace.written if rule.function == "exports_files" for path in rule.files}
        return {name for name in self.exports[package] if join(package, name) not in by_hand}

    def from_root(self, path: str) -> str:
        return join(self.workspace.rootdir, path)

    def file(self, path: str) -> Label:
        path = self.from_root(path)
        package = next(folder for folder in folders_of(path) if folder in self._packages)
        return Label(package, posixpath.relpath(path, package))

    def use_file(self, path: str, package: str) -> str:
        """How a rule of this package refers to a file."""
        label = self.file(path)
        if label.package != package:
            self.exports[label.package].add(label.name)
            return label.seen_from(package)
        return f":{label.name}" if label.name.startswith("@") else label.name

    def new_label(self, path: str, suffix: str = "") -> Label:
        """An unused name beside a file. It has no dot or dash, which `testgen_test` keeps for its own targets."""
        package, name = self.file(path)
        stem = re.sub(r"\W", "_", name.removesuffix(".py"), flags=re.ASCII)
        stem = f"{stem.strip('_')}_{suffix}" if suffix else stem
        label, number = Label(package, stem), 1
        while label in self._taken or label.name == "all":
            label = Label(package, f"{stem}_{(number := number + 1)}")
        self._taken.add(label)
        return label
