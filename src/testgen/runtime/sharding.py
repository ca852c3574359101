"""Keeps one shard of pytest's real items.

Shards never talk to each other, so all must come to the same answer. An item's shard therefore depends only on the
assignment and on files that the same shards import, and never on the order of collection.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from functools import cache
from pathlib import Path

import pytest

from testgen.runtime.assignment import Assignment, hashed_shard
from testgen.runtime.groups import GROUPING_MARKS, Member, find_groups
from testgen.runtime.ids import file_of
from testgen.runtime.nodes import id_from_root, keep_items, pass_over_file

_SHUFFLERS = ("randomly_reorganize", "random_order_enabled")


class ShardPlugin:
    """With no shard, it only drops what a plan for a change leaves out."""

    def __init__(self, assignment: Assignment, shard: int | None, root: Path) -> None:
        self._assignment, self._shard, self._root = assignment, shard, root
        self._importers = cache(assignment.importers)
        self._ids: dict[pytest.Item, str] = {}
        self._passed_over: set[Path] = set()
        self._counts = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        report = pass_over_file(collector, self._root, lambda path: self._shard in (None, *self._importers(path)))
        if report is not None:
            self._passed_over.add(collector.path)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # This is before plugins shuffle the items, deselect some, or add an xdist group to an id.
        self._ids[item] = id_from_root(self._root, item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        self._ids.update({item: id_from_root(self._root, item) for item in items if item not in self._ids})
        groups = self._groups()
        shards = self._shards(groups)
        selected = len(items)
        keep_items(config, items, lambda item: shards[item] is not None and self._shard in (None, shards[item]))
        if any(config.getoption(option, False) for option in _SHUFFLERS):
            _restore_order(items, [members for members, _ in groups])
        self._counts = f"testgen: kept {len(items)} of {selected} items, passed over {len(self._passed_over)} files"

    def pytest_report_collectionfinish(self, config: pytest.Config) -> list[str]:
        return [self._counts] if self._counts and config.option.verbose >= 0 else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def _groups(self) -> list[tuple[list[pytest.Item], list[str]]]:
        """Each group's members and names. Only files that the same shards import can see each other."""
        realms: dict[frozenset[int], list[pytest.Item]] = {}
        for item, node_id in self._ids.items():
            realms.setdefault(self._importers(file_of(node_id)), []).append(item)
        return [
            ([items[position] for position in group.members], group.names)
            for items in (() if self._assignment.md5 else realms.values())
            for group in find_groups([_member(item, self._ids[item]) for item in items], self._assignment)
        ]

    def _shards(self, groups: list[tuple[list[pytest.Item], list[str]]]) -> dict[pytest.Item, int | None]:
        """None is for an item that is left out."""
        assignment, ids = self._assignment, self._ids
        shards = {item: None if assignment.leaves_out(own) else assignment.shard_of(own) for item, own in ids.items()}
        for members, names in groups:
            if any(shards[item] is not None for item in members):
                home = self._home([ids[item] for item in members], names)
                for item in members:
                    pin = assignment.pin_of(ids[item])
                    shards[item] = home if pin is None else pin
        return shards

    def _home(self, ids: list[str], names: list[str]) -> int:
        """A member's pin, else the group's planned shard, else that of its most specifically planned member."""
        assignment = self._assignment
        rank, planned = max(map(assignment.ranked_shard, ids))
        choices = [
            *sorted({pin for pin in map(assignment.pin_of, ids) if pin is not None}),
            *(assignment.groups[name] for name in names if name in assignment.groups),
            *(hashed_shard(name, assignment.shards) for name in names if not rank),
            planned,
        ]
        return next(shard for shard in choices if shard in self._importers(file_of(ids[0])))


def item_groups(items: Sequence[pytest.Item], assignment: Assignment, root: Path) -> list[list[pytest.Item]]:
    """Every item once and in order, alone or with those that must share its process."""
    groups = find_groups([_member(item, id_from_root(root, item)) for item in items], assignment)
    grouped = {position for group in groups for position in group.members}
    alone = [[position] for position in range(len(items)) if position not in grouped]
    return [[items[position] for position in group] for group in sorted([*(g.members for g in groups), *alone])]


def _member(item: pytest.Item, node_id: str) -> Member:
    return Member(node_id, [mark for mark in item.iter_markers() if mark.name in GROUPING_MARKS])


def _restore_order(items: list[pytest.Item], groups: list[list[pytest.Item]]) -> None:
    """Put each group's members, in the order of collection, in the places that a shuffle gave them."""
    places = {item: place for place, item in enumerate(items)}
    for group in groups:
        kept = [item for item in group if item in places]
        for place, item in zip(sorted(places[item] for item in kept), kept, strict=True):
            items[place] = item
