"""What tells whether a function may give a result that an earlier call made: its stores, and the checks before them.

Only selection by a record needs this, so it is no part of a module's index.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from operator import or_
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.index.expressions import bound_names, callee, chain, is_built_in, last_name
from testgen.index.tables import GLOBAL, PARAMETER, SELF, Reference
from testgen.index.traits import may_wrap
from testgen.project.cache import Cache, code_version
from testgen.project.files import digest
from testgen.project.sources import Project
from testgen.project.workers import run_tasks
from testgen.syntax import ir

# Where else a store may start.
OWNER = "<owner>"
"""A method's class, or a default argument."""
CLOSURE = "<closure>"

MAKES, ASSIGNS, FILLS = "makes", "assigns", "fills"
"""The `use` of a store: it assigns a new object, assigns any value, or puts a value in a container."""

ANY_NAME = "*"
"""An attribute that is computed, or a callee that is a value."""
LOOKED_UP = "<looked up>"
"""Like a name in the code, for a callee that `getattr` has found."""
OWN_CLASS = "<own class>"
"""The same for one such as `cls` or `type(self)`."""

_ADDERS = frozenset({"append", "add", "extend", "insert", "update", "setdefault", "put", "set", "__setitem__"})
_GETTERS = frozenset({"get", "setdefault"})
_NAMESPACES = frozenset({"vars", "globals"})
# What a lookup raises when it finds nothing.
_MISSES = frozenset({"KeyError", "IndexError", "LookupError", "AttributeError", "NameError", "Exception"})

_Place = tuple[str, ...]
"""A variable and its attributes. Items are left out."""
_Nodes = tuple[object, ...]


class Branch(NamedTuple):
    """Code that runs or not, depending on some state."""

    checks: frozenset[str]
    """The last name of each place, and of each function, that decides."""
    names: frozenset[str]
    """Those in the code."""
    settled_by: frozenset[Reference]
    """The function's own stores to the places that decide."""


class Memory(NamedTuple):
    stores: frozenset[Reference] = frozenset()
    branches: frozenset[Branch] = frozenset()
    wrappers: frozenset[Reference] = frozenset()
    """Its decorators, but for those that are known to call it each time."""
    handed: frozenset[tuple[str, str]] = frozenset()
    """The name of each callee, or `SELF`, with each name that it is given, in a closure or as a value."""
    names: frozenset[str] = frozenset()
    """All in its body."""
    is_property: bool = False

    def merged(self, other: Memory) -> Memory:
        """For a name that is bound twice."""
        return Memory(*map(or_, self, other))


def result_of(name: str) -> str:
    """Like a name in the code, for what a call gives."""
    return f"{name}()"


def memories_of(settings: Settings, sources: Mapping[str, bytes]) -> dict[str, Memory]:
    """By the id of each function in these files."""
    cache = Cache(settings.cache)
    keys = {path: f"memories {code_version()} {digest(source)}" for path, source in sources.items()}
    found = {path: cache.get(key) for path, key in keys.items()}
    missing = [path for path in sources if found[path] is None]
    for path, made in zip(
        missing, run_tasks(settings, _start, [sources[each] for each in missing], "reading"), strict=True
    ):
        found[path] = made
        cache.put(keys[path], made)
    return {f"{path}::{name}": memory for path in sources for name, memory in found[path].items()}


def _start(project: Project) -> Callable[[bytes], dict[str, Memory]]:
    return lambda source: memories_in(project.syntax_of(source))


def memories_in(module: ir.Module) -> dict[str, Memory]:
    found: dict[str, Memory] = {}
    pending: list[tuple[_Nodes, str]] = [(module.body, "")]
    for node, owner in pending:
        if isinstance(node, ir.Def):
            name = owner + node.code.name
            found[name] = found.get(name, Memory()).merged(_memory_of(node, in_class=bool(owner)))
        elif isinstance(node, ir.ClassDef):
            pending.append((node.body, f"{owner}{node.name}::"))
        elif type(node) is tuple or isinstance(node, ir.If | ir.Try | ir.Handler | ir.With | ir.For | ir.While):
            pending += ((part, owner) for part in node if isinstance(part, tuple))
    return found


