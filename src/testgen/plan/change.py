"""Narrows a lane to the tests that a change can reach."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from testgen.analysis.changes import changes_since, from_top
from testgen.analysis.lane_paths import repository_paths
from testgen.analysis.suite import analyse
from testgen.config.settings import Settings
from testgen.config.sharding import LaneSharding
from testgen.model import Suite
from testgen.plan.counts import may_match
from testgen.plan.description import default_lane
from testgen.plan.groups import test_groups
from testgen.plan.workload import Atom
from testgen.records.runs import Run
from testgen.runtime.assignment import Assignment


class Narrowed(NamedTuple):
    left_out: frozenset[str]
    """The tests that the change cannot reach, and that are in no group with one that it can."""
    unlisted: bool
    """Tests that analysis does not list may be affected, so the lane must run even if all others are left out."""
    distances: Mapping[str, int]
    """For the tests that the graph leads to, the number of edges from the change."""


def narrow_since(
    settings: Settings,
    suite: Suite,
    ref: str,
    note: Callable[[str], None],
    runs: Sequence[Run] = (),
    committed: bool = False,
) -> dict[str, Narrowed]:
    """By lane. With `committed`, what differs from HEAD in the checkout is not counted."""
    from testgen.analysis.affected.selection import Selector

    selector = Selector(settings, suite, changes_since(settings, ref, committed), runs)
    groups, distances = test_groups(settings, suite), selector.distances()
    narrowed = {}
    notes: dict[str, None] = {}
    for lane in settings.lanes or [default_lane(settings)]:
        affected = selector.select([lane] if settings.lanes else [])
        if affected.everything:
            notes[f"every test is affected: {affected.everything}"] = None
        elif not notes and (width := affected.width(len(suite.tests))):
            notes[width] = None
        unlisted = selector.reaches_unlisted(lane.steps if settings.lanes else None)
        narrowed[lane.name] = Narrowed(affected.with_groups(groups).left_out, unlisted, distances)
    for text in (*selector.notes, *notes):
        note(text)
    return narrowed


def untriggered_lanes(settings: Settings, ref: str, note: Callable[[str], None]) -> frozenset[str]:
    """The lanes whose `when-changed` matches no changed file, and that have no test that one is linked to."""
    from testgen.analysis.affected.selection import Selector
    from testgen.config.triggers import is_triggered

    changes = changes_since(settings, ref)
    paths = [from_top(settings, change.path) for change in changes]
    quiet = [lane for lane in settings.lanes if lane.when_changed and not is_triggered(lane.when_changed, paths)]
    if not (quiet and changes):
        return frozenset(lane.name for lane in quiet)
    worlds = [step.world for lane in settings.lanes for step in lane.steps]
    suite = analyse(replace(settings, cwd=settings.rootdir), repository_paths(settings), worlds, needs=False)
    selector, dropped = Selector(settings, suite, changes), set()
    for lane in quiet:
        affected = selector.select([lane])
        tests = [test for step in lane.steps for test in selector.run_by(step)]
        if linked := affected.linked.intersection(tests):
            note(f"lane {lane.name!r} runs though its when-changed does not match: the change reaches {min(linked)}")
            continue
        dropped.add(lane.name)
        if affected.everything or selector.reaches_unlisted(lane.steps):
            doubt = affected.everything or "it has tests that are not analysed"
            note(f"lane {lane.name!r} is left out on the word of its when-changed alone: {doubt}")
    return frozenset(dropped)


def fewer_shards(whole: Assignment, slow: tuple[str, ...], atoms: Sequence[Atom], kept: Sequence[Atom]) -> LaneSharding:
    """As few shards as keep each no longer than it is for the whole lane, and as the pins allow."""
    share = sum(atom.micros for atom in kept) / max(sum(atom.micros for atom in atoms), 1)
    pins = {prefix: shard for prefix, shard in whole.pins.items() if any(may_match(prefix, atom) for atom in kept)}
    needed = min(math.ceil(share * whole.shards), sum(atom.cases for atom in kept))
    return LaneSharding(max(needed, max(pins.values(), default=0) + 1), None, pins, whole.keep_together, slow)
