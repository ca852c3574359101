"""What can be told of a string or a path from the expression that builds it."""

from __future__ import annotations

import re

from testgen.syntax import ir

_JOINERS = frozenset({"join", "joinpath", "Path", "PurePath", "with_name", "glob", "rglob", "iglob"})
_OPENERS = frozenset({"open", "listdir", "scandir", "walk", "copytree"})
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sdr]")
_DOTTED = re.compile(r"[^\W\d]\w*(?:[.:][^\W\d]\w*)*")
_IMPORT = re.compile(r"\b(?:import|from|-m) +([^\W\d][\w.]*)")
_FROM = re.compile(r"\bfrom ([\w.]+) import ([\w, ]+)")
_FILE = re.compile(r"[^\n:]*(?:\.\w*[A-Za-z]\w*|[/\\][^\n:]*)")
_STATEMENT = re.compile(r"(?:^|;) *(?:from +([\w.]+) +import\b|import +([\w.]+))", re.MULTILINE)
_FIELD = re.compile(r"\{[^{}]*\}")
_ATTRIBUTE = re.compile(r"\.([^\W\d]\w*)")
_LONGEST_NAME = 200


def pattern(node: ir.Expr | None) -> str:
    """The text, with `*` for each part that is computed."""
    if isinstance(node, ir.Const):
        return node.value if isinstance(node.value, str) else "*"
    if isinstance(node, ir.Name):
        return "__name__" if node.id in ("__name__", "__package__") else "*"
    if isinstance(node, ir.Format):
        text = "".join(part if isinstance(part, str) else pattern(part.value) for part in node.parts)
    elif isinstance(node, ir.Op) and node.op in ("+", "/"):
        text = ("/" if node.op == "/" else "").join(map(pattern, node.operands))
    elif isinstance(node, ir.Op) and node.op == "%":
        text = _PLACEHOLDER.sub("*", pattern(node.operands[0]))
    elif isinstance(node, ir.Call) and isinstance(node.function, ir.Attr) and node.function.name == "format":
        text = _PLACEHOLDER.sub("*", pattern(node.function.value))
    elif parts := path_parts(node):
        text = "/".join(map(pattern, parts))
    else:
        return "*"
    return re.sub(r"\*+", "*", text)


def path_parts(node: ir.Expr | None) -> tuple[ir.Expr, ...]:
    """The pieces of an expression that joins or opens a path, or none."""
    if isinstance(node, ir.Op):
        return node.operands if node.op == "/" else ()
    if not isinstance(node, ir.Call) or not node.args:
        return ()
    function = node.function
    name = function.name if isinstance(function, ir.Attr) else function.id if isinstance(function, ir.Name) else ""
    if name in _OPENERS:
        return node.args[:1]
    if name not in _JOINERS or (isinstance(function, ir.Attr) and isinstance(function.value, ir.Const)):
        return ()
    return (function.value, *node.args) if isinstance(function, ir.Attr) else node.args


def path_in(text: str, joined: bool) -> str | None:
    """The end of the path that a pattern may be. A bare word is one only if it is `joined` into a path."""
    if len(text) > _LONGEST_NAME or not (joined or _FILE.fullmatch(text)):
        return None
    parts = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    while parts and parts[0] == "*":
        del parts[0]
    return "/".join(parts) or None


def names_a_file(text: str) -> bool:
    """Whether a pattern ends in a whole file name."""
    last = text.rpartition("/")[2]
    return "." in last.strip(".") and "*" not in text.removeprefix("*/").removeprefix("*/")


def dotted_name(text: str) -> str | None:
    """`a.b.c`, if that or `a.b:c` is the whole text."""
    return text.replace(":", ".") if len(text) <= _LONGEST_NAME and _DOTTED.fullmatch(text) else None


def names_in(text: str) -> list[str]:
    return [word.replace(":", ".") for word in _DOTTED.findall(text)]


def modules_imported_by(text: str) -> list[str]:
    """If the text is a program, or a piece of one."""
    return [first or second for first, second in _STATEMENT.findall(text)] if "import " in text else []


def attributes_in_fields(text: str) -> list[str]:
    """The attributes that a format string or a template looks up, as in `{0.name}`."""
    return [name for field in _FIELD.findall(text) for name in _ATTRIBUTE.findall(field)] if "{" in text else []


def words_in(text: str) -> list[str]:
    """The dotted names that a string is, or that it imports if it is a program or a command."""
    if word := dotted_name(text):
        return [word]
    if "import " not in text and "-m " not in text:
        return []
    imported = [f"{module}.{name}" for module, names in _FROM.findall(text) for name in re.findall(r"\w+", names)]
    return [*_IMPORT.findall(text), *imported, *(word for word in _DOTTED.findall(text) if "." in word)]
