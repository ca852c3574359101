"""Layers of writes over mutable objects.

A write copies the object's data into the top layer, so dropping the layer undoes it. That gives each branch, case
and importer its own overlay, and keeps an evaluated module frozen.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

Data = TypeVar("Data")


class Cell(Protocol[Data]):
    data: Data
    """A list or a dict. Write only to what `Heap.edit` returns."""
    layer: int
    """The layer that this copy of the data belongs to."""
    owner: int
    """The evaluation of a module that made the object, or 0."""


Changes = dict[Cell[Any], Any]
"""The data that each object has after some writes."""
_Trail = list[tuple[Cell[Any], Any, int]]
"""Each object that a layer wrote to, with the data and the layer that it had before."""


class Heap:
    def __init__(self) -> None:
        self.layer = 0
        self.owner = 0
        """The layer in which the module under evaluation started."""
        self._count = 0
        self._stack: list[tuple[int, _Trail]] = [(0, [])]

    def edit(self, target: Cell[Data]) -> Data:
        if target.layer != self.layer:
            before: Any = target.data
            self._stack[-1][1].append((target, before, target.layer))
            target.data, target.layer = before.copy(), self.layer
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

    def commit(self) -> None:
        """Drop the top layer, and keep what it held."""
        self.apply(self.rollback())

    def apply(self, changes: Changes) -> None:
        for target, data in changes.items():
            if target.layer != self.layer:
                self._stack[-1][1].append((target, target.data, target.layer))
            target.data, target.layer = data.copy(), self.layer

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
                    old = target.data
                    foreign[target] = {key: new for key, new in data.items() if key not in old or old[key] is not new}
            self._stack, self.owner, self.layer = hidden, owner, hidden[-1][0]
            for target, data, layer in reversed(visible):
                target.data, target.layer = data, layer
