"""Which of a file's dependencies its rule declares."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from testgen.analysis.file_dependencies import FileDependencies, file_dependencies
from testgen.config.settings import Settings
from testgen.emit.bazel.pip_labels import spelled_out
from testgen.emit.bazel.plugins import files_by_convention
from testgen.emit.bazel.workspace import BAZEL_FILES, Workspace, folders_of
from testgen.index.store import index_all
from testgen.index.tables import ModuleIndex, all_imports
from testgen.model import Suite
from testgen.plan.description import manifest_path
from testgen.plan.durations import durations_path
from testgen.project.files import Files
from testgen.project.imports import join


class Inputs(NamedTuple):
    files: dict[str, FileDependencies]
    indexes: dict[str, ModuleIndex]
    """Those of the test files, and of the files that import third-party packages."""


def declared_inputs(settings: Settings, workspace: Workspace, suite: Suite) -> Inputs:
    """Without what is outside the workspace, and without the files whose every change would rerun every test."""

    def inside(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(path for path in paths if workspace.has(join(workspace.rootdir, path)))

    found = file_dependencies(settings, suite)
    read = {*(file.path for file in suite.files), *(path for path, file in found.items() if file.external)}
    reader = Files(settings.rootdir)
    indexes = index_all(settings, {path: reader.read(path) or b"" for path in sorted(read)})
    for path, index in indexes.items():
        dotted = (".".join((each.origin, *each.names)) for each in all_imports(index))
        found[path] = found[path]._replace(external=spelled_out(found[path].external, dotted))
    for file in suite.files:
        conventional = files_by_convention(settings, file, indexes[file.path])
        found[file.path] = found[file.path]._replace(data=tuple(sorted({*found[file.path].data, *conventional})))
    if root := found.get("conftest.py"):
        conftest = settings.options.conftest
        lists = (path for paths in conftest.exclusion_files.values() for path in paths)
        found["conftest.py"] = root._replace(data=(*root.data, *conftest.script_files, *lists))
    suite_wide = {manifest_path(settings), durations_path(settings)}
    named = {path: settings.rootdir / path for path in inside({path for file in found.values() for path in file.data})}
    data = {path for path, file in named.items() if file not in suite_wide and file.name not in BAZEL_FILES}
    data = {path for path in data - _ignored_by_git(settings, data) if named[path].is_file()}
    files = {
        path: found[path]._replace(
            imports=inside(found[path].imports),
            plugins=inside(found[path].plugins),
            data=tuple(each for each in found[path].data if each in data),
        )
        for path in inside(found)
    }
    return Inputs(files, indexes)


def _ignored_by_git(settings: Settings, paths: Iterable[str]) -> set[str]:
    """Downloads and a test's own outputs differ between checkouts, and BUILD files must not."""
    if not (settings.top / ".git").exists():
        return set()
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", str(settings.top)]
    listed = subprocess.run(command, cwd=settings.rootdir, capture_output=True).stdout
    ignored = {os.fsdecode(name).rstrip("/") for name in listed.split(b"\0")}
    return {path for path in paths if not ignored.isdisjoint((path, *folders_of(path)))}
