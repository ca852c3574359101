"""The `if` of GitLab and of Buildkite: comparisons, joined as in GitHub's expressions."""

from __future__ import annotations

import re
from collections.abc import Callable

from testgen.adopt.ci.github_expressions import holds as joined
from testgen.adopt.jobs import UNKNOWN

Lookup = Callable[[str], "str | None"]
"""Gives a name's value, which may be `UNKNOWN`, or None for null."""

_OPERAND = r"""(?:"[^"]*"|'[^']*'|/(?:\\.|[^/\\])+/i?|\$\{?\w+\}?|[\w.]+(?:\([^()]*\))?)"""
_COMPARISON = re.compile(rf"({_OPERAND})(?:\s*(==|!=|=~|!~|includes)\s*({_OPERAND}))?")
_SPELLINGS = {True: "true", False: "false", None: "unknown"}


def holds(condition: object, lookup: Lookup) -> bool | None:
    if not isinstance(condition, str):
        return condition is not False
    return joined(_COMPARISON.sub(lambda found: _SPELLINGS[_compare(found, lookup)], condition), {})


def matches(text: str, pattern: str) -> bool | None:
    """`pattern` is written `/like this/`, or `/like this/i`."""
    body, _, flags = pattern[1:].rpartition("/")
    try:
        return bool(re.search(body, text, re.IGNORECASE if flags else 0)) if body else None
    except re.error:
        return None


def _compare(comparison: re.Match[str], lookup: Lookup) -> bool | None:
    left, operator, right = _value(comparison[1], lookup), comparison[2], _value(comparison[3] or "null", lookup)
    if UNKNOWN in f"{left}{right}":
        return None
    if not operator:
        return bool(left)
    if operator == "includes":
        return right in (left or "").split(",")
    answer = left == right if operator in ("==", "!=") else matches(left or "", right or "")
    return answer if answer is None else answer != operator.startswith("!")


def _value(operand: str, lookup: Lookup) -> str | None:
    if operand[0] in "'\"":
        return operand[1:-1]
    if operand[0] == "/" or operand.isdecimal() or operand == "true":
        return operand
    return {"null": None, "false": ""}[operand] if operand in ("null", "false") else lookup(operand.strip("${}"))
