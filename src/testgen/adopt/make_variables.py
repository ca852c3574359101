"""make's variables, and those of its functions that test targets use. Any other function gives `UNKNOWN`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from testgen.adopt.jobs import UNKNOWN
from testgen.adopt.shell.words import MAX_LENGTH

ASSIGNMENT = re.compile(
    r"(?P<modifiers>((export|override)\s+)*)(?P<name>[\w.-]+)\s*(?P<operator>(:{1,3}|[?+!])?=)\s*(?P<value>.*)",
    re.DOTALL,
)

_MAX_EXPANSIONS = 200_000
_CLOSING = {"(": ")", "{": "}"}


@dataclass
class Variables:
    cwd: str
    values: dict[str, str]
    """Not yet expanded."""
    exported: set[str]
    """With `*` if all are."""
    fixed: frozenset[str]
    """Those that the command line gave, which the makefile cannot change."""
    expanded: set[str]
    """It gets the name of each variable that is read."""
    _expansions: list[int] = field(default_factory=lambda: [0])

    @classmethod
    def started(cls, cwd: str, env: Mapping[str, str], overrides: Mapping[str, str], expanded: set[str]) -> Variables:
        # A make that a recipe starts gets the command line's variables too.
        given = {**env, **overrides, "MAKEOVERRIDES": " ".join(overrides)}
        values = {name: value.replace("$", "$$") for name, value in given.items()}
        own = {"MAKE": "make", "CURDIR": cwd, "PWD": cwd}
        return cls(cwd, {**own, **values}, set(given), frozenset(overrides), expanded)

    def copy(self) -> Variables:
        return replace(self, values=dict(self.values), exported=set(self.exported))

    def assign(self, assignment: re.Match[str], certain: bool = True) -> None:
        name, operator, value, modifiers = assignment.group("name", "operator", "value", "modifiers")
        if "export" in modifiers:
            self.exported.add(name)
        if (name in self.fixed and "override" not in modifiers) or (operator == "?=" and name in self.values):
            return
        if operator == "!=" or not certain:
            value = f"-{UNKNOWN}" if operator == "+=" and value.startswith("-") else UNKNOWN
        if operator.startswith(":"):
            value = self.expand(value).replace("$", "$$")
        elif operator == "+=":
            value = f"{self.values.get(name, '')} {value}".lstrip()
        self.values[name] = value

    def environment(self) -> dict[str, str]:
        names = (name for name in self.values if name.isidentifier() and self.exported & {name, "*"})
        return {name: self.expand(self.values[name]) for name in names}

    def holds(self, directive: str, text: str) -> bool | None:
        """The answer of `ifeq`, `ifneq`, `ifdef` or `ifndef`."""
        if directive.endswith("def"):
            sides = [self.values.get(self.expand(text).strip(), ""), ""]
        elif text.startswith("("):
            sides = [self.expand(side.strip()) for side in _arguments(text[1:-1])]
        else:
            sides = [self.expand(side) for _, side in re.findall(r"""(["'])(.*?)\1""", text)]
        if len(sides) != 2 or UNKNOWN in "".join(sides):
            return None
        return (sides[0] == sides[1]) == (directive in ("ifeq", "ifndef"))

    def expand(self, text: str) -> str:
        result, position = "", 0
        while 0 <= (dollar := text.find("$", position)) < len(text) - 1:
            self._expansions[0] += 1
            if self._expansions[0] > _MAX_EXPANSIONS or len(result) > MAX_LENGTH:
                raise ValueError("has variables that grow past the limit")
            end = _end_of_reference(text, dollar + 1)
            inner = text[dollar + 2 : end - 1] if text[dollar + 1] in _CLOSING else text[dollar + 1]
            result += text[position:dollar] + ("$" if inner == "$" else self._reference(inner))
            position = end
        return result + text[position:]

    def _reference(self, text: str) -> str:
        if function := re.fullmatch(r"([a-z-]+)\s+(.*)", text, re.DOTALL):
            return self._call(function[1], _arguments(function[2]))
        name = self.expand(text)
        self.expanded.add(name)
        return UNKNOWN if UNKNOWN in name or ":" in name else self.expand(self.values.get(name, ""))

    def _call(self, function: str, written: list[str]) -> str:
        arguments = [self.expand(argument) for argument in written]
        words = arguments[-1].split()
        match function, arguments:
            case "call", [name, *values]:
                inner = self.copy()
                inner.values |= {str(number): value.replace("$", "$$") for number, value in enumerate(values, 1)}
                return inner.expand(f"$({name.strip()})")
            case (("info" | "warning" | "error"), _):
                return ""
            case "if", [condition, then, *otherwise] if UNKNOWN not in condition:
                return then if condition.strip() else "".join(otherwise)
            case _ if UNKNOWN in "".join(arguments):
                return UNKNOWN
            case "or", _:
                return next(filter(str.strip, arguments), "")
            case (("strip" | "wildcard"), _):  # a lane's paths may be globs too
                return " ".join(words) if function == "strip" or "*" in arguments[-1] else UNKNOWN
            case "addprefix", [prefix, _]:
                return " ".join(prefix + word for word in words)
            case "subst", [old, new, text]:
                return text.replace(old, new)
            case (("firstword" | "lastword"), _):
                return "".join(words[:1] if function == "firstword" else words[-1:])
            case "dir", _:
                return " ".join(f"{posixpath.dirname(word) or '.'}/" for word in words)
            case (("abspath" | "realpath"), _):
                return " ".join(posixpath.normpath(posixpath.join(self.cwd, word)) for word in words)
            case "shell", _ if words == ["pwd"]:
                return self.cwd
        return UNKNOWN


def _end_of_reference(text: str, start: int) -> int:
    opening, depth = text[start], 0
    if opening not in _CLOSING:
        return start + 1
    for position in range(start, len(text)):
        depth += (text[position] == opening) - (text[position] == _CLOSING[opening])
        if not depth:
            return position + 1
    return len(text)


def _arguments(text: str) -> list[str]:
    """Split at the commas that are in no brackets."""
    arguments, depth = [""], 0
    for character in text:
        depth += (character in "({") - (character in ")}")
        if character == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += character
    return arguments
