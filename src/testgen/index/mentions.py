"""The names and strings that a piece of code mentions, found in one pass and without following any of them."""

from __future__ import annotations

from typing import Any, NamedTuple

from testgen.index.expressions import bound_names
from testgen.syntax import ir

_LONGEST_STRING = 60
"""Longer ones are prose."""
_MUTATORS = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "remove"})

_ONLY_HOLD_OTHERS = frozenset({tuple, ir.Item, ir.Op, ir.Display, ir.DictDisplay, ir.Eval, ir.If, ir.Decorator})
"""The commonest of the nodes about which `Scan.other` has nothing to note."""


class Mentions(NamedTuple):
    """Annotations are left out, and so are strings that are only compared with: neither can be acted on."""

    free: tuple[str, ...] = ()
    """Dotted names that start outside the code, as in `CONFIG.device`."""
    imported: tuple[str, ...] = ()
    """Dotted names that start at an import, spelled out. A relative one has leading dots."""
    own: tuple[str, ...] = ()
    """Attributes of `self`, `cls` and `super()`."""
    methods: tuple[str, ...] = ()
    """The methods that it calls on anything else."""
    strings: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    numbered: tuple[str, ...] = ()
    """The keywords, and the methods (with a dot), that are given a whole number as a literal."""
    writes: tuple[str, ...] = ()
    """The free names that it binds anew, or whose objects it changes."""


def import_bindings(node: ir.Import | ir.ImportFrom) -> dict[str, str]:
    """The dotted name behind each name that the statement binds."""
    if isinstance(node, ir.ImportFrom):
        source = "." * node.level + (f"{node.module}." if node.module else "")
        return {alias: source + name for name, alias in node.names}
    first = node.module.partition(".")[0]
    return {node.alias: node.module} if node.alias else {first: first}


def absolute_name(name: str, package: str) -> str:
    """An imported name, as it is spelled outside the package in which it is mentioned."""
    level = len(name) - len(name.lstrip("."))
    return f"{package.rsplit('.', level - 1)[0]}.{name[level:]}" if level else name


def mentions_in(*nodes: object, imports: dict[str, list[str]] | None = None) -> Mentions:
    """`imports` are the module's own: the dotted names that each of its names may stand for."""
    scan = Scan()
    scan.run(list(nodes))
    local = scan.bound - scan.declared_global
    free, imported = set(), set()
    for chain in scan.chains:
        root, dot, rest = chain.partition(".")
        if root in ("self", "cls"):
            scan.own.add(rest.partition(".")[0])
        elif root in scan.imports:
            imported.add(scan.imports[root] + dot + rest)
        elif root not in local:
            free.add(chain)
            imported.update(origin + dot + rest for origin in (imports or {}).get(root, ()))
    writes = (scan.changed - local - {"self", "cls"}) | (scan.bound & scan.declared_global)
    found = free, imported, scan.own - {""}, scan.methods, scan.strings, scan.keywords, scan.numbered, writes
    return Mentions(*(tuple(sorted(each)) for each in found))


def _is_index(node: ir.Expr) -> bool:
    return type(node) is ir.Const and type(node.value) is int and node.value >= 0


def _is_literal(node: ir.Expr) -> bool:
    return type(node) is ir.Const or (type(node) is ir.Display and all(type(each) is ir.Const for each in node.items))


class Scan:
    """Nested functions share their names with the code around them, which is close enough for finding candidates."""

    def __init__(self) -> None:
        self.chains: set[str] = set()
        self.attributes: set[str] = set()
        """Those that are taken of anything but a dotted name."""
        self.bound: set[str] = set()
        self.declared_global: set[str] = set()
        self.changed: set[str] = set()
        self.imports: dict[str, str] = {}
        self.own: set[str] = set()
        self.methods: set[str] = set()
        self.strings: set[str] = set()
        self.keywords: set[str] = set()
        self.numbered: set[str] = set()

    def run(self, pending: list[Any]) -> None:
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is ir.Name:
                self.chains.add(node.id)
            elif kind is ir.Const:
                if type(node.value) is str and len(node.value) < _LONGEST_STRING:
                    self.strings.add(node.value)
            elif kind is ir.Attr:
                if chain := ir.dotted(node):
                    self.chains.add(chain)
                else:
                    self.attributes.add(node.name)
                    pending.append(node.value)
            elif kind is ir.Call:
                self.call(node)
                pending += node.args
                pending.append(node.function)
                for _, value in node.keywords:
                    pending.append(value)
            elif kind is ir.Compare:
                operands = (node.left, *(operand for _, operand in node.rest))
                pending += [operand for operand in operands if not _is_literal(operand)]
            elif kind in _ONLY_HOLD_OTHERS:
                pending += node
            elif isinstance(node, tuple):
                pending += self.other(node)

    def call(self, node: ir.Call) -> None:
        for name, value in node.keywords:
            if name:
                self.keywords.add(name)
                if _is_index(value):
                    self.numbered.add(name)
        if type(node.function) is not ir.Attr:
            return
        receiver, method = node.function
        on_self = receiver.id in ("self", "cls") if type(receiver) is ir.Name else False
        on_super = type(receiver) is ir.Call and ir.dotted(receiver.function) == "super"
        (self.own if on_self or on_super else self.methods).add(method)
        if node.args and _is_index(node.args[0]):
            self.numbered.add(f".{method}")
        if method in _MUTATORS:
            self.change(receiver)

    def change(self, target: ir.Expr) -> None:
        while isinstance(target, ir.Attr | ir.Item):
            target = target.value
        if isinstance(target, ir.Name):
            self.changed.add(target.id)

    def assign(self, *targets: ir.Expr | None) -> None:
        for target in targets:
            self.bound.update(bound_names(target))
            if isinstance(target, ir.Attr | ir.Item):
                self.change(target)

    def other(self, node: tuple[Any, ...]) -> tuple[Any, ...]:
        """Notes what the node binds, and returns the parts to look into."""
        match node:
            case ir.Assign():
                self.assign(*node.targets)
                return node.targets, node.value
            case ir.Update() | ir.For() | ir.With() | ir.Clause():
                self.assign(node.target)
            case ir.Parameter():
                self.bound.add(node.name)
                return (node.default,)
            case ir.Code():
                self.declared_global.update(node.globals)
                return node.parameters, node.body
            case ir.Def():
                self.bound.add(node.code.name)
                return node.decorators, node.code
            case ir.Format():
                self.strings.update(
                    text for text in node.parts[:1] if type(text) is str and len(text) < _LONGEST_STRING
                )
            case ir.Import() | ir.ImportFrom():
                self.imports.update(import_bindings(node))
                return ()
            case ir.Walrus() | ir.Handler() | ir.ClassDef():
                self.bound.add(node.name or "")
        return node
