"""Sees through wrappers, such as `timeout 60 coverage run -m`, to what a command really starts."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from testgen.adopt.jobs import UNKNOWN
from testgen.adopt.shell.output import found_by
from testgen.config.filters import contains

_INERT = re.compile(
    r"echo|printf|cat|[ef]?grep|sed|awk|ls|cp|mv|rm|ln|mkdir|touch|chmod|chown|tee|head|tail|which|type|hash|git|gh|"
    r"dirname|basename|realpath|readlink|stat|wc|sort|cut|tr|"
    r"curl|wget|tar|zip|diff|pkill|pgrep|shellcheck|ruff|black|flake8|pylint|mypy|pip[\d.]*|apt(-get)?|brew|yum|dnf"
)
"""Programs that never start their arguments."""
_INSTALLS = {"install", "uninstall", "add", "remove", "create", "update", "upgrade", "sync", "show", "inject"}
_NAMING_OPTIONS = {"--with", "--from", "--group", "--extra", "--name", "--environment", "-n", "-e", "-j", "--jobs"}
_SHELLS = {"bash", "sh", "zsh", "dash"}
_TASK_RUNNERS = {"just", "task", "invoke", "inv", "spin", "hatch", "pixi", "pdm", "poe", "rye"}
_ENGINES = {"docker", "podman", "nvidia-docker", "docker-compose"}
_SHELL_TEXT = re.compile(r"(^|[;&|\n]|-m|\brun|=\S*)\s*pytest(\s|$)")
_ABOUT_TESTS = re.compile(r"(?<![a-z])(py|unit|run)?tests?(?![a-z])|^(check|cov|coverage|ci)$")
_ASSIGNMENT = re.compile(r"([A-Z_][A-Z\d_]*)=(.*)", re.DOTALL)


class Kind(Enum):
    PYTEST = auto()
    TESTGEN = auto()
    TOX = auto()
    CIBUILDWHEEL = auto()
    MAKE = auto()
    BAZEL = auto()
    CONTAINER = auto()
    """Its arguments start with `run` or `exec`."""
    SHELL = auto()
    """Its first argument is a script's text."""
    SCRIPT = auto()
    """Its first argument may be a script's path."""
    PYTHON = auto()
    """Its first argument is a Python file."""
    OPAQUE = auto()
    """It probably runs tests, in a way that is not followed."""


_FOLLOWED = {
    "tox": Kind.TOX,
    "testgen": Kind.TESTGEN,
    "cibuildwheel": Kind.CIBUILDWHEEL,
    "make": Kind.MAKE,
    "gmake": Kind.MAKE,
    "bazel": Kind.BAZEL,
    "bazelisk": Kind.BAZEL,
}


class Program(NamedTuple):
    kind: Kind
    arguments: Sequence[str]
    env: dict[str, str]


def identify(words: Sequence[str], inherited: Mapping[str, str]) -> list[Program]:
    """What the command may start, outermost first. Whether a script is in the repository is the caller's to see."""
    found: list[Program] = []
    env = dict(inherited)
    for position, word in enumerate(words):
        name, before, rest = posixpath.basename(word).removesuffix(".exe"), words[:position], words[position + 1 :]
        if _INERT.fullmatch(name) or word in _INSTALLS or list(words[:2]) == ["command", "-v"]:
            break
        if assignment := _ASSIGNMENT.fullmatch(word):
            env[assignment[1]] = assignment[2]
        elif "env" in before and before[-1] in ("-u", "--unset"):
            env.pop(word, None)
        elif before and before[-1] == "env" and word in ("-i", "-", "--ignore-environment"):
            env = {}
        elif before and before[-1] in _NAMING_OPTIONS and not _SHELLS.intersection(before):
            continue
        elif name in ("pytest", "py.test", "-mpytest"):
            return [*found, Program(Kind.PYTEST, _with_piped(before, rest), env)]
        elif name in _FOLLOWED:
            return [*found, Program(_FOLLOWED[name], rest, env)]
        elif word in ("run", "exec") and _ENGINES.intersection(before):
            return [*found, Program(Kind.CONTAINER, [word, *rest], env)]
        elif re.fullmatch(r"-[a-z]*c", word) and _SHELLS.intersection(map(posixpath.basename, before)) and rest:
            return [*found, Program(Kind.SHELL, rest, env)]
        elif name in ("nox", "unittest") or (name in _TASK_RUNNERS and _names_test_task(rest)):
            return [*found, Program(Kind.OPAQUE, [name, *rest], env)]
        elif before and before[-1] == "-c" and "pytest.main(" in word:
            return [*found, Program(Kind.OPAQUE, ["Python", *rest], env)]
        elif before and _SHELL_TEXT.search(word):  # as ssh, su and many a retry helper take a command
            found.append(Program(Kind.SHELL, [word], dict(env)))
        elif name.endswith(".py"):
            found.append(Program(Kind.PYTHON, [word, *rest], dict(env)))
        elif name.endswith((".sh", ".bash")) or _SHELLS.intersection(before) or ("/" in word and not before):
            found.append(Program(Kind.SCRIPT, [word, *rest], dict(env)))
    return found


def _with_piped(before: Sequence[str], rest: Sequence[str]) -> Sequence[str]:
    """pytest's arguments, with what `parallel` or `find -exec` adds. The shell has added the input of `xargs`."""
    if not {"xargs", "parallel", "find"}.intersection(before):
        return rest
    own = [word for word in rest if word not in ("{}", ";", "+", "\\", "\\;")]
    return own if "xargs" in before else [*own, *(found_by(before[1:]) if before[0] == "find" else [UNKNOWN])]


def bazel_folders(arguments: Sequence[str]) -> list[str]:
    """The folders whose tests a call of Bazel may run. Only `test` and `coverage` run any."""
    command, *words = [word for word in arguments if not word.startswith("-")] or [""]
    if (command not in ("test", "coverage") and UNKNOWN not in command) or "--nobuild" in arguments:
        return []
    targets = [word for word in words if word.startswith(("//", ":")) or word.endswith("...")]
    if not targets or any(UNKNOWN in word for word in (command, *words)):
        return ["."]
    folders = {target.partition(":")[0].removesuffix("...").strip("/") or "." for target in targets}
    return sorted(folder for folder in folders if not any(contains(other, folder) for other in folders - {folder}))


def is_about_tests(name: str) -> bool:
    return bool(_ABOUT_TESTS.search(name))


def _names_test_task(words: Sequence[str]) -> bool:
    tasks = [word for option, word in zip(["", *words], words, strict=False) if option not in _NAMING_OPTIONS]
    runs_a_program = any(word in ("pytest", "bash", "sh", "python", *_INSTALLS) for word in words)
    return not runs_a_program and any(task == UNKNOWN or is_about_tests(task) for task in tasks if task[:1] != "-")
