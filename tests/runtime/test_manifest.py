import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testgen.runtime.manifest import ManifestError, StepPlan, parse_manifest

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/manifest.schema.json").read_text())
VERSION_1 = """
{"version": 1, "paths": ["t"], "since": "main", "later-key": 1, "unselected": {"t/a.py": ["test_x[llvm]"]},
 "lanes": {"gpu": {
  "shards": 3, "spare-shards": 1, "method": "balanced", "skip": false, "slow": [],
  "steps": [{"name": "unit", "paths": ["t"], "ignore": ["t/old"], "ignore-glob": ["*_wip.py"], "select": "gpu",
             "keyword": "not big", "env": {"BACKEND": "jax"}, "args": ["-x"]}],
  "settings": {"shards": 4}, "pins": [{"prefix": "t/rpc", "shard": 2}], "keep-together": [{"prefixes": ["t/b.py"]}],
  "groups": {"keep-together t/b.py": 1}, "seconds": [1.5, 2, 0.0],
  "units": {"t/a.py": 0, "t/a.py::test_x[cuda]": 1, "t/b.py": 1},
  "tests": {"t/a.py": ["test_x[cuda]"], "t/b.py": [""]}, "skipped": {"t/a.py": ["test_y"]},
  "left-out": {"t/a.py": ["test_z"]}}}}
"""


def test_version_1_keeps_its_meaning():
    jsonschema.validate(json.loads(VERSION_1), SCHEMA)
    lane = parse_manifest(json.loads(VERSION_1), "m.json").lanes["gpu"]
    step = StepPlan("unit", ("t",), ("t/old",), ("*_wip.py",), "gpu", "not big", {"BACKEND": "jax"}, ("-x",))
    assert lane.steps == (step,)
    assert lane.tests == ("t/a.py::test_x[cuda]", "t/b.py")
    ids = ["t/a.py::test_x[cuda]", "t/a.py::test_x[new]", "t/rpc/c.py::test", "t/new.py::test_a[1]", "t/new.py::test_b"]
    assert [lane.assignment.shard_of(node_id) for node_id in ids] == [1, 0, 2, 1, 1]
    assert lane.assignment.leaves_out("t/a.py::test_z[1]")


def test_windows_separators_in_ids():
    plain, windows = (
        parse_manifest(json.loads(VERSION_1.replace("t/a.py", path)), "m.json") for path in ("t/a.py", r"t\\a.py")
    )
    assert windows.lanes == plain.lanes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"t/a.py": 0', '"t/a.py": 3', "'t/a.py' is in shard 3, but its lane has shards 0 to 2"),
        ('"shard": 2', '"shard": true', "'shard' cannot be True"),
        ('"shards": 3', '"shards": 0', "from 1 to 1000 shards"),
        ('"units"', '"unit"', "'units' is missing"),
    ],
)
def test_damage_is_named(old, new, message):
    with pytest.raises(ManifestError, match=message):
        parse_manifest(json.loads(VERSION_1.replace(old, new)), "m.json")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.data(), st.sampled_from([None, True, -1, 1.5, "x", [], [None], [[]], {}, {"x": None}]))
def test_any_wrong_value_is_refused_or_harmless(data, wrong):
    document = table = json.loads(VERSION_1)
    while True:
        key = data.draw(st.sampled_from(list(table) if isinstance(table, dict) else range(len(table))))
        if not (isinstance(table[key], dict | list) and table[key] and data.draw(st.integers(0, 4))):
            break
        table = table[key]
    table[key] = wrong
    try:
        manifest = parse_manifest(document, "m.json")
    except ManifestError as error:
        assert str(error).startswith("m.json: ")
    else:
        jsonschema.validate(document, SCHEMA)
        assert all(0 <= lane.assignment.shard_of("t/a.py::x") < 3 for lane in manifest.lanes.values())
