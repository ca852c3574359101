"""Finds the code that shapes a test file's cases."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from testgen.model import Test, TestFile
from testgen.plan.proof.modules import Definition, Function, Module, Modules, dotted, last_name, run_with
from testgen.plan.proof.origins import Follower, Origins, Piece, Role
from testgen.plan.proof.writers import changed_in_functions
from testgen.runtime.ids import without_parameters

_MAKES_CASES = re.compile(r"(?i)paramete?ri[sz]e|^params$")
_MAKES_TESTS = frozenset({"setattr", "globals", "locals", "vars", "type", "new_class", "exec", "_getframe"})
_WRAPPERS = 3
"""How many of the repository's own functions may stand between a decorator and the `parametrize` that it applies."""
_CASE_MAKERS = ("data", "idata", "file_data", "expand", "product", "parameters", "named_parameters", "with_cases")
"""Third parties' decorators that make cases of their arguments, and whose names do not say so."""
_HOOKS = ("pytest_generate_tests", "pytest_pycollect_makeitem")
_CLASS_HOOKS = ("__init_subclass__", "__new__")


class Shapes(NamedTuple):
    shared: Origins
    """What may shape any of the file's tests."""
    own: dict[str, Origins]
    """What else shapes each, by id."""
    generated: frozenset[str]
    """The tests whose ids have a name that no `def` or `class` gave them."""

    @property
    def whole(self) -> Origins:
        found = Origins()
        for origins in (self.shared, *self.own.values()):
            found.add(origins)
        return found


