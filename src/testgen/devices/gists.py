"""What a piece of support code could do, as far as its text alone shows. `quiet` looks up the names in it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from testgen.devices.handles import ASKS_THE_MACHINE
from testgen.devices.signs import Signs
from testgen.index.expressions import bound_names, root_name
from testgen.index.mentions import Scan
from testgen.syntax import ir

Chain = tuple[str, ...]
"""A dotted name, in parts."""
_READING_METHODS = frozenset({"read", "read_text", "open", "iterdir", "glob", "rglob"})
_RARER_MUTATORS = frozenset({"sort", "reverse", "discard", "popitem"})
NEVER_NUMBERS = (".device", ".dtype")


class Gist(NamedTuple):
    chains: list[Chain]
    """The dotted names in it, but for those that start at `self` or at an import of its own."""
    imported: list[str]
    own: set[str]
    """Attributes of `self` and `super()`. The empty one stands for the whole object."""
    methods: set[str]
    bound: set[str]
    places: list[Chain]
    """Names that it gives where a number would be a device's index."""
    searched: list[Chain]
    """Names from which it takes an attribute with `getattr`. Any other expression is an empty chain."""
    has_sign: bool
    """Of a device or a skip."""
    is_unclear: bool
    """Only evaluation can tell what it does: it reads a file, or computes a device's index."""
    checks: bool
    """It asserts or raises."""
    stores: bool
    """It changes an object or a global."""
    changed: set[str]
    """The names whose objects it may change, directly or through a variable that it binds to a part of them."""
    assigned: set[str]
    """The attributes of `self` that it sets."""
    rebinds: bool
    """It binds a global, or a variable of the function around it."""
    returns: bool
    """It may give a value."""
    returns_early: bool
    """It, or a function in it, may end with no value before its last statement."""
    exits_early: bool
    """It may do so itself."""
    decorated: list[ir.Def]
    """The functions in it that have a decorator, and are left unread: that may make them another language's."""

    def suspect(self, position: int) -> None:
        """The chain at this position was loud, so the next search looks at it first."""
        self.chains.insert(0, self.chains.pop(position))


class Gists:
    def __init__(self, signs: Signs) -> None:
        self._signs = signs
        of_results = (name.rpartition(".")[2] for name in signs.catalog.names("result_uses"))
        self._loud_attributes = ASKS_THE_MACHINE.union(of_results)
        self._of_functions: dict[int, tuple[ir.Code, Gist]] = {}
        self._of_statements: dict[int, tuple[ir.Code, list[Gist]]] = {}

    def of_function(self, code: ir.Code) -> Gist:
        """Its own variables are left out, as their values come from what else it names."""
        if id(code) not in self._of_functions:
            gist = self._read(code, code)
            self._of_functions[id(code)] = code, _without_locals(gist, gist.bound.difference(code.globals))
        return self._of_functions[id(code)][1]

    def from_the_end(self, code: ir.Code, distance: int) -> Gist:
        """Of one statement of a function, of which the last is at distance 0. Each is read when it is first needed."""
        known = self._of_statements.setdefault(id(code), (code, []))[1]
        while len(known) <= distance:
            gist = self._read(code.body[-1 - len(known)], code)
            # Until it is evaluated, the names that it binds cannot be looked up.
            places = (chain for each in (*known, gist) for chain in each.places)
            if gist.imported or _binds_a_place(gist.bound, places):
                gist = gist._replace(is_unclear=True)
            known.append(gist)
        return known[distance]

    def _read(self, node: ir.Statement | ir.Code, code: ir.Code) -> Gist:
        scan = _Scan(self._signs, code)
        scan.run([node])
        chains, imported = [], list(scan.imports.values())
        for text in scan.chains:
            chain = tuple(text.split("."))
            scan.attributes.update(chain[1:])
            if chain[0] == "self":
                scan.own.add(chain[1] if chain[1:] else "")
            elif chain[0] in scan.imports:
                imported.append(".".join([scan.imports[chain[0]], *chain[1:]]))
            else:
                chains.append(chain)
        called = scan.own | scan.methods
        rebinds = bool(scan.declared_global or code.globals or code.nonlocals)
        takes_loud = not self._loud_attributes.isdisjoint(scan.attributes | scan.strings)
        splits_devices = any(map(self._signs.may_lead_to_gpu, scan.strings))
        return Gist(
            chains,
            imported,
            scan.own,
            scan.methods,
            scan.bound,
            list(dict.fromkeys(scan.places)),
            scan.searched,
            has_sign=takes_loud or self._signs.spells(scan) or splits_devices,
            is_unclear=scan.is_unclear or "device" in scan.strings or not _READING_METHODS.isdisjoint(scan.methods),
            checks=scan.checks or any(name.startswith(("assert", "check")) for name in called),
            stores=bool(scan.changed or rebinds),
            changed=scan.changed_objects(),
            assigned=scan.assigned,
            rebinds=rebinds,
            returns=scan.returns,
            returns_early=scan.returns_early,
            exits_early=scan.returns_early and _has_bare_return(code.body if node is code else (node,), code),
            decorated=scan.decorated,
        )


