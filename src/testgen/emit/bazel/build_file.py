"""Reads a BUILD file, and replaces the generated rules in it while keeping all that a person wrote."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from testgen.config.tables import read_text
from testgen.emit.bazel.starlark import Call, render
from testgen.errors import UserError

INVITATION = "# testgen: managed"
"""A BUILD file without this line, and without a generated rule, is never changed."""
HEADER = f"{INVITATION}. `testgen emit-build` rewrites the rules marked below, and keeps the others."
MARK = "# testgen: generated"

_LOADS = {
    "@rules_python//python:defs.bzl": ("py_library",),
    "@rules_testgen//:defs.bzl": ("testgen_lane", "testgen_lint_test", "testgen_test"),
}
_RULES = ("py_library", "testgen_lint_test", "testgen_test", "exports_files")


class BuildFile(NamedTuple):
    path: Path
    text: str = ""
    """Without the generated rules."""
    managed: bool = True
    generated: bool = False
    """It has generated rules now."""
    sources: tuple[str, ...] = ()
    """The files that those hold, as they spell them."""


def parse(text: str, path: Path) -> ast.Module:
    """Starlark's syntax is a subset of Python's."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except SyntaxError as error:
        raise UserError(f"{path}:{error.lineno or 1}: is not valid Starlark: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise UserError(f"{path}: is not valid Starlark: {error}") from None


def read_build_file(path: Path) -> BuildFile:
    text = read_text(path)
    if not text.strip():  # it is there to make a package, so it must outlive any rules that it is given
        return BuildFile(path, INVITATION)
    lines = text.split("\n")
    managed = any(line.startswith((INVITATION, MARK)) for line in lines)
    sources = []
    for statement, *_ in reversed(_logical_lines(parse(text, path))):
        start, end = statement.lineno - 2, statement.end_lineno or 0
        if start >= 0 and lines[start].strip() == MARK and _function_of(statement) in _RULES:
            keywords = (word for _, call in calls(statement) for word in call.keywords)
            sources += [name for word in keywords if word.arg in ("src", "srcs") for name in strings(word.value)]
            # What follows the rule on its last line is a person's.
            rest = lines[end - 1].encode()[statement.end_col_offset :].decode().lstrip("; \t")
            if rest:
                lines[start:end] = [rest]
            else:
                _cut(lines, start, end)
    return BuildFile(path, kept := "\n".join(lines), managed, kept != text, tuple(sources))


def _logical_lines(tree: ast.Module) -> list[list[ast.stmt]]:
    """The statements, with those that semicolons join together."""
    groups: list[list[ast.stmt]] = []
    for statement in tree.body:
        if groups and groups[-1][-1].end_lineno == statement.lineno:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    return groups


def _function_of(statement: ast.stmt) -> str:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return ast.unparse(statement.value.func) if is_call else ""  # type: ignore[attr-defined]


def calls(tree: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    """Each call, with the last part of its function's name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            yield node.func.id if isinstance(node.func, ast.Name) else node.func.attr, node


def variables_of(tree: ast.Module) -> dict[str, ast.expr]:
    return {ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}


def strings(node: ast.AST) -> list[str]:
    return [part.value for part in ast.walk(node) if isinstance(part, ast.Constant) and isinstance(part.value, str)]


def merged(file: BuildFile, rules: Sequence[Call], test_macro: str = "") -> str | None:
    """The file's text with these generated rules, or None if nothing would be left of it.

    `test_macro` is the project's own file from which to load `testgen_test`.
    """
    body = "\n\n".join([file.text.strip() or HEADER, *(f"{MARK}\n{render(rule)}" for rule in rules)])
    text = _with_loads(body, file.path, test_macro).strip()
    return None if text == HEADER else text + "\n"


def _with_loads(text: str, path: Path, test_macro: str) -> str:
    """Load exactly those of testgen's usual symbols that are used, leaving a person's own loads as they are."""
    tree, lines = parse(text, path), text.split("\n")
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    used = {node.id for node in names} - {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for module, symbols in (_LOADS | ({test_macro: ("testgen_test",)} if test_macro else {})).items():
        loads = [call for function, call in calls(tree) if function == "load" and call.args]
        same = next((call for call in loads if strings(call)[0] == module), None)
        alone = {
            group[0].lineno
            for group in _logical_lines(tree)
            if group[0].lineno == group[-1].end_lineno and not group[1:]
        }
        plain = same and not same.keywords and same.lineno in alone and "#" not in lines[same.lineno - 1]
        wanted = {symbol for symbol in symbols if symbol in used}
        if test_macro and module != test_macro:
            wanted.discard("testgen_test")
        for call in loads:
            if not (plain and call is same):
                wanted -= {*(name for arg in call.args for name in strings(arg)), *(word.arg for word in call.keywords)}
        if same and plain:
            wanted |= set(strings(same)[1:]) - set(symbols)
        line = f"load({', '.join(map(render, [module, *sorted(wanted)]))})"
        if same and plain and wanted:
            lines[same.lineno - 1] = line
        elif same and plain:
            _cut(lines, same.lineno - 1, same.lineno)
        elif wanted:
            _insert_load(lines, line, module, tree, loads)
        tree = parse("\n".join(lines), path)
    return "\n".join(lines)


def _insert_load(lines: list[str], line: str, module: str, tree: ast.Module, loads: list[ast.Call]) -> None:
    earlier = [call for call in loads if _load_order(strings(call)[0]) <= _load_order(module)]
    if loads:
        anchor = earlier[-1] if earlier else loads[0]
        group = next(group for group in _logical_lines(tree) if anchor.lineno <= (group[-1].end_lineno or 0))
        lines.insert(group[-1].end_lineno or 0 if earlier else group[0].lineno - 1, line)
        return
    groups = _logical_lines(tree)
    first = next(g for g in groups if not all(isinstance(getattr(node, "value", None), ast.Constant) for node in g))
    start = first[0].lineno - 1
    while start and re.match("#(?! testgen: managed)", lines[start - 1]):  # the comment on the first rule stays on it
        start -= 1
    lines[start:start] = ["", line, ""] if start and lines[start - 1] else [line, ""]


def _load_order(module: str) -> tuple[bool, bool, str]:
    """As buildifier has it: other repositories, then this one, then this package."""
    return not module.startswith("@"), not module.startswith(("@", "//")), module


def _cut(lines: list[str], start: int, end: int | None) -> None:
    """Remove lines, and the blank one that would be left beside another."""
    del lines[start:end]
    if lines[start : start + 1] == [""] and (not start or not lines[start - 1]):
        del lines[start]
