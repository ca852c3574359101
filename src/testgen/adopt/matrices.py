"""Folds tables that differ only in some short values into matrices."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from testgen.config.lane_tables import MAX_MATRIX, substitute

Row = Mapping[str, Any]
"""A value for each axis."""

_FITS_A_NAME = re.compile(r"[\w./+-]{1,40}")
_FIXED_KEYS = ("guess", "kind")


class Folded(NamedTuple):
    template: Any
    matrix: dict[str, list[Any]]
    fixed: Row
    """The values that tell it from the other parts of a matrix that had to be split."""
    members: list[int]
    """The positions of the tables that it makes."""


def shape(value: Any) -> Any:
    """Tables can share a matrix if they have the same shape."""
    return _mapped(value, lambda key, leaf: None)


def fold(tables: Sequence[Any], hints: Sequence[Mapping[str, str]]) -> Iterator[Folded]:
    """The tables have one shape. `hints` are their jobs' own combinations, whose axes are used where they fit."""
    columns = iter(zip(*map(_leaves, tables), strict=True))
    axes: dict[str, tuple[Any, ...]] = {}
    template = _mapped(tables[0], lambda key, leaf: _placeholder(key, next(columns), hints, axes))
    rows = [{axis: values[position] for axis, values in axes.items()} for position in range(len(tables))]
    for matrix in _products(rows, list(axes)):
        fixed = {axis: values[0] for axis, values in matrix.items() if not values[1:]}
        members = [n for n, row in enumerate(rows) if all(row[axis] in values for axis, values in matrix.items())]
        varying = {axis: values for axis, values in matrix.items() if axis not in fixed}
        yield Folded(substitute(template, fixed), varying, fixed, members)


def _mapped(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """The value, with each part changed that a matrix could vary."""
    if isinstance(value, Mapping):
        return {name: _mapped(item, change, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change, key) for item in value]
    return change(key, value) if key not in _FIXED_KEYS and _FITS_A_NAME.fullmatch(str(value)) else value


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(value, lambda key, leaf: found.append(leaf))
    return found


def _placeholder(
    key: str, column: tuple[Any, ...], hints: Sequence[Mapping[str, str]], axes: dict[str, tuple[Any, ...]]
) -> Any:
    """What stands for a column of values in the template. A new axis is added to `axes`."""
    if len(set(column)) == 1:
        return column[0]
    hinted = {re.sub(r"[^\w-]", "-", axis): tuple(hint.get(axis, "") for hint in hints) for axis in hints[0]}
    # Flags such as 0 and 1 agree with many an axis by chance, so those keep their own name.
    hinted = {axis: values for axis, values in hinted.items() if axis not in axes and max(map(len, values)) > 1}
    for axis, values in {**axes, **hinted}.items():
        if values == column:
            axes[axis] = values
            return f"{{{axis}}}"
        if all(isinstance(each, str) and each for each in (*column, *values)):
            texts = {whole.replace(part, f"{{{axis}}}") for whole, part in zip(column, values, strict=True)}
            if len(texts) == 1:
                axes[axis] = values
                return texts.pop()
    name = re.sub(r"[^\w-]", "-", key.lower())
    while name in axes:
        name += "_"
    axes[name] = column
    return f"{{{name}}}"


def _products(rows: Sequence[Row], axes: Sequence[str]) -> Iterator[dict[str, list[Any]]]:
    """Matrices that together make exactly these rows, which are all different."""
    matrix = {axis: list(dict.fromkeys(row[axis] for row in rows)) for axis in axes}
    size = math.prod(map(len, matrix.values()))
    if size == 1 or size == len(rows) <= MAX_MATRIX:
        yield matrix
        return
    axis = min((axis for axis in axes if matrix[axis][1:]), key=lambda axis: len(matrix[axis]))
    for value in matrix[axis]:
        yield from _products([row for row in rows if row[axis] == value], axes)
