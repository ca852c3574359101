"""Remembers what a function made of plain data while a module was imported.

A helper that builds a grid of cases is called again for each test, and for each world in which the module differs.
If it names nothing but builtins, and changes nothing that it is given, its result depends on its arguments alone.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any

from testgen.index.mentions import mentions_in
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Args, Keywords, Machine, Value
from testgen.interpret.functions import Function, invoke
from testgen.interpret.values import MISSING, SCALARS
from testgen.syntax import ir

_PURE_BUILTINS = frozenset(
    {"abs", "all", "any", "bool", "dict", "enumerate", "filter", "float", "hasattr", "int", "isinstance", "len", "list"}
    | {"map", "max", "min", "range", "repr", "reversed", "sorted", "str", "sum", "tuple", "zip"}
    | {"TypeError", "ValueError"}
)
_WORTH_KEEPING = 50
"""In steps. A shorter call is as quick to evaluate as to look up."""


class _NotPlain(Exception):
    pass


class PureCalls:
    def __init__(self, m: Machine) -> None:
        self.m = m
        self._names: dict[int, tuple[ir.Code, set[str] | None]] = {}
        self._results: dict[Hashable, tuple[Any, int]] = {}

    def clear(self) -> None:
        self._names.clear()
        self._results.clear()

    def call(self, function: Function, args: Args, keywords: Keywords) -> Value:
        m = self.m
        evaluate = partial(invoke, m, function, args, keywords)
        if m.catchers or not self._is_self_contained(function):
            return evaluate()
        given = _Frozen()
        try:
            key = id(function.code), given.of((tuple(args), *keywords.items(), *function.defaults.values()))
        except _NotPlain:
            return evaluate()
        if key in self._results:
            frozen, steps = self._results[key]
            left = m.steps - steps
            result = _thawed(m, frozen, given.containers)
            m.spend(m.steps - left)
            return result
        steps, unordered = m.steps, m.unordered
        m.heap.begin()
        try:
            result = evaluate()
        finally:
            changes = m.heap.rollback()
            m.heap.apply(changes)
        if not changes and m.unordered == unordered and steps - m.steps > _WORTH_KEEPING:
            with suppress(_NotPlain):
                self._results[key] = given.of(result), steps - m.steps
        return result

    def _is_self_contained(self, function: Function) -> bool:
        code = function.code
        if id(code) not in self._names:
            mentions = mentions_in(code)
            names = {name.partition(".")[0] for name in mentions.free}
            is_closed = names <= _PURE_BUILTINS and not (mentions.imported or mentions.own or code.generator)
            self._names[id(code)] = code, names if is_closed else None
        builtins = self._names[id(code)][1]
        return builtins is not None and not function.is_nested and builtins.isdisjoint(function.module.data)


class _Frozen:
    """Makes plain data hashable. A container that comes up again is frozen as its number."""

    def __init__(self) -> None:
        self.containers: list[Value] = []
        self._numbers: dict[int, int] = {}

    def of(self, value: Value) -> Any:
        if type(value) in SCALARS:
            return type(value), value
        if type(value) is tuple:
            return tuple, *map(self.of, value)
        if id(value) in self._numbers:
            return None, self._numbers[id(value)]
        self._numbers[id(value)] = len(self.containers)
        self.containers.append(value)
        if type(value) is List and value.name is MISSING and not value.unordered and not value.past_end:
            return List, value.kind, *map(self.of, value.data)
        if type(value) is Dict and value.factory is None:
            return Dict, *[(self.of(key), self.of(each)) for key, each in value.data.items()]
        raise _NotPlain


def _thawed(m: Machine, frozen: Any, containers: list[Value]) -> Value:
    kind = frozen[0]
    if kind in SCALARS:
        scalar: Value = frozen[1]
        return scalar
    if kind is None:
        return containers[int(frozen[1])]
    if kind is tuple:
        return tuple([_thawed(m, part, containers) for part in frozen[1:]])
    made = List(m, (), kind=frozen[1]) if kind is List else Dict(m)
    containers.append(made)
    if isinstance(made, List):
        made.data += [_thawed(m, part, containers) for part in frozen[2:]]
    else:
        made.data.update([(_thawed(m, key, containers), _thawed(m, each, containers)) for key, each in frozen[1:]])
    return made
