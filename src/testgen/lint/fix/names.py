"""Carries a decorator's names from the file where it was seen into another, with the imports that they need."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from typing import NamedTuple

from testgen.lint.remedy import Spelling
from testgen.project.imports import parent
from testgen.project.sources import Project
from testgen.syntax import ir
from testgen.syntax.parse import parse

_HOMES_TRIED = 5


class Binding(NamedTuple):
    """What a module-level name stands for."""

    module: str
    """The location of one of the repository's modules, or else a dotted name."""
    attribute: str
    line: int
    statement: ir.Statement


class Usable(NamedTuple):
    text: str
    imports: tuple[str, ...]
    is_mark: bool
    """It is a mark object, which `pytest.param` takes, and not just a decorator."""


class Names:
    def __init__(self, project: Project, path: str) -> None:
        self.project = project
        self.path = path
        self._scopes: dict[str, dict[str, Binding]] = {}

    def carry(self, spelling: Spelling, line: int) -> Usable | None:
        """The decorator as it can stand on this line, if it can."""
        definition = parse(f"@({spelling.text}\n)\ndef test(): pass".encode()).body
        if not definition or not isinstance(definition[0], ir.Def):
            return None
        value = definition[0].decorators[0].value
        homes = sorted(spelling.homes, key=lambda home: home != self.path)[:_HOMES_TRIED]
        scopes = [(home, self._scope(home)) for home in homes]
        given = dict(self._bindings(parse(spelling.imports.encode()).body, self.path))
        for home, scope in scopes or [(self.path, {**self._scope(self.path), **given})]:
            if usable := self._carry(spelling.text, value, home, scope, line):
                return usable
        return None

    def _carry(self, text: str, value: ir.Expr, home: str, scope: dict[str, Binding], line: int) -> Usable | None:
        ours = {name: found for name, found in self._scope(self.path).items() if found.line < line}
        imports, is_mark = [], self._is_mark(value, scope)
        for name in sorted({node.id for node in ir.walk(value) if isinstance(node, ir.Name)}):
            wanted = scope.get(name)
            if wanted is None:  # it may come from a star import, which only its own file has
                if home != self.path and not hasattr(builtins, name):
                    return None
            elif alias := next((other for other in (name, *ours) if _same(ours.get(other), wanted)), None):
                text = re.sub(rf"(?<![\w.\"']){name}(?=\.)", alias, text)
                if alias != name and wanted.attribute:
                    text = re.sub(rf"^{name}\b", alias, text)
            elif name in self._scope(self.path) or not (statement := self._import(name, wanted, home)):
                return None
            else:
                imports.append(statement)
        dotted = list(self._submodules(text, home))
        imports = [plain for plain in imports if not any(other.startswith(f"{plain}.") for other in dotted)]
        return Usable(text, (*imports, *dotted), is_mark)

    def _submodules(self, text: str, home: str) -> Iterator[str]:
        """`import a` does not bring `a.b` with it."""
        theirs, ours = (set(_dotted_imports(self.project.syntax(path).body)) for path in (home, self.path))
        for module in sorted(theirs):
            if f"{module}." in text and not any(f"{other}.".startswith(f"{module}.") for other in ours):
                yield f"import {module}"

    def _import(self, name: str, wanted: Binding, home: str) -> str | None:
        statement, imports = wanted.statement, self.project.imports
        if isinstance(statement, ir.Import):
            found = {self._module(statement.module, importer) for importer in (self.path, home)}
            if self._skips_without(statement.module) or len(found) > 1:
                return None
            return f"import {statement.module} as {name}" if statement.alias else f"import {name}"
        if not isinstance(statement, ir.ImportFrom) or self._skips_without(statement.module):
            return None
        module = "." * statement.level + statement.module
        if statement.level and parent(home) != parent(self.path):
            module = imports.name_of(wanted.module)
        if not module.startswith(".") and self._module(module, self.path) != wanted.module:
            return None
        return f"from {module} import {wanted.attribute}" + (f" as {name}" if name != wanted.attribute else "")

    def _skips_without(self, module: str) -> bool:
        """A file that takes care to skip where a package is missing must not import it outright."""
        nodes = ir.walk(self.project.syntax(self.path).body)
        return module.partition(".")[0] in {_skipped_import(node) for node in nodes if isinstance(node, ir.Call)}

    def _is_mark(self, value: ir.Expr, scope: dict[str, Binding], depth: int = 0) -> bool:
        callee = value.function if isinstance(value, ir.Call) else value
        root, *rest = (ir.dotted(callee) or "").split(".")
        found = scope.get(root)
        if found is None or depth > 8:
            return False
        parts = [found.attribute, *rest] if found.attribute else rest
        if found.module == "pytest":
            return len(parts) == 2 and parts[0] == "mark"
        module = found.module
        while parts[1:] and (inner := self.project.imports.submodule(module, parts[0])):
            module, parts = inner, parts[1:]
        origin = self._scope(module).get(parts[0]) if len(parts) == 1 and module.endswith(".py") else None
        if origin is None:
            return False
        statement, results = origin.statement, list[ir.Expr | None]([ir.Name(parts[0])])
        if isinstance(statement, ir.Assign):
            results = [statement.value]
        elif isinstance(statement, ir.Def):
            jumps = [node for node in ir.walk(statement.code.body) if isinstance(node, ir.Jump)]
            results = [jump.value for jump in jumps if jump.kind == "return" and callee is not value]
        return bool(results) and all(r and self._is_mark(r, self._scope(module), depth + 1) for r in results)

    def _scope(self, path: str) -> dict[str, Binding]:
        if path not in self._scopes:
            self._scopes[path] = {}
            for name, found in self._bindings(self.project.syntax(path).body, path):
                if not _same(self._scopes[path].get(name), found):
                    self._scopes[path][name] = found
        return self._scopes[path]

    def _bindings(self, body: ir.Block, path: str) -> Iterator[tuple[str, Binding]]:
        for statement in body:
            line = statement.line
            if isinstance(statement, ir.Import):
                module = statement.module if statement.alias else statement.module.partition(".")[0]
                yield statement.alias or module, Binding(self._module(module, path), "", line, statement)
            elif isinstance(statement, ir.ImportFrom):
                module = self._module(statement.module, path, statement.level)
                yield from ((alias, Binding(module, name, line, statement)) for name, alias in statement.names)
            elif isinstance(statement, ir.Def | ir.ClassDef):
                name = statement.code.name if isinstance(statement, ir.Def) else statement.name
                yield name, Binding(path, name, line, statement)
            elif isinstance(statement, ir.Assign):
                package = _skipped_import(statement.value)
                for name in (target.id for target in statement.targets if isinstance(target, ir.Name)):
                    origin = (self._module(package, path), "") if package else (path, name)
                    yield name, Binding(*origin, line, statement)
            elif isinstance(statement, ir.Try | ir.With):
                yield from self._bindings(statement.body, path)

    def _module(self, name: str, importer: str, level: int = 0) -> str:
        imports = self.project.imports
        return (imports.locate_relative(name, level, importer) if level else imports.locate(name, importer)) or name


def _same(first: Binding | None, second: Binding) -> bool:
    return first is not None and (first.module, first.attribute) == (second.module, second.attribute)


def _skipped_import(node: object) -> str | None:
    """The module of `pytest.importorskip("module")`."""
    if isinstance(node, ir.Call) and (ir.dotted(node.function) or "").endswith("importorskip") and node.args:
        return str(node.args[0].value) if isinstance(node.args[0], ir.Const) else None
    return None


def _dotted_imports(body: ir.Block) -> Iterator[str]:
    return (node.module for node in body if isinstance(node, ir.Import) and "." in node.module and not node.alias)
