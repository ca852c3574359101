"""Tells whether a test starts from the same state in two worlds.

A module that asks about the machine is evaluated once for each answer, and makes all of its objects anew each time.
Most of them come out the same: a conftest's `DEVICES` differs, and its other fixtures do not. A test that can reach
only those does the same in both worlds, until it asks a question of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from operator import is_
from types import FunctionType, MethodType
from typing import Any

from testgen.collect.collector import Collection
from testgen.collect.marks import FixtureValue, Unreached
from testgen.collect.nodes import Node
from testgen.interpret.classes import Class
from testgen.interpret.core import Machine, Module, Mutable, Scope, Thing
from testgen.interpret.functions import Function
from testgen.interpret.modules import STARS
from testgen.interpret.values import MISSING, MORE, SCALARS
from testgen.interpret.world import presets_in
from testgen.syntax import ir

_Pair = tuple[Any, Any]
_Key = tuple[int, int]
_DIFFERENT: _Pair = (False, True)
_NOT_STATE = frozenset({"data", "layer", "owner", "module", "closure"})
"""The slots that are compared in another way, or that only say where an object is kept."""
_REACH_ANY_GLOBAL = frozenset({"globals", "vars", "eval", "exec", "modules", "getmodule", "__globals__"})
_IMPLICIT_NAMES = ("__class__", STARS, MORE)


class NamesInCode:
    """The variables that each function names. Its code is the same in every world, so it is walked once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[ir.Code, list[str] | None]] = {}

    def of(self, code: ir.Code) -> list[str] | None:
        """None if it may reach any."""
        if id(code) not in self._known:
            nodes = list(ir.walk(code))
            names = {node.id for node in nodes if type(node) is ir.Name}
            attributes = {node.name for node in nodes if type(node) is ir.Attr}
            is_closed = _REACH_ANY_GLOBAL.isdisjoint(names | attributes)
            self._known[id(code)] = code, sorted(names.union(_IMPLICIT_NAMES)) if is_closed else None
        return self._known[id(code)][1]


