"""Sees through wrappers, such as `timeout 60 coverage run -m`, to what a command really starts."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from testgen.adopt.jobs import UNKNOWN

_INERT = re.compile(
    r"echo|printf|cat|[ef]?grep|sed|awk|ls|cp|mv|rm|ln|mkdir|touch|chmod|chown|tee|head|tail|which|type|hash|git|gh|"
    r"dirname|basename|realpath|readlink|stat|wc|sort|cut|tr|"
    r"curl|wget|tar|zip|diff|pkill|pgrep|shellcheck|ruff|black|flake8|pylint|mypy|pip[\d.]*|apt(-get)?|brew|yum|dnf"
)
"""Programs that never start their arguments."""
_INSTALLS = {"install", "uninstall", "add", "remove", "create", "update", "upgrade", "sync", "show", "inject"}
_NAMING_OPTIONS = {"--with", "--from", "--group", "--extra", "--name", "--environment", "-n", "-e", "-j", "--jobs"}
_SHELLS = {"bash", "sh", "zsh", "dash"}
_TASK_RUNNERS = {"make", "just", "task", "invoke", "inv", "spin", "hatch", "pixi", "pdm", "poe", "rye", "bazel"}
_ABOUT_TESTS = re.compile(r"(?<![a-z])(py|unit|run)?tests?(?![a-z])|^(check|cov|coverage|ci)$")
_ASSIGNMENT = re.compile(r"([A-Z_][A-Z\d_]*)=(.*)", re.DOTALL)


class Kind(Enum):
    PYTEST = auto()
    TESTGEN = auto()
    TOX = auto()
    CIBUILDWHEEL = auto()
    SHELL = auto()
    """Its first argument is a script's text."""
    SCRIPT = auto()
    """Its first argument may be a script's path."""
    PYTHON = auto()
    """Its first argument is a Python file."""
    OPAQUE = auto()
    """It probably runs tests, in a way that is not followed."""


class Program(NamedTuple):
    kind: Kind
    arguments: Sequence[str]
    env: dict[str, str]


def identify(words: Sequence[str]) -> list[Program]:
    """What the command may start, outermost first. Whether a script is in the repository is the caller's to see."""
    found: list[Program] = []
    env: dict[str, str] = {}
    for position, word in enumerate(words):
        name, before, rest = posixpath.basename(word).removesuffix(".exe"), words[:position], words[position + 1 :]
        if _INERT.fullmatch(name) or word in _INSTALLS or list(words[:2]) == ["command", "-v"]:
            break
        if assignment := _ASSIGNMENT.fullmatch(word):
            env[assignment[1]] = assignment[2]
        elif before and before[-1] in _NAMING_OPTIONS and not _SHELLS.intersection(before):
            continue
        elif name in ("pytest", "py.test", "-mpytest"):
            piped = [UNKNOWN] if {"xargs", "parallel", "find"}.intersection(before) else []
            return [*found, Program(Kind.PYTEST, [*rest, *piped], env)]
        elif name in ("tox", "testgen", "cibuildwheel"):
            return [*found, Program(Kind[name.upper()], rest, env)]
        elif re.fullmatch(r"-[a-z]*c", word) and _SHELLS.intersection(map(posixpath.basename, before)) and rest:
            return [*found, Program(Kind.SHELL, rest, env)]
        elif name in ("nox", "unittest") or (name in _TASK_RUNNERS and _names_test_task(rest)):
            return [*found, Program(Kind.OPAQUE, [name, *rest], env)]
        elif name.endswith(".py"):
            found.append(Program(Kind.PYTHON, [word, *rest], dict(env)))
        elif name.endswith((".sh", ".bash")) or _SHELLS.intersection(before) or ("/" in word and not before):
            found.append(Program(Kind.SCRIPT, [word, *rest], dict(env)))
    return found


def is_about_tests(name: str) -> bool:
    return bool(_ABOUT_TESTS.search(name))


def _names_test_task(words: Sequence[str]) -> bool:
    tasks = [word for option, word in zip(["", *words], words, strict=False) if option not in _NAMING_OPTIONS]
    runs_a_program = any(word in ("pytest", "bash", "sh", "python", *_INSTALLS) for word in words)
    return not runs_a_program and any(task == UNKNOWN or is_about_tests(task) for task in tasks if task[:1] != "-")
