import itertools
import random

import pytest

from planned_project import files_of
from testgen.errors import UserError
from testgen.model import Fixture, Mark, Symbol
from testgen.plan.estimates import Timings
from testgen.plan.placement import place
from testgen.plan.workload import Call, find_workload
from testgen.runtime.assignment import Assignment
from testgen.runtime.ids import file_of
from testgen.runtime.manifest import LanePlan


def plan(seconds, shards, previous=None, rules=None, slow=(), **options):
    timed = {node_id: time for node_id, time in seconds.items() if time is not None}
    work = find_workload(files_of(seconds, **options), [Call(None, Timings({"*": timed}, "all", slow))])
    placement = place(work.atoms, Assignment(shards, **rules or {}), previous)
    assignment = Assignment(shards, placement.units, **rules or {})
    return LanePlan((), assignment, seconds=tuple(placement.seconds), tests=tuple(work.running))


def balance(seconds, lane):
    loads = [0] * lane.assignment.shards
    for node_id, time in seconds.items():
        loads[lane.assignment.shard_of(node_id)] += time
    return max(loads) / max(sum(loads) / len(loads), *seconds.values())


def shards_of(lane, ids):
    return {lane.assignment.shard_of(node_id) for node_id in ids}


def moved(ids, old, new):
    return sum(old.assignment.shard_of(node_id) != new.assignment.shard_of(node_id) for node_id in ids)


def random_suite(rng, files=60):
    seconds = {}
    for file, test in ((f, t) for f in range(files) for t in range(400 if f == 0 else rng.randint(1, 25))):
        name = f"test_{file}.py::{rng.choice(['', 'TestA::', 'TestB::'])}test_{test}"
        for case in rng.choice([[""], [""], [f"[{n}]" for n in range(4)]]):
            seconds[name + case] = rng.lognormvariate(-2, 1.5)
    return seconds


@pytest.mark.parametrize(("seed", "shards"), [(0, 2), (1, 4), (2, 7), (3, 16)])
def test_shards_are_even_and_few_files_are_cut(seed, shards):
    seconds = random_suite(random.Random(seed))
    lane = plan(seconds, shards)
    assert balance(seconds, lane) <= 1.02
    assert len({(file_of(node_id), lane.assignment.shard_of(node_id)) for node_id in seconds}) <= 60 + shards


@pytest.mark.parametrize("seed", range(20))
def test_a_few_long_tests_come_near_the_best_possible(seed):
    rng = random.Random(seed)
    times = [rng.uniform(1, 10) for _ in range(7)]
    seconds = {f"test_{n}.py::test": time for n, time in enumerate(times)}
    ways = itertools.product(range(3), repeat=7)
    best = min(max(sum(t for t, own in zip(times, way, strict=True) if own == n) for n in range(3)) for way in ways)
    assert max(plan(seconds, 3).seconds) <= best * 1.06


def test_it_cuts_no_deeper_than_balance_needs():
    assert plan({f"{name}.py::test_{n}": 1 for name in "ab" for n in range(9)}, 2).assignment.units == {
        "a.py": 0,
        "b.py": 1,
    }
    classes = {f"big.py::Test{c}::test_{n}[{p}]": 1 for c in range(4) for n in range(5) for p in range(2)}
    small = {f"small_{n}.py::test": 1 for n in range(58)}
    assert max(unit.count("::") for unit in plan(classes | small, 4).assignment.units) == 1
    cases = {f"a.py::test[{n}]": 1 for n in range(30)}
    assert plan(cases, 3).seconds == (10, 10, 10)


@pytest.mark.parametrize("doubt", [{"stable": False}, {"complete": False}])
def test_a_test_with_doubtful_ids_stays_whole(doubt):
    assert plan({f"a.py::test[{n}]": 1 for n in range(30)}, 3, **doubt).assignment.units == {"a.py": 0}


def test_a_cut_falls_between_the_users_of_different_fixtures():
    seconds = {f"a.py::test_{n:02}": 5 if n < 2 else 1 for n in range(20)}
    uses = {node: [Fixture("f", "module", Symbol("a.py", f"f{n % 2}", 1))] for n, node in enumerate(seconds)}
    lane = plan(seconds, 2, fixtures=uses)
    assert [len(shards_of(lane, list(seconds)[start::2])) for start in (0, 1)] == [1, 1]
    assert lane.seconds == (14, 14)


