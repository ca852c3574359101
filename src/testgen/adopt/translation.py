"""Turns a pytest call into the keys of a step. What is not known makes the step select more, never less."""

from __future__ import annotations

import os
import posixpath
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache, partial
from typing import NamedTuple

from testgen.adopt.jobs import UNKNOWN, WORKSPACE, Call, shown
from testgen.adopt.options import only_asks, sort_arguments
from testgen.config.arguments import module_path
from testgen.config.expressions import parse
from testgen.config.filters import Filters, contains, default_paths, expand, normalise, split_arguments
from testgen.config.settings import Settings


class Translation(NamedTuple):
    call: Call
    filters: Filters
    """Only what the call itself says."""
    options: tuple[tuple[str, ...], ...]
    env: dict[str, str]
    doubts: tuple[str, ...]
    """With none, the translation is exact."""

    @property
    def lane(self) -> str | None:
        """The lane, or lane and step, that the call asks for by name."""
        named = (" ".join(option).replace("=", " ", 1).partition(" ") for option in self.options)
        return next((value for name, _, value in named if name == "--testgen-lane"), None)

    @property
    def args(self) -> tuple[str, ...]:
        filters = self.filters
        return (
            *(word for option in self.options for word in option),
            *(f"--ignore-glob={pattern}" for pattern in filters.ignore_glob),
            *(f"--deselect={prefix}" for prefix in filters.deselect),
            *(("-m", "") if filters.select == "" else ()),
            *(("-k", "") if filters.keyword == "" else ()),
        )


def translator(settings: Settings) -> Callable[[Call], Translation | None]:
    """It remembers its answers, since the combinations and events of a job make the same calls over and over."""
    return cache(partial(_translate, settings, cache(partial(holds_tests, settings))))


def _translate(settings: Settings, has_tests: Callable[[str], bool], call: Call) -> Translation | None:
    """None for a call that runs no test of this rootdir."""
    env = dict(call.env)
    try:
        added = [word for word in shlex.split(env.get("PYTEST_ADDOPTS", "")) if word.strip("-") != UNKNOWN]
    except ValueError:
        added = []
    if only_asks(call.arguments):
        return None
    reader = _Reader(settings, (settings.top / call.cwd).as_posix(), [call.doubt] if call.doubt else [])
    given, others = split_arguments([*added, *call.arguments])
    is_path = has_tests if call.paths is None else call.paths.__contains__
    arguments = sort_arguments(others, lambda word: bool((path := reader.relative(word)) and is_path(path)))
    reader.doubts += arguments.doubts
    pyargs = "--pyargs" in (*settings.pytest.addopts, *others)
    words = [_module_path(settings, word) if pyargs else word for word in arguments.paths]
    paths = tuple(dict.fromkeys(path for word in words or ["."] for path in reader.path(word)))
    if not paths:
        return None
    if not words and reader.relative(".") == ".":
        paths = ()
    starts = paths or default_paths(settings)
    ignored = (path for path in map(reader.relative, reader.known("--ignore", given.ignore)) if path)
    filters = Filters(
        paths=paths,
        ignore=tuple(dict.fromkeys(path for path in ignored if reader.is_below(path, starts))),
        ignore_glob=tuple(filter(None, map(reader.relative, reader.known("--ignore-glob", given.ignore_glob)))),
        deselect=tuple(reader.known("--deselect", given.deselect)),
        select=reader.expression("-m", given.select),
        keyword=reader.expression("-k", given.keyword),
    )
    local = (UNKNOWN, settings.top.as_posix(), WORKSPACE)
    env = {k: v for k, v in env.items() if not any(part in k + v for part in local)}
    options = tuple(tuple(word.replace(f"{settings.rootdir.as_posix()}/", "") for word in o) for o in arguments.options)
    return Translation(call, filters, options, env, tuple(dict.fromkeys(reader.doubts)))


def holds_tests(settings: Settings, path: str) -> bool:
    """Whether a path from the rootdir is a Python file, a node id, or a folder with a test file."""
    if path.partition("::")[0].endswith(".py"):
        return True
    folders = (folder for match in expand(settings.rootdir, path) for folder in os.walk(settings.rootdir / match))
    return any(fnmatch(name, p) for _, _, names in folders for name in names for p in settings.pytest.python_files)


def _module_path(settings: Settings, module: str) -> str:
    """Where in the repository a `--pyargs` name is, or the word itself."""
    path = module_path(settings.rootdir, module, (*settings.pytest.pythonpath, *settings.options.source_roots))
    return f"{settings.rootdir.as_posix()}/{path}" if path else module


@dataclass
class _Reader:
    settings: Settings
    cwd: str
    doubts: list[str] = field(default_factory=list)

    def relative(self, word: str) -> str | None:
        """A path or node id as it is from the rootdir, or None if it is not under it."""
        path, separator, rest = normalise(word).partition("::")
        path = posixpath.relpath(posixpath.join(self.cwd, path), self.settings.rootdir.as_posix())
        return None if contains("..", path) else path + separator + rest

    def is_below(self, path: str, starts: tuple[str, ...]) -> bool:
        """Whether ignoring this path does anything."""
        exists = os.path.exists(self.settings.rootdir / path)
        return exists and any(start != path and contains(start, path) for start in starts)

    def path(self, word: str) -> Iterator[str]:
        root, path = self.settings.rootdir, self.relative(word)
        absolute = posixpath.normpath(posixpath.join(self.cwd, word.partition("::")[0]))
        if path is None and contains(absolute, root.as_posix()):
            yield "."
        elif path is None and contains(self.settings.top.as_posix(), absolute) and os.path.exists(absolute):
            return
        elif path is not None and UNKNOWN not in path and expand(root, path):
            yield path
        else:
            where = "its working folder" if word == "." or UNKNOWN in self.cwd else repr(shown(word))
            fault = "known only when CI runs" if UNKNOWN in self.cwd + word else "not in the repository"
            self.doubts.append(f"{where} is {fault}")
            path = (path or ".").partition("::")[0]
            while path and (UNKNOWN in path or not expand(root, path)):
                path = posixpath.dirname(path)
            yield path or "."

    def known(self, option: str, values: tuple[str, ...]) -> list[str]:
        if any(UNKNOWN in value for value in values):
            self.doubts.append(f"a value of {option} is known only when CI runs")
        return [value for value in values if UNKNOWN not in self.cwd + value]

    def expression(self, option: str, text: str | None) -> str | None:
        """One that cannot be read still overrides that of `addopts`, so it becomes the empty one."""
        if text is None:
            return None
        try:
            parse("".join(self.known(option, (text,))), keywords=option == "-k")
        except ValueError as error:
            self.doubts.append(str(error))
        else:
            if UNKNOWN not in text and text.strip():
                return " ".join(text.split())
        defaults, _ = split_arguments(self.settings.pytest.addopts)
        return "" if (defaults.select if option == "-m" else defaults.keyword) else None
