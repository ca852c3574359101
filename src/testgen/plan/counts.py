"""Decides how many shards a lane has, and places its atoms in them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from testgen.config.settings import Settings
from testgen.config.sharding import LaneSharding
from testgen.errors import UserError
from testgen.plan.placement import Placement, place, place_by_md5, shards_for
from testgen.plan.workload import Atom
from testgen.runtime.assignment import Assignment
from testgen.runtime.limits import MAX_SHARDS
from testgen.runtime.manifest import LanePlan

_SPARE_TIME = 0.9
"""A lane that is sized by time keeps its count until fewer shards would need only this share of that time."""


def place_lane(
    settings: Settings, lane: str, sharding: LaneSharding, atoms: Sequence[Atom], previous: LanePlan | None
) -> tuple[Assignment, Placement]:
    """With neither a count nor a time, the lane keeps its previous count."""
    md5 = settings.options.sharding.method == "md5"
    kept = tuple(map(tuple, sharding.keep_together))
    rules = Assignment(1, pins=sharding.pins, keep_together=kept, md5=md5, slow=sharding.slow if md5 else ())
    before = previous.assignment.shards if previous else None
    count, target = sharding.shards or before or 1, sharding.shard_seconds
    if target:
        count = max(shards_for(atoms, rules, target), max(sharding.pins.values(), default=0) + 1)
        if before and count < before <= shards_for(atoms, rules, target * _SPARE_TIME):
            count = before
    if count > MAX_SHARDS:
        raise UserError(f"lane {lane!r} would have {count} shards, and the limit is {MAX_SHARDS}")
    rules = dataclasses.replace(rules, shards=count, pins=_checked_pins(settings, lane, sharding, atoms, count))
    if md5:
        return rules, place_by_md5(atoms, rules)
    placement = place(atoms, rules, previous)
    while target and max(placement.seconds) > target and rules.shards < MAX_SHARDS:
        more = dataclasses.replace(rules, shards=rules.shards + 1)
        shorter = place(atoms, more, previous)
        if max(shorter.seconds) >= max(placement.seconds):
            break
        rules, placement = more, shorter
    return rules, placement


def _checked_pins(
    settings: Settings, lane: str, sharding: LaneSharding, atoms: Sequence[Atom], count: int
) -> dict[str, int]:
    """A pin that all lanes share may be past the count of a lane that has none of its tests."""
    shared = settings.options.sharding.pins if len(settings.lanes) > 1 else {}
    for prefix, shard in sharding.pins.items():
        if shard >= count and (prefix not in shared or any(may_match(prefix, atom) for atom in atoms)):
            raise UserError(
                f"{prefix!r} is pinned to shard {shard}, but lane {lane!r} has {count}, numbered 0 to {count - 1};"
                " lower the pin, or plan more shards"
            )
    return {prefix: shard for prefix, shard in sharding.pins.items() if shard < count}


def may_match(prefix: str, atom: Atom) -> bool:
    return atom.id.startswith(prefix) or prefix.startswith((f"{atom.id}[", f"{atom.id}::"))