def _memory_of(node: ir.Def, in_class: bool) -> Memory:
    decorators = [each.value for each in node.decorators]
    function = _Function(node.code, None, is_method=in_class and "staticmethod" not in map(last_name, decorators))
    family = [function]
    for each in family:
        family += each.inner
    return Memory(
        frozenset(store for each in family for _, store in each.stores),
        frozenset(branch for each in family for branch in each.branches()),
        frozenset(chain(callee(each)) or Reference(GLOBAL) for each in decorators if may_wrap(each)),
        frozenset(pair for each in family for pair in each.handed()),
        frozenset(name for each in family for name in each.names_in(each.code.body)),
        any("property" in last_name(callee(each)) for each in decorators),
    )


def _place_of(node: ir.Expr) -> _Place:
    """It is empty for an expression that names no place."""
    if isinstance(node, ir.Name):
        return (node.id,)
    if isinstance(node, ir.Item):
        return _place_of(node.value)
    if isinstance(node, ir.Attr):
        return _inside(node.value, ANY_NAME if node.name == "__dict__" else node.name)
    if not isinstance(node, ir.Call):
        return ()
    called, args = last_name(node.function), node.args
    if isinstance(node.function, ir.Attr) and called in _GETTERS:
        return _place_of(node.function.value)
    if called in ("getattr", "hasattr", "setattr", "__setattr__") and args[1:]:
        return _inside(args[0], str(args[1].value) if isinstance(args[1], ir.Const) else ANY_NAME)
    if called in _NAMESPACES:
        return _inside(args[0], ANY_NAME) if args else (ANY_NAME,)
    return _inside(args[0], "__class__") if called == "type" and args else ()


def _inside(owner: ir.Expr, attribute: str) -> _Place:
    place = _place_of(owner)
    return place and (*place, attribute)


def _is_new(value: ir.Expr) -> bool:
    name = last_name(value.function) if isinstance(value, ir.Call) else ""
    return is_built_in(value) or name.lstrip("_")[:1].isupper() or name in ("defaultdict", "deque")


def _catches_miss(handler: ir.Handler) -> bool:
    return not handler.type or any(isinstance(each, ir.Name) and each.id in _MISSES for each in ir.walk(handler.type))


def _is_same(first: _Place, second: _Place) -> bool:
    return first == second or (first[:-1] == second[:-1] and len(first) > 1 and ANY_NAME in (first[-1], second[-1]))


def _leaves(block: _Nodes) -> bool:
    return any(isinstance(node, ir.Jump) and node.kind != "raise" for node in ir.walk(block))


