"""A test's grid of parameters, folded so that one case stands for all those that differ from it only in data.

Whoever could tell such cases apart, be it a hook or the test's own code, unfolds the parameters that it looks at. The
file is then collected again. So a fold that lasts has changed no result, and its cases cost only their ids.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cached_property
from itertools import product
from typing import NamedTuple

from testgen.interpret.core import Value

_WORTH_FOLDING = 16
"""Fewer cases cost less than the chance of collecting their file again."""
_MOST_ATTEMPTS = 4
"""A file that is still being unfolded after so many has no folds in the next."""

Positions = tuple[tuple[str, int], ...]


class CallSpec(NamedTuple):
    """One case's parameters, or the part of them that one `parametrize` gives."""

    params: dict[str, Value]
    positions: Positions = ()
    ids: tuple[str | None, ...] = ()
    marks: tuple[Value, ...] = ()
    fold: Fold | None = None
    """Its test's, if that has one."""


NO_PARAMETERS = CallSpec({})
Axis = Sequence[CallSpec]
"""The rows of one `parametrize`. The first axis of a grid changes most slowly."""
UNKNOWN_AXIS: Axis = (CallSpec({}, ids=(None,)),)
"""Stands for parameters that were not understood."""


def size_of(axes: Iterable[Axis]) -> int:
    return math.prod(map(len, axes))


class Fold:
    """In each folded axis, the first plain row stands for the other plain ones."""

    def __init__(self, test: str, axes: Sequence[Axis], folded: Set[int], unfolded: set[str]) -> None:
        """`folded` are positions among the axes. `unfolded` collects the parameters that must not be folded again."""
        self._test, self._axes, self._unfolded = test, axes, unfolded
        self.names = frozenset(name for position in folded for name in axes[position][0].params)
        self._stand_ins = [_stand_ins(axis, position in folded) for position, axis in enumerate(axes)]
        pairs = zip(axes, self._stand_ins, strict=True)
        self.calls = _multiplied([[axis[n] for n in dict.fromkeys(rows)] for axis, rows in pairs], self)
        self._searched: set[str] = set()

    def unfold(self, names: Iterable[str] | None = None) -> None:
        """These parameters, or all."""
        self._unfolded.update(self.names if names is None else self.names.intersection(names))

    def unfold_if_ids_hold(self, texts: Set[str]) -> None:
        if not texts <= self._searched:
            if any(text in self._all_ids for text in texts - self._searched):
                self.unfold()
            self._searched |= texts

    def members(self) -> Iterator[tuple[str, Positions, CallSpec]]:
        """Each case of the whole grid, in pytest's order: its id, its positions and the call that stands for it."""
        positions: list[Positions] = [()]
        for axis in self._axes:
            positions = [old + row.positions for old in positions for row in axis]
        calls = dict(zip(product(*map(dict.fromkeys, self._stand_ins)), self.calls, strict=True))
        return zip(self._ids(), positions, map(calls.__getitem__, product(*self._stand_ins)), strict=True)

    @cached_property
    def _all_ids(self) -> str:
        return "\n".join(self._ids())

    def _ids(self) -> list[str]:
        """A part that is unknown is left empty."""
        parts: list[list[str]] = [[]]
        for axis in self._axes:
            rows = [[each or "" for each in row.ids] for row in axis]
            parts = [old + row for old in parts for row in rows]
        return [f"{self._test}[{'-'.join(each)}]" for each in parts]


class _Shape(NamedTuple):
    """What a folded axis adds to the ids and positions of its cases."""

    position: int
    names: tuple[str, ...]
    rows: tuple[object, ...]


def _shape(position: int, rows: Axis) -> _Shape:
    return _Shape(position, tuple(rows[0].params), tuple([(row.positions, row.ids) for row in rows]))


class Folding:
    """Folds the tests of one file, in the same way in every world."""

    def __init__(self, may_fold: Callable[[str], bool]) -> None:
        """`may_fold` is asked of each parameter's name."""
        self._may_fold = may_fold
        self.attempt = 0
        self._unfolded: dict[str, set[str]] = {}
        """By test id."""
        self._unfolded_before = 0
        self._shapes: dict[str, set[_Shape]] = {}
        """What was folded of each test, in the first world of this attempt that has it."""

    def starts_over(self) -> bool:
        """True if something was unfolded since the last call. All that was made of folded cases is then void."""
        count = sum(map(len, self._unfolded.values()))
        if count == self._unfolded_before:
            return False
        self.attempt, self._unfolded_before, self._shapes = self.attempt + 1, count, {}
        return True

    def calls(self, test: str, axes: Sequence[Axis], is_allowed: bool) -> list[CallSpec]:
        """The cases to make items of."""
        plain = self._plain_rows(test, axes) if is_allowed and self.attempt < _MOST_ATTEMPTS else {}
        shapes = {_shape(position, rows) for position, rows in plain.items()}
        if (first := self._shapes.setdefault(test, shapes)) != shapes:
            self._unfolded.setdefault(test, set()).update(name for shape in first ^ shapes for name in shape.names)
        if not plain:
            return _multiplied(axes, None)
        return Fold(test, axes, plain.keys(), self._unfolded.setdefault(test, set())).calls

    def _plain_rows(self, test: str, axes: Sequence[Axis]) -> dict[int, list[CallSpec]]:
        """By the position of each axis that is to be folded."""
        if size_of(axes) < _WORTH_FOLDING:
            return {}
        found, unfolded = {}, self._unfolded.get(test, set())
        for position, axis in enumerate(axes):
            names, rows = axis[0].params, list(filter(_is_plain, axis))
            if len(rows) > 1 and names and unfolded.isdisjoint(names) and all(map(self._may_fold, names)):
                found[position] = rows
        return found if size_of(found.values()) >= _WORTH_FOLDING else {}


def _is_plain(row: CallSpec) -> bool:
    return not row.marks and bool(row.ids) and None not in row.ids


def _stand_ins(axis: Axis, is_folded: bool) -> list[int]:
    """For each row, the position of the one that stands for it."""
    first = next((n for n, row in enumerate(axis) if _is_plain(row)), 0)
    return [first if is_folded and _is_plain(row) else n for n, row in enumerate(axis)]


def _multiplied(axes: Sequence[Axis], fold: Fold | None) -> list[CallSpec]:
    calls = [NO_PARAMETERS]
    for axis in axes:
        calls = [
            CallSpec(params | row.params, positions + row.positions, ids + row.ids, marks + row.marks, fold)
            for params, positions, ids, marks, _ in calls
            for row in axis
        ]
    return calls
