"""A Bazel workspace: its packages, and the rules that people wrote in it. Paths are POSIX, from its root."""

from __future__ import annotations

import ast
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from testgen.config.filters import contains, expand
from testgen.config.settings import Settings
from testgen.config.tables import read_text
from testgen.emit.bazel.build_file import BuildFile, calls, merged, parse, read_build_file, strings, variables_of
from testgen.emit.bazel.starlark import Call
from testgen.errors import UserError

_BOUNDARIES = ("MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE")
_BUILD_NAMES = ("BUILD.bazel", "BUILD")
BAZEL_FILES = (*_BOUNDARIES, *_BUILD_NAMES, "MODULE.bazel.lock")
_FILE_ATTRIBUTES = ("src", "srcs", "main", "hdrs", "data")
_FORBIDDEN = re.compile(r"[:\\\x00-\x1f\x7f\ud800-\udfff]")


class Written(NamedTuple):
    """A rule that a person wrote."""

    function: str
    name: str
    package: str
    sources: frozenset[str]
    files: frozenset[str]
    """Its sources and its data."""


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.root = find_workspace(settings)
        if not settings.rootdir.is_relative_to(self.root):
            raise UserError(
                f"pytest's rootdir, {settings.rootdir}, is outside the Bazel workspace {self.root};"
                " give the workspace a pytest.ini of its own"
            )
        self.rootdir = settings.rootdir.relative_to(self.root).as_posix()
        ignore_file = self.root / ".bazelignore"
        lines = map(str.strip, read_text(ignore_file).splitlines()) if ignore_file.is_file() else ()
        self.outside = [posixpath.normpath(line) for line in lines if line and not line.startswith("#")]
        """Folders that are not part of it: those that it ignores, Bazel's own links, and other workspaces."""
        self._ignored = _ignored_directories(self.root / "REPO.bazel")
        self._test_macro = settings.options.bazel.test_macro
        self.build_files = dict(self._find_build_files())
        """By package. The root's is `.`."""
        self.written = [rule for package, file in self.build_files.items() for rule in self._rules(package, file)]
        # A BUILD file in a folder would take that folder's files away from the rule above that lists them.
        self._claimed = {
            folder
            for rule in self.written
            for path in rule.files
            for folder in folders_of(path)
            if contains(rule.package, folder) and folder != rule.package
        }

    def has(self, path: str) -> bool:
        return not any(contains(folder, path) for folder in ("..", *self.outside))

    def may_add_package(self, folder: str) -> bool:
        """Bazel takes a space in a file's name, but cannot start a test in a package that has one."""
        return folder not in self._claimed and bool(re.fullmatch(r"[\w./+-]+", folder, re.ASCII))

    def is_own(self, package: str) -> bool:
        """Outside the rootdir, generated rules may be another project's."""
        return contains(self.rootdir, package)

    def is_closed(self, package: str) -> bool:
        return package in self.build_files and not self.build_files[package].managed

    def build_file(self, package: str) -> BuildFile:
        return self.build_files.get(package) or BuildFile(self.root / package / _BUILD_NAMES[0])

    def merged(self, file: BuildFile, rules: Sequence[Call]) -> str | None:
        return merged(file, rules, self._test_macro)

    def generated_sources(self) -> list[str]:
        """The files of this project that have a generated rule now, relative to the rootdir."""
        found = (f"{package}/{name}" for package, file in self.build_files.items() for name in file.sources)
        paths = (posixpath.normpath(path.replace("/:", "/")) for path in found)
        own = (path for path in paths if contains(self.rootdir, path) and (self.root / path).is_file())
        return [posixpath.relpath(path, self.rootdir) for path in own]

    def _find_build_files(self) -> Iterator[tuple[str, BuildFile]]:
        for parent, folders, names in os.walk(self.root):
            here = Path(parent).relative_to(self.root)
            for folder in sorted(folders):
                path = Path(parent, folder)
                is_ignored = any(_matches(pattern.split("/"), (here / folder).parts) for pattern in self._ignored)
                if (
                    is_ignored
                    or (path.is_symlink() and folder.startswith("bazel-"))
                    or _is_boundary(path, "pyvenv.cfg")
                ):
                    self.outside.append((here / folder).as_posix())
            folders[:] = sorted(name for name in folders if name != ".git" and self.has((here / name).as_posix()))
            if name := next((name for name in _BUILD_NAMES if name in names), None):
                yield here.as_posix(), read_build_file(Path(parent, name))

    def _rules(self, package: str, file: BuildFile) -> Iterator[Written]:
        tree = parse(file.text, file.path)
        variables = variables_of(tree)
        # In `[my_test(srcs = [file]) for file in FILES]`, the one rule stands for them all.
        loops = (node for node in ast.walk(tree) if isinstance(node, ast.comprehension))
        by_line = sorted(loops, key=lambda loop: loop.iter.lineno)
        for function, call in calls(tree):
            around = [loop for loop in by_line if loop.iter.lineno >= (call.end_lineno or 0)][:1]
            variables |= {ast.unparse(loop.target): loop.iter for loop in around}
            given = {word.arg: word.value for word in call.keywords}
            if function == "exports_files" and call.args:
                given["srcs"] = call.args[0]
            files = {key: self._files(package, given[key], variables) for key in _FILE_ATTRIBUTES if key in given}
            name = given.get("name")
            if "test" in function and isinstance(name, ast.Constant) and files.keys() <= {"data"}:
                files["srcs"] = self._files(
                    package, ast.Constant(str(name.value) + ".py"), {}
                )  # a macro's usual default
            if name or files:
                sources = frozenset().union(*(paths for key, paths in files.items() if key != "data"))
                text = str(name.value) if isinstance(name, ast.Constant) else ""
                yield Written(function, text, package, sources, sources.union(*files.values()))

    def _files(self, package: str, node: ast.AST, variables: dict[str, ast.expr]) -> set[str]:
        """The files that an expression of lists, variables and globs names."""
        if isinstance(node, ast.Name) and node.id in variables:
            return self._files(package, variables[node.id], {k: v for k, v in variables.items() if k != node.id})
        if isinstance(node, ast.Constant):
            path = posixpath.normpath(f"{package}/{str(node.value).removeprefix(':')}")
            return {path} if os.path.isfile(self.root / path) else set()
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "glob":
            given = dict(zip(("include", "exclude"), node.args, strict=False)) | {w.arg: w.value for w in node.keywords}
            include, exclude = (self._glob(package, given.get(key)) for key in ("include", "exclude"))
            return include - exclude
        return set().union(*(self._files(package, child, variables) for child in ast.iter_child_nodes(node)))

    def _glob(self, package: str, patterns: ast.expr | None) -> set[str]:
        """As in Bazel, it stops at other packages."""
        matches = (
            match for pattern in strings(patterns or ast.Pass()) for match in expand(self.root / package, pattern)
        )
        return {
            path
            for path in (posixpath.normpath(f"{package}/{match}") for match in matches)
            if next((folder for folder in folders_of(path) if folder in self.build_files), None) == package
        }


