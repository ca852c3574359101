"""A module's definitions with what each mentions, cached by content.

The graph's tables (`tables.py`) also know how each name is used, and take five times as long to make. This is the part
that the evaluator needs, for whole packages, on every cold run.
"""

from __future__ import annotations

from typing import NamedTuple

from testgen.index.expressions import bound_names
from testgen.index.mentions import Mentions, import_bindings, mentions_in
from testgen.project.sources import Project
from testgen.syntax import ir


class Entry(NamedTuple):
    """A statement that binds a name of the module, or of one of its classes."""

    name: str
    """A member's is `Class.name`."""
    kind: str
    """`function`, `class`, `variable` or `import`."""
    mentions: Mentions
    """For a class, those of its header. They include the conditions around the statement."""
    decorators: tuple[str, ...] = ()


class Registration(NamedTuple):
    """Import-time code that hands something to an object that may keep it: a decorator, a base, a call or a store."""

    receiver: Mentions
    values: Mentions
    """What is handed over, with the strings under which it may be kept."""


class Outline(NamedTuple):
    entries: tuple[Entry, ...] = ()
    registrations: tuple[Registration, ...] = ()
    stars: tuple[str, ...] = ()
    """The modules that it star-imports."""
    parsed: bool = True


def outline_of(project: Project, path: str) -> Outline:
    return project.derived(path, _outline)


def may_bind(project: Project, path: str, name: str) -> bool:
    """False only if the module surely lacks the name."""
    if not path.endswith(".py"):
        return False
    outline = outline_of(project, path)
    return bool(outline.stars) or any(entry.name == name for entry in outline.entries)


def defines_class(project: Project, path: str, name: str) -> bool:
    entries = outline_of(project, path).entries if path.endswith(".py") else ()
    return {entry.kind for entry in entries if entry.name == name} == {"class"}


def defines_fixtures(project: Project, path: str) -> bool:
    entries = outline_of(project, path).entries if project.files.holds(path, "fixture") else ()
    return any(name.endswith("fixture") for entry in entries for name in entry.decorators)


def may_skip_on_import(project: Project, path: str) -> bool:
    return any(project.files.holds(path, word) for word in ("importorskip", "allow_module_level", "SkipTest"))


def _outline(module: ir.Module) -> Outline:
    reader = _Reader(module.body)
    reader.read(module.body, owner="", conditions=())
    return Outline(tuple(reader.entries), tuple(reader.registrations), tuple(reader.stars), module.problem is None)


def _blocks(node: ir.Statement) -> list[ir.Block]:
    """Those that run as part of the statement."""
    if isinstance(node, ir.Try):
        return [node.body, *(handler.body for handler in node.handlers), node.otherwise, node.final]
    if isinstance(node, ir.If | ir.For | ir.While):
        return [node.body, node.otherwise]
    return [node.body] if isinstance(node, ir.With) else []


def _callee(node: ir.Expr) -> ir.Expr:
    while isinstance(node, ir.Call):
        node = node.function
    return node


class _Reader:
    def __init__(self, body: ir.Block) -> None:
        self.entries: list[Entry] = []
        self.registrations: list[Registration] = []
        self.stars: list[str] = []
        self.imports: dict[str, list[str]] = {}
        self._read_imports(body)

    def _read_imports(self, block: ir.Block) -> None:
        for node in block:
            if isinstance(node, ir.Import | ir.ImportFrom):
                for name, origin in import_bindings(node).items():
                    self.imports.setdefault(name, []).append(origin)
            for inner in _blocks(node):
                self._read_imports(inner)

    def mentions(self, *nodes: object) -> Mentions:
        return mentions_in(*nodes, imports=self.imports)

    def read(self, block: ir.Block, owner: str, conditions: tuple[object, ...]) -> None:
        """`owner` is the class that is being defined, with a dot, or empty."""
        for node in block:
            if isinstance(node, ir.Def | ir.ClassDef):
                self._definition(node, owner, conditions)
            elif isinstance(node, ir.Import | ir.ImportFrom):
                self._import(node, owner)
            elif isinstance(node, ir.Assign | ir.Update):
                for target in node.targets if isinstance(node, ir.Assign) else (node.target,):
                    self._assignment(target, node.value, owner, conditions)
            elif isinstance(node, ir.Eval) and isinstance(node.value, ir.Call):
                self._register(_callee(node.value), node.value.args, node.value.keywords, conditions)
            elif isinstance(node, ir.For):
                self._assignment(node.target, node.iterable, owner, conditions)
                self.read(node.body, owner, (*conditions, node.iterable))
            elif isinstance(node, ir.If) and ir.dotted(getattr(node.test, "left", node.test)) == "__name__":
                self.read(node.otherwise, owner, conditions)
            else:
                # Which of a `try`'s blocks binds a name may depend on anything in its body.
                test = node.test if isinstance(node, ir.If) else _plain(node.body) if isinstance(node, ir.Try) else ()
                for inner in _blocks(node):
                    self.read(inner, owner, (*conditions, test))

    def _definition(self, node: ir.Def | ir.ClassDef, owner: str, conditions: tuple[object, ...]) -> None:
        decorators = [decorator.value for decorator in node.decorators]
        names = tuple(ir.dotted(_callee(each)) or "" for each in decorators)
        if isinstance(node, ir.Def):
            name, bases = node.code.name, []
            self.entries.append(
                Entry(owner + name, "function", self.mentions(*decorators, node.code, conditions), names)
            )
        else:
            name, bases = node.name, list(node.bases)
            self.entries.append(Entry(owner + name, "class", self.mentions(*decorators, *bases, node.keywords), names))
            self.read(node.body, f"{owner}{name}.", ())
        for receiver in () if owner else (*decorators, *bases):
            arguments = (receiver.args, receiver.keywords) if isinstance(receiver, ir.Call) else ()
            self._register(_callee(receiver), ir.Name(name), ir.Const(name), arguments)

    def _import(self, node: ir.Import | ir.ImportFrom, owner: str) -> None:
        if isinstance(node, ir.ImportFrom) and not node.names:
            self.stars.append("." * node.level + node.module)
        for name, origin in import_bindings(node).items():
            self.entries.append(Entry(owner + name, "import", Mentions(imported=(origin,))))

    def _assignment(self, target: ir.Expr, value: ir.Expr | None, owner: str, conditions: tuple[object, ...]) -> None:
        for name in bound_names(target):
            self.entries.append(Entry(owner + name, "variable", self.mentions(value, conditions)))
        if isinstance(target, ir.Attr | ir.Item):
            self._register(target.value, value, target.key if isinstance(target, ir.Item) else (), conditions)

    def _register(self, receiver: ir.Expr, *values: object) -> None:
        self.registrations.append(Registration(self.mentions(receiver), self.mentions(*values)))


def _plain(block: ir.Block) -> tuple[ir.Expr | None, ...]:
    """The values of its simple statements, and the names that its imports bind."""
    imported = [name for node in block if isinstance(node, ir.Import | ir.ImportFrom) for name in import_bindings(node)]
    return *map(ir.Name, imported), *(node.value for node in block if isinstance(node, ir.Eval | ir.Assign))
