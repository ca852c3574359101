"""Looks through the code that an edit would make a file run as it is imported, for what could break or skip it.

The evaluator cannot answer this, since it takes every package to be installed.
"""

from __future__ import annotations

from testgen.lint.fix.edits import Refusal
from testgen.lint.fix.loaded import Loaded
from testgen.lint.scopes import (
    END,
    Binding,
    Scope,
    Scopes,
    before,
    called,
    loaded_by,
    modules_of,
    stops,
    variables,
    words_in,
)
from testgen.syntax import ir

_CATCH_A_MISSING_PACKAGE = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_ANY_PACKAGE = "*"

Checks = frozenset[str]
"""The names and strings, in lower case, of the conditions under which some code runs."""


class Hazards:
    """Each method raises `Refusal` at the first one. `loaded` is what the edited file has by then."""

    def __init__(self, scopes: Scopes, loaded: Loaded) -> None:
        self.scopes = scopes
        self.loaded = loaded
        self._marks: set[str] = set()
        self._seen: set[tuple[str, int]] = set()

    def check(self, block: ir.Block, scope: Scope) -> set[str]:
        """For statements that the edited file would get. Returns the marks that they ask pytest for."""
        self._block(block, self.loaded.path, scope, Checks())
        return self._marks

    def _block(self, block: ir.Block, path: str, scope: Scope, checks: Checks) -> None:
        for statement in block:
            if isinstance(statement, ir.If):
                self._expression(statement.test, path, scope, checks)
                inner = checks | _words(statement.test)
                if "type_checking" not in inner and "__main__" not in inner:
                    self._block(statement.body, path, scope, inner)
                self._block(statement.otherwise, path, scope, inner - {"type_checking", "__main__"})
                if statement.body and isinstance(statement.body[-1], ir.Jump) and not stops(statement.body):
                    checks = inner
            elif isinstance(statement, ir.Try):
                caught = Checks([_ANY_PACKAGE] * any(map(_survives_a_missing_package, statement.handlers)))
                self._block(statement.body + statement.otherwise, path, scope, checks | caught)
                for rest in (*(handler.body for handler in statement.handlers), statement.final):
                    self._block(rest, path, scope, checks)
            elif isinstance(statement, ir.With):
                self._expression(statement.manager, path, scope, checks)
                caught = Checks([_ANY_PACKAGE] * (called(statement.manager) == "suppress"))
                self._block(statement.body, path, scope, checks | caught)
            elif isinstance(statement, ir.For | ir.While):
                head = statement.iterable if isinstance(statement, ir.For) else statement.test
                self._expression(head, path, scope, checks)
                self._block(statement.body + statement.otherwise, path, scope, checks)
            elif isinstance(statement, ir.Def | ir.ClassDef):
                for decorator in statement.decorators:
                    self._expression(ir.Call(decorator.value, (), ()), path, scope, checks)
                if isinstance(statement, ir.ClassDef):
                    self._expression(statement.bases, path, scope, checks)
                    self._block(statement.body, path, scope, checks)
                else:
                    self._expression(statement.code.parameters, path, scope, checks)
            elif isinstance(statement, ir.Import | ir.ImportFrom):
                self._import(statement, path, checks)
            else:
                self._expression(statement, path, scope, checks)

    def _expression(self, node: object, path: str, scope: Scope, checks: Checks) -> None:
        if not isinstance(node, tuple) or isinstance(node, ir.Code | ir.Const):
            return
        if loaded_by(node):
            # `except ImportError` does not catch a skip.
            self._import(node, path, Checks() if called(node) == "importorskip" else checks)
        elif isinstance(node, ir.Call):
            for definition in self.scopes.definitions(ir.dotted(node.function) or "", scope):
                self._call(definition, checks)
        elif isinstance(node, ir.Attr) and self.scopes.qualified(node.value, scope) == "pytest.mark":
            self._marks.add(node.name)
        elif isinstance(node, ir.Attr) and isinstance(node.value, ir.Name):
            self._attribute_of(node.value.id, path, scope, checks)
        is_conditional = isinstance(node, ir.Choice) or (isinstance(node, ir.Op) and node.op in ("and", "or"))
        for part in node.operands if isinstance(node, ir.Op) else node:
            self._expression(part, path, scope, checks)
            if is_conditional:
                checks |= _words(part)

    def _attribute_of(self, name: str, path: str, scope: Scope, checks: Checks) -> None:
        """A name that an optional import binds is unbound or None where the package is missing."""
        for found in scope.get(name, ()):
            if not found.sure and name.lower() not in checks:
                for module in modules_of(self.scopes, found.statement, path):
                    if not module.endswith(".py"):
                        self._package(module, path, checks)

    def _import(self, node: object, path: str, checks: Checks) -> None:
        for module in modules_of(self.scopes, node, path):
            if not module.endswith(".py"):
                self._package(module, path, checks)
            elif module == self.loaded.path:
                raise Refusal(f"{path} imports this file in turn")
            elif (module, 0) not in self._seen and not self.loaded.has(module):
                self._seen.add((module, 0))
                self._module(module, checks)

    def _package(self, package: str, path: str, checks: Checks) -> None:
        """A condition that names a package, as `is_torch_available()` does, is taken to check for it."""
        if _ANY_PACKAGE in checks or any(package.lower() in word for word in checks):
            return
        if not self.loaded.can_import(package):
            through = "" if path == self.loaded.path else f" through {path}"
            what = "a module with a computed name" if package == "?" else package
            raise Refusal(f"the whole file would then need {what}{through}, which it does not always import")

    def _module(self, path: str, checks: Checks) -> None:
        if self.scopes.project.syntax(path).problem:
            raise Refusal(f"{path} could not be read")
        body, scope = self.scopes.body(path), self.scopes.at(path)
        self._block(body, path, scope, checks)
        for statement in _import_time_statements(body):
            if isinstance(statement, ir.Assert) or stops((statement,)):
                raise Refusal(f"importing {path} may skip or fail the whole file (line {statement.line})")
            if _changes_the_process(statement, scope):
                raise Refusal(f"importing {path} may change what the other tests do (line {statement.line})")

    def _call(self, definition: Binding, checks: Checks) -> None:
        statement, path = definition.statement, definition.module
        if (path, statement.line) in self._seen:
            return
        self._seen.add((path, statement.line))
        scope = self.scopes.at(path)
        if isinstance(statement, ir.Assign):  # an alias, a partial or a callable object
            for name in variables(statement.value or ()):
                for inner in self.scopes.definitions(name, scope):
                    self._call(inner, checks)
        for node in ir.walk(statement):
            if isinstance(node, ir.Code) and (
                node is getattr(statement, "code", None) or not _runs_with_the_test(node)
            ):
                self._block(node.body, path, scope, checks)


