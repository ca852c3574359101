"""GitHub's `${{ }}` expressions. A value that is known only when CI runs is the text `UNKNOWN`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from testgen.adopt.ci import documents
from testgen.adopt.ci.documents import Number, spelled
from testgen.adopt.jobs import UNKNOWN

_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d[\w.]*|[\w-]+|&&|\|\||[=!<>]=|\S")
_LITERALS = {"true": True, "false": False, "null": None}
_COMPARISONS = {"==": eq, "!=": ne, "<": lt, ">": gt, "<=": le, ">=": ge}
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", ">", "<=", ">="))


class Partial(dict[str, Any]):
    """A context whose other entries are unknown, not empty."""


def render(value: object, context: Mapping[str, Any]) -> Any:
    """A value of a workflow, with its expressions evaluated. One that stands alone keeps its type."""
    if not isinstance(value, str) or "${{" not in value:
        return value
    if (first := _EMBEDDED.match(value.strip())) and first[0] == value.strip():
        return evaluate(first[1], context)
    return _EMBEDDED.sub(lambda match: spelled(evaluate(match[1], context)), value)


def holds(condition: object, context: Mapping[str, Any]) -> bool | None:
    """Whether an `if` lets its job or step run."""
    if isinstance(condition, str):
        return _truth(render(condition, context) if "${{" in condition else evaluate(condition, context))
    return condition is not False


def evaluate(text: str, context: Mapping[str, Any]) -> Any:
    parser = _Parser(_TOKEN.findall(text)[::-1], context)
    try:
        value = parser.binary(0)
    except (IndexError, ValueError, RecursionError):
        return UNKNOWN
    return UNKNOWN if parser.tokens else value


def _is_unknown(value: object) -> bool:
    return isinstance(value, str) and UNKNOWN in value


def _truth(value: object) -> bool | None:
    if isinstance(value, Number):
        return bool(_number(value))
    return None if _is_unknown(value) else isinstance(value, list | Mapping) or bool(value)


class _Parser:
    def __init__(self, tokens: list[str], context: Mapping[str, Any]) -> None:
        self.tokens = tokens
        self.context = Partial(context)

    def accept(self, *tokens: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in tokens else None

    def binary(self, level: int) -> Any:
        if level == len(_LEVELS):
            return self.operand()
        value = self.binary(level + 1)
        while operator := self.accept(*_LEVELS[level]):
            value = _combine(operator, value, self.binary(level + 1))
        return value

    def operand(self) -> Any:
        token = self.tokens.pop()
        value: Any
        if token == "!":
            truth = _truth(self.operand())
            return UNKNOWN if truth is None else not truth
        if token == "(":
            (value,) = self.arguments()
        elif token.startswith("'") or token.lstrip("-")[:1].isdigit():
            value = token[1:-1].replace("''", "'") if token.startswith("'") else Number(token)
        elif self.accept("("):
            value = _call(token.lower(), self.arguments())
        else:
            value = _LITERALS[token] if token in _LITERALS else _entry(self.context, token)
        while opening := self.accept(".", "["):
            value = _entry(value, self.tokens.pop() if opening == "." else spelled(self.binary(0)))
            self.accept("]" if opening == "[" else "")
        return value

    def arguments(self) -> list[Any]:
        values = []
        while not self.accept(")"):
            values.append(self.binary(0))
            self.accept(",")
        return values


def _entry(value: object, key: str) -> Any:
    if value == []:
        return value
    if _is_unknown(value) or _is_unknown(key) or key == "*" or isinstance(value, list):
        return UNKNOWN
    entries = {str(name).lower(): entry for name, entry in documents.table(value).items()}
    return entries.get(key.lower(), UNKNOWN if isinstance(value, Partial) else None)


def _combine(operator: str, left: Any, right: Any) -> Any:
    if operator == "&&":  # whichever false value an unknown left side has, a false right side makes the whole false
        return left if _truth(left) is False else right if _truth(left) or right is False else UNKNOWN
    if operator == "||":
        return left if _truth(left) else right if _truth(left) is False or right is True else UNKNOWN
    if UNKNOWN in spelled(left) + spelled(right):
        return UNKNOWN
    if all(isinstance(side, str) and not isinstance(side, Number) for side in (left, right)):
        return _COMPARISONS[operator](left.lower(), right.lower())
    return _COMPARISONS[operator](_number(left), _number(right))


def _number(value: Any) -> float:
    """Values of different types are compared as numbers."""
    try:
        return float(value or 0)
    except ValueError:
        return float("nan")


def _call(name: str, arguments: list[Any]) -> Any:
    match name, arguments:
        case (("always" | "success"), []):
            return True
        case (("failure" | "cancelled"), []):  # lanes describe a run in which all goes well
            return False
        case "format", [str(template), *values]:
            return re.sub(r"\{(\d+)\}", lambda match: spelled(values[int(match[1])]), template)
        case _ if any(map(_is_unknown, arguments)):
            return UNKNOWN
        case "fromjson", [str(text)]:
            return documents.load(f"value: {' '.join(text.splitlines())}", "")["value"]
        case "join", [list(values), *separator]:
            return spelled((separator or [","])[0]).join(map(spelled, values))
        case "contains", [list(values), item]:
            return spelled(item).lower() in [spelled(value).lower() for value in values]
        case (("contains" | "startswith" | "endswith"), [text, part]):
            text, part = spelled(text).lower(), spelled(part).lower()
            return part in text if name == "contains" else getattr(text, name)(part)
    return UNKNOWN
