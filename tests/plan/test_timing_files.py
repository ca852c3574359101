import json

import pytest

from planned_project import files_of
from testgen.config.settings import load_settings
from testgen.errors import UserError
from testgen.model import Suite, World
from testgen.plan.durations import durations_text, read_durations
from testgen.plan.estimates import Timings
from testgen.plan.timing_files import read_timings, updated

X, Y = "t/a.py::test_x", "t/a.py::test_y[1]"


def junit(seconds, lane="", skipped=False):
    properties = f'<properties><property name="testgen.lane" value="{lane}"/></properties>'
    case = f'<testcase classname="t.a" name="test_x" time="{seconds}">{"<skipped/>" * skipped}</testcase>'
    return f"<testsuites><testsuite>{properties}{case}</testsuite></testsuites>"


@pytest.fixture
def read(repo):
    def read(files, *sources, warn=print):
        repo.write({"testgen.toml": "[lanes.jax]\n[lanes.torch]\n", **files})
        suite = Suite(tuple(files_of([X, Y])), World())
        return read_timings(load_settings(repo.root), suite, sources or list(files), warn)

    return read


def test_runs_merge_by_lane_into_the_median_of_those_that_ran(read):
    files = {"1": junit(1, "jax"), "2": junit(2, "jax"), "3": junit(60, "jax"), "4": junit(0, "jax", skipped=True)}
    assert read(files | {"5": junit(0, "torch", skipped=True)}) == {"jax": {X: 2}, "torch": {X: 0}}


def test_a_file_is_for_every_lane_unless_it_is_given_one(read):
    files = {"a=b.xml": junit(3), "split.json": json.dumps({Y: 4})}
    assert read(files, "a=b.xml", "jax=s*.json") == {"*": {X: 3}, "jax": {Y: 4}}
    with pytest.raises(UserError, match="no lane 'jaxx'; did you mean 'jax'"):
        read(files, "jaxx=split.json")


def test_timings_of_an_unknown_lane_are_not_used_in_silence(read):
    warnings = []
    assert read({"j.xml": junit(1, "tpu")}, warn=warnings.append) == {}
    assert "lane 'tpu', which is not configured" in warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(read, encoding):
    split = json.dumps([["t\\a.py::test_y[1]@db", 2]], indent=1).replace("\n", "\r\n")
    assert read({"j": junit(1).encode(encoding), "s": split.encode(encoding)}) == {"*": {X: 1, Y: 2}}


@pytest.mark.parametrize("text", ["", "[1]", "3", '{"a": "1"}', '{"a": NaN}', '{"version": 2}', '{"version": 1}'])
def test_bad_files_are_named(read, text):
    with pytest.raises(UserError, match=r"bad\.json"):
        read({"bad.json": text})


def test_version_1_of_the_stored_file(tmp_path):
    text = '{"version": 1, "durations": {\n "gpu/unit": {\n  "t/a.py": {"test_x":0.5,"test_y":{"[1]":2.0}}\n }\n}}\n'
    (tmp_path / "d.json").write_text(text)
    assert read_durations(tmp_path / "d.json") == {"gpu/unit": {X: 0.5, Y: 2.0}}
    assert durations_text({"gpu/unit": {Y: 2.0, X: 0.5}}) == text


def test_a_steps_own_timing_comes_first_and_an_estimate_from_the_nearest_ones():
    shared = {"a.py::t[1]": 9, "a.py::t[2]": 9, "a.py::u": 1, "b.py::v": 13}
    timings = Timings({"*": shared, "gpu": {"a.py::t[1]": 2}, "gpu/unit": {"a.py::t[2]": 4}}, "gpu/unit")
    assert [timings.seconds(node) for node in ("a.py::t[1]", "a.py::t[3]", "a.py::new", "c.py::new")] == [2, 3, 2, 3]
    assert Timings({"*": shared}, "gpu", sparse=True).seconds("c.py::new") == 8


def test_a_test_whose_ids_change_keeps_one_timing(repo):
    repo.write({f"{run}.json": json.dumps({f"a.py::t[{run}{n}]": run for n in "xy"}) for run in (1, 2, 3)})
    suite = Suite(tuple(files_of(["a.py::t[0]"], stable=False)), World())
    assert read_timings(load_settings(repo.root), suite, ["1.json", "2.json", "3.json"]) == {"*": {"a.py::t": 4}}


def test_new_timings_replace_old_ones_and_what_is_gone_is_dropped(repo):
    repo.write({"elsewhere.py": ""})
    kept = {X: 1, "t/a.py::test_y[2]": 1, "elsewhere.py::test": 1}
    gone = {Y: 1, "t/a.py::test_y[renamed]": 1, "t/a.py::test_removed": 1, "deleted.py::test": 1}
    suite = Suite(tuple(files_of([X, Y, "t/a.py::test_y[2]"])), World())
    assert updated({"*": kept | gone}, {"*": {Y: 5}}, load_settings(repo.root), suite, True) == {"*": kept | {Y: 5}}
