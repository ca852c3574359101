"""Collects one test file in many worlds, and repeats only the stages that a world can change.

A conftest often asks about the machine, and does nothing with the answer that collection could see. So each stage is
run for the answers that it reads itself, and where it ends as it did in an earlier world, that result takes its place.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from testgen import limits
from testgen.collect.collector import Collection, list_items, list_tests, load_module, modify_items, read_marks
from testgen.collect.configuring import Configurations
from testgen.collect.discovery import Candidate
from testgen.collect.grids import Folding
from testgen.collect.marks import MarkValue
from testgen.collect.nodes import Item
from testgen.collect.plugins import layout_of
from testgen.interpret.core import Machine, Module, OutOfSteps, Raised, Value
from testgen.interpret.heap import Changes
from testgen.interpret.modules import top_frame
from testgen.interpret.twins import are_alike
from testgen.project.memo import Memo

_Stage = Callable[[Machine, Collection], None]


class Collector:
    def __init__(self, configurations: Configurations, candidate: Candidate, folding: Folding) -> None:
        m = self.m = configurations.m
        self.configurations, self.candidate, self._folding = configurations, candidate, folding
        self._layout = layout_of(m, candidate)
        self._base = top_frame(Module(m, candidate.path))
        self._results: Memo[Collection] = Memo(m.project.files, m.oracle.agrees)
        self._modified: dict[Collection, list[Collection]] = {}

    def collect(self) -> Collection:
        """In the current world. Worlds in which it comes out the same get the same object."""
        collection = self.configurations.of(self._layout, self._base)
        for advance in (self._load, self._list_tests, self._list_items, self._modify, self._read_marks):
            if not collection.is_stopped:
                attempt = self._folding.attempt if advance == self._list_items else 0
                collection = self._results.get((collection, attempt), partial(advance, collection))
        return collection

    def _load(self, configured: Collection) -> Collection:
        return self._after(partial(load_module, candidate=self.candidate), configured)[0]

    def _list_tests(self, loaded: Collection) -> Collection:
        return self._after(list_tests, loaded)[0]

    def _list_items(self, defined: Collection) -> Collection:
        listed, _ = self._after(partial(list_items, folding=self._folding, loops=self.configurations.loops), defined)
        listed.listing = object()
        return listed

    def _modify(self, listed: Collection) -> Collection:
        modified, written = self._after(partial(modify_items, loops=self.configurations.loops), listed)
        modified.item_marks = {item: data for item, data in written.items() if type(item) is Item}
        modified.changes = listed.changes | {cell: data for cell, data in written.items() if type(cell) is not Item}
        only_marks = len(modified.item_marks) == len(written) and modified.plugins.all == listed.plugins.all
        if not only_marks or modified.items is not listed.items:
            modified.listing = object()
            return modified
        distinct = self._modified.setdefault(listed, [])
        earlier = next((each for each in distinct if _are_marked_alike(each, modified)), None)
        if earlier is None:
            distinct.append(modified)
        return earlier or modified

    def _read_marks(self, modified: Collection) -> Collection:
        return self._after(read_marks, modified)[0]

    def _after(self, stage: _Stage, before: Collection) -> tuple[Collection, Changes]:
        """A copy that has been through the stage, and what the stage wrote."""
        m = self.m
        collection = replace(before, plugins=before.plugins.continued(self._base))
        with m.fresh(limits.MODULE_STEPS.most), m.heap.overlay():
            m.heap.apply(before.changes)
            m.frames.append(self._base)
            m.heap.begin()
            try:
                stage(m, collection)
            except (OutOfSteps, RecursionError, Raised):
                collection.complete, collection.is_stopped, collection.items = False, True, {}
                collection.listing = None
            finally:
                written = m.heap.rollback()
        collection.changes = before.changes | written
        return collection, written


def _are_marked_alike(left: Collection, right: Collection) -> bool:
    ours, theirs = left.item_marks, right.item_marks
    if (left.open_marks, left.plugins.noted(), ours.keys()) != (right.open_marks, right.plugins.noted(), theirs.keys()):
        return False
    pairs = {(tuple(marks), tuple(theirs[item])) for item, marks in ours.items()}
    return all(len(first) == len(second) and all(map(_is_same_mark, first, second)) for first, second in pairs)


def _is_same_mark(left: Value, right: Value) -> bool:
    """A hook makes its marks anew in each world."""
    if type(left) is not MarkValue or type(right) is not MarkValue or left is right:
        return left is right
    return (left.name, left.site) == (right.name, right.site) and are_alike(
        (left.args, left.keywords), (right.args, right.keywords)
    )
