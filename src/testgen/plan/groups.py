"""The tests that every command must select together."""

from __future__ import annotations

from collections.abc import Iterable

from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.model import Suite
from testgen.plan.description import default_lane, sharding_of
from testgen.plan.workload import grouping_marks
from testgen.runtime.assignment import Assignment
from testgen.runtime.groups import Member, find_groups


def group_rules(settings: Settings, lanes: Iterable[Lane], shards: int) -> Assignment:
    """These lanes' configured groups, with each pin as one more."""
    shardings = [sharding_of(settings, lane) for lane in lanes]
    kept = (group for sharding in shardings for group in (*sharding.keep_together, *zip(sharding.pins)))
    return Assignment(shards, keep_together=tuple(dict.fromkeys(map(tuple, kept))))


def test_groups(settings: Settings, suite: Suite) -> list[frozenset[str]]:
    """The ids of the tests in each group of two or more, in any lane. No test is in two groups."""
    rules = group_rules(settings, settings.lanes or [default_lane(settings)], 1)
    cases = [(test.id, Member(case.id or test.id, grouping_marks(case))) for test in suite.tests for case in test.cases]
    joined: dict[str, frozenset[str]] = {}
    for group in find_groups([member for _, member in cases], rules):
        tests = {cases[position][0] for position in group.members}
        whole = frozenset(tests.union(*{joined[test] for test in tests if test in joined}))
        joined.update(dict.fromkeys(whole, whole))
    return [group for group in dict.fromkeys(joined[test] for test in sorted(joined)) if len(group) > 1]
