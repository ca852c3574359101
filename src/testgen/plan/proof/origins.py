"""Follows a piece of code to everything that its value may come from."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from testgen.plan.proof.modules import (
    Bound,
    Definition,
    Function,
    Import,
    Module,
    Modules,
    Opaque,
    Outside,
    dotted,
    last_name,
)
from testgen.plan.proof.writers import ENVIRONMENT

MAX_PIECES = 400
"""Past this many statements and definitions for one value, nothing is proven of it. A list of cases takes a few
dozen, and one that leads through a whole library would meet a set or a registry anyway."""

_UNORDERED = frozenset(
    {
        *("union", "intersection", "difference", "symmetric_difference", "WeakSet"),
        *("listdir", "scandir", "walk", "glob", "iglob", "rglob", "iterdir", "contents", "entry_points"),
        *("shuffle", "sample", "choice", "choices", "as_completed", "imap_unordered"),
    }
)
_UNORDERED_BUILTINS = (["set"], ["frozenset"], ["hash"], ["id"])
_GATHERING = frozenset({"__subclasses__", "get_objects", "import_module", "__import__"})
_GATHERING_NAMES = (["exec"], ["eval"], ["sys", "modules"])
_ORDER_FREE = frozenset({"sorted", "len", "any", "all", "bool", "isinstance"})
_PASSING_ITEMS_ON = frozenset({"list", "tuple", "product", "zip", "chain", "enumerate", "reversed"})
_DICTIONARY_VIEWS = (("keys",), ("values",), ("items",))
_PICKING = frozenset({"next", "iter", "list", "tuple", "pop"})
"""These make one value depend on the order of what they are given."""
_ENVIRONMENT = frozenset({"environ", "getenv"})
_NO_REGISTRIES = frozenset({*sys.stdlib_module_names, "pytest", "_pytest"})


class Role(Enum):
    """How a value bears on the cases."""

    ANY = "any"
    LIST = "list"
    """Its items are the cases."""
    ITEM = "item"
    """It is one case's value. However another module builds that value, the case is there and in its place."""


class Piece(NamedTuple):
    module: Module
    node: ast.AST
    role: Role = Role.ANY
    in_order: bool = True
    """False where the order of its items is dropped, as by `sorted`."""


@dataclass
class Origins:
    unordered: bool = False
    """The order may differ between processes."""
    gathered: bool = False
    """It may depend on what has been imported."""
    outside: bool = False
    """It uses a third-party package."""
    variables: set[tuple[str, str]] = field(default_factory=set)
    """Those that it reads, as a path and a name."""
    words: set[str] = field(default_factory=set)
    """The names, attributes and strings in it."""
    paths: set[str] = field(default_factory=set)

    def add(self, other: Origins) -> None:
        self.unordered |= other.unordered
        self.gathered |= other.gathered
        self.outside |= other.outside
        self.variables |= other.variables
        self.words |= other.words
        self.paths |= other.paths


class Follower:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._read: dict[Module, dict[Piece, _Reading]] = {}

    def origins(self, pieces: Iterable[Piece], depth: int = MAX_PIECES) -> Origins:
        """`depth` is how many names in a row to follow."""
        found = Origins()
        level = list(dict.fromkeys(pieces))
        seen, most = set(level), len(level) + MAX_PIECES
        for _ in range(depth + 1):
            if len(seen) > most:
                found.gathered = True
            if not level or len(seen) > most:
                break
            readings = [self._reading(piece) for piece in level]
            for reading in readings:
                found.add(reading.origins)
            level = list({piece: None for reading in readings for piece in reading.leads_to if piece not in seen})
            seen.update(level)
        return found

    def _reading(self, piece: Piece) -> _Reading:
        readings = self._read.setdefault(piece.module, {})
        if piece not in readings:
            readings[piece] = _Reading(self._modules, piece)
        return readings[piece]

    def forget(self, path: str) -> None:
        self._read.pop(self._modules[path], None)
        self._modules.forget(path)


