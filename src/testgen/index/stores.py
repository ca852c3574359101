"""Where a function keeps what it has computed, beyond its own call."""

from __future__ import annotations

from collections.abc import Iterator

from testgen.index.expressions import bound_names, root_name
from testgen.index.tables import CLOSURE, GLOBAL, OWNER, SELF, Reference
from testgen.syntax import ir

_ADDERS = frozenset({"append", "add", "extend", "insert", "update", "setdefault", "put", "set"})
GIVEN, COMPUTED = "given", "computed"
"""The `use` of a store: its value is an argument, or comes from a call."""


def stores_of(code: ir.Code, is_method: bool) -> tuple[Reference, ...]:
    """Each has the origin `GLOBAL` and a name, or `SELF`, `OWNER` or `CLOSURE`."""
    function = _Function(code)
    receiver = code.parameters[0].name if is_method and code.parameters else None
    defaults = {each.name for each in code.parameters if isinstance(each.default, ir.Display | ir.DictDisplay)}
    found = set()
    for name, use, is_nested in function.stores():
        if name == receiver and name != "cls":
            found.update([Reference(SELF, (), use)] if code.name != "__init__" else [])
        elif name == receiver or name in defaults:
            found.add(Reference(OWNER, (), use))
        elif name not in function.bound:
            found.add(Reference(GLOBAL, (name,), use))
        elif is_nested:
            found.add(Reference(CLOSURE, (), use))
    return tuple(sorted(found))


class _Function:
    """The statements of one function. Order is ignored."""

    def __init__(self, code: ir.Code) -> None:
        self.code = code
        self.parameters = {parameter.name for parameter in code.parameters}
        self.sources: dict[str, list[ir.Expr]] = {}
        """What each variable is assigned."""
        self.written: list[tuple[ir.Expr, ir.Expr]] = []
        self.inner: list[ir.Code] = []
        self.bound = set(self.parameters)
        pending: list[tuple[object, ...]] = [code.body]
        while pending:
            node = pending.pop()
            if isinstance(node, ir.Code):
                self.inner.append(node)
            else:
                self._note(node)
                pending.extend(part for part in node if isinstance(part, tuple))
        self.bound = self.bound.union(self.sources).difference(code.globals, code.nonlocals)

    def _note(self, node: object) -> None:
        if isinstance(node, ir.Assign) and node.value:
            for target in node.targets:
                self._assign(target, node.value)
        elif isinstance(node, ir.For | ir.With) and node.target:
            self._assign(node.target, node.iterable if isinstance(node, ir.For) else node.manager)
        elif isinstance(node, ir.Walrus):
            self._assign(ir.Name(node.name), node.value)
        elif isinstance(node, ir.Handler) and node.name:
            self.bound.add(node.name)
        elif isinstance(node, ir.Def):
            self.bound.add(node.code.name)
        elif isinstance(node, ir.Call) and node.args:
            if isinstance(node.function, ir.Attr) and node.function.name in _ADDERS:
                self.written.append((node.function, node.args[-1]))
            elif ir.dotted(node.function) == "setattr":
                self.written.append((ir.Attr(node.args[0], ""), node.args[-1]))

    def _assign(self, target: ir.Expr, value: ir.Expr) -> None:
        for name in bound_names(target):
            self.sources.setdefault(name, []).append(value)
        self.written += [(each, value) for each in (target.items if isinstance(target, ir.Display) else (target,))]

    def stores(self) -> Iterator[tuple[str, str, bool]]:
        """The name that something is kept under, what kind of value that is, and whether a closure does it."""
        for target, value in self.written:
            name = root_name(target)
            if name is None or (isinstance(target, ir.Name) and name in self.bound):
                continue
            if use := self._kind_of(value, set()):
                aliased = (root_name(source) for source in self.sources.get(name, ()) if name in self.bound)
                yield from ((holder, use, False) for holder in (name, *filter(None, aliased)))
        for inner in map(_Function, self.inner):
            yield from ((name, use, True) for name, use, _ in inner.stores() if name not in inner.bound)

    def _kind_of(self, value: ir.Expr, seen: set[str]) -> str | None:
        nodes = list(ir.walk(value))
        if any(isinstance(node, ir.Call) for node in nodes):
            return COMPUTED
        names = {node.id for node in nodes if isinstance(node, ir.Name)} - seen
        seen |= names
        kinds = {self._kind_of(source, seen) for name in names for source in self.sources.get(name, ())}
        return COMPUTED if COMPUTED in kinds else GIVEN if GIVEN in kinds or names & self.parameters else None
