"""The file system as the code sees it: the repository's files can be read, and all others are absent."""

from __future__ import annotations

import posixpath
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from testgen.interpret.containers import List
from testgen.interpret.core import Machine, Model, Thing, Value
from testgen.interpret.events import FileRead
from testgen.interpret.host import from_python, pure
from testgen.interpret.modules import ROOT
from testgen.interpret.operators import ORDER
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, anything, call_if_fitting, expect, unknown
from testgen.project.imports import join

_PURE = {"name", "stem", "suffix", "parts", "parent", "parents", "with_name", "with_suffix", "joinpath", "relative_to",
         "is_relative_to", "as_posix", "match", "is_absolute"}  # fmt: skip


def as_text(m: Machine, value: Value) -> Value:
    value = m.demand(value)
    return str(value.path) if isinstance(value, Path) else value


def _absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join(ROOT, path))


def in_repository(m: Machine, value: Value) -> str | None:
    """The rootdir-relative form of a path, or None if it leads outside."""
    path = expect(as_text(m, value), str)
    relative = posixpath.relpath(_absolute(path), ROOT)
    return (
        relative
        if relative.split("/").count("..") <= m.project.imports.top.count("..") and not path.startswith("~")
        else None
    )


def _kind(m: Machine, value: Value) -> str | None:
    path = in_repository(m, value)
    return path and m.project.files.kind(path)


def _read(m: Machine, value: Value, *args: Value, **keywords: Value) -> Value:
    path = in_repository(m, value)
    if path is None or (data := m.project.files.read(path)) is None:
        return m.fail("FileNotFoundError")
    m.note(FileRead(path))
    return from_python(m, data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))


def _glob(m: Machine, folder: str, pattern: str) -> list[str]:
    """Paths under a folder of the repository, relative to it. Links could loop, so `**` has a depth."""
    found = ["."]
    for part in PurePosixPath(pattern).parts:
        if part != "**":
            found = [
                join(base, name)
                for base in found
                for name in m.project.files.names(join(folder, base))
                if fnmatchcase(name, part)
            ]
        level = found
        for _ in range(8 * (part == "**")):
            m.spend(len(level) * 10)
            names = [
                join(base, name)
                for base in level
                for name in m.project.files.names(join(folder, base))
                if name[0] != "."
            ]
            found = found + (level := [name for name in names if m.project.files.kind(join(folder, name)) == "folder"])
    return found


class Path(Thing):
    __slots__ = ("path",)
    lineage = ("Path", "PurePath", "PathLike")

    def __init__(self, path: PurePosixPath) -> None:
        self.path = path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Path) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def attr(self, m: Machine, name: str) -> Value:
        if name in _METHODS:
            return Builtin(lambda m, *args, **keywords: call_if_fitting(_METHODS[name], m, self, *args, **keywords))
        if name not in _PURE:
            return MISSING if name == "__name__" else UNKNOWN
        found = getattr(self.path, name)
        if not callable(found):
            return tuple(map(Path, found)) if name == "parents" else _wrapped(found)

        def method(m: Machine, *args: Value) -> Value:
            texts = [expect(as_text(m, arg), str) for arg in args]
            try:
                return _wrapped(found(*texts))
            except (ValueError, TypeError, NotImplementedError):
                return m.fail("ValueError")

        return Builtin(method)

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        if op in ORDER and isinstance(other, Path):
            return bool(ORDER[op](self.path, other.path))
        return make_path(m, self, other) if op == "/" else MISSING

    def text(self, m: Machine, conversion: str) -> Value:
        return str(self.path) if conversion == "s" else UNKNOWN

    def matching(self, m: Machine, given: Value, prefix: str = "") -> List:
        folder, pattern = in_repository(m, self), prefix + expect(given, str)
        return List(m, [Path(self.path / name) for name in _glob(m, folder, pattern)] if folder else [anything()])


class Stream(Thing):
    __slots__ = ("content",)

    def __init__(self, content: str) -> None:
        self.content = content

    def attr(self, m: Machine, name: str) -> Value:
        methods: dict[str, Model] = {"read": lambda m: self.content, "readlines": lambda m: List(m, self.elements(m))}
        return Builtin(methods[name]) if name in methods else UNKNOWN

    def elements(self, m: Machine) -> list[Value]:
        return list(self.content.splitlines(keepends=True))


def _wrapped(value: PurePosixPath | Value) -> Value:
    return Path(value) if isinstance(value, PurePosixPath) else value


def make_path(m: Machine, *parts: Value) -> Value:
    texts = [as_text(m, part) for part in parts]
    known = [text for text in texts if type(text) is str]
    return Path(PurePosixPath(*known)) if len(known) == len(texts) else unknown(*texts)


def _open(m: Machine, file: Value, mode: Value = "r", *args: Value, **keywords: Value) -> Value:
    content = _read(m, file) if mode in ("r", "rt") else UNKNOWN
    return Stream(content) if type(content) is str else content


def _on_text(function: Model) -> Model:
    return lambda m, *args: pure(function)(m, *(as_text(m, arg) for arg in args))


def _glob_text(m: Machine, pattern: Value, recursive: Value = False) -> Value:
    relative = in_repository(m, pattern)
    prefix = f"{ROOT}/" if str(as_text(m, pattern)).startswith("/") else ""
    return List(m, [prefix + name for name in _glob(m, ".", relative)] if relative else [])


_METHODS: dict[str, Model] = {
    "exists": lambda m, path: _kind(m, path) is not None,
    "is_file": lambda m, path: _kind(m, path) == "file",
    "is_dir": lambda m, path: _kind(m, path) == "folder",
    "read_text": _read,
    "open": _open,
    "resolve": lambda m, path, strict=False: make_path(m, _absolute(str(path.path))),
    "absolute": lambda m, path: make_path(m, ROOT, path),
    "expanduser": lambda m, path: path,
    "glob": lambda m, path, pattern: path.matching(m, pattern),
    "rglob": lambda m, path, pattern: path.matching(m, pattern, "**/"),
    "iterdir": lambda m, path: path.matching(m, "*"),
}
MODELS: dict[str, Model] = {
    **dict.fromkeys(("pathlib.Path", "pathlib.PurePath", "pathlib.PurePosixPath"), make_path),
    "pathlib.Path.cwd": lambda m: make_path(m, ROOT),
    "builtins.open": _open,
    "os.getcwd": lambda m: ROOT,
    "os.fspath": as_text,
    "os.listdir": lambda m, path: List(
        m, m.project.files.names(folder) if (folder := in_repository(m, path)) else [anything()]
    ),
    "os.access": lambda m, path, mode: _kind(m, path) is not None,
    "glob.glob": _glob_text,
    "fnmatch.fnmatch": _on_text(fnmatchcase),
    "os.path.exists": _METHODS["exists"],
    "os.path.isfile": _METHODS["is_file"],
    "os.path.isdir": _METHODS["is_dir"],
    "os.path.abspath": _on_text(_absolute),
    "os.path.realpath": _on_text(_absolute),
    "os.path.expanduser": as_text,
    "os.path.relpath": _on_text(lambda path, start=".": posixpath.relpath(_absolute(path), _absolute(start))),
    **{
        f"os.path.{n}": _on_text(getattr(posixpath, n))
        for n in ("join", "dirname", "basename", "split", "splitext", "normpath")
    },
}