class _Reading:
    """What one piece shows by itself, and the pieces that it names."""

    def __init__(self, modules: Modules, piece: Piece) -> None:
        self._modules = modules
        self._module = piece.module
        self.origins = Origins(paths={piece.module.path})
        self.leads_to: dict[Piece, None] = {}
        self._imports: list[Import] = []
        self._locals: set[str] = set()
        try:
            if isinstance(piece.node, ast.ClassDef):
                self._class(piece.node, piece.in_order)
            elif isinstance(piece.node, Function):
                self._function(piece.node, piece.role, piece.in_order)
            else:
                self._visit(piece.node, piece.role, piece.in_order)
        except RecursionError:
            self.origins.gathered = True

    def _class(self, node: ast.ClassDef, in_order: bool) -> None:
        for part in (*node.bases, *node.keywords, *node.decorator_list):
            self._visit(part, Role.ANY, in_order)
        members = [each for each in node.body if not _name_of(each).startswith("test")]
        self.leads_to.update(dict.fromkeys(Piece(self._module, each, Role.ANY, in_order) for each in members))
        # Either of these is told of each subclass, and may keep it.
        self.origins.gathered |= bool(node.keywords) or "__init_subclass__" in map(_name_of, node.body)
        names = (target for each in node.body for target in _assigned_names(each))
        self.origins.variables.update((self._module.path, n) for n in names if not self._module.is_immutable(n))

    def _function(self, node: Function, role: Role, in_order: bool) -> None:
        nodes = list(ast.walk(node))
        self._imports = [each for each in nodes if isinstance(each, Import)]
        own = [each for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
        # A parameter's default may be the global of the same name, and a nested function's locals are not ours.
        if not any(isinstance(each, Definition | ast.Lambda | ast.comprehension | ast.Global) for each in nodes[1:]):
            self._locals = {name.id for name in own}
        for part in (*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults), *node.body):
            self._visit(part, role, in_order, in_function=True)

    def _visit(self, node: ast.AST, role: Role, in_order: bool, in_function: bool = False) -> None:
        if isinstance(node, Definition) and not in_function:  # it is followed where it is named
            return
        self._note(node, role, in_order)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            return
        if names := dotted(node):
            self._refer(names, role, in_order)
        else:
            for child, its_role, keeps_order in _parts(node, role):
                self._visit(child, its_role, in_order and keeps_order, in_function)

    def _note(self, node: ast.AST, role: Role, in_order: bool) -> None:
        origins = self.origins
        words = dotted(node) or ([node.attr] if isinstance(node, ast.Attribute) else [])
        origins.words.update(words)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            origins.words.add(node.value)
        origins.gathered |= not _GATHERING.isdisjoint(words) or dotted(node)[:2] in _GATHERING_NAMES
        origins.outside |= "importorskip" in words and role is not Role.ITEM
        if isinstance(node, ast.Call | ast.Subscript) and _reads_environment(node):
            strings = [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]
            origins.variables.update((ENVIRONMENT, text) for text in strings[:1] if isinstance(text, str))
        if in_order and role is not Role.ITEM:
            origins.unordered |= isinstance(node, ast.Set | ast.SetComp) or not _UNORDERED.isdisjoint(words[-1:])
            origins.unordered |= dotted(node) in _UNORDERED_BUILTINS
            if isinstance(node, ast.BinOp):  # on a dictionary's keys, `&`, `|` and `-` give a set
                origins.unordered |= not {last_name(node.left), last_name(node.right)}.isdisjoint(("keys", "items"))

    def _refer(self, names: list[str], role: Role, in_order: bool) -> None:
        is_own = names[0] in self._module.variables or names[0] in self._module.definitions
        if names[0] in self._locals or (role is Role.ITEM and not is_own):
            return
        resolution = self._modules.resolve(self._module, names, self._imports)
        self.origins.paths |= resolution.via
        for target in resolution.targets:
            if isinstance(target, Outside):
                self.origins.outside |= target.package not in _NO_REGISTRIES
            elif isinstance(target, Opaque):
                self.origins.gathered = True
            else:
                passes_on = (
                    role is Role.ITEM or not target.attributes or target.attributes in (*_DICTIONARY_VIEWS, ("append",))
                )
                self._enter(target, role if passes_on else Role.ANY, in_order)

    def _enter(self, target: Bound, role: Role, in_order: bool) -> None:
        module, name = target.module, target.name
        member = target.attributes[0] if target.attributes else ""
        for definition in module.definitions.get(name, ()):
            if isinstance(definition, Function):
                self.leads_to[Piece(module, definition, Role.ITEM if role is Role.ITEM else Role.ANY, in_order)] = None
                if member:  # a registry may be kept on a function
                    self.origins.variables.add((module.path, member))
            elif any(member in _assigned_names(statement) for statement in definition.body):
                self._enter(Bound(module, member, target.attributes[1:]), role, in_order)
            elif role is not Role.ITEM:
                self.leads_to[Piece(module, definition, Role.ANY, in_order)] = None
        if name in module.variables:
            if role is not Role.ITEM:
                self.origins.variables.add((module.path, name))
            statements = module.statements.get(name, ())
            self.leads_to.update(dict.fromkeys(Piece(module, each, role, in_order) for each in statements))