class _Function:
    """The statements of one function or closure."""

    def __init__(self, code: ir.Code, outer: _Function | None, is_method: bool = False) -> None:
        self.code, self.outer = code, outer
        self.receiver = code.parameters[0].name if is_method and code.parameters else None
        self.parameters = {parameter.name: parameter for parameter in code.parameters}
        self.sources: dict[str, list[ir.Expr]] = {}
        """What each variable is assigned."""
        self.bound = set(self.parameters)
        self.nodes: list[_Nodes] = []
        self._written: list[tuple[ir.Expr, str]] = []
        closures: list[ir.Code] = []
        pending: list[_Nodes] = [code.body]
        for node in pending:
            if isinstance(node, ir.Code):
                closures.append(node)
            elif not isinstance(node, ir.Name | ir.Const):
                self.nodes.append(node)
                self._note(node)
                pending.extend(part for part in node if isinstance(part, tuple))
        self.bound = self.bound.union(self.sources).difference(code.globals, code.nonlocals)
        self.stores = list(self._stores())
        self.inner = [_Function(closure, self) for closure in closures]

    def _note(self, node: object) -> None:
        if isinstance(node, ir.Call):
            called = last_name(node.function)
            if isinstance(node.function, ir.Attr) and called in _ADDERS and (node.args or node.keywords):
                self._written.append((node if called in _GETTERS else node.function.value, FILLS))
            elif called in ("setattr", "__setattr__"):
                self._written.append((node, ASSIGNS))
        elif isinstance(node, ir.Assign) and node.value:
            for target in node.targets:
                self._assign(target, node.value)
        elif isinstance(node, ir.Update) and isinstance(node.value, ir.Display | ir.DictDisplay):
            self._written.append((node.target, FILLS))
        elif isinstance(node, ir.For | ir.Clause):
            self._assign(node.target, node.iterable)
        elif isinstance(node, ir.With) and node.target:
            self._assign(node.target, node.manager)
        elif isinstance(node, ir.Walrus):
            self._assign(ir.Name(node.name), node.value)
        elif isinstance(node, ir.Handler) and node.name:
            self.bound.add(node.name)
        elif isinstance(node, ir.Def):
            self.bound.add(node.code.name)

    def _assign(self, target: ir.Expr, value: ir.Expr) -> None:
        for name in bound_names(target):
            self.sources.setdefault(name, []).append(value)
        for each in target.items if isinstance(target, ir.Display) else (target,):
            self._written.append((each, FILLS if isinstance(each, ir.Item) else MAKES if _is_new(value) else ASSIGNS))

    def _with_aliases(self, place: _Place) -> list[_Place]:
        """After `table = self.table`, a place under `table` is under `self.table` too."""
        sources = self.sources.get(place[0], ()) if place[0] in self.bound else ()
        return [place, *((*alias, *place[1:]) for alias in map(_place_of, sources) if alias)]

    def _binder(self, name: str) -> _Function | None:
        return self if name in self.bound else self.outer and self.outer._binder(name)

    def _origin(self, place: _Place) -> str | None:
        """None for what is gone when the call returns."""
        binder = self._binder(place[0])
        if binder is None:
            return GLOBAL
        if place[0] == binder.receiver:
            return OWNER if place[0] == "cls" or place[1:2] == ("__class__",) else SELF
        if binder is not self:
            return CLOSURE
        parameter = self.parameters.get(place[0])
        if parameter is None or parameter.kind in ("*", "**"):
            return None
        return OWNER if isinstance(parameter.default, ir.Display | ir.DictDisplay) else PARAMETER

    def _stores(self) -> Iterator[tuple[_Place, Reference]]:
        for target, use in self._written:
            place = _place_of(target)
            if not place or (isinstance(target, ir.Name) and use != FILLS and target.id in self.bound):
                continue
            for each in self._with_aliases(place):
                # A list that the caller supplies is there to take the output.
                if (origin := self._origin(each)) and not (
                    origin == PARAMETER and isinstance(target, ir.Name) and not each[1:]
                ):
                    yield each, Reference(origin, each, use)

    def names_in(self, code: _Nodes) -> Iterator[str]:
        for node in ir.walk(code):
            if isinstance(node, ir.Name | ir.Attr):
                yield last_name(node)
            elif isinstance(node, ir.Call):
                yield from self._kinds_of_callee(node.function)

    def _kinds_of_callee(self, function: ir.Expr) -> Iterator[str]:
        binder = self._binder(function.id) if isinstance(function, ir.Name) else None
        for value in binder.sources.get(last_name(function), [function]) if binder else [function]:
            if _place_of(value)[-1:] in (("cls",), ("__class__",)):
                yield OWN_CLASS
            if isinstance(value, ir.Call) and last_name(value.function) == "getattr":
                yield LOOKED_UP
        # In `decorator(option)(value)` the callee is named, but in `Class()(value)` it is an instance.
        is_chosen = isinstance(function, ir.Call) and not (_place_of(function) or _is_new(function))
        if (binder and last_name(function) != "cls") or not (is_chosen or isinstance(function, ir.Name | ir.Attr)):
            yield ANY_NAME

    def handed(self) -> Iterator[tuple[str, str]]:
        for node in self.nodes:
            if isinstance(node, ir.Call):
                receiver = last_name(callee(node))
                yield from ((receiver, name) for name in self._values_in((node.args, node.keywords)))
            elif isinstance(node, ir.Def):
                receivers = (last_name(callee(each.value)) for each in node.decorators)
                yield from ((receiver, name) for receiver in receivers for name in self.names_in(node.code))
            elif isinstance(node, ir.Assign) and self.receiver in {*self.names_in(node.targets)}:
                yield from ((SELF, name) for name in self._values_in((node.value,)))

    def _values_in(self, values: _Nodes) -> Iterator[str]:
        closures = {each.code.name: each.code for each in self.nodes if isinstance(each, ir.Def)}
        followed: set[str] = set()
        pending: list[object] = [values]
        for node in pending:
            if isinstance(node, ir.Code):
                yield from self.names_in(node.body)
            elif isinstance(node, ir.Call):
                yield result_of(last_name(node.function))
                pending += (node.args, node.keywords)
            elif isinstance(node, ir.Name | ir.Attr):
                yield (name := last_name(node))
                if isinstance(node, ir.Name) and name not in followed:
                    followed.add(name)
                    pending += (*self.sources.get(name, ()), closures.get(name))
            elif isinstance(node, tuple) and not isinstance(node, ir.Const):
                pending += node

    def branches(self) -> Iterator[Branch]:
        for condition, code in self._choices():
            places, called = self._deciding(condition)
            lasting = [place for place in places if self._origin(place)]
            settled = (store for place, store in self.stores if any(_is_same(place, each) for each in lasting))
            # A parameter's own name means nothing to another function.
            checks = called.union(place[-1] for place in lasting if place[1:] or place[0] not in self.bound)
            if lasting or called:
                yield Branch(frozenset(checks), frozenset(self.names_in(code)), frozenset(settled))

    def _choices(self) -> Iterator[tuple[_Nodes, _Nodes]]:
        """Each condition, with the code that may not run because of it."""
        for node in self.nodes:
            if isinstance(node, ir.If | ir.While):
                yield (node.test,), self._with_rest(node.line, (node.body, node.otherwise))
            elif isinstance(node, ir.Choice):
                yield (node.test,), (node.then, node.otherwise)
            elif isinstance(node, ir.Op) and node.op in ("and", "or"):
                yield node.operands[:-1], node.operands[1:]
            elif isinstance(node, ir.Try) and any(map(_catches_miss, node.handlers)):
                yield node.body, self._with_rest(node.line, (node.handlers, node.otherwise), _leaves(node.body))
            elif isinstance(node, ir.With) and last_name(callee(node.manager)) == "suppress":
                yield node.body, self._with_rest(node.line, (), _leaves(node.body))

    def _with_rest(self, line: int, blocks: _Nodes, leaves: bool = False) -> _Nodes:
        """After a `return` or a `continue`, what follows may not run either."""
        if not (leaves or _leaves(blocks)):
            return blocks
        return blocks, *(node for node in self.nodes if isinstance(node, ir.Statement) and node.line > line)

    def _deciding(self, condition: _Nodes) -> tuple[set[_Place], set[str]]:
        """The places that a condition reads and the functions that it calls, itself or through variables."""
        places: set[_Place] = set()
        called: set[str] = set()
        followed: set[str] = set()
        pending: list[object] = [condition]
        for node in pending:
            if isinstance(node, ir.Name | ir.Attr | ir.Call) and (place := _place_of(node)):
                places.update(self._with_aliases(place))
                if place[0] not in followed:
                    followed.add(place[0])
                    pending += self.sources.get(place[0], ())
            elif isinstance(node, ir.Call):
                called.add(last_name(node.function))
                pending += (node.function.value if isinstance(node.function, ir.Attr) else None, node.args)
            elif isinstance(node, tuple) and not isinstance(node, ir.Const):
                pending += node
        return places, called
