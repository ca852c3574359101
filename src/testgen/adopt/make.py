"""The shell commands that a call of make runs, found without running it: even `make -n` executes `$(shell ...)`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from testgen.adopt.jobs import UNKNOWN, Checkout, Origin
from testgen.adopt.make_variables import ASSIGNMENT, Variables

FILES = ("GNUmakefile", "makefile", "Makefile")

_RULE = re.compile(r"([^:=]+?)\s*&?::?(.*)", re.DOTALL)
_CONDITIONAL = re.compile(r"(else\s+)?(ifn?eq|ifn?def)\s*(.*)")
_WITH_VALUE = ("-C", "--directory", "-f", "--file", "--makefile", "-I", "-o", "-W")
_DRY = {"-n", "--dry-run", "--just-print", "--recon", "-q", "-t", "--version", "--help"}


class Command(NamedTuple):
    origin: Origin
    text: str
    env: dict[str, str]


class Invocation(NamedTuple):
    cwd: str
    files: Sequence[str]
    """The names under which to look for the makefile."""
    goals: list[str]
    overrides: dict[str, str]


@dataclass
class _Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[tuple[Origin, str]] = field(default_factory=list)
    assignments: list[re.Match[str]] = field(default_factory=list)
    """Those that hold only for this target and its prerequisites."""


def invocation(cwd: str, arguments: Sequence[str], env: Mapping[str, str]) -> Invocation | None:
    """None if make would run nothing."""
    if _DRY.intersection(arguments):
        return None
    files: Sequence[str] = FILES
    goals = []
    overrides = {name: env[name] for name in env.get("MAKEOVERRIDES", "").split() if name in env}
    pending = list(arguments)
    while pending:
        word = pending.pop(0)
        option, _, value = word.partition("=")
        if word in _WITH_VALUE or (word in ("-j", "-l") and pending and re.fullmatch(rf"[\d{UNKNOWN}]+", pending[0])):
            value = pending.pop(0) if pending else ""
        elif word[:2] in ("-C", "-f"):
            option, value = word[:2], word[2:]
        if option in ("-C", "--directory"):
            cwd = posixpath.normpath(posixpath.join(cwd, value))
        elif option in ("-f", "--file", "--makefile"):
            files = [value]
        elif "=" in word and not word.startswith("-"):
            overrides[option.removesuffix(":")] = value
        elif not word.startswith("-"):
            goals.append(word)
    return Invocation(cwd, files, goals, overrides)


class Makefile:
    """Raises ValueError, with a predicate, where it cannot be followed."""

    def __init__(self, checkout: Checkout, path: str, call: Invocation, env: Mapping[str, str]) -> None:
        self._checkout, self._cwd = checkout, call.cwd
        self._variables = Variables.started(call.cwd, env, call.overrides, checkout.expanded)
        self._rules: dict[str, _Rule] = {}
        self._paths: list[str] = []
        self._read(path)

    def commands(self, goals: Sequence[str]) -> Iterator[Command]:
        first = next((name for name in self._rules if not name.startswith(".") and "%" not in name), "")
        made: set[str] = set()
        for goal in goals or [self._variables.expand("$(.DEFAULT_GOAL)") or first]:
            yield from self._make(goal, self._variables, made)

    def knows(self, goal: str) -> bool:
        return self._rule_for(goal)[0] is not None

    def _make(self, target: str, variables: Variables, made: set[str]) -> Iterator[Command]:
        rule, stem = self._rule_for(target)
        if rule is None or target in made:
            return
        made.add(target)
        variables = variables.copy()
        for assignment in rule.assignments:
            variables.assign(assignment)
        prerequisites = [name.replace("%", stem) for name in rule.prerequisites]
        for name in prerequisites:
            if name in self._rules or not self._checkout.relative(self._cwd, name):  # a source file is up to date
                yield from self._make(name, variables, made)
        variables.values |= {"@": target, "*": stem, "<": "".join(prerequisites[:1]), "^": " ".join(prerequisites)}
        # A variable may hold several lines, each of which is a command with a shell of its own.
        lines = [
            (origin, line.lstrip("@-+ \t"))
            for origin, text in rule.recipe
            for line in re.split(r"(?<!\\)\n", variables.expand(text))
        ]
        if ".ONESHELL" in self._rules and lines:
            lines = [(lines[0][0], "\n".join(line for _, line in lines))]
        env = variables.environment() if lines else {}
        yield from (Command(origin, line, env) for origin, line in lines)

    def _rule_for(self, target: str) -> tuple[_Rule | None, str]:
        """With the part of the name that a pattern's `%` stands for."""
        rule = self._rules.get(target)
        if rule is None or not rule.recipe:
            for pattern, general in self._rules.items():
                start, percent, end = pattern.partition("%")
                if percent and general.recipe and target.startswith(start) and target.endswith(end):
                    return general, target[len(start) : len(target) - len(end)]
        return rule, ""

    def _read(self, path: str) -> None:
        if path in self._paths:
            return
        self._paths.append(path)
        self._variables.values["MAKEFILE_LIST"] = " ".join((self._checkout.top / p).as_posix() for p in self._paths)
        current: list[_Rule] = []
        for origin, line, certain in self._active(_logical_lines(path, self._checkout.read(path))):
            if line.startswith("\t") and current:
                for rule in current:
                    rule.recipe.append((origin, line[1:]))
            elif line.strip():
                current = self._statement(origin, line.strip(), certain)

    def _statement(self, origin: Origin, line: str, certain: bool) -> list[_Rule]:
        """The result is the rules to which the next recipe lines belong."""
        variables = self._variables
        keyword, _, rest = line.partition(" ")
        if assignment := ASSIGNMENT.fullmatch(line):
            variables.assign(assignment, certain)
        elif keyword == "export":
            variables.exported |= set(variables.expand(rest).split()) or {"*"}
        elif keyword.lstrip("-s") == "include":
            for name in variables.expand(rest).split():
                for found in self._checkout.matching(self._cwd, name):
                    self._read(found)
        elif written := _RULE.fullmatch(line):
            return self._add_rules(origin, variables.expand(written[1]).split(), written[2].strip())
        return []

    def _add_rules(self, origin: Origin, targets: list[str], rest: str) -> list[_Rule]:
        rules = [self._rules.setdefault(target, _Rule()) for target in targets]
        if ".EXPORT_ALL_VARIABLES" in targets:
            self._variables.exported.add("*")
        assignment = ASSIGNMENT.fullmatch(rest)
        names, semicolon, recipe = rest.partition(";")
        for rule in rules:
            if assignment:
                rule.assignments.append(assignment)
            else:
                rule.prerequisites += self._variables.expand(names).replace("|", " ").split()
                rule.recipe += [(origin, recipe)] if semicolon else []
        return rules

    def _active(self, lines: Iterator[tuple[Origin, str]]) -> Iterator[tuple[Origin, str, bool]]:
        """The lines that conditionals may let through, and whether they surely do."""
        branches: list[list[bool | None]] = []  # for each open conditional, the conditions of its branches so far
        for origin, line in lines:
            word = "" if line.startswith("\t") else line.strip()
            if conditional := _CONDITIONAL.fullmatch(word):
                if not conditional[1] or not branches:
                    branches.append([])
                branches[-1].append(self._variables.holds(conditional[2], conditional[3]))
            elif word == "else" and branches:
                branches[-1].append(True)
            elif word == "endif" and branches:
                branches.pop()
            elif not any(own is False or True in earlier for *earlier, own in branches):
                yield origin, line, not any(None in conditions for conditions in branches)


def _logical_lines(path: str, text: str) -> Iterator[tuple[Origin, str]]:
    """Continued lines are joined, comments are cut, and a `define` becomes one assignment."""
    number = 1
    for found in re.finditer(r"^define[ \t]+([^\s=]+).*\n((?s:.*?))\nendef.*\n?|^((?:.*\\\n)*.*)\n?", text, re.M):
        name, body, line = found.groups()
        if name:
            line = f"{name} = {body}"
        elif line.startswith("\t"):
            line = line.replace("\\\n\t", "\\\n")
        else:
            line = re.sub(r"(?<!\\)#.*", "", re.sub(r"[ \t]*\\\n[ \t]*", " ", line))
        yield Origin(path, number), line
        number += found[0].count("\n")
