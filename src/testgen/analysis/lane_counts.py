"""How many cases each lane runs, skips, deselects or leaves in doubt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Lane
from testgen.model import Suite

_PRECEDENCE = (
    *(Status.RUNS, Status.FAILS, Status.UNDECIDED, Status.RETURNS),
    *(Status.SKIPS, Status.DESELECTED, Status.ABSENT),
)
"""What a lane does with a case is the first of these that one of its steps does."""


class LaneCount(NamedTuple):
    lane: Lane
    statuses: Counter[Status]
    facts: Counter[str]
    """For each fact, how many undecided cases wait for it."""
    ungated: set[int]
    """The positions of the cases that it runs, and that no gating lane runs or may."""


def count_lanes(suite: Suite, lanes: Sequence[Lane], selections: Sequence[Selection]) -> list[LaneCount]:
    counts = [LaneCount(lane, Counter(), Counter(), set()) for lane in lanes]
    steps = [[selection for selection in selections if selection.step.lane == lane.name] for lane in lanes]
    pairs = ((test, case) for test in suite.tests for case in test.cases)
    for position, (test, case) in enumerate(pairs):
        running, gated = [], False
        for count, own in zip(counts, steps, strict=True):
            verdict = min((step.verdict(test, case) for step in own), key=lambda v: _PRECEDENCE.index(v.status))
            count.statuses[verdict.status] += 1
            if verdict.status is Status.RUNS:
                running.append(count)
            elif verdict.status is Status.UNDECIDED and verdict.behaviour:
                count.facts.update(verdict.behaviour.facts)
            gated |= count.lane.gating and verdict.status in (Status.RUNS, Status.UNDECIDED)
        for count in () if gated else running:
            count.ungated.add(position)
    return counts
