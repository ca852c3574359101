"""Compares the tests that a manifest lists for a lane with those that the lane really selects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from testgen.analysis.verdicts import Selection
from testgen.runtime.ids import enclosing_ids, file_of, holds_id, without_parameters
from testgen.runtime.manifest import Manifest
from testgen.verify.collection import Collection
from testgen.verify.findings import Discrepancy

Steps = Sequence[tuple[Selection, Collection]]


def lane_differences(manifest: Manifest, steps: Steps, undecided: Set[str], root: Path) -> Iterator[Discrepancy]:
    """A test on the wrong side of the lane is an error. One that was added or removed does no harm, and is a note."""
    lane = steps[0][0].step.lane
    plan = manifest.lanes[lane]
    listed = {*plan.tests, *plan.skipped}
    known = {*manifest.unselected, *(node for p in manifest.lanes.values() for node in (*p.tests, *p.skipped))}
    for node, selected in _selected(steps).items():
        planned = any(holds_id(path, node) for path in manifest.paths or ".") and not plan.assignment.leaves_out(node)
        if node in undecided or not planned or selected != listed.isdisjoint(enclosing_ids(node)):
            continue
        if not selected:
            yield Discrepancy("lane-differs", node, "the manifest lists it, and the lane does not select it", lane=lane)
        elif known.isdisjoint(enclosing_ids(node)):
            yield Discrepancy("unplanned", node, "the manifest does not know it; it still gets a shard", False, lane)
        else:
            yield Discrepancy("lane-differs", node, "the lane selects it, and the manifest does not list it", lane=lane)
    for node in _gone(listed, [real for _, real in steps], root):
        yield Discrepancy("gone", node, "the manifest lists it, and pytest does not collect it", False, lane)


def _selected(steps: Steps) -> dict[str, bool]:
    selected: dict[str, bool] = {}
    for selection, real in steps:
        for item in real.items:
            if not item.dropped:
                selected[item.id] = selected.get(item.id) or item.is_selected_by(selection)
    return selected


def _gone(listed: set[str], collections: list[Collection], root: Path) -> Iterator[str]:
    present = {item.id for real in collections for item in real.items}
    present |= set(map(without_parameters, present))
    opened = {path for real in collections for path in real.files}
    for node in listed - present - opened:
        was_looked_for = file_of(node) in opened or not (root / file_of(node)).exists()
        if was_looked_for and not any(real.hides(node) for real in collections):
            yield node
