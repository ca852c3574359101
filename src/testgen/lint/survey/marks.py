"""Marks that pytest does not read, and conditions that it reads as source code."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from testgen.lint.outline import parse_expression
from testgen.lint.scopes import END, Scopes, before, called, names_bound, variables
from testgen.lint.survey.names import known_names
from testgen.lint.survey.records import Kind, Remark
from testgen.model import Evidence
from testgen.syntax import ir

_MISSPELLINGS = ("pytestmarks", "pytest_mark", "pytest_marks", "pytestmarker", "pytestmarkers")
_MOST_ALIASES = 6


def ignored_marks(scopes: Scopes, path: str) -> Iterator[Remark]:
    body, file_name = scopes.body(path), posixpath.basename(path)
    for statement, _ in before(body, END):
        if not isinstance(statement, ir.Assign):
            continue
        for name in names_bound(statement):
            if name == "pytestmark" and file_name in ("conftest.py", "__init__.py"):
                message = f"pytest ignores pytestmark in {file_name}"
                cure = "put it in each test module, or add the marks in pytest_collection_modifyitems"
            elif name in _MISSPELLINGS:
                message, cure = f"pytest ignores {name}", "name it pytestmark"
            else:
                continue
            stores = sum(name in names_bound(each) for each, _ in before(body, END))
            if sum(isinstance(node, ir.Name) and node.id == name for node in ir.walk(body)) <= stores:
                yield Remark(Kind.IGNORED_MARKS, path, statement.line, name, message, cure)


def string_conditions(scopes: Scopes, path: str) -> Iterator[Remark]:
    """In the decorators and assignments of the module and its classes."""
    statements = [statement for statement, _ in before(scopes.body(path), END)]
    statements += [member for each in statements if isinstance(each, ir.ClassDef) for member in each.body]
    holders: list[ir.Decorator | ir.Assign] = [each for each in statements if isinstance(each, ir.Assign)]
    holders += [d for each in statements if isinstance(each, ir.Def | ir.ClassDef) for d in each.decorators]
    for holder in holders:
        for call in ir.walk(holder):
            if isinstance(call, ir.Call) and (ir.dotted(call.function) or "").endswith(("mark.skipif", "mark.xfail")):
                conditions = [*call.args, *(value for key, value in call.keywords if key == "condition")]
                for source in [found for each in conditions for found in _strings(scopes, each, path, holder.line)][:1]:
                    message = f"the condition of {called(call)} can be a string, which pytest evaluates as Python code"
                    cure = "give the reason as reason=" if "not Python" in source.message else "wrap it in bool()"
                    yield Remark(Kind.STRING_CONDITION, path, holder.line, "", message, cure, (source,))


def _strings(scopes: Scopes, value: ir.Expr | None, path: str, line: int, depth: int = 0) -> Iterator[Evidence]:
    """Where the strings come from that an expression may give, and that were not meant as code."""
    if value is None or depth > _MOST_ALIASES:
        return
    if isinstance(value, ir.Const):
        if isinstance(value.value, str) and value.value and parse_expression(value.value) is None:
            yield Evidence(path, line, f"{value.value!r} is not Python")
    elif isinstance(value, ir.Op) and value.op in ("and", "or"):
        for operand in value.operands[-1:] if value.op == "and" else value.operands:
            yield from _strings(scopes, operand, path, line, depth)
    elif variables(value):
        subject = value.function if isinstance(value, ir.Call) else value.value if isinstance(value, ir.Item) else value
        name = scopes.qualified(subject, scopes.at(path))
        if name in known_names()["strings"]:
            yield Evidence(path, line, f"{name} gives a string")
        elif isinstance(value, ir.Name | ir.Attr):
            found = list(scopes.definitions(ir.dotted(value) or "", scopes.at(path)))
            for module, attribute, statement, _ in found if len(found) == 1 else ():
                is_whole = isinstance(value, ir.Name) or attribute == value.name
                if isinstance(statement, ir.Assign) and is_whole and isinstance(statement.targets[0], ir.Name):
                    yield from _strings(scopes, statement.value, module, statement.line, depth + 1)
