"""The top-level names of the repository's modules, and what a dotted name refers to."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from testgen import limits
from testgen.project.files import Files
from testgen.project.imports import Imports

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom


class Module:
    """A file that cannot be parsed, or a namespace package, has no statements."""

    def __init__(self, path: str, source: bytes | None) -> None:
        self.path = path
        self._source = source or b""
        self.body: list[ast.stmt] = []
        self.is_read = source is not None and len(source) <= limits.SOURCE_BYTES.most
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.body = ast.parse(source if source and self.is_read else "").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.is_read = False
        self.definitions: dict[str, list[Definition]] = {}
        self.classes: list[ast.ClassDef] = []
        """With the nested ones."""
        self.imports: list[Import] = []
        self.statements: dict[str, list[ast.stmt]] = {}
        """By name, the other statements of the module or of its classes that bind it or may change its value."""
        self.variables: set[str] = set()
        self.resolved: dict[tuple[str | Import, ...], Resolution] = {}
        self._index(self.body)

    @cached_property
    def functions(self) -> dict[int, Function]:
        """At any depth, by line."""
        nodes = (node for statement in self.body for node in _statements(statement))
        return {node.lineno: node for node in nodes if isinstance(node, Function)}

    def class_at(self, line: int) -> ast.ClassDef | None:
        return next((node for node in self.classes if node.lineno == line), None)

    def is_immutable(self, name: str) -> bool:
        """Whether a variable can change only by being bound again."""
        values = (getattr(statement, "value", statement) for statement in self.statements.get(name, ()))
        parts = (part for value in values if value for part in ast.walk(value))
        return all(isinstance(part, ast.Constant | ast.Tuple | ast.Load) for part in parts)

    def lines_naming(self, names: set[str]) -> list[int]:
        encoded = [name.encode() for name in names]
        return [number for number, line in enumerate(self._source.splitlines(), 1) if any(n in line for n in encoded)]

    def _index(self, body: list[ast.stmt], in_class: bool = False) -> None:
        for statement in body:
            nodes = list(run_with(statement))
            for node in nodes:
                if isinstance(node, ast.ClassDef):
                    self.classes.append(node)
                    self._index(node.body, in_class=True)
                if isinstance(node, Definition) and not in_class:
                    self.definitions.setdefault(node.name, []).append(node)
                elif isinstance(node, Import):
                    self.imports.append(node)
            names = [node for node in nodes if isinstance(node, ast.Name)]
            bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
            self.variables |= bound
            if not isinstance(statement, Definition):
                for name in bound | {name for node in nodes for name in changed_by(node)}:
                    self.statements.setdefault(name, []).append(statement)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth, without the cost of visiting expressions."""
    yield node
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, name, ()):
            yield from _statements(child)


