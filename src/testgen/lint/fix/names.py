"""Carries a decorator's names from the file where it was seen into another, with the imports that they need."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import libcst as cst

from testgen.lint.fix.edits import Refusal
from testgen.lint.fix.hazards import Hazards
from testgen.lint.fix.loaded import Loaded, around, folders_on_path, import_root
from testgen.lint.remedy import Spelling
from testgen.lint.scopes import END, Binding, Scope, Scopes, always_binds, before, loaded_by, variables
from testgen.project.imports import parent
from testgen.project.sources import Project
from testgen.syntax import ir
from testgen.syntax.parse import parse

_HOMES_TRIED = 5
_MOST_ALIASES = 8


class Usable(NamedTuple):
    text: str
    imports: tuple[str, ...]
    is_mark: bool
    """It is a mark object, which `pytest.param` takes, and not just a decorator."""
    marks: frozenset[str] = frozenset()
    """Those that the file would newly ask pytest for."""


class Names:
    def __init__(self, project: Project, path: str, first_edit: int) -> None:
        self.scopes = Scopes(project)
        self.path = path
        self.body = self.scopes.body(path)
        self.last_import = _last_import(self.body, first_edit)
        """The line of the statement that new imports follow, or 0."""
        following = [statement.line for statement in self.body if statement.line > self.last_import]
        self._at_imports = Loaded(self.scopes, path, following[0] if following else END)
        self._loaded: dict[int, Loaded] = {}

    def carry(self, spelling: Spelling, line: int) -> Usable:
        """The decorator as it can stand on this line. Raises Refusal."""
        if not spelling.homes:
            given = self.scopes.of(parse(spelling.imports.encode()).body, self.path)
            return self._carry(spelling, self.path, {**self.scopes.at(self.path, line), **given}, line)
        refusals = []
        for home in sorted(spelling.homes, key=lambda home: home != self.path)[:_HOMES_TRIED]:
            try:
                return self._carry(spelling, home, self.scopes.at(home), line)
            except Refusal as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def check_at_import(self, value: ir.Expr, line: int, added: Scope | None = None) -> set[str]:
        """Refuse an expression that may fail, or skip the file, if it is evaluated on this line. Returns its marks."""
        scope = {**self.scopes.at(self.path, line), **(added or {})}
        for name in variables(value) & self.scopes.at(self.path).keys() - (added or {}).keys():
            if not self._is_bound(name, line):
                raise Refusal(f"the name {name!r} is not always defined there")
        return Hazards(self.scopes, self.loaded(line)).check((ir.Eval(line, value),), scope)

    def loaded(self, line: int) -> Loaded:
        # Definitions load nothing, so the tests of a file share one answer.
        passed = [s.line for s, _ in before(self.body, line) if not isinstance(s, ir.Def | ir.ClassDef)]
        return self._loaded.setdefault(max(passed, default=0), Loaded(self.scopes, self.path, line))

    def _carry(self, spelling: Spelling, home: str, theirs: Scope, line: int) -> Usable:
        value, ours = expression(spelling.text), self.scopes.at(self.path, line)
        is_mark = self._is_mark(value, theirs)
        if self._has_precedent(value, line):
            return Usable(spelling.text, (), is_mark)
        imports, aliases = [], {}
        for name in sorted(variables(value)):
            if name not in theirs:  # it may come from a star import, which only its own file has
                if home != self.path and not hasattr(builtins, name):
                    raise Refusal(f"it is not known where {home} gets {name!r}")
            elif alias := _alias(name, theirs[name], ours):
                aliases[name] = alias
            else:
                imports.append(self._import(name, theirs[name], home))
        text = _renamed(spelling.text, aliases)
        dotted = list(self._submodules(text, home))
        imports = [plain for plain in imports if not any(other.startswith(f"{plain}.") for other in dotted)] + dotted
        statements = parse("\n".join(imports).encode()).body
        added = self.scopes.of(statements, self.path)
        marks = Hazards(self.scopes, self._at_imports).check(statements, added)
        if spelling.condition and not spelling.homes:
            for alias in aliases.values():
                if self._fails_on_none(alias, line):
                    condition = _renamed(spelling.condition, aliases)
                    text = text.replace(condition, f"{alias} is None or {condition}", 1)
        written = expression(text)
        marks |= self.check_at_import(written if is_mark else ir.Call(written, (), ()), line, added)
        return Usable(text, tuple(imports), is_mark, frozenset(marks))

    def _has_precedent(self, value: ir.Expr, line: int) -> bool:
        """Whether the file already evaluates this decorator, with nothing but definitions between there and here."""

        def context(at: int) -> list[int]:
            relevant = variables(value)
            statements = [passed.statement for passed in before(self.body, at)]
            plain = [each.line for each in statements if not isinstance(each, ir.Def | ir.ClassDef)]
            return plain + [
                found.statement.line for n in relevant for found in self.scopes.at(self.path, at).get(n, ())
            ]

        members = [inner for outer in self.body if isinstance(outer, ir.ClassDef) for inner in outer.body]
        definitions = [each for each in (*self.body, *members) if isinstance(each, ir.Def | ir.ClassDef)]
        wanted = repr(value)  # nodes of different types can be equal as tuples
        lines = [
            d.line for each in definitions for d in each.decorators if d.value == value and repr(d.value) == wanted
        ]
        return bool(lines) and context(min(lines, key=lambda at: abs(at - line))) == context(line)

    def _is_bound(self, name: str, line: int) -> bool:
        bindings = self.scopes.at(self.path, line).get(name, [])
        if any(isinstance(found.statement, ir.Delete) for found in bindings):
            return False
        return always_binds(tuple(statement for statement, sure in before(self.body, line) if sure), name)

    def _fails_on_none(self, name: str, line: int) -> bool:
        """Whether the name is None without its package, and the function on this line then fails at once."""
        bindings = self.scopes.at(self.path, line).get(name, [])
        fallbacks = [found.statement.value for found in bindings if isinstance(found.statement, ir.Assign)]
        if bindings[-1].sure or not any(isinstance(each, ir.Const) and each.value is None for each in fallbacks):
            return False
        function = next((node for node in ir.walk(self.body) if isinstance(node, ir.Def) and node.line == line), None)
        for statement in function.code.body if function else ():
            nodes = list(ir.walk(statement))
            branches = any(isinstance(n, ir.Choice) or (isinstance(n, ir.Op) and n.op in ("and", "or")) for n in nodes)
            if branches or not isinstance(statement, ir.Eval | ir.Assign | ir.Assert):
                return False
            if any(isinstance(node, ir.Attr) and ir.dotted(node.value) == name for node in nodes):
                return True
        return False

    def _submodules(self, text: str, home: str) -> Iterator[str]:
        """`import a` does not bring `a.b` with it."""
        theirs, ours = (set(_dotted_imports(self.scopes.body(path))) for path in (home, self.path))
        used = {ir.dotted(node.value) for node in ir.walk(expression(text)) if isinstance(node, ir.Attr)}
        for module in sorted(theirs & used):
            if not any(f"{other}.".startswith(f"{module}.") for other in ours):
                yield f"import {module}"

    def _import(self, name: str, bindings: list[Binding], home: str) -> str:
        """The statement that gives this file the name that `home` has."""
        wanted = next((found for found in bindings if found.module != home), bindings[-1])
        statement = wanted.statement
        if wanted.module == home or len({found.meaning for found in bindings if found.module != home}) > 1:
            raise Refusal(f"{name!r} is defined in {home}, and not imported there")
        if name in self.scopes.at(self.path) and not _alias(name, [wanted], self.scopes.at(self.path)):
            raise Refusal(f"the name {name!r} means something else in this file")
        if isinstance(statement, ir.ImportFrom):
            module = "." * statement.level + statement.module
            if statement.level and parent(home) != parent(self.path):
                module = self.scopes.project.imports.name_of(wanted.module)
            text = f"from {module} import {wanted.attribute}" + (f" as {name}" if name != wanted.attribute else "")
        elif isinstance(statement, ir.Import) and not statement.alias:
            module, text = name, f"import {name}"
        else:
            value = statement.value if isinstance(statement, ir.Assign) else None
            module = statement.module if isinstance(statement, ir.Import) else loaded_by(value) or name
            text = f"import {module}" + (f" as {name}" if name != module else "")
        if text != f"import {name}" and self.scopes.stars(self.path) and name in variables(self.body):
            raise Refusal(f"the name {name!r} may mean something else in this file")
        if not module.startswith("."):
            self._check_reach(module, wanted, home)
        is_defined = wanted.attribute in self.scopes.at(wanted.module)
        if is_defined and not always_binds(self.scopes.body(wanted.module), wanted.attribute):
            raise Refusal(f"{wanted.module} does not always define {wanted.attribute!r}")
        return text

    def _check_reach(self, module: str, wanted: Binding, home: str) -> None:
        """A module that its home finds only through its own folder is not found from another."""
        top = self.scopes.project.imports.locate(module.partition(".")[0], self.path)
        reachable = self.scopes.locate(module, self.path) == wanted.module
        if reachable and top and home != self.path and not self._at_imports.has(top):
            root = import_root(self.scopes, top)
            theirs = {home, *around(self.scopes, home)} - set(around(self.scopes, self.path))
            is_installed = root in self.scopes.project.imports.roots and not (
                root in folders_on_path(self.scopes, home)
                or (isinstance(wanted.statement, ir.ImportFrom) and wanted.statement.level)
                or any(_reads_sys_path(self.scopes.body(path)) for path in theirs)
            )
            reachable = is_installed or root in folders_on_path(self.scopes, self.path)
        if not reachable:
            raise Refusal(f"{module} may not be on the path when this file is run alone")

    def _is_mark(self, value: ir.Expr, scope: Scope, depth: int = 0) -> bool:
        dotted = ir.dotted(_callee(value)) or ""
        root, *rest = dotted.split(".")
        for found in scope.get(root, ())[-1:]:
            if found.module == "pytest":
                parts = [found.attribute, *rest] if found.attribute else rest
                return len(parts) == 2 and parts[0] == "mark"
        results: list[tuple[ir.Expr | None, str]] = []
        for origin in self.scopes.definitions(dotted, scope) if depth < _MOST_ALIASES else ():
            if isinstance(origin.statement, ir.Assign):
                results.append((origin.statement.value, origin.module))
            elif isinstance(origin.statement, ir.Def) and isinstance(value, ir.Call):
                jumps = [node for node in ir.walk(origin.statement.code.body) if isinstance(node, ir.Jump)]
                results += [(jump.value, origin.module) for jump in jumps if jump.kind == "return"]
            else:
                return False
        return bool(results) and all(
            result and self._is_mark(result, self.scopes.at(module), depth + 1) for result, module in results
        )


def expression(text: str) -> ir.Expr:
    body = parse(f"({text}\n)".encode()).body
    if not body or not isinstance(body[0], ir.Eval):
        raise Refusal(f"{text} is not an expression")
    return body[0].value


def _callee(value: ir.Expr) -> ir.Expr:
    return value.function if isinstance(value, ir.Call) else value


def _alias(name: str, wanted: list[Binding], ours: Scope) -> str | None:
    """This file's name for what another file calls `name`. It may have a fallback, for which `Hazards` looks."""
    for other in (name, *ours):
        meanings = [found.meaning for found in ours.get(other, ())]
        if meanings and (meanings == [found.meaning for found in wanted] or meanings[0] == wanted[0].meaning):
            return other
    return None


class _Renaming(cst.CSTTransformer):
    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.aliases = aliases

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        return updated_node.with_changes(value=self.aliases.get(original_node.value, original_node.value))

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.Attribute:
        return updated_node.with_changes(attr=original_node.attr)

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        return updated_node.with_changes(keyword=original_node.keyword)


def _renamed(text: str, aliases: Mapping[str, str]) -> str:
    return cst.parse_module(text).visit(_Renaming(aliases)).code


def _last_import(body: ir.Block, line: int) -> int:
    """The last import above the first definition and above `line`."""
    last = 0
    for statement, following in pairwise(body):
        if isinstance(statement, ir.Def | ir.ClassDef) or following.line > line:
            break
        is_call = isinstance(statement, ir.Eval | ir.Assign) and loaded_by(statement.value)
        if is_call or isinstance(statement, ir.Import | ir.ImportFrom):
            last = statement.line
    return last


def _dotted_imports(body: ir.Block) -> Iterator[str]:
    return (node.module for node in body if isinstance(node, ir.Import) and "." in node.module and not node.alias)


def _reads_sys_path(body: ir.Block) -> bool:
    return any(isinstance(node, ir.Attr) and ir.dotted(node) == "sys.path" for node in ir.walk(body))
