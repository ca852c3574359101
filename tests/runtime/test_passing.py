"""A real snapshot plugin must take each partial run for one, and neither fail it nor delete the other snapshots."""

import pytest

from planned_project import lean_pytest, write_manifest

SOURCE = "".join(
    f"class Test{name}:\n    def test_it(self, snapshot): assert snapshot == '{name}'\n" for name in ("One", "Two")
)


@pytest.fixture
def snapshots(repo):
    """Takes the snapshots, and gives a function that reads them."""
    lanes = "lanes.all = {}\nlanes.narrow.ignore = ['tests/test_a.py::TestOne', 'tests/test_b.py']"
    repo.write({"pytest.ini": "", "testgen.toml": lanes, "tests/test_a.py": SOURCE, "tests/test_b.py": SOURCE})
    assert lean_pytest(repo, "-p", "syrupy", "--snapshot-update").returncode == 0
    write_manifest(repo, units={"tests/test_a.py": 0, "tests/test_b.py": 1})
    return lambda: {file.name: file.read_text() for file in repo.root.rglob("*.ambr")}


@pytest.mark.parametrize(
    "options",
    [
        ["--testgen-manifest=plan.json", "--testgen-shard=0"],
        ["--testgen-manifest=plan.json", "--testgen-shard=0", "tests/test_a.py", "tests/test_b.py"],
        ["--testgen-lane=narrow"],
    ],
)
def test_a_shard_or_a_lane_keeps_the_other_snapshots(repo, snapshots, options):
    before = snapshots()
    done = lean_pytest(repo, "-p", "syrupy", "--snapshot-update", *options)
    assert (done.returncode, snapshots()) == (0, before), done.stdout


def test_so_do_the_children_of_a_run(repo, snapshots):
    before = snapshots()
    words = ["run", "--isolate=test", "tests/test_a.py", "--", "-p", "syrupy", "--snapshot-update"]
    done = repo.testgen(*words, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert (done.returncode, snapshots()) == (0, before), done.stdout
