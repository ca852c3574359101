"""Narrows a lane to the tests that a change can reach."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from testgen.config.settings import Settings
from testgen.config.sharding import LaneSharding
from testgen.model import Suite
from testgen.plan.counts import may_match
from testgen.plan.groups import test_groups
from testgen.plan.workload import Atom
from testgen.runtime.assignment import Assignment


def left_out_since(settings: Settings, suite: Suite, ref: str, note: Callable[[str], None]) -> frozenset[str]:
    """The tests that the change cannot reach, and that are in no group with one that it can."""
    from testgen.analysis.affected import affected_since

    affected = affected_since(settings, suite, ref)
    if affected.everything:
        note(f"every test is affected: {affected.everything}")
    reached = (group for group in test_groups(settings, suite) if not group <= affected.left_out)
    return affected.left_out.difference(*reached)


def fewer_shards(whole: Assignment, slow: tuple[str, ...], atoms: Sequence[Atom], kept: Sequence[Atom]) -> LaneSharding:
    """As few shards as keep each no longer than it is for the whole lane, and as the pins allow."""
    share = sum(atom.micros for atom in kept) / max(sum(atom.micros for atom in atoms), 1)
    pins = {prefix: shard for prefix, shard in whole.pins.items() if any(may_match(prefix, atom) for atom in kept)}
    needed = min(math.ceil(share * whole.shards), sum(atom.cases for atom in kept))
    return LaneSharding(max(needed, max(pins.values(), default=0) + 1), None, pins, whole.keep_together, slow)