@pytest.mark.parametrize("costly", "ab")
def test_the_file_without_a_costly_fixture_is_the_one_that_is_cut(costly):
    seconds = {f"{name}.py::test_{n}": 1 if n else 10 for name in "ab" for n in range(31)}
    uses = {node: [Fixture("f", "module", Symbol("c.py", "f", 1))] for node in seconds if node.startswith(costly)}
    lane = plan(seconds | {"pinned.py::test": 20}, 2, rules={"pins": {"pinned.py": 1}}, fixtures=uses)
    assert len(shards_of(lane, uses)) == 1
    assert lane.seconds == (50, 50)


@pytest.mark.parametrize(("users", "seconds"), [(10, [40, 80]), (100, [180, 180])])
def test_a_cut_is_made_only_if_it_pays_for_the_set_up_that_it_repeats(users, seconds):
    shared = {f"a.py::test_{n}": 2 + 60 * (n == 0) for n in range(users)}
    uses = {test: [Fixture("model", "module", Symbol("a.py", "model", 1))] for test in shared}
    lane = plan(shared | {f"b.py::test_{n}": 2 for n in range(20)}, 2, fixtures=uses)
    assert sorted(lane.seconds) == seconds


def test_groups_stay_whole_and_follow_a_pin():
    seconds = {f"{name}.py::test_{n}": 1 for name in "abc" for n in range(10)}
    marks = dict.fromkeys(["a.py::test_1", "b.py::test_1", "c.py::test_1"], (Mark("xdist_group", ("db",)),))
    rules = {"pins": {"c.py::test_1": 2}, "keep_together": (("a.py::test_5", "b.py::test_5"),)}
    lane = plan(seconds, 5, rules=rules, marks=marks)
    assert shards_of(lane, marks) == {2}
    assert len(shards_of(lane, rules["keep_together"][0])) == 1
    assert lane.seconds == (6,) * 5
    with pytest.raises(UserError, match="pinned to different shards"):
        plan(seconds, 5, rules={"pins": {"a.py": 0, "b.py": 1}}, marks=marks)


def test_slow_tests_are_dealt_out_where_nothing_is_timed():
    ids = [f"{name}.py::test_{n}" for name in "abcdefgh" for n in range(500)]
    assert len(shards_of(plan(dict.fromkeys(ids), 4, slow=ids[:4]), ids[:4])) == 4


@pytest.mark.parametrize(("seed", "shards"), [(0, 4), (1, 8), (2, 16)])
def test_one_test_more_or_less_moves_under_one_percent(seed, shards):
    rng = random.Random(seed)
    seconds = random_suite(rng)
    old = plan(seconds, shards)
    for victim in (max(seconds, key=seconds.get), rng.choice(sorted(seconds))):
        others = {node_id: time for node_id, time in seconds.items() if node_id != victim}
        fewer = plan(others, shards, old)
        assert moved(others, old, fewer) < len(others) / 100
        assert moved(others, fewer, plan(seconds, shards, fewer)) < len(others) / 100
        assert plan(others, shards, fewer) == fewer


def test_many_small_files_spread_from_one_shard_to_several():
    seconds = {f"test_{n}.py::test": 1 + n % 7 for n in range(3000)}
    assert balance(seconds, plan(seconds, 8, plan(seconds, 1))) <= 1.02


def test_a_lane_with_no_tests():
    assert plan({}, 2).seconds == (0, 0)


def test_lifting_a_pin_lets_the_plan_balance():
    seconds = {f"a.py::test_{n}": 1 for n in range(10)}
    pinned = plan(seconds, 2, rules={"pins": {"a.py": 1}})
    assert (pinned.seconds, plan(seconds, 2, pinned).seconds) == ((0, 10), (5, 5))


def test_new_timings_and_another_count_are_met_by_moving_part_of_the_suite():
    rng = random.Random(0)
    seconds = random_suite(rng)
    old = plan(seconds, 8)
    slower = {node_id: time * (1.5 if old.assignment.shard_of(node_id) < 2 else 1) for node_id, time in seconds.items()}
    for times, shards in ((slower, 8), (seconds, 9), (seconds, 7)):
        new = plan(times, shards, old)
        assert balance(times, new) <= 1.02
        assert moved(times, old, new) < len(times) / 4