def _runs_with_the_test(code: ir.Code) -> bool:
    """A wrapper passes on whatever the test is given, and so does not run at import."""
    kinds = {parameter.kind for parameter in code.parameters}
    return {"*", "**"} <= kinds and not code.name.startswith("__")


def _survives_a_missing_package(handler: ir.Handler) -> bool:
    catches = handler.type is None or bool(variables(handler.type) & _CATCH_A_MISSING_PACKAGE)
    return catches and not stops(handler.body)


def _words(node: object) -> Checks:
    return words_in(node) - {_ANY_PACKAGE}


def _import_time_statements(body: ir.Block) -> list[ir.Statement]:
    outer = [s for s in body if not (isinstance(s, ir.If) and "__main__" in _words(s.test))]
    return [passed.statement for passed in before(tuple(outer), END)]


def _changes_the_process(statement: ir.Statement, scope: Scope) -> bool:
    """It is a call made for its effect, or an assignment into another module, such as to `os.environ`."""
    if isinstance(statement, ir.Eval) and isinstance(statement.value, ir.Call) and not loaded_by(statement.value):
        subjects = [statement.value.function]
    elif isinstance(statement, ir.Assign | ir.Update | ir.Delete):
        targets = statement.targets if isinstance(statement, ir.Assign) else (statement.target,)
        subjects = [target for target in targets if isinstance(target, ir.Attr | ir.Item)]
    else:
        return False
    for subject in subjects:
        root = subject
        while isinstance(root, ir.Attr | ir.Item):
            root = root.value
        bindings = scope.get(root.id, []) if isinstance(root, ir.Name) and root is not subject else []
        if not bindings or any(isinstance(found.statement, ir.Import | ir.ImportFrom) for found in bindings):
            return True
    return False
