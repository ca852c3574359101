"""How many cases each lane runs, skips, deselects or leaves in doubt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Lane
from testgen.model import Need, Suite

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
    idle: list[tuple[str, str]]
    """Each case that it runs on a GPU although it needs none: the step's label, and the case's id."""


def count_lanes(suite: Suite, lanes: Sequence[Lane], selections: Sequence[Selection]) -> list[LaneCount]:
    counts = [LaneCount(lane, Counter(), Counter(), set(), []) for lane in lanes]
    steps = [[selection for selection in selections if selection.step.lane == lane.name] for lane in lanes]
    pairs = ((test, case) for test in suite.tests for case in test.cases)
    for position, (test, case) in enumerate(pairs):
        running, gated = [], False
        for count, own in zip(counts, steps, strict=True):
            verdicts = [selection.verdict(test, case) for selection in own]
            verdict = min(verdicts, key=lambda each: _PRECEDENCE.index(each.status))
            if case.need is Need.NONE:
                runners = (own[n].step for n, each in enumerate(verdicts) if each.status is Status.RUNS)
                if step := next((step for step in runners if step.world.gpus), None):
                    count.idle.append((step.label, case.id or test.id))
            count.statuses[verdict.status] += 1
            if verdict.status is Status.RUNS:
                running.append(count)
            elif verdict.status is Status.UNDECIDED and verdict.behaviour:
                count.facts.update(verdict.behaviour.facts)
            gated |= count.lane.gating and verdict.status in (Status.RUNS, Status.UNDECIDED)
        for count in () if gated else running:
            count.ungated.add(position)
    return counts
