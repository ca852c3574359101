"""`samples/first_release` has a manifest and durations as version 0.1.0 wrote them. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from planned_project import each_shard, emit

SAMPLE = Path(__file__).parent / "samples" / "first_release"


@pytest.fixture(autouse=True)
def project(repo):
    shutil.copytree(SAMPLE, repo.root, dirs_exist_ok=True)


def test_its_manifest_gives_each_test_the_shard_that_it_planned(repo):
    shards = [[node_id.partition("::")[2] for node_id in ids] for ids in each_shard(repo, 3, "--testgen-lane=cpu")]
    assert shards == [
        ["TestSteps::test_save", "TestSteps::test_load", "test_upload"],
        ["test_conv[3]"],
        ["test_conv[1]", "test_conv[2]"],
    ]


def test_its_manifest_passes_a_strict_check(repo):
    assert emit(repo, "--check", "--strict") == 0


def test_its_durations_are_used_and_kept(repo):
    repo.write({"new.json": json.dumps({"tests/test_rpc.py::test_upload": 4})})
    assert emit(repo, "--fresh", "--durations", "new.json") == 0
    lanes = json.loads((repo.root / "testgen-manifest.json").read_text())["lanes"]
    assert (sorted(lanes["cpu"]["seconds"]), lanes["gpu"]["seconds"]) == ([4.75, 5.0, 5.5], [7.0])
    name = "testgen-manifest.durations.json"
    assert (repo.root / name).read_text() == (SAMPLE / name).read_text()