class Likeness:
    """Compares the objects of an earlier collection with those of a later one. Where it cannot tell, they differ."""

    def __init__(self, m: Machine, earlier: Collection, later: Collection, names: NamesInCode) -> None:
        self.m, self.earlier, self.later, self._names = m, earlier, later, names
        self._answers: dict[_Key, bool] = {}
        self._counterparts: dict[tuple[int, bool], int] = {}
        """Each mutable object has one on the other side, or a write to it would show in other places there."""
        self._kept: list[_Pair] = []
        """So that no other object takes the id of one that was compared."""

    @cached_property
    def has_same_surroundings(self) -> bool:
        """Whether what any code can reach is alike: patches, pytest's options, and writes to shared modules.

        The later one may also have set options of outside libraries. Where it has not, those are unknown, which covers
        any value. Variables may differ, since a case that reads one says so.
        """
        m, earlier, later = self.m, self.earlier, self.later
        if not earlier.items or not later.items:
            return False
        ours, theirs = (_without_presets(each.changes.get(m.patches, {})) for each in (earlier, later))
        extra = theirs.keys() - ours.keys()
        if any(name.startswith("<") or type(theirs[name]) not in SCALARS for name in extra):
            return False
        # What a module owns that only one side has is compared when a test reaches it.
        unshared = {module.owner for module in _modules(earlier) ^ _modules(later)}
        written = (earlier.changes.keys() | later.changes.keys()) - {m.patches, m.loader.applied}
        pairs: list[_Pair] = [self._data(each, each) for each in written if each.owner not in unshared]
        pairs += [(ours, {name: value for name, value in theirs.items() if name not in extra})]
        first, second = earlier.plugins.config, later.plugins.config
        pairs += [self._data(first, second), (first.options, second.options), (first.keys, second.keys)]
        return self.holds(pairs)

    @property
    def has_same_modules(self) -> bool:
        return self.earlier.module is self.later.module and self.earlier.plugins.all == self.later.plugins.all

    def holds(self, pairs: Iterable[_Pair]) -> bool:
        return all(left is right or _is_copy(left, right) or self._is_alike(left, right) for left, right in pairs)

    def _is_alike(self, left: Any, right: Any) -> bool:
        """Pairs that are under comparison count as alike, which ends cycles. That stands only if none differs."""
        assumed: dict[_Key, _Pair] = {}
        pending: list[tuple[_Key | None, Iterator[_Pair]]] = [(None, iter([(left, right)]))]
        while pending:
            for left, right in pending[-1][1]:
                if left is right:
                    continue
                key = id(left), id(right)
                known = self._at_a_glance(left, right)
                if known is False:
                    # So do all the pairs that hold this one, which many other tests will come to.
                    self._answers.update((each, False) for each, _ in pending if each)
                    self._kept += [assumed[each] for each, _ in pending if each]
                    return False
                if known is None and key not in assumed:
                    assumed[key] = left, right
                    pending.append((key, iter(self._parts(left, right))))
                    break
            else:
                pending.pop()
        self._answers.update(dict.fromkeys(assumed, True))
        self._kept += assumed.values()
        return True

    def _at_a_glance(self, left: Any, right: Any) -> bool | None:
        if type(left) is not type(right) or left is MISSING or right is MISSING:
            return False
        if type(left) in SCALARS or type(left) is frozenset:
            return bool(left == right)
        return _is_copy(left, right) or self._answers.get((id(left), id(right)))

    def _parts(self, left: Any, right: Any) -> Iterable[_Pair]:
        """The pairs that must be alike for these two, which have the same type, to be so."""
        if isinstance(left, tuple | list):
            return zip(left, right, strict=True) if len(left) == len(right) else [_DIFFERENT]
        if type(left) is dict:
            return [(list(left), list(right)), (list(left.values()), list(right.values()))]
        if isinstance(left, Thing):
            return self._parts_of_thing(left, right)
        # A model is a Python function, which may hold values too.
        if type(left) is MethodType:
            return [(left.__func__, right.__func__), (left.__self__, right.__self__)]
        if type(left) is partial:
            return [(left.func, right.func), (left.args, right.args), (left.keywords, right.keywords)]
        if type(left) is FunctionType and left.__code__ is right.__code__:
            return [(_held_by(left), _held_by(right))]
        return [_DIFFERENT]

    def _parts_of_thing(self, left: Thing, right: Any) -> Iterator[_Pair]:
        if isinstance(left, Unreached):  # only collection looks into it
            return
        if isinstance(left, Node) or hasattr(left, "__dict__"):  # only slots are compared
            yield _DIFFERENT
            return
        if isinstance(left, Module):
            yield left.path, right.path
        else:
            # A fixture's parameters reach a case as its arguments.
            ignored = ("params", "ids") if isinstance(left, FixtureValue) else ()
            for name in _slots(type(left).__mro__):
                if name not in ignored:
                    yield getattr(left, name, None), getattr(right, name, None)
        if isinstance(left, Mutable):
            yield self._counterparts.setdefault((id(left), True), id(right)), id(right)
            yield self._counterparts.setdefault((id(right), False), id(left)), id(left)
            ours, theirs = self._data(left, right)
            if isinstance(left, Function | Class):
                yield left.module.path, right.module.path
                ours, theirs = _without_marks(ours), _without_marks(theirs)
            yield ours, theirs
        if isinstance(left, Function):
            yield from self._variables(left, right) if left.code is right.code else [_DIFFERENT]

    def _data(self, left: Any, right: Any) -> _Pair:
        return self.earlier.changes.get(left, left.data), self.later.changes.get(right, right.data)

    def _variables(self, left: Function, right: Function) -> Iterator[_Pair]:
        """The values around two functions, as far as their code names them."""
        names = self._names.of(left.code)
        our_scope: Scope | None = left.closure
        their_scope: Scope | None = right.closure
        while our_scope is not None and their_scope is not None:
            ours, theirs = self._data(our_scope, their_scope)
            for name in {**ours, **theirs} if names is None else names:
                if name in ours or name in theirs:
                    yield ours.get(name, MISSING), theirs.get(name, MISSING)
            our_scope, their_scope = our_scope.parent, their_scope.parent
        yield our_scope is None, their_scope is None


def _is_copy(left: Any, right: Any) -> bool:
    """Whether two of Python's own containers hold the very same objects, as most do."""
    kind = type(left)
    if kind not in (list, tuple, dict) or kind is not type(right) or len(left) != len(right):
        return False
    return all(map(is_, left, right)) and (kind is not dict or all(map(is_, left.values(), right.values())))


def _modules(collection: Collection) -> set[Module]:
    return {*collection.plugins.modules, *filter(None, [collection.module])}


def _without_presets(patches: dict[str, Any]) -> dict[str, Any]:
    presets = presets_in(patches)
    return {name: value for name, value in patches.items() if name not in presets}


def _without_marks(attributes: dict[str, Any]) -> dict[str, Any]:
    """A case's marks are read from its item, and are compared by themselves."""
    return {name: value for name, value in attributes.items() if name != "pytestmark"}


def _held_by(function: FunctionType) -> list[Any]:
    try:
        return [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    except ValueError:  # a variable that was never set; the function is then like no other
        return [object()]


@cache
def _slots(classes: tuple[type, ...]) -> tuple[str, ...]:
    names = (name for cls in classes for name in vars(cls).get("__slots__", ()))
    return tuple(name for name in names if name not in _NOT_STATE)