def _has_bare_return(block: Iterable[Any], code: ir.Code) -> bool:
    """Outside the functions that the block defines, and before the last statement of the code that it is in."""
    for node in block:
        match node:
            case ir.Jump(kind="return", value=None | ir.Const(value=None)) if node is not code.body[-1]:
                return True
            case ir.If() | ir.For() | ir.While() | ir.With() | ir.Try() | ir.Handler():
                inside = (getattr(node, part, ()) for part in ("body", "handlers", "otherwise", "final"))
                if any(_has_bare_return(each, code) for each in inside):
                    return True
    return False


def _is_no_number(node: ir.Expr | None) -> bool:
    return type(node) is ir.Attr and f".{node.name}" in NEVER_NUMBERS and ir.dotted(node.value) != "self"


def _binds_a_place(bound: set[str], places: Iterable[Chain]) -> bool:
    return any(chain[0] in bound and not ".".join(chain).endswith(NEVER_NUMBERS) for chain in places)


def _without_locals(gist: Gist, variables: set[str]) -> Gist:
    variables = variables - {"self"}
    return gist._replace(
        chains=[chain for chain in gist.chains if chain[0] not in variables],
        places=[chain for chain in gist.places if chain[0] not in variables],
        changed=gist.changed - (variables - {"cls"}),
        is_unclear=gist.is_unclear or _binds_a_place(variables, gist.places),
    )


class _Scan(Scan):
    def __init__(self, signs: Signs, code: ir.Code) -> None:
        super().__init__()
        self.numbering, self.code = signs.numbering, code
        self.places: list[Chain] = []
        self.searched: list[Chain] = []
        self.decorated: list[ir.Def] = []
        self.assigned: set[str] = set()
        self._aliases: list[tuple[list[str], str]] = []
        """Variables, with the name at which their value starts."""
        self.is_unclear = self.checks = self.returns = self.returns_early = False

    def changed_objects(self) -> set[str]:
        changed = self.changed
        while more := {root for names, root in self._aliases if root not in changed and not changed.isdisjoint(names)}:
            changed = changed | more
        return changed

    def assign(self, *targets: ir.Expr | None) -> None:
        super().assign(*targets)
        for target in targets:
            if type(target) is ir.Display:
                self.assign(*target.items)
            elif type(target) is ir.Attr and ir.dotted(target.value) == "self":
                self.assigned.add(target.name)

    def alias(self, target: ir.Expr, source: ir.Expr | None) -> None:
        if root := root_name(source):
            self._aliases.append((bound_names(target), root))

    def call(self, node: ir.Call) -> None:
        super().call(node)
        if type(node.function) is ir.Attr and node.function.name in _RARER_MUTATORS:
            self.change(node.function.value)
        if type(node.function) is ir.Name and node.function.id == "getattr" and node.args:
            self.searched.append(tuple(filter(None, (ir.dotted(node.args[0]) or "").split("."))))
        for keyword, value in node.keywords:
            if keyword in self.numbering:
                self.place(value)
        if node.args and type(node.function) is ir.Attr and f".{node.function.name}" in self.numbering:
            self.place(node.args[0])

    def place(self, node: ir.Expr) -> None:
        if text := ir.dotted(node):
            self.places.append(tuple(text.split(".")))
        elif type(node) is not ir.Const and not _is_no_number(node):
            self.is_unclear = True

    def other(self, node: tuple[Any, ...]) -> tuple[Any, ...]:
        match node:
            case ir.Assign():
                self.alias(node.targets[0], node.value)
                if _is_no_number(node.value):
                    if len(node.targets) == 1 and type(node.targets[0]) is ir.Name:
                        return (node.value,)  # it binds nothing that a search could be wrong about
                elif any(type(each) is ir.Attr and each.name == "device" for each in node.targets):
                    self.is_unclear = True  # which lets `x.device` count as no number
            case ir.For():
                self.alias(node.target, node.iterable)
            case ir.Delete():
                self.assign(node.target)
            case ir.Def() if node.decorators:
                self.decorated.append(node)
                self.bound.add(node.code.name)
                return node.decorators, node.code.parameters
            case ir.Assert() | ir.Jump(kind="raise"):
                self.checks = True
            case ir.Jump(kind="return", value=None | ir.Const(value=None)):
                self.returns_early |= node is not self.code.body[-1]
            case ir.Jump(kind="return"):
                self.returns = True
        return super().other(node)