class Shaping:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._follower = Follower(modules)
        self._hooks: dict[str, Origins] = {}

    def of_file(self, file: TestFile) -> Shapes:
        module = self._modules[file.path]
        shared = Origins(paths={file.path})
        for path in (*file.plugins, file.path):
            shared.add(self._of_hooks(path))
        # A hook finds the test's marks and its class's or module's variables by name.
        asked = frozenset(shared.words)
        classes = self._classes(module, file, shared)
        for owner, body in [(module, module.body), *((owner, node.body) for owner, node in classes)]:
            shared.add(self._of_statements(owner, body, asked))
        for owner, node in classes:
            shared.add(self._of_class(owner, node, asked))
        own = {test.id: self._of_test(test, asked) for test in file.tests}
        listed = {test.definition.line for test in file.tests if test.definition and test.definition.path == file.path}
        members = [*itertools.chain(*module.definitions.values()), *(m for node in module.classes for m in node.body)]
        for function in (member for member in members if isinstance(member, Function)):
            # One that has no case now, or that was not listed, may get cases from its decorators.
            if function.lineno not in listed and (_may_hold_tests(function.name) or not file.complete):
                shared.add(self._of_marks(module, function.decorator_list, asked))
        shapes = Shapes(shared, own, frozenset(test.id for test in file.tests if self._is_generated(test)))
        variables = {name for path, name in shapes.whole.variables if path == file.path}
        if variables and variables & changed_in_functions(module, variables):
            # Any of its statements may call the function that fills the variable.
            helpers = [node for node in module.body if not isinstance(node, Definition)]
            shared.add(self._follower.origins(Piece(module, node) for node in helpers))
        shared.gathered |= not all(self._modules[path].is_read for path in shapes.whole.paths)
        self._follower.forget(file.path)
        return shapes

    def _is_generated(self, test: Test) -> bool:
        if test.definition is None:
            return True
        nodes: list[Definition | None] = [self._modules[symbol.path].class_at(symbol.line) for symbol in test.classes]
        nodes.append(self._modules[test.definition.path].functions.get(test.definition.line))
        return without_parameters(test.id).split("::")[1:] != [node and node.name for node in nodes]

    def _classes(self, module: Module, file: TestFile, shared: Origins) -> list[tuple[Module, ast.ClassDef]]:
        """Those that tests are collected in, or may be, with their bases."""
        places = {(symbol.path, symbol.line) for test in file.tests for symbol in test.classes}
        owners = [self._modules[path] for path in sorted({file.path, *(path for path, _ in places)})]
        starts = [
            (owner, node)
            for owner in owners
            for node in owner.classes
            if (owner.path, node.lineno) in places or (owner is module and _may_hold_tests(node.name))
        ]
        found: dict[tuple[Module, ast.ClassDef], None] = {}
        for owner, node in starts:
            lineage, via = self._modules.lineage(owner, node)
            found.update(dict.fromkeys(lineage))
            shared.paths |= via | {owner.path}
        return list(found)

    def _of_hooks(self, path: str) -> Origins:
        if path not in self._hooks:
            module = self._modules[path]
            hooks: list[Function] = []
            for node in module.classes:
                methods = [each for each in node.body if isinstance(each, Function)]
                if own := [method for method in methods if method.name in _HOOKS]:
                    hooks += [*own, *(m for m in methods if not m.name.startswith("pytest_") and not m.decorator_list)]
            pieces = [Piece(module, node) for node in hooks]
            # By name, since a module may import its hook.
            pieces += [Piece(module, ast.Name(hook, ast.Load())) for hook in _HOOKS if _mentions(module, hook)]
            self._hooks[path] = self._follower.origins(pieces)
            self._hooks[path].paths.add(path)
        return self._hooks[path]

    def _of_statements(self, module: Module, body: list[ast.stmt], asked: frozenset[str]) -> Origins:
        found = Origins()
        for statement in body:
            if isinstance(statement, Definition | ast.Import | ast.ImportFrom):
                continue
            nodes = list(run_with(statement))
            bound = [node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)]
            defined = [node.name for node in nodes if isinstance(node, Definition)]
            if "pytestmark" in bound and isinstance(statement, ast.Assign):
                marks = statement.value.elts if isinstance(statement.value, ast.List) else [statement.value]
                found.add(self._of_marks(module, marks, asked))
            elif asked.intersection(bound) or any(map(_may_hold_tests, defined)) or _may_bind_tests(statement, bound):
                found.add(self._follower.origins([Piece(module, statement)]))
            elif not (isinstance(statement, ast.Assign | ast.AnnAssign) and bound):
                found.add(self._if_it_shapes(Piece(module, statement)))
        return found

    def _of_class(self, module: Module, node: ast.ClassDef, asked: frozenset[str]) -> Origins:
        found = self._of_marks(module, node.decorator_list, asked)
        for member in node.body:
            if isinstance(member, Function) and member.name in _CLASS_HOOKS:
                found.add(self._if_it_shapes(Piece(module, member)))
        for base in node.bases:
            if isinstance(base, ast.Call):
                found.add(self._follower.origins([Piece(module, base)]))
        return found

    def _of_test(self, test: Test, asked: frozenset[str]) -> Origins:
        found = Origins()
        for symbol in filter(None, (test.definition, *(fixture.definition for fixture in test.fixtures))):
            found.paths.add(symbol.path)
            if function := self._modules[symbol.path].functions.get(symbol.line):
                found.add(self._of_marks(self._modules[symbol.path], function.decorator_list, asked))
        return found

    def _of_marks(self, module: Module, marks: Iterable[ast.expr], asked: frozenset[str]) -> Origins:
        found = Origins()
        for mark in marks:
            name = last_name(mark)
            is_mark = dotted(mark.func if isinstance(mark, ast.Call) else mark)[-2:-1] == ["mark"]
            if isinstance(mark, ast.Call) and ((is_mark and name == "parametrize") or name == "fixture"):
                found.add(self._follower.origins(Piece(module, part, Role.LIST) for part in _case_lists(mark)))
            elif name in asked:
                found.add(self._follower.origins([Piece(module, mark)]))
            elif not is_mark and name != "fixture":
                found.add(self._of_decorator(module, mark))
        return found

    def _of_decorator(self, module: Module, decorator: ast.expr) -> Origins:
        callee = decorator.func if isinstance(decorator, ast.Call) else decorator
        found = self._if_it_shapes(Piece(module, callee))
        if found.words or last_name(decorator) in _CASE_MAKERS:
            found.add(self._follower.origins([Piece(module, decorator)]))
        return found

    def _if_it_shapes(self, piece: Piece) -> Origins:
        """The origins of a decorator or statement that may make tests or cases; else only the files that showed it."""
        nearby = self._follower.origins([piece], _WRAPPERS)
        own_words = self._follower.origins([piece], 1).words
        if own_words & _MAKES_TESTS or any(map(_MAKES_CASES.search, nearby.words)):
            return self._follower.origins([piece])
        return Origins(paths=nearby.paths)


def _mentions(module: Module, name: str) -> bool:
    imported = (alias.name for node in module.imports for alias in node.names)
    return name in module.definitions or name in module.variables or name in imported


def _may_hold_tests(name: str) -> bool:
    return "test" in name.lower()


def _may_bind_tests(statement: ast.stmt, bound: list[str]) -> bool:
    """As `TestConv = make_tests(...)` does, and `TEST_DATA = load(...)` and `test_values = [...]` do not."""
    is_call = isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call)
    return "pytestmark" in bound or (is_call and any(_may_hold_tests(name) and not name.isupper() for name in bound))


def _case_lists(call: ast.Call) -> list[ast.expr]:
    """The values and ids that `parametrize` or `fixture` is given."""
    keywords = (keyword.value for keyword in call.keywords if keyword.arg in ("argvalues", "params", "ids", None))
    return [*call.args, *keywords]
