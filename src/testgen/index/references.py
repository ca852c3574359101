"""Finds what a piece of code refers to, outside its own local variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from testgen.index import strings, tables, traits
from testgen.index.expressions import annotated_with, callee, chain, is_built_in, last_name, passed_in
from testgen.index.scopes import Scope
from testgen.index.tables import (
    CALL,
    FORWARD,
    GLOBAL,
    READ,
    STORE,
    SUPER,
    TOUCH,
    TREE,
    UNKNOWN,
    Argument,
    Reference,
)
from testgen.syntax import ir

MUTATORS = ("append", "add", "extend", "insert", "update", "setdefault", "register")
_IMPORTERS = frozenset({"import_module", "__import__", "importorskip", "run_module"})
_SOME_FILE = "<file>"
_LISTERS = frozenset({"vars", "dir", "getmembers"})
_FIXTURE_GETTERS = frozenset({"getfixturevalue", "lazy_fixture", "lf"})
_ATTRIBUTE_FUNCTIONS = frozenset({"getattr", "hasattr", "setattr", "delattr", "spy"})
_IS_MAIN = repr(ir.Compare(ir.Name("__name__"), (("==", ir.Const("__main__")),)))


def is_main_guard(node: ir.If) -> bool:
    return repr(node.test) == _IS_MAIN


def bindings(node: ir.Import | ir.ImportFrom) -> list[tuple[str, Reference]]:
    """Each name that an import binds, with what it is bound to."""
    if isinstance(node, ir.ImportFrom):
        return [(bound, Reference("." * node.level + node.module, (name,))) for name, bound in node.names]
    first = node.module.partition(".")[0]
    return [(node.alias, Reference(node.module)) if node.alias else (first, Reference(first))]


def imported_by(node: ir.Import | ir.ImportFrom) -> list[Reference]:
    if isinstance(node, ir.Import):
        return [Reference(node.module)]
    return [target for _, target in bindings(node)] or [Reference("." * node.level + node.module)]


class Finder:
    """Collects the uses of the nodes that it visits."""

    def __init__(self) -> None:
        self.scopes = [Scope()]
        self.imports: set[Reference] = set()
        self.words: set[str] = set()
        self.paths: set[str] = set()
        self.fixtures: set[str] = set()
        self.traits: set[str] = set()
        self.annotations: set[Reference] = set()
        self.programs: set[str] = set()
        self.generated: set[str] = set()
        self.written: set[str] = set()
        self.runs: set[Reference] = set()
        """The calls that are in no function."""
        self.depth = 0
        self.outputs: frozenset[str] = frozenset()
        """The variables that only hold paths to write to."""
        self.writes_variable = self.has_closures = False

    def uses(self) -> tables.Uses:
        top = self.scopes[0]
        found = top.found, self.imports, self.words, self.paths, self.fixtures, self.traits, top.arguments
        more = self.annotations, self.programs, self.generated, self.written
        return tables.Uses(*(tuple(sorted(each)) for each in (*found, *more)))  # type: ignore[arg-type]

    def visit(self, node: object) -> None:
        if handler := _HANDLERS.get(type(node)):
            handler(self, node)
        elif isinstance(node, tuple):
            for part in node:
                self.visit(part)

    def function(self, code: ir.Code, method: bool = False) -> None:
        self.visit(tuple(parameter.default for parameter in code.parameters))
        # A plain annotation runs nothing, but a language embedded in Python puts calls there.
        self.visit(tuple(each.annotation for each in code.parameters if isinstance(each.annotation, ir.Call)))
        self.annotations.update(name for each in code.parameters for name in annotated_with(each.annotation))
        names = [parameter.name for parameter in code.parameters]
        self.scopes.append(Scope(frozenset(names), names[0] if method and names else None, set(names)))
        self.has_closures |= bool(self.depth)
        self.depth += 1
        self.visit(code.body)
        self.depth -= 1
        for name in code.globals:
            if name in self.scopes[-1].bound:
                self.scopes[-1].bound.remove(name)
                self.add(Reference(GLOBAL, (name,), STORE))
        self.scopes[-1].bound.difference_update(code.nonlocals)
        for scope in self.scopes:
            scope.objects.update(code.nonlocals)
        self.close()

    def close(self) -> None:
        self.scopes.pop().close_into(self.scopes[-1])

    def add(self, reference: Reference) -> None:
        self.scopes[-1].found.add(reference)
        if reference.use == CALL and not self.depth:
            self.runs.add(reference)

    def refer(self, node: ir.Expr, use: str = READ, names: tuple[str, ...] = ()) -> None:
        """Record the chain of attributes that ends in `node`, followed by `names`."""
        while isinstance(node, ir.Attr):
            if node.name in traits.BY_NAME:
                self.traits.add(traits.BY_NAME[node.name])
            elif node.name == "executable" and ir.dotted(node) == "sys.executable":
                self.traits.add(tables.LOADS)
            # What is done with a namespace or a search path is not followed, so anything in it may be used.
            names = ("*",) if node.name == "__dict__" else (TREE,) if node.name == "__path__" else (node.name, *names)
            node = node.value
        if isinstance(node, ir.Name):
            if node.id in traits.BY_NAME:
                self.traits.add(traits.BY_NAME[node.id])
            self.add(Reference(GLOBAL, (TREE,) if (node.id, names) == ("__path__", ()) else (node.id, *names), use))
        elif not (isinstance(node, ir.Call | ir.Item) and self.lookup(node, use, names)):
            if isinstance(node, ir.Item) and use in (TOUCH, STORE):
                self.refer(node.value, use)
                self.visit(node.key)
            elif isinstance(node, ir.Call):
                self.call(node)
            else:
                self.visit(tuple(node) if isinstance(node, ir.Item) else node)
            if names and not is_built_in(node):
                self.add(Reference(UNKNOWN, names, use))

    def lookup(self, node: ir.Call | ir.Item, use: str, names: tuple[str, ...]) -> bool:
        """Record an expression that finds a namespace, or something in one, by a string. False if it is not one."""
        if isinstance(node, ir.Item):
            if ir.dotted(node.value) == "sys.modules":
                self.module(strings.pattern(node.key), use, names, loads=False)
            elif isinstance(node.value, ir.Call) and ir.dotted(node.value.function) == "globals":
                self.add(Reference(GLOBAL, (strings.pattern(node.key), *names), use))
            else:
                return False
            self.visit(node.key)
            return True
        called, args = last_name(node.function), node.args
        patches = (ir.dotted(node.function) or "").endswith("patch.object")
        if (called in _ATTRIBUTE_FUNCTIONS or patches) and len(args) > 1:
            sets = patches or called in ("setattr", "delattr")
            self.refer(args[0], TOUCH if sets else use, (strings.pattern(args[1]), *names))
            self.visit(args[1:])
        elif called in _LISTERS and args:
            self.refer(args[0], READ, ("*",))
            self.visit(args[1:])
        elif called in _IMPORTERS and args:
            self.module(strings.pattern(args[0]), use, names, loads=True)
            self.visit(args)
        elif called == "super":
            self.add(Reference(SUPER, names, use))
        elif called == "globals":
            self.add(Reference(GLOBAL, ("*",), use))
        else:
            return False
        self.visit(node.keywords)
        return True

    def module(self, name: str, use: str, names: tuple[str, ...], loads: bool) -> None:
        if name == "__name__":
            self.add(Reference(GLOBAL, names, use))
        elif name.startswith("*") or not name:
            self.add(Reference(UNKNOWN, names, use))
            if loads:
                self.traits.add(tables.LOADS)
        else:
            name = name.removeprefix("__name__")
            self.add(Reference(name, names, use))
            self.imports.add(Reference(name))

    def call(self, node: ir.Call) -> None:
        called, function = last_name(node.function), node.function
        values = (*node.args, *(value for _, value in node.keywords))
        self.note_call(node, values)
        if (path := traits.written_by(node)) is not None:
            self.writes_variable |= isinstance(path, ir.Name)
            self.output(path)
            if isinstance(function, ir.Attr) and path is function.value:
                function = ir.Attr(ir.Name(_SOME_FILE), called)
            self.refer(function, CALL)
            self.visit(tuple(value for value in values if value is not path))
            return
        if called in _FIXTURE_GETTERS or called == "usefixtures":
            self.fixtures.update("*" if "*" in (name := strings.pattern(arg)) else name for arg in node.args)
        elif ir.dotted(function) in ("eval", "exec") and len(values) == 1:
            self.add(Reference(GLOBAL, ("*",)))
        elif called in ("attrgetter", "methodcaller") and node.args:
            self.add(Reference(UNKNOWN, tuple(strings.pattern(node.args[0]).split("."))))
        elif (ir.dotted(function) or "").startswith("sys.path."):
            self.traits.add(tables.EXTENDS_PATH)
            paths, known = set(self.paths), set(self.traits)
            self.visit(values)
            self.paths = paths  # the folder is searched for modules, not read
            self.traits -= {tables.KNOWS_ITS_FOLDER} - known
            return
        if isinstance(function, ir.Attr) and values and called.partition("_")[0] in MUTATORS:
            self.refer(function, self.storing(values))
            if not self.depth:
                self.runs.update(references_in(function, CALL))
        elif strings.path_parts(node) and self.path(node):
            self.refer(function, TOUCH if strings.names_a_file(strings.pattern(node)) else CALL)
            self.visit(tuple(value for value in values if not any(value is part for part in strings.path_parts(node))))
            return
        else:
            self.refer(function, FORWARD if self.passes_parameter(values) else CALL)
        self.visit(values)

    def note_call(self, node: ir.Call, values: tuple[ir.Expr, ...]) -> None:
        """What a call does beside using names."""
        scope = self.scopes[-1]
        self.traits.update(traits.of_call(node))
        self.programs.update(traits.programs_in(node))
        if isinstance(node.function, ir.Name) and node.function.id in scope.parameters - {scope.receiver}:
            self.traits.add(tables.CALLS_ARGUMENT)
        function = node.function
        if isinstance(function, ir.Attr) and isinstance(function.value, ir.Call):  # `Runner().invoke(value)`
            function = function.value
        if called := chain(callee(function)):
            scope.arguments.update(Argument(called, each) for value in values for each in passed_in(value))

    def output(self, path: ir.Expr | None) -> None:
        """Visit the path of a file that is written, and so is no input."""
        read, self.paths = self.paths, self.written
        if path is not None and not self.path(path):
            self.refer(path, TOUCH)
        self.paths = read

    def passes_parameter(self, values: tuple[ir.Expr, ...]) -> bool:
        names = [value.id for value in values if isinstance(value, ir.Name)]
        return any(name in scope.parameters for scope in self.scopes for name in names)

    def storing(self, value: tuple[object, ...]) -> str:
        names = (node.id for node in ir.walk(value) if isinstance(node, ir.Name))
        return STORE if any(name in scope.bound for name in names for scope in self.scopes[1:]) else TOUCH

    def path(self, node: ir.Expr) -> bool:
        """Record a path that is built from pieces. A folder that only leads to one named file is not read."""
        text = strings.pattern(node)
        if not (path := strings.path_in(text, joined=bool(strings.path_parts(node)))):
            return False
        self.paths.add(path)
        use, pending = TOUCH if strings.names_a_file(text) else READ, [node]
        while pending:
            piece = pending.pop()
            if parts := strings.path_parts(piece):
                pending.extend(parts)
            elif isinstance(piece, ir.Format):
                pending.extend(part.value for part in piece.parts if isinstance(part, ir.Field))
            elif not isinstance(piece, ir.Const):
                self.refer(piece, use)
        return True

    def operation(self, node: ir.Op) -> None:
        if node.op == "pattern" and node.operands[1:] and chain(node.operands[0]):
            self.refer(node.operands[0], READ, ("*",))  # `case Point(x=0)` may read any attribute
        textual = node.op == "/" and any(strings.pattern(each) != "*" for each in node.operands[1:])
        if not (textual and self.path(node)):
            self.visit(node.operands)

    def format(self, node: ir.Format) -> None:
        for part in node.parts:
            if isinstance(part, str):
                self.text(part)
        if not self.path(node):
            self.visit(node.parts)

    def text(self, text: str) -> None:
        self.words.update(strings.words_in(text))
        self.generated.update(strings.modules_imported_by(text))
        for name in strings.attributes_in_fields(text):
            self.add(Reference(UNKNOWN, (name,)))

    def constant(self, node: ir.Const) -> None:
        if isinstance(node.value, str):
            self.text(node.value)
            if path := strings.path_in(node.value, joined=False):
                self.paths.add(path)

    def comparison(self, node: ir.Compare) -> None:
        self.visit(node.left)
        for operator, operand in node.rest:
            self.refer(operand, TOUCH if operator in ("in", "not in") else READ)

    def comprehension(self, node: ir.Comprehension) -> None:
        self.visit(node.clauses[0].iterable)
        self.scopes.append(Scope())
        for index, clause in enumerate(node.clauses):
            self.bind(clause.target)
            self.visit((clause.iterable if index else None, clause.conditions))
        self.visit(node.element)
        self.close()

    def bind(self, target: ir.Expr | None, use: str = TOUCH, value: ir.Expr | None = None) -> None:
        if isinstance(target, ir.Name):
            scope = self.scopes[-1]
            scope.bound.add(target.id)
            if not is_built_in(value):
                scope.objects.add(target.id)
            if value is not None:
                scope.made_by.setdefault(target.id, []).extend(passed_in(value))
        elif isinstance(target, ir.Display | ir.Star):
            for item in target.items if isinstance(target, ir.Display) else (target.value,):
                self.bind(item, use)
        elif target is not None:
            self.refer(target, use)

    def assignment(self, node: ir.Assign) -> None:
        known = set(self.traits)
        if self.outputs and all(ir.dotted(target) in self.outputs for target in node.targets):
            self.output(node.value)
        else:
            self.visit(node.value)
        self.annotations.update(annotated_with(node.annotation))
        for target in node.targets:
            self.bind(target, TOUCH if isinstance(target, ir.Name) else self.storing((node.value,)), node.value)
            self.note_variable(target, node.value)
        # To copy a docstring or annotations to a wrapper is not to read them. Whoever reads the copy is a reader.
        copied = {traits.BY_NAME.get(target.name) for target in node.targets if isinstance(target, ir.Attr)}
        self.traits -= copied - known

    def note_variable(self, target: ir.Expr, value: ir.Expr | None) -> None:
        """`os.environ[name] = value` is as good as a call."""
        if isinstance(target, ir.Item) and last_name(target.value) == "environ" and value is not None:
            environ = Reference("os", ("environ",))
            self.scopes[-1].arguments.update(Argument(environ, each) for each in passed_in(value))

    def walrus(self, node: ir.Walrus) -> None:
        self.scopes[-1].objects.add(node.name)
        self.visit(node.value)

    def binding(self, node: ir.For | ir.With | ir.Update) -> None:
        self.bind(node.target, value=node.manager if isinstance(node, ir.With) else None)
        self.visit(tuple(node if isinstance(node, ir.Update) else node._replace(target=ir.Const(None))))

    def definition(self, node: ir.Def | ir.ClassDef) -> None:
        """One inside a function. The names of a class body hide nothing from its methods, so they bind nothing."""
        for decorator in node.decorators:
            self.refer(decorator.value, CALL)
            self.traits.update(traits.of_decorator(decorator.value))
        if isinstance(node, ir.Def):
            self.bind(ir.Name(node.code.name))
            self.function(node.code)
            return
        self.visit((node.bases, node.keywords))
        bound = set(self.scopes[-1].bound)
        self.visit(node.body)
        self.scopes[-1].bound = bound
        self.bind(ir.Name(node.name))

    def importing(self, node: ir.Import | ir.ImportFrom) -> None:
        self.imports.update(imported_by(node))
        for name, target in bindings(node):
            self.scopes[-1].imported.setdefault(name, []).append(target)

    def evaluation(self, node: ir.Eval) -> None:
        if not isinstance(node.value, ir.Const):
            self.visit(node.value)


def references_in(node: ir.Expr, use: str = READ) -> tuple[Reference, ...]:
    finder = Finder()
    finder.refer(node, use)
    return finder.uses().references


def find(nodes: Iterable[object]) -> Finder:
    finder = Finder()
    finder.visit(tuple(nodes))
    return finder


_HANDLERS: dict[type, Callable[[Finder, Any], None]] = {
    **dict.fromkeys((ir.Name, ir.Attr, ir.Item, ir.Call), Finder.refer),
    **dict.fromkeys((ir.For, ir.With, ir.Update), Finder.binding),
    **dict.fromkeys((ir.Def, ir.ClassDef), Finder.definition),
    **dict.fromkeys((ir.Import, ir.ImportFrom), Finder.importing),
    ir.Const: Finder.constant,
    ir.Op: Finder.operation,
    ir.Format: Finder.format,
    ir.Compare: Finder.comparison,
    ir.Comprehension: Finder.comprehension,
    ir.Code: Finder.function,
    ir.Assign: Finder.assignment,
    ir.Eval: Finder.evaluation,
    ir.Walrus: Finder.walrus,
}
