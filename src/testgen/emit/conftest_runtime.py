"""Joins modules of `testgen.runtime` into one file that needs only pytest."""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from testgen.emit.conftest_trimming import SECTION, names_in, trimmed

_PACKAGE = "testgen.runtime"


class _Module(NamedTuple):
    source: str
    tree: ast.Module
    own_imports: tuple[ast.ImportFrom, ...]
    """Those of the package's other modules, at any depth."""


def joined_runtime(
    entry: str, values: Mapping[str, object] | None = None, off: Set[str] = frozenset(), exported: Sequence[str] = ()
) -> str:
    """The source of the module `entry` after that of each one that it imports, with their imports at the top.

    `values` replace those of the top-level constants that they name. It holds only what the functions of `entry` and
    the `exported` names need, without the features that are `off`.
    """
    imported: dict[str, set[str]] = {}
    modules = list(_in_order(entry, set()))
    code = "\n\n\n".join(_body(module, values or {}, imported) for module in modules)
    entries = [node.name for node in modules[-1].tree.body if isinstance(node, ast.FunctionDef)]
    code = trimmed(code, off, [*entries, *exported])
    return f"{_import_lines(imported, names_in(ast.parse(code)))}\n\n{code}\n"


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


@cache
def _module(name: str) -> _Module:
    source = (files(_PACKAGE) / f"{name}.py").read_text(encoding="utf-8")
    tree = ast.parse(source)
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return _Module(source, tree, tuple(node for node in imports if str(node.module).startswith(f"{_PACKAGE}.")))


def _in_order(name: str, seen: set[str]) -> Iterator[_Module]:
    name = name.removeprefix(f"{_PACKAGE}.")
    if name not in seen:
        seen.add(name)
        for node in _module(name).own_imports:
            yield from _in_order(str(node.module), seen)
        yield _module(name)


def _body(module: _Module, values: Mapping[str, object], imported: dict[str, set[str]]) -> str:
    """A module without its imports, which go to `imported`, and with its docstring's first line as a comment."""
    edits: dict[ast.stmt, str] = dict.fromkeys([module.tree.body[0], *module.own_imports], "")
    for node in module.tree.body:
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in values:
            edits[node] = f"{name}: {ast.unparse(node.annotation)} = {literal(values[name])}\n"
        for_types = node.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" else []
        for statement in for_types or [node]:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                if statement not in module.own_imports:
                    _note_import(statement, imported)
                edits.pop(statement, None)
                edits[node] = ""
    lines = module.source.splitlines(keepends=True)
    for node in sorted(edits, key=lambda node: -node.lineno):
        lines[node.lineno - 1 : node.end_lineno] = [edits[node]]
    title = str(ast.get_docstring(module.tree)).partition("\n")[0]
    return f"{SECTION}{title}\n\n{''.join(lines).strip()}"


def _note_import(node: ast.Import | ast.ImportFrom, imported: dict[str, set[str]]) -> None:
    for name in map(ast.unparse, node.names):
        if isinstance(node, ast.ImportFrom):
            imported.setdefault(f"from {node.module}", set()).add(name)
        else:
            imported[f"import {name}"] = set()


def _import_lines(imported: Mapping[str, set[str]], used: Set[str]) -> str:
    """Those of the names that are used, in isort's order."""
    sections: list[list[str]] = [[], [], []]
    for start in sorted(imported, key=lambda start: (start.startswith("from "), start)):
        top = start.split()[1].partition(".")[0]
        wanted = [name for name in imported[start] if name in used or top == "__future__"]
        names = ", ".join(sorted(wanted, key=lambda name: (not name.isupper(), name)))
        section = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2
        if names or (start.startswith("import ") and top in used):
            sections[section].append(f"{start} import {names}" if names else start)
    return "\n\n".join("\n".join(section) for section in sections if section)