def _parts(node: ast.AST, role: Role) -> list[tuple[ast.AST, Role, bool]]:
    """Each child, with its role and whether the order of its items can show in this node's value."""
    children = [child for child in ast.iter_child_nodes(node) if child is not getattr(node, "annotation", None)]
    if isinstance(node, ast.Compare):
        return [(child, Role.ANY, False) for child in children]
    if isinstance(node, ast.Call):
        return _parts_of_call(node, role)
    if role is Role.ANY:
        return [(child, role, True) for child in children]
    if role is Role.ITEM:
        # What is indexed or unpacked gives another value if it comes in another order.
        targets = node.targets if isinstance(node, ast.Assign) else []
        picks = isinstance(node, ast.Subscript) or any(isinstance(each, ast.Tuple | ast.List) for each in targets)
        return [(child, Role.ANY if picks else role, True) for child in children]
    items, lists = _items_and_lists(node)
    return [(each, Role.ITEM if each in items else role if each in lists else Role.ANY, True) for each in children]


def _items_and_lists(node: ast.AST) -> tuple[set[ast.AST | None], set[ast.AST | None]]:
    """Of the children of a node that builds the list of cases: those that are one item, and those that give items."""
    match node:
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            starred: set[ast.AST | None] = {part for part in parts if isinstance(part, ast.Starred)}
            return {part for part in parts if part not in starred}, starred
        case ast.Dict(keys=keys, values=values):
            return {*keys, *(value for key, value in zip(keys, values, strict=True) if key)}, set()
        case ast.ListComp(elt=item) | ast.GeneratorExp(elt=item):
            return {item}, set()
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return set(), {left, right}
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign() | ast.AugAssign() | ast.Expr() | ast.Starred():
            return set(), {node.value}
        case ast.For(body=body) | ast.If(body=body):
            return set(), {*body, *node.orelse}
    return set(), set()


def _parts_of_call(node: ast.Call, role: Role) -> list[tuple[ast.AST, Role, bool]]:
    called = last_name(node.func)
    # With a key, items that tie stay in the order in which they came.
    keeps_order = called not in _ORDER_FREE or any(keyword.arg == "key" for keyword in node.keywords)
    callee = inner = Role.ANY
    if role is Role.ITEM and called not in _PICKING:
        callee = inner = Role.ITEM
    elif dotted(node.func)[-2:] == ["mark", "parametrize"] or (role is Role.LIST and called in _PASSING_ITEMS_ON):
        inner = Role.LIST
    elif role is Role.LIST and (called == "append" or (called,) in _DICTIONARY_VIEWS):
        callee, inner = Role.LIST, Role.ITEM
    arguments: list[ast.AST] = [*node.args, *(keyword.value for keyword in node.keywords)]
    return [(node.func, callee, True), *((argument, inner, keeps_order) for argument in arguments)]


def _reads_environment(node: ast.Call | ast.Subscript) -> bool:
    return not _ENVIRONMENT.isdisjoint(dotted(node.func if isinstance(node, ast.Call) else node.value))


def _name_of(node: ast.AST) -> str:
    return node.name if isinstance(node, Definition) else ""


def _assigned_names(node: ast.AST) -> list[str]:
    """The names that a statement binds to its whole value."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [target.id for target in targets if isinstance(target, ast.Name)]
