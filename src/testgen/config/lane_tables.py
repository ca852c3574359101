"""Resolves `extends` and `matrix`, leaving one plain table for each lane."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from testgen.config.tables import Place, Table, convert
from testgen.errors import did_you_mean
from testgen.model import Fact

MAX_MATRIX = 256

_PLACEHOLDER = re.compile(r"(?<!\$)\{([\w-]+)\}")
_RIVALS = (("gpus", "devices"), ("shards", "shard-seconds"))
"""Keys that say the same thing in two ways."""
_TEXT_KEYS = (
    *("name", "paths", "ignore", "select", "keyword", "env", "args", "guess"),
    *("when-changed", "kind", "capability"),
)


def flatten_facts(table: Table, prefix: str = "") -> dict[str, Fact]:
    """TOML reads an unquoted `a.b = 1` as nested tables; a fact's key is the dotted name."""
    facts: dict[str, Fact] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            facts.update(flatten_facts(value, f"{prefix}{key}."))
        else:
            facts[prefix + key] = _frozen(value)
    return facts


def override(table: Table, changes: Table) -> dict[str, Any]:
    """`env` and `facts` change entry by entry, and other keys whole."""
    replaced = {key for rivals in _RIVALS if changes.keys() & rivals for key in rivals}
    merged = {**{key: value for key, value in table.items() if key not in replaced}, **changes}
    for key in ("env", "facts"):
        if isinstance(table.get(key), Mapping) and isinstance(changes.get(key), Mapping):
            old, new = (flatten_facts(part[key]) if key == "facts" else part[key] for part in (table, changes))
            merged[key] = {**old, **new}
    return merged


def plain_tables(tables: Table, place: Place) -> Iterator[tuple[str, Table, Place]]:
    """Each lane's name and table, and the place where it was written."""
    for name in tables:
        for lane, table in _expand(name, _inherit(name, tables, place, ()), place / name).items():
            yield lane, table, place / name


def _inherit(name: str, tables: Table, place: Place, heirs: tuple[str, ...]) -> Table:
    table, here, chain = dict(tables[name]), place / name / "extends", (*heirs, name)
    if "extends" not in table:
        return table
    parent = convert(str, table.pop("extends"), here)
    if parent in chain:
        raise here.error(f"lanes extend each other in a circle: {' -> '.join((*chain, parent))}")
    if parent in tables:
        return override(_inherit(parent, tables, place, chain), table)
    for other in tables:
        if other not in chain and parent.startswith(other.partition("{")[0]):
            lanes = _expand(other, _inherit(other, tables, place, chain), place / other)
            if parent in lanes:
                return override(lanes[parent], table)
    raise here.error(f"there is no lane {parent!r}{did_you_mean(parent, set(tables) - {name})}")


def _expand(name: str, table: Table, place: Place) -> dict[str, Table]:
    table, here = dict(table), place / "matrix"
    matrix = convert(Mapping[str, tuple[str | int | float | bool, ...]], table.pop("matrix", {}), here)
    if not matrix:
        return {name: table}
    if not 0 < (size := math.prod(map(len, matrix.values()))) <= MAX_MATRIX:
        raise here.error(f"makes {size} lanes; it must make from 1 to {MAX_MATRIX}")
    template = name + "".join(f"-{{{axis}}}" for axis in matrix if f"{{{axis}}}" not in name)
    lanes = {}
    for values in itertools.product(*matrix.values()):
        chosen = dict(zip(matrix, values, strict=True))
        lane = substitute(template, chosen, text=True).replace("/", "-")
        if lane in lanes:
            raise here.error(f"makes the lane {lane!r} twice")
        lanes[lane] = substitute(table, chosen)
    return lanes


def substitute(value: Any, chosen: Table, text: bool = False) -> Any:
    """Outside text, a lone placeholder keeps its value's type, so that `gpus = "{count}"` is a number."""
    if isinstance(value, Mapping):
        return {
            substitute(key, chosen, True): substitute(item, chosen, text or key in _TEXT_KEYS)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [substitute(item, chosen, text) for item in value]
    if not isinstance(value, str):
        return value
    if not text and (lone := _PLACEHOLDER.fullmatch(value)):
        return chosen.get(lone[1], value)
    return _PLACEHOLDER.sub(lambda match: _spelled(chosen.get(match[1], match[0])), value)


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _frozen(value: Any) -> Any:
    """A value that can be hashed, as a world must be."""
    if isinstance(value, Mapping):
        value = list(value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