def run_with(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a statement, with each definition in it but nothing of that definition."""
    yield node
    if not isinstance(node, Definition):
        for child in ast.iter_child_nodes(node):
            yield from run_with(child)


def dotted(node: ast.AST) -> list[str]:
    """`a.b.c` as its names. It is empty for anything else."""
    if isinstance(node, ast.Attribute):
        outer = dotted(node.value)
        return [*outer, node.attr] if outer else []
    return [node.id] if isinstance(node, ast.Name) else []


def last_name(node: ast.AST) -> str:
    """The `c` of `c`, `a.b.c`, `c[0]` or `c(1)`."""
    while isinstance(node, ast.Subscript | ast.Call):
        node = node.value if isinstance(node, ast.Subscript) else node.func
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


_READING_METHODS = frozenset({"copy", "count", "format", "get", "index", "items", "join", "keys", "split", "values"})
_READING_FUNCTIONS = frozenset(
    {
        *("all", "any", "dict", "enumerate", "filter", "float", "frozenset", "int", "isinstance", "len", "list"),
        *("map", "max", "min", "print", "range", "repr", "reversed", "set", "sorted", "str", "sum", "tuple", "zip"),
        *("chain", "combinations", "permutations", "product", "fixture", "param", "parametrize", "skipif"),
    }
)


def changed_by(node: ast.AST) -> list[str]:
    """The names and attributes whose values this one node may change."""
    if isinstance(node, ast.Global):
        return node.names
    if isinstance(node, ast.AugAssign):
        return [last_name(node.target)]
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        key = node.slice if isinstance(node, ast.Subscript) else None
        return [last_name(node), last_name(node.value), *_strings([key])]
    if isinstance(node, Definition):
        bare = [each for each in node.decorator_list if not isinstance(each, ast.Call)]
        return [name for decorator in bare for name in _changed_by_calling(decorator)]
    if not isinstance(node, ast.Call):
        return []
    called = last_name(node.func)
    arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
    passed = [] if called in _READING_FUNCTIONS else [dotted(each)[-1] for each in arguments if dotted(each)]
    if called in ("setattr", "setdefault", "putenv", "update"):
        keys = [key for each in arguments if isinstance(each, ast.Dict) for key in each.keys]
        passed += [*_strings([*arguments, *keys]), *(keyword.arg or "" for keyword in node.keywords)]
    return [*_changed_by_calling(node.func), *passed]


def rebound_by(node: ast.AST) -> list[str]:
    """The attributes that this one node may bind."""
    if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return [node.attr]
    return _strings(node.args) if isinstance(node, ast.Call) and last_name(node.func) == "setattr" else []


def _changed_by_calling(callee: ast.expr) -> list[str]:
    if isinstance(callee, ast.Attribute):
        return [] if callee.attr in _READING_METHODS else [callee.attr, last_name(callee.value)]
    return [last_name(callee)]


def _strings(nodes: Sequence[ast.expr | None]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


class Bound(NamedTuple):
    """A name that a module defines or assigns."""

    module: Module
    name: str
    attributes: tuple[str, ...]


class Outside(NamedTuple):
    package: str


class Opaque(NamedTuple):
    """A whole module as a value, or a name that one of the repository's modules gets in some way that is not read."""


class Resolution(NamedTuple):
    targets: list[Bound | Outside | Opaque]
    via: set[str]
    """The files that it led through."""


class Modules:
    def __init__(self, files: Files, imports: Imports) -> None:
        self._files = files
        self._imports = imports
        self._modules: dict[str, Module] = {}

    def __getitem__(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(path, self._files.read(path))
        return self._modules[path]

    def forget(self, path: str) -> None:
        if module := self._modules.pop(path, None):
            module.resolved.clear()  # these refer back to it, and planning runs without the cycle collector

    def resolve(self, module: Module, names: Sequence[str], local_imports: Sequence[Import] = ()) -> Resolution:
        """A builtin or a local variable has no target."""
        key = (*names, *local_imports)
        if key not in module.resolved:
            found = Resolution([], set())
            self._look_in(module, tuple(names), [*module.imports, *local_imports], found, set())
            module.resolved[key] = found
        return module.resolved[key]

    def _look_in(
        self, module: Module, names: tuple[str, ...], imports: list[Import], found: Resolution, seen: set[object]
    ) -> None:
        if (module, names) in seen:
            return
        seen.add((module, names))
        before = len(found.targets)
        if names[0] in module.definitions or names[0] in module.variables:
            found.targets.append(Bound(module, names[0], names[1:]))
        for node in imports:
            for alias in node.names:
                bound = alias.asname or alias.name.partition(".")[0]
                if bound in (names[0], "*"):
                    self._follow_import(module, node, alias, names, found, seen)
        if len(found.targets) > before:
            found.via.add(module.path)

    def _follow_import(
        self,
        module: Module,
        node: Import,
        alias: ast.alias,
        names: tuple[str, ...],
        found: Resolution,
        seen: set[object],
    ) -> None:
        if isinstance(node, ast.Import):
            origin, level, inner = alias.name if alias.asname else names[0], 0, names[1:]
        else:
            origin, level = node.module or "", node.level
            inner = names if alias.name == "*" else (alias.name, *names[1:])
        imports = self._imports
        location = imports.locate_relative(origin, level, module.path) if level else imports.locate(origin, module.path)
        if location is None:
            found.targets.append(Outside(origin.partition(".")[0]))
        elif not self._look_under(location, inner, found, seen) and alias.name != "*":
            found.targets.append(Opaque())

    def _look_under(self, location: str, names: tuple[str, ...], found: Resolution, seen: set[object]) -> bool:
        """Whether the module or a submodule has the name."""
        if not names:
            return False
        module, before = self[location], len(found.targets)
        if location.endswith(".py") and not module.is_read:
            found.targets.append(Opaque())
        self._look_in(module, names, module.imports, found, seen)
        if len(found.targets) > before:
            return True
        submodule = self._imports.submodule(location, names[0])
        return submodule is not None and self._look_under(submodule, names[1:], found, seen)

    def lineage(self, module: Module, node: ast.ClassDef) -> tuple[list[tuple[Module, ast.ClassDef]], set[str]]:
        """A class with its bases and metaclasses in the repository, and the files that lead to them."""
        classes, via = [(module, node)], set()
        for owner, each in classes:
            for parent in (*each.bases, *(keyword.value for keyword in each.keywords)):
                if names := dotted(parent.value if isinstance(parent, ast.Subscript) else parent):
                    resolution = self.resolve(owner, names)
                    via |= resolution.via
                    classes += [found for found in _classes(resolution) if found not in classes]
        return classes, via


def _classes(resolution: Resolution) -> Iterator[tuple[Module, ast.ClassDef]]:
    for target in resolution.targets:
        if isinstance(target, Bound):
            for node in target.module.definitions.get(target.name, ()):
                if isinstance(node, ast.ClassDef):
                    yield target.module, node
