"""What the names of a module stand for on a given line, and whether they do on every machine."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from testgen.project.sources import Project
from testgen.syntax import ir

END = sys.maxsize
"""The line after a module's last."""

_MOST_REEXPORTS = 8


class Passed(NamedTuple):
    """A statement that the import of a module may have run."""

    statement: ir.Statement
    sure: bool
    """It has run to its end on every machine that comes this far."""


class Binding(NamedTuple):
    module: str
    """The location of one of the repository's modules, or else a dotted name."""
    attribute: str
    statement: ir.Statement
    sure: bool

    @property
    def meaning(self) -> tuple[str, str]:
        return self.module, self.attribute


Scope = dict[str, list[Binding]]
"""For each name, the bindings that may be in force, in the order of the source."""


class Scopes:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._scopes: dict[tuple[str, int], Scope] = {}

    def body(self, path: str) -> ir.Block:
        return self.project.syntax(path).body if path.endswith(".py") else ()

    def at(self, path: str, line: int = END) -> Scope:
        if (path, line) not in self._scopes:
            self._scopes[path, line] = self.of(self.body(path), path, line)
        return self._scopes[path, line]

    def of(self, body: ir.Block, path: str, line: int = END) -> Scope:
        scope: Scope = {}
        for passed in before(body, line):
            for name, module, attribute in self._bound_by(passed.statement, path):
                earlier = [] if passed.sure else scope.get(name, [])
                scope[name] = [*earlier, Binding(module, attribute, *passed)]
        return scope

    def locate(self, name: str, importer: str, level: int = 0) -> str:
        imports = self.project.imports
        return (imports.locate_relative(name, level, importer) if level else imports.locate(name, importer)) or name

    def definitions(self, dotted: str, scope: Scope, depth: int = 0) -> Iterator[Binding]:
        """The statements in the repository that may define a dotted name, or the class or object that holds it."""
        root, *rest = dotted.split(".")
        for found in scope.get(root, ()):
            if not isinstance(found.statement, ir.Import | ir.ImportFrom) and found.attribute:
                yield found
                continue
            module, parts = found.module, [found.attribute, *rest] if found.attribute else rest
            while parts and parts[0] not in self.at(module):
                inner = self.project.imports.submodule(module, parts[0])
                if not inner:
                    break
                module, parts = inner, parts[1:]
            if parts and depth < _MOST_REEXPORTS:
                for source in (module, *self.stars(module)):
                    yield from self.definitions(".".join(parts), self.at(source), depth + 1)

    def qualified(self, value: ir.Expr, scope: Scope) -> str:
        """The full name of something outside the repository, whatever it was imported as, or nothing."""
        root, *rest = (ir.dotted(value) or "").split(".")
        for found in scope.get(root, ())[:1]:
            if not found.module.endswith(".py"):
                return ".".join(filter(None, [found.module, found.attribute, *rest]))
        return ""

    def stars(self, path: str) -> list[str]:
        """The modules from which a file imports `*`."""
        statements = (passed.statement for passed in before(self.body(path), END))
        return [
            self.locate(s.module, path, s.level) for s in statements if isinstance(s, ir.ImportFrom) and not s.names
        ]

    def _bound_by(self, statement: ir.Statement, path: str) -> Iterator[tuple[str, str, str]]:
        """Each name, with the module and the attribute that it stands for."""
        if isinstance(statement, ir.Import):
            module = statement.module if statement.alias else statement.module.partition(".")[0]
            yield statement.alias or module, self.locate(module, path), ""
        elif isinstance(statement, ir.ImportFrom):
            module = self.locate(statement.module, path, statement.level)
            yield from ((alias, module, name) for name, alias in statement.names)
        else:
            package = loaded_by(statement.value) if isinstance(statement, ir.Assign) else None
            for name in names_bound(statement):
                yield (name, self.locate(package, path), "") if package else (name, path, name)


def before(body: ir.Block, line: int) -> Iterator[Passed]:
    """The statements that come before this line as the module is imported. Those in functions do not."""
    started = [statement for statement in body if first_line(statement) <= line]
    holder = started.pop() if started and line != END else None
    for statement in started:
        yield from _passed(statement, sure=True)
    if holder is None or isinstance(holder, ir.Def):
        return
    entered = [block for block in blocks_of(holder) if block and first_line(block[0]) <= line]
    if entered and isinstance(holder, ir.Try) and entered[-1] is holder.otherwise:
        yield from before(holder.body, END)
    if entered:
        yield from before(entered[-1], line)


def first_line(statement: ir.Statement) -> int:
    is_decorated = isinstance(statement, ir.Def | ir.ClassDef) and statement.decorators
    return statement.decorators[0].line if is_decorated else statement.line  # type: ignore[union-attr]


