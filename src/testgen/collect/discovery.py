"""Finds the files that pytest would try to collect. `collect_ignore` needs the evaluator, and is applied later."""

from __future__ import annotations

import glob
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from testgen.config.filters import split_arguments
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.project.files import Files
from testgen.project.imports import join

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Candidate(NamedTuple):
    path: str
    start: str
    """The argument that led to it. pytest ignores nothing down to that point."""

    def __str__(self) -> str:
        return self.path


def default_paths(settings: Settings) -> list[str]:
    """What a bare `pytest` in the working folder collects."""
    if settings.cwd != settings.rootdir:
        return [settings.relative(".")]
    patterns = [pattern.replace("\\", "/") for pattern in settings.pytest.testpaths]
    found = [path for p in patterns for path in sorted(glob.iglob(p, root_dir=settings.rootdir, recursive=True))]
    return [settings.relative(path) for path in found] or ["."]


def discover(settings: Settings, files: Files, paths: Sequence[str], patterns: Sequence[str] = ()) -> list[Candidate]:
    """`patterns` stand in for pytest's `python_files`."""
    filters = split_arguments(settings.pytest.addopts)[0]
    ignored = [*map(glob.escape, filters.ignore), *filters.ignore_glob]
    python_files = settings.pytest.python_files
    excluded = _exclusions(settings.options.exclude)

    def walk(folder: str, inside: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(settings.rootdir / folder)
        if any(outer == real or outer.startswith(real + os.sep) for outer in inside):
            return
        for name in sorted(files.names(folder), key=lambda name: name != "__init__.py"):
            path = name if folder == "." else f"{folder}/{name}"
            if any(fnmatchcase(path, pattern) for pattern in ignored) or (excluded and excluded.match_file(path)):
                continue
            is_wanted = matches(patterns, path) if patterns else name.endswith(".py") and matches(python_files, path)
            if is_wanted and files.kind(path) == "file":
                yield path
            elif _may_enter(settings, files, path):
                yield from walk(path, (*inside, real))

    found: dict[str, Candidate] = {}
    for argument in paths:
        start = join(argument.partition("::")[0])
        kind = files.kind(start)
        if kind is None:
            raise UserError(f"{start}: no such file or folder")
        for path in walk(start, ()) if kind == "folder" else [start] * start.endswith(".py"):
            if path not in found or len(start) > len(found[path].start):
                found[path] = Candidate(path, start)
    return list(found.values())


def matches(patterns: Iterable[str], path: str) -> bool:
    """pytest's patterns match a name, unless they have a slash."""
    name = posixpath.basename(path)
    return any(fnmatchcase(f"/{path}", f"*/{p}") if "/" in p else fnmatchcase(name, p) for p in patterns)


def _may_enter(settings: Settings, files: Files, path: str) -> bool:
    if matches(settings.pytest.norecursedirs, path) or files.kind(path) != "folder":
        return False
    if path.startswith("bazel-") and os.path.islink(settings.rootdir / path):  # these mirror the whole workspace
        return False
    return not {"pyvenv.cfg", "conda-meta"}.intersection(files.names(path))


def _exclusions(patterns: Sequence[str]) -> GitIgnoreSpec | None:
    if not patterns:
        return None
    import pathspec

    return pathspec.GitIgnoreSpec.from_lines(patterns)
