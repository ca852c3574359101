"""Decides which items share a process."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, get_args

from testgen.config.filters import contains, expand, normalise
from testgen.config.runner import Isolation, RunSettings
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.runner.journal import Item
from testgen.runner.results import Result

DEFAULT_ISOLATION: Isolation = "file"


class Search(NamedTuple):
    """A bisection for the test that makes a process die at exit. Its runs add no results but the culprit's."""

    failure: Result
    untried: tuple[Item, ...] = ()


class Batch(NamedTuple):
    """The items of one process, in the order in which they run."""

    items: tuple[Item, ...]
    spread: bool = False
    """Whether pytest-xdist may start workers."""
    rerun: int = 0
    all_gpus: bool = False
    every_file: bool = False
    search: Search | None = None


def units(items: Iterable[Item]) -> list[list[Item]]:
    """What cannot be split: each keep-together group, and each item that is in none."""
    found: dict[Hashable, list[Item]] = {}
    for item in items:
        found.setdefault(item if item.group is None else item.group, []).append(item)
    return list(found.values())


def halves(items: Sequence[Item]) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """The second is empty if the items cannot be split."""
    parts = units(items)
    first = {item for unit in parts[: (len(parts) + 1) // 2] for item in unit}
    return tuple(item for item in items if item in first), tuple(item for item in items if item not in first)


def isolation_by_id(settings: Settings, keys: RunSettings) -> Callable[[str], Isolation]:
    """The most specific of `isolate-paths` decides, or else `isolate`."""
    rules: dict[str, Isolation] = {}
    for pattern, isolation in (keys.isolate_paths or {}).items():
        if not (paths := expand(settings.rootdir, normalise(pattern))):
            raise UserError(f"isolate-paths: {pattern!r} matches nothing; paths are relative to pytest's rootdir")
        rules.update(dict.fromkeys(paths, isolation))
    ordered = sorted(rules, key=lambda path: (path == ".", -len(path)))
    default = keys.isolate or DEFAULT_ISOLATION
    return lambda node_id: next((rules[path] for path in ordered if contains(path, node_id)), default)


def make_batches(items: Sequence[Item], isolation_of: Callable[[str], Isolation], xdist: bool) -> list[Batch]:
    keys: dict[Item, tuple[str, Hashable]] = {}
    for unit in units(items):
        first = unit[0]
        isolation = max((isolation_of(item.id) for item in unit), key=get_args(Isolation).index)
        key: tuple[str, Hashable]
        if isolation == "none" and not (xdist and first.group is not None):  # xdist would split a group
            key = "none", None
        elif isolation != "test" and all(item.path == first.path for item in unit):
            key = "file", first.path
        else:
            key = "unit", first
        keys.update(dict.fromkeys(unit, key))
    members: dict[tuple[str, Hashable], list[Item]] = {}
    for item in items:
        members.setdefault(keys[item], []).append(item)
    return [Batch(tuple(batch), spread=xdist and kind == "none") for (kind, _), batch in members.items()]
