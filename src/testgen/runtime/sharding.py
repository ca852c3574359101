"""Keeps one shard of pytest's real items.

Shards never talk to each other, so all must come to the same answer. An item's shard therefore depends only on the
assignment and on files that the same shards import, and never on the order of collection.
"""

from __future__ import annotations

import contextlib
import unittest
from collections.abc import Generator, Iterator, Sequence
from functools import cache
from pathlib import Path

import pytest

from testgen.runtime.anchors import anchor_of, is_python_test
from testgen.runtime.assignment import Assignment, hashed_shard
from testgen.runtime.groups import GROUPING_MARKS, Member, depended_on, find_groups
from testgen.runtime.ids import file_of
from testgen.runtime.nodes import id_from_root, keep_items, path_from_root
from testgen.runtime.passing import FileFilter
from testgen.runtime.proofs import Proofs, SourceDigests

_SHUFFLERS = ("randomly_reorganize", "random_order_enabled")
_ANY_SELECTED = "testgen_any_selected"


class ShardPlugin:
    """With no shard, it only drops what a plan for a change leaves out."""

    def __init__(self, assignment: Assignment, shard: int | None, root: Path, proofs: Proofs) -> None:
        self._assignment, self._shard, self._root = assignment, shard, root
        self._proofs, self._digests = proofs, SourceDigests(root, proofs)
        self._importers = cache(self._find_importers)
        self._files = FileFilter(root, self._imports)
        self._gatherers_to_come: set[str] = set()
        self._ids: dict[pytest.Item, str] = {}
        self._is_searching = False
        self.any_selected = False
        """Whether any shard, or the whole lane of a plan for a change, has an item."""
        self._counts = ""

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(self._files)
        # A file of doctests is planned too, and has no proof since it needs none.
        files = self._proofs.digests or self._assignment.units
        planned = (path for path in files if path in self._assignment.units and (self._root / path).exists())
        self._gatherers_to_come = {path for path in planned if self._imports(path) and self._may_gather(path)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> None:
        """Give a file whose cases may come from other files, as through a registry, what plain pytest gives it.

        The files before it keep their order too, since any of them may import a helper that reads the registry.
        """
        if isinstance(collector, pytest.Module) and not _is_of_doctests(collector):
            path = path_from_root(self._root, collector.path)
            if self._gatherers_to_come or self._may_gather(path):
                self._files.import_files_before(collector)
            self._gatherers_to_come.discard(path)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # This is before plugins shuffle the items, deselect some, or add an xdist group to an id.
        self._ids[item] = id_from_root(self._root, item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        if self._is_searching:
            return
        self._ids.update({item: id_from_root(self._root, item) for item in items if item not in self._ids})
        groups = self._groups()
        shards = self._shards(groups)
        selected = len(items)
        keep_items(config, items, lambda item: shards[item] is not None and self._shard in (None, shards[item]))
        if any(config.getoption(option, False) for option in _SHUFFLERS):
            _restore_order(items, [members for members, _ in groups])
        passed_over = len(self._files.passed_over)
        self._counts = f"testgen: kept {len(items)} of {selected} items, passed over {passed_over} files"
        self.any_selected = selected > 0 or self._search_other_shards(session)
        if hasattr(config, "workeroutput"):
            config.workeroutput[_ANY_SELECTED] = self.any_selected

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        """pytest-xdist's controller collects nothing itself."""
        self.any_selected |= getattr(node, "workeroutput", {}).get(_ANY_SELECTED, False)

    def pytest_report_collectionfinish(self, config: pytest.Config) -> list[str]:
        return [self._counts] if self._counts and config.option.verbose >= 0 else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self.any_selected:
            session.exitstatus = pytest.ExitCode.OK

    def _search_other_shards(self, session: pytest.Session) -> bool:
        """Whether a file that was passed over has a selected item. If none has, a typo must fail as in pytest."""
        config = session.config
        self._is_searching = True
        for file in self._files.passed_over:
            try:
                items = list(_items_under(file))
            except (Exception, pytest.fail.Exception):  # the shard that owns it fails
                return True
            config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
            if items:
                config.hook.pytest_deselected(items=items)
                return True
        return False

    def _imports(self, path: str) -> bool:
        return self._shard in (None, *self._importers(path))

    def _find_importers(self, path: str) -> frozenset[int]:
        """A file that was edited since the plan may have joined a group, which can be in any shard."""
        if path in self._assignment.units and not self._digests.proof_holds(path):
            with contextlib.suppress(OSError):
                source = (self._root / path).read_bytes()
                if any(f"mark.{name}".encode() in source for name in GROUPING_MARKS):
                    return frozenset(range(self._assignment.shards))
        return self._assignment.importers(path)

    def _may_gather(self, path: str) -> bool:
        return path in self._proofs.gathering or not self._digests.proof_holds(path)

    def _is_ordered(self, node_id: str) -> bool:
        return node_id in self._proofs.ordered and self._digests.proof_holds(file_of(node_id))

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
        shards = {item: None if assignment.leaves_out(own) else self._rank(item)[1] for item, own in ids.items()}
        for members, names in groups:
            if any(shards[item] is not None for item in members):
                home = self._home(members, names)
                for item in members:
                    pin = assignment.pin_of(ids[item])
                    shards[item] = home if pin is None else pin
        return shards

    def _rank(self, item: pytest.Item) -> tuple[int, int]:
        """How specific the item's place in the plan is, and its shard."""
        node_id = self._ids[item]
        if not self._assignment.md5 and self._assignment.pin_of(node_id) is None:
            node_id = anchor_of(item, node_id, self._is_ordered)
        return self._assignment.ranked_shard(node_id)

    def _home(self, members: list[pytest.Item], names: list[str]) -> int:
        """A member's pin, else the shard of the group, of a test that it needs, or of its best planned member."""
        assignment = self._assignment
        ids = [self._ids[item] for item in members]
        rank, planned = max(map(self._rank, members))
        needed = {node_id for item in members for node_id in depended_on(_member(item, self._ids[item]))}
        choices = [
            *sorted({pin for pin in map(assignment.pin_of, ids) if pin is not None}),
            *(assignment.groups[name] for name in names if name in assignment.groups),
            *(hashed_shard(name, assignment.shards) for name in names if not rank),
            *(assignment.shard_of(node_id) for node_id in sorted(needed)),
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
    marks = [mark for mark in item.iter_markers() if mark.name in GROUPING_MARKS]
    return Member(node_id, marks, needs_its_file=not is_python_test(item))


def _is_of_doctests(module: pytest.Module) -> bool:
    return type(module).__name__.startswith("Doctest")  # pytest does not export these classes


def _items_under(collector: pytest.Collector) -> Iterator[pytest.Item]:
    """Collected without the reports, which would count another shard's items and skips as this one's."""
    with contextlib.suppress(pytest.skip.Exception, unittest.SkipTest):
        for node in collector.collect():
            yield from [node] if isinstance(node, pytest.Item) else _items_under(node)


def _restore_order(items: list[pytest.Item], groups: list[list[pytest.Item]]) -> None:
    """Put each group's members, in the order of collection, in the places that a shuffle gave them."""
    places = {item: place for place, item in enumerate(items)}
    for group in groups:
        kept = [item for item in group if item in places]
        for place, item in zip(sorted(places[item] for item in kept), kept, strict=True):
            items[place] = item