def find_workspace(settings: Settings) -> Path:
    """The one that Bazel would use in the working folder or, if there is none yet, the top of the checkout."""
    return next(filter(_is_boundary, (settings.cwd, *settings.cwd.parents)), settings.top)


def folders_of(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first."""
    while path != ".":
        yield (path := posixpath.dirname(path) or ".")


def check_name(path: str) -> None:
    if found := _FORBIDDEN.search(path):
        cause = f"a label cannot hold {found[0]!a}" if found[0].isascii() else "it is not UTF-8"
    elif path.startswith("external/") or any(not part.strip(".") for part in path.split("/")):
        cause = "Bazel reserves the name of its folder"
    else:
        return
    raise UserError(f"Bazel cannot take the file {path!r}: {cause}. Rename it or, if it is a test, `exclude` it")


def _ignored_directories(file: Path) -> list[str]:
    tree = parse(read_text(file) if file.is_file() else "", file)
    variables = variables_of(tree)
    given = [node for function, call in calls(tree) if function == "ignore_directories" for node in ast.walk(call)]
    values = [variables.get(node.id, node) if isinstance(node, ast.Name) else node for node in given]
    return sorted({pattern for value in values for pattern in strings(value)})


def _matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """As Bazel's `glob`: `**` is any number of folders, and `*` is within one name."""
    if not pattern:
        return not parts
    if pattern[0] == "**":
        return any(_matches(pattern[1:], parts[start:]) for start in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], pattern[0].replace("[", "[[]")) and _matches(pattern[1:], parts[1:])


def _is_boundary(folder: Path, *others: str) -> bool:
    return any(os.path.isfile(folder / name) for name in (*_BOUNDARIES, *others))
