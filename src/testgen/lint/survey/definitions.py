"""Tests that are written, and that pytest would not collect or would not call."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from testgen.lint.scopes import Scopes, called, names_bound, variables
from testgen.lint.survey.factories import swallowing_factory
from testgen.lint.survey.records import Kind, Remark
from testgen.model import Evidence
from testgen.syntax import ir

_ONLY_MARK = ("skip", "skipIf", "skipUnless", "expectedFailure", "patch", "dataclass")
"""Decorators that neither call nor register what they are given, beside pytest's marks."""
_MOST_BASES = 8


class Definitions:
    def __init__(self, scopes: Scopes, path: str) -> None:
        self.scopes, self.path = scopes, path
        self.body = scopes.body(path)
        self.config = scopes.project.settings.pytest

    @cached_property
    def _mentioned(self) -> set[str]:
        return {str(node[-1]) for node in ir.walk(self.body) if isinstance(node, ir.Name | ir.Attr | ir.Const)}

    def remarks(self) -> Iterator[Remark]:
        if any("__test__" in names_bound(statement) for statement in self.body):
            return
        for statement in self.body:
            if isinstance(statement, ir.Def) and self._is_test(statement):
                yield Remark(Kind.TEST, self.path, statement.line, statement.code.name)
                yield from self._function(statement, statement.code.name)
            elif isinstance(statement, ir.ClassDef):
                yield from self._class(statement)

    def is_used(self, name: str) -> bool:
        """Whether the file itself uses a name, as a script does its functions."""
        return name in self._mentioned

    def _is_test(self, function: ir.Def) -> bool:
        is_fixture = any(_last_name(decorator.value) == "fixture" for decorator in function.decorators)
        return _has_name(self.config.python_functions, function.code.name) and not is_fixture

    def _function(self, test: ir.Def, name: str) -> Iterator[Remark]:
        for decorator in test.decorators:
            if factory := swallowing_factory(self.scopes, self.path, decorator):
                spelled = ir.dotted(decorator.value)
                message = f"never runs: @{spelled} makes a decorator, and takes the test for its own argument"
                evidence = (
                    Evidence(factory.module, factory.statement.line, f"{factory.attribute}() returns a decorator"),
                )
                yield Remark(
                    Kind.NEVER_CALLED, self.path, decorator.line, name, message, f"write @{spelled}()", evidence
                )
        for inner in test.code.body:
            if isinstance(inner, ir.Def) and inner.code.name.startswith("test_") and self._is_test(inner):
                yield from self._nested(test, inner, name)

    def _nested(self, test: ir.Def, inner: ir.Def, name: str) -> Iterator[Remark]:
        if all(map(_only_marks, inner.decorators)) and not variables(test.code.body) & {
            inner.code.name,
            "locals",
            "vars",
        }:
            message = f"never runs: it is defined inside {test.code.name}, which does not call it"
            beside = name.removesuffix(test.code.name) + inner.code.name
            yield Remark(Kind.NEVER_CALLED, self.path, inner.line, beside, message, "move it out, or call it")

    def _class(self, cls: ir.ClassDef) -> Iterator[Remark]:
        tests = [member for member in cls.body if isinstance(member, ir.Def) and self._is_test(member)]
        if not tests:
            return
        bases = [(ir.dotted(base) or "").rpartition(".")[2] for base in cls.bases]
        is_named = _has_name(self.config.python_classes, cls.name)
        if is_named or any(base.endswith("TestCase") for base in bases):
            yield Remark(Kind.TEST, self.path, cls.line, cls.name)
        for test in tests:
            name = f"{cls.name}::{test.code.name}"
            yield from self._function(test, name)
            if bases == ["TestCase"] and (test.code.coroutine or test.code.generator):
                yield from self._not_awaited(cls, test, name)
        if any(test.code.name.startswith("test_") for test in tests):
            yield from self._skipped(cls, is_named)

    def _not_awaited(self, cls: ir.ClassDef, test: ir.Def, name: str) -> Iterator[Remark]:
        is_unittests = self.scopes.qualified(cls.bases[0], self.scopes.at(self.path)) == "unittest.TestCase"
        if is_unittests and not test.decorators and not cls.decorators and not cls.keywords:
            how, cure = (
                ("await it", "derive from unittest.IsolatedAsyncioTestCase")
                if test.code.coroutine
                else ("go through a generator", "use subTest in place of yield")
            )
            message = f"passes without running: unittest.TestCase does not {how}"
            yield Remark(Kind.NEVER_CALLED, self.path, test.line, name, message, cure)

    def _skipped(self, cls: ir.ClassDef, is_named: bool) -> Iterator[Remark]:
        if is_named and not cls.bases and not _constructor(cls):
            return
        lineage = self._lineage(cls, self.path)
        if lineage is None or cls.name.startswith("_") or cls.name in self._mentioned:
            return
        constructors = [(path, each.name, *found) for each, path in lineage if (found := _constructor(each))]
        if not is_named:
            patterns = " or ".join(map(repr, self.config.python_classes))
            message = f"is not collected: its name does not match pytest's python_classes, {patterns}"
            yield Remark(Kind.SKIPPED_CLASS, self.path, cls.line, cls.name, message, "rename it")
        elif constructors:
            path, owner, line, what = constructors[0]
            message = "is not collected: pytest passes over a class with a constructor"
            evidence = (Evidence(path, line, f"{owner} has {what}"),)
            yield Remark(
                Kind.SKIPPED_CLASS, self.path, cls.line, cls.name, message, "use setup_method instead", evidence
            )

    def _lineage(self, cls: ir.ClassDef, path: str, depth: int = 0) -> list[tuple[ir.ClassDef, str]] | None:
        """The class and its bases, or None if any is not a plain class of the repository."""
        chooses = any("__test__" in names_bound(member) for member in cls.body)
        if chooses or cls.keywords or depth > _MOST_BASES or not all(map(_only_marks, cls.decorators)):
            return None
        lineage = [(cls, path)]
        for base in (base for base in cls.bases if ir.dotted(base) != "object"):
            found = list(self.scopes.definitions(ir.dotted(base) or "", self.scopes.at(path)))
            if len(found) != 1 or not isinstance(found[0].statement, ir.ClassDef):
                return None
            above = self._lineage(found[0].statement, found[0].module, depth + 1)
            if above is None:
                return None
            lineage += above
        return lineage


def _constructor(cls: ir.ClassDef) -> tuple[int, str] | None:
    for member in cls.body:
        if isinstance(member, ir.Def) and member.code.name in ("__init__", "__new__"):
            return member.line, member.code.name
    lines = [decorator.line for decorator in cls.decorators if _last_name(decorator.value) == "dataclass"]
    return (lines[0], "the __init__ of a dataclass") if lines else None


def _has_name(patterns: tuple[str, ...], name: str) -> bool:
    return any(name.startswith(pattern) or fnmatchcase(name, pattern) for pattern in patterns)


def _last_name(decorator: ir.Expr) -> str:
    return called(decorator) or (ir.dotted(decorator) or "").rpartition(".")[2]


def _only_marks(decorator: ir.Decorator) -> bool:
    value = decorator.value
    parts = (ir.dotted(value.function if isinstance(value, ir.Call) else value) or "").split(".")
    return "mark" in parts[:-1] or any(part in _ONLY_MARK for part in parts)
