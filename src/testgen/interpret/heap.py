"""Mutable objects, and the layers of writes over them.

A write copies the object's data into the top layer, so dropping the layer undoes it. That gives each branch, case
and importer its own overlay, and keeps an evaluated module frozen.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from testgen.interpret.values import MISSING, Facts, Maybe, Thing, join, merge_sequences, sure


class Mutable(Thing):
    """`data` is a list or a dict. Write only to what `Heap.edit` returns."""

    __slots__ = ("data", "layer", "owner")

    def __init__(self, heap: Heap, data: Any) -> None:
        self.data, self.layer, self.owner = data, heap.layer, heap.owner


Changes = dict[Mutable, Any]
_Trail = list[tuple[Mutable, Any, int]]


class Heap:
    def __init__(self) -> None:
        self.layer = 0
        self.owner = 0
        """The layer in which the module under evaluation started."""
        self.foreign_writes = 0
        """How many writes went to what another module's evaluation made."""
        self._count = 0
        self._stack: list[tuple[int, _Trail]] = [(0, [])]

    def edit(self, target: Mutable) -> Any:
        self.foreign_writes += target.owner != self.owner
        if target.layer != self.layer:
            self._stack[-1][1].append((target, target.data, target.layer))
            target.data, target.layer = target.data.copy(), self.layer
        return target.data

    def begin(self) -> None:
        self._count += 1
        self.layer = self._count
        self._stack.append((self.layer, []))

    def rollback(self) -> Changes:
        """Drop the top layer, and return what it held."""
        changes = {}
        for target, data, layer in self._stack.pop()[1]:
            changes[target] = target.data
            target.data, target.layer = data, layer
        self.layer = self._stack[-1][0]
        return changes

    def apply(self, changes: Changes) -> None:
        for target, data in changes.items():
            self.edit(target)
            target.data = data.copy()

    def merge(self, alternatives: Sequence[Changes], facts: Facts) -> None:
        """Write a state that stands for any of the alternatives."""
        if len(alternatives) == 1:
            self.apply(alternatives[0])
            return
        for target in {target: None for changes in alternatives for target in changes}:
            states = [changes.get(target, target.data) for changes in alternatives]
            self.edit(target)
            target.data = merge_sequences(states, facts) if type(target.data) is list else _merge_dicts(states, facts)

    @contextmanager
    def overlay(self) -> Iterator[None]:
        self.begin()
        try:
            yield
        finally:
            self.rollback()

    @contextmanager
    def pristine(self) -> Iterator[Changes]:
        """Hide every layer while a module is evaluated. What it writes to others' objects ends in the result."""
        hidden, owner = self._stack, self.owner
        visible = []
        for _, trail in reversed(hidden):
            for target, data, layer in trail:
                visible.append((target, target.data, target.layer))
                target.data, target.layer = data, layer
        self._stack = [(0, [])]
        self.begin()
        self.owner = self.layer
        foreign: Changes = {}
        try:
            yield foreign
        finally:
            for target, data in self.rollback().items():
                if target.owner == self.owner:
                    target.data = data
                elif type(data) is list:
                    foreign[target] = data
                else:
                    foreign[target] = {
                        key: new for key, new in data.items() if target.data.get(key, MISSING) is not new
                    }
            self._stack, self.owner, self.layer = hidden, owner, hidden[-1][0]
            for target, data, layer in reversed(visible):
                target.data, target.layer = data, layer


def _merge_dicts(states: Sequence[dict[Any, Any]], facts: Facts) -> dict[Any, Any]:
    first, *others = states
    merged = dict(first)
    differing: dict[Any, None] = {}
    for other in others:
        differing.update((key, None) for key, value in other.items() if first.get(key, MISSING) is not value)
        if not first.keys() <= other.keys():
            differing.update((key, None) for key in first if key not in other)
    for key in differing:
        found = [state[key] for state in states if key in state]
        value = join([sure(each) for each in found], facts)
        merged[key] = value if len(found) == len(states) and Maybe not in map(type, found) else Maybe(value, facts)
    return merged
