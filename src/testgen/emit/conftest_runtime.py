"""Joins modules of `testgen.runtime` into one file that needs only pytest."""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Iterator, Mapping
from importlib.resources import files

PACKAGE = "testgen.runtime"


def joined_runtime(entry: str, values: Mapping[str, object] | None = None) -> str:
    """The source of the module `entry` after that of each one that it imports, with their imports at the top.

    `values` replace those of the top-level constants that they name.
    """
    sources: dict[str, str] = {}
    _read_in_order(entry.removeprefix(f"{PACKAGE}."), sources, set())
    imported: dict[str, set[str]] = {}
    bodies = [_body(source, values or {}, imported) for source in sources.values()]
    if not any("TYPE_CHECKING" in body for body in bodies):
        imported.get("from typing", set()).discard("TYPE_CHECKING")
    return _import_lines(imported) + "\n\n" + "\n\n\n".join(bodies) + "\n"


def literal(value: object, indent: str = "") -> str:
    """Plain data as ASCII source, one entry a line. No string in it can become code."""
    inner = indent + "    "
    if isinstance(value, Mapping):
        entries = "".join(f"{inner}{key!a}: {literal(item, inner)},\n" for key, item in value.items())
        return f"{{\n{entries}{indent}}}" if value else "{}"
    if isinstance(value, list):
        entries = "".join(f"{inner}{literal(item, inner)},\n" for item in value)
        return f"[\n{entries}{indent}]" if value else "[]"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else ascii(value)


def _read_in_order(name: str, sources: dict[str, str], seen: set[str]) -> None:
    if name in seen:
        return
    seen.add(name)
    source = (files(PACKAGE) / f"{name}.py").read_text(encoding="utf-8")
    for node in _own_imports(ast.parse(source)):
        _read_in_order(str(node.module).removeprefix(f"{PACKAGE}."), sources, seen)
    sources[name] = source


def _own_imports(tree: ast.Module) -> Iterator[ast.ImportFrom]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith(f"{PACKAGE}."):
            yield node


def _body(source: str, values: Mapping[str, object], imported: dict[str, set[str]]) -> str:
    """A module without its imports, which go to `imported`, and with its docstring as a comment."""
    tree = ast.parse(source)
    title = (ast.get_docstring(tree) or "").partition("\n")[0]
    edits: dict[ast.stmt, str] = dict.fromkeys(_own_imports(tree), "")
    for node in tree.body:
        if node in edits or (node is tree.body[0] and title):
            edits[node] = ""
        elif isinstance(node, ast.If) and all(inner in edits for inner in node.body):
            edits = {kept: text for kept, text in edits.items() if kept not in node.body} | {node: ""}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for name in map(ast.unparse, node.names):
                if isinstance(node, ast.ImportFrom):
                    imported.setdefault(f"from {node.module}", set()).add(name)
                else:
                    imported[f"import {name}"] = set()
            edits[node] = ""
        elif isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in values:
            edits[node] = f"{name}: {ast.unparse(node.annotation)} = {literal(values[name])}\n"
    lines = source.splitlines(keepends=True)
    for node in sorted(edits, key=lambda node: -node.lineno):
        lines[node.lineno - 1 : node.end_lineno] = [edits[node]]
    return f"# ---- {title}\n\n{''.join(lines).strip()}"


def _import_lines(imported: Mapping[str, set[str]]) -> str:
    """In isort's order."""
    sections: list[list[str]] = [[], [], []]
    for start in sorted(imported, key=lambda start: (start.startswith("from "), start)):
        top = start.split()[1].partition(".")[0]
        names = ", ".join(sorted(imported[start], key=lambda name: (not name.isupper(), name)))
        section = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2
        sections[section].append(f"{start} import {names}" if names else start)
    return "\n\n".join("\n".join(section) for section in sections if section)
