"""Folds the combinations of a job back into matrices."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Combination = Mapping[str, str]


def strings(value: Any) -> set[str]:
    if isinstance(value, Mapping | list):
        return set().union(*map(strings, value.values() if isinstance(value, Mapping) else value))
    return {value} if isinstance(value, str) else set()


def template(value: Any, combination: Combination, constants: set[str]) -> Any:
    """A table with `{axis}` wherever a string that is not one of `constants` holds that axis's value."""
    if isinstance(value, Mapping):
        return {key: template(item, combination, constants) for key, item in value.items()}
    if isinstance(value, list):
        return [template(item, combination, constants) for item in value]
    axes = {chosen: axis for axis, chosen in reversed(list(combination.items())) if chosen}
    if not isinstance(value, str) or value in constants or not axes or "$" in value:
        return value
    choices = "|".join(map(re.escape, sorted(axes, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])({choices})(?![^\W_])", lambda match: f"{{{axes[match[1]]}}}", value)


def products(combinations: Sequence[Combination], axes: Sequence[str]) -> Iterator[dict[str, list[str]]]:
    """Matrices that together make exactly these combinations of these axes."""
    rows = list(dict.fromkeys(tuple(combination[axis] for axis in axes) for combination in combinations))
    matrix = {axis: list(dict.fromkeys(row[column] for row in rows)) for column, axis in enumerate(axes)}
    if math.prod(map(len, matrix.values())) == len(rows):
        yield matrix
        return
    axis = min((axis for axis in axes if matrix[axis][1:]), key=lambda axis: len(matrix[axis]))
    for value in matrix[axis]:
        yield from products([combination for combination in combinations if combination[axis] == value], axes)
