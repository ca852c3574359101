"""A shell's variables and working folder, and what is left of them after a branch on an unknown condition."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from testgen.adopt.jobs import UNKNOWN, Origin
from testgen.adopt.options import is_noise

if TYPE_CHECKING:
    from tree_sitter import Node

Array = tuple[str, ...]


@dataclass
class State:
    """Every variable is an array, as in bash. An empty one is unset; a missing one may come from outside."""

    cwd: str
    variables: dict[str, Array] = field(default_factory=dict)
    exported: frozenset[str] = frozenset()
    functions: dict[str, tuple[Node, Origin]] = field(default_factory=dict)
    folders: Array = ()
    """Those that `popd` returns to."""
    exports_all: bool = False
    """`set -a` is on."""

    @classmethod
    def started(cls, cwd: str, env: Mapping[str, str]) -> State:
        return cls(cwd, {name: (value,) for name, value in env.items()}, frozenset(env))

    @property
    def env(self) -> dict[str, str]:
        return {name: self.variables[name][0] for name in sorted(self.exported) if self.variables.get(name)}

    def copy(self) -> State:
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def get(self, name: str) -> Array | None:
        if name.isdecimal() and name != "0":
            return self.variables.get("@", ())[int(name) - 1 :][:1]
        if name == "#":
            return (str(len(self.variables.get("@", ()))),)
        if name == "PWD":
            return (self.cwd,)
        return self.variables.get("@" if name == "*" else name, () if name in "@*" else None)


def merge(one: State, other: State) -> State:
    """What holds whichever of two branches was taken."""
    names = {**one.variables, **other.variables}
    return State(
        one.cwd if one.cwd == other.cwd else UNKNOWN,
        {name: _either(one.variables.get(name, ()), other.variables.get(name, ())) for name in names},
        one.exported | other.exported,
        {**one.functions, **other.functions},
        one.folders,
        one.exports_all or other.exports_all,
    )


def _either(one: Array, other: Array) -> Array:
    """Lists of arguments often differ only in options at their end, so keep the words that they start with."""
    if one == other:
        return one
    if len(one) <= 1 and len(other) <= 1:
        return (" ".join(_shared("".join(one).split(), "".join(other).split())),)
    return tuple(_shared(list(one), list(other)))


def _shared(one: list[str], other: list[str]) -> list[str]:
    start = [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]
    ends = [words[len(start) :] for words in (one, other) if words[len(start) :]]
    if all(map(is_noise, ends)):
        return start
    return [*start, f"-{UNKNOWN}" if all(end[0].startswith("-") for end in ends) else UNKNOWN]
