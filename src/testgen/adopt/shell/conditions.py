"""The shell's `test`, `[ ]` and `[[ ]]`. None means that the answer is known only when CI runs."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby

from tree_sitter import Node

from testgen.adopt.jobs import UNKNOWN
from testgen.config.expressions import all_of, any_of, negate

_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def operands(node: Node) -> Iterator[Node]:
    """A test's words in order. The parser's own grouping does not follow `test`'s precedence."""
    for child in node.children:
        if child.type.endswith("_expression"):
            yield from operands(child)
        elif child.type not in ("[", "]", "[[", "]]"):
            yield child


def holds(words: Sequence[str]) -> bool | None:
    if "(" in words or "((" in words:
        return None
    return any_of(all_of(map(_simple, _split(part, ("&&", "-a")))) for part in _split(words, ("||", "-o")))


def matches(text: str, pattern: str) -> bool | None:
    if pattern == "*":
        return True
    return None if UNKNOWN in text + pattern else fnmatchcase(text, pattern)


def _split(words: Sequence[str], separators: tuple[str, ...]) -> list[list[str]]:
    return [list(group) for is_separator, group in groupby(words, separators.__contains__) if not is_separator]


def _simple(words: list[str]) -> bool | None:
    match words:
        case ["!", *rest] if rest:
            return negate(_simple(rest))
        case ["-z", text]:
            return negate(_simple([text]))
        case ["-n", text] | [text]:
            return None if UNKNOWN in text else bool(text)
        case [left, "=" | "==", right]:
            return matches(left, right)
        case [left, "!=", right]:
            return negate(matches(left, right))
        case [left, comparison, right] if comparison in _COMPARISONS and left.isdecimal() and right.isdecimal():
            return bool(_COMPARISONS[comparison](int(left), int(right)))
    return None