def _passed(statement: ir.Statement, sure: bool) -> Iterator[Passed]:
    yield Passed(statement, sure and not isinstance(statement, ir.For | ir.Delete))
    if isinstance(statement, ir.ClassDef):
        return
    taken: tuple[ir.Block, ...] = ()
    if isinstance(statement, ir.If):
        taken = (statement.otherwise,) * stops(statement.body) + (statement.body,) * stops(statement.otherwise)
    elif isinstance(statement, ir.Try):
        goes_on = any(not stops(handler.body) for handler in statement.handlers)
        taken = (statement.final,) if goes_on else (statement.body, statement.otherwise, statement.final)
    elif isinstance(statement, ir.With) and called(statement.manager) != "suppress":
        taken = (statement.body,)
    for block in blocks_of(statement):
        for inner in block:
            yield from _passed(inner, sure and any(block is each for each in taken))


def blocks_of(statement: ir.Statement) -> tuple[ir.Block, ...]:
    if isinstance(statement, ir.If | ir.For | ir.While):
        return statement.body, statement.otherwise
    if isinstance(statement, ir.Try):
        return statement.body, *(handler.body for handler in statement.handlers), statement.otherwise, statement.final
    return (statement.body,) if isinstance(statement, ir.With | ir.ClassDef) else ()


def stops(block: ir.Block) -> bool:
    """Whether the block ends with an error or a skip."""
    last = block[-1] if block else None
    if isinstance(last, ir.Jump):
        return last.kind == "raise"
    return isinstance(last, ir.Eval) and called(last.value) in ("skip", "exit", "fail", "xfail")


def always_binds(block: ir.Block, name: str) -> bool:
    """Whether every way through the block gives the name some value."""
    for statement in block:
        ways: list[ir.Block] = []
        if isinstance(statement, ir.If):
            ways = [statement.body, statement.otherwise]
        elif isinstance(statement, ir.Try):
            ways = [statement.body + statement.otherwise, *(handler.body for handler in statement.handlers)]
        elif any(sure and name in names_bound(inner) for inner, sure in _passed(statement, sure=True)):
            return True
        if ways and all(stops(way) or always_binds(way, name) for way in ways):
            return True
    return False


def names_bound(statement: ir.Statement) -> list[str]:
    """Or unbound, by `del`."""
    if isinstance(statement, ir.Import):
        return [statement.alias or statement.module.partition(".")[0]]
    if isinstance(statement, ir.ImportFrom):
        return [alias for _, alias in statement.names]
    if isinstance(statement, ir.Def | ir.ClassDef):
        return [statement.code.name if isinstance(statement, ir.Def) else statement.name]
    if isinstance(statement, ir.Assign):
        return [name for target in statement.targets for name in _targets(target)] if statement.value else []
    return _targets(statement.target) if isinstance(statement, ir.For | ir.With | ir.Delete) else []


def _targets(target: ir.Expr | None) -> list[str]:
    if isinstance(target, ir.Display):
        return [name for item in target.items for name in _targets(item)]
    return [target.id] if isinstance(target, ir.Name) else []


def called(node: object) -> str:
    """The last part of the name that an expression calls, or nothing."""
    function = node.function if isinstance(node, ir.Call) else None
    return function.name if isinstance(function, ir.Attr) else function.id if isinstance(function, ir.Name) else ""


def loaded_by(node: object) -> str | None:
    """The module of `importorskip("module")` or `import_module("module")`, or `?` if its name is computed."""
    if not isinstance(node, ir.Call) or called(node) not in ("importorskip", "import_module", "__import__"):
        return None
    first = node.args[0] if node.args else None
    return str(first.value) if isinstance(first, ir.Const) else "?"


def modules_of(scopes: Scopes, node: object, path: str) -> list[str]:
    """What an import statement, or a call that imports, loads: each package on the way, and the module."""
    if isinstance(node, ir.Eval | ir.Assign):
        node = node.value
    name = node.module if isinstance(node, ir.Import | ir.ImportFrom) else loaded_by(node)
    if name is None:
        return []
    imports, parts = scopes.project.imports, name.split(".")
    level = node.level if isinstance(node, ir.ImportFrom) else 0
    location = imports.locate_relative("", level, path) if level else imports.locate(parts.pop(0), path)
    if location is None:
        return [name.partition(".")[0]]
    found = [location]
    for part in filter(None, parts):
        inner = imports.submodule(found[-1], part)
        if inner is None:  # such as an extension, which may not have been built
            return [*found, f"{imports.name_of(found[-1])}.{part}"]
        found.append(inner)
    members = [member for member, _ in node.names] if isinstance(node, ir.ImportFrom) else []
    found += filter(None, [imports.submodule(found[-1], member) for member in members])
    return [location for location in found if location.endswith(".py")]


def words_in(node: object) -> frozenset[str]:
    """The names, attributes and constants in a node, in lower case."""
    nodes = ir.walk(node) if isinstance(node, tuple) else ()
    return frozenset(str(each[-1]).lower() for each in nodes if isinstance(each, ir.Name | ir.Attr | ir.Const))


def variables(node: tuple[object, ...]) -> set[str]:
    return {found.id for found in ir.walk(node) if isinstance(found, ir.Name)}
