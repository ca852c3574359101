import json
import random
import re
from collections import Counter

import pytest

from planned_project import collected, each_shard, emit, lean_pytest, plain_tests, tally, write_manifest

TESTS = [
    "def test_{n}(): pass",
    "@pytest.mark.slow\ndef test_{n}(): pass",
    "@pytest.mark.parametrize('x', range({size}))\ndef test_{n}(x): pass",
    "@pytest.mark.parametrize('x', ['a::b', 'c d', '[', 'é@'])\ndef test_{n}(x): pass",
    "@pytest.mark.parametrize('x', [f'id{{os.urandom(8).hex()}}' for _ in range(3)])\ndef test_{n}(x): pass",
    "@pytest.mark.parametrize('x', {{'p', 'q', 'r'}})\ndef test_{n}(x): pass",
    "class Test{n}:\n    def test_a(self): pass\n    class TestIn:\n        def test_b(self): pass",
    "@pytest.mark.xdist_group('g{size}')\ndef test_{n}(): pass",
    "@pytest.mark.dependency()\ndef test_{n}(): 0\n@pytest.mark.dependency(depends=['test_{n}'])\ndef test_{n}b(): 0",
    "def helper_{n}():\n    '''\n    >>> 1\n    1\n    '''",
    "exec('def test_made_{n}(): pass')",
]
RECORDER = """
import os

def pytest_runtest_call(item):
    with open(os.environ["RAN"], "a", encoding="utf-8") as ran:
        ran.write(item.nodeid + "\\n")
"""


def random_tests(rng, numbers):
    return "".join(rng.choice(TESTS).format(n=n, size=rng.randint(1, 6)) + "\n" for n in numbers)


def ran(repo, *args, seed):
    log = repo.root / "ran.log"
    log.write_text("")
    done = lean_pytest(repo, *args, env={"RAN": str(log), "PYTHONHASHSEED": str(seed)})
    assert done.returncode == 0, done.stdout + done.stderr
    return [re.sub(r"id[0-9a-f]{16}", "random", line) for line in log.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (1, []),
        (2, ["-m", "not slow"]),
        (3, ["-k", "not test_1"]),
        (4, ["-p", "pytest_randomly", "-p", "no:cacheprovider"]),
        (5, ["-p", "xdist", "-n", "1", "--dist", "loadgroup"]),
    ],
)
def test_every_item_runs_once_however_stale_the_manifest(repo, seed, options):
    rng = random.Random(seed)
    sources = {f"tests/d{n % 2}/test_{n}.py": random_tests(rng, range(rng.choice([2, 8, 40]))) for n in range(5)}
    repo.write({"pytest.ini": "[pytest]\naddopts = --doctest-modules -W ignore\n", "conftest.py": RECORDER})
    repo.write({"testgen.toml": "[sharding]\npins = {'tests/d0/test_2.py::test_1' = 1}\n"})
    repo.write({path: f"import os, pytest\n{source}" for path, source in sources.items()})
    assert emit(repo, "--shards=3") == 0

    gone, renamed, *grown = rng.sample(sorted(sources), 4)
    (repo.root / gone).unlink()
    edits = {path: sources[path] + random_tests(rng, range(100, 106)) for path in grown}
    edits[renamed] = sources[renamed].replace("test_", "test_renamed_")
    edits["tests/test_new.py"] = random_tests(rng, range(15))
    repo.write({path: f"import os, pytest\n{source}" for path, source in edits.items()})
    repo.write({"tests/test_notes.txt": ">>> 1\n1\n"})

    whole = ran(repo, *options, seed=0)
    shards = [ran(repo, *options, f"--testgen-shard={shard}", seed=shard + 1) for shard in range(3)]
    assert len(whole) > 30
    assert all(shards)
    assert tally(shards) == Counter(whole)


def test_a_shard_does_not_import_the_files_of_other_shards(repo):
    repo.write({"test_a.py": plain_tests(1), "test_b.py": "raise SystemError\n"})
    manifest = write_manifest(repo, units={"test_a.py": 0, "test_b.py": 1})
    assert collected(repo, manifest, "--testgen-shard=0") == ["test_a.py::test_0"]
    assert collected(repo, manifest, "--testgen-shard=0", "test_a.py", "test_b.py") == ["test_a.py::test_0"]
    assert lean_pytest(repo, manifest, "--testgen-shard=1").returncode == pytest.ExitCode.INTERRUPTED


def test_an_empty_shard_passes_even_when_given_another_shards_test(repo):
    repo.write({"test_a.py": plain_tests(2)})
    done = lean_pytest(repo, write_manifest(repo, units={"test_a.py": 0}), "--testgen-shard=1", "test_a.py::test_0")
    assert done.returncode == 0
    assert "testgen: lane all, shard 1 of 2" in done.stdout
    assert "kept 0 of 1 items" in done.stdout


def test_a_manifest_outside_the_project_does_not_change_the_ids(repo, tmp_path):
    repo.write({"pytest.ini": "", "tests/test_a.py": plain_tests(8)})
    write_manifest(repo, "../plan.json", units={"tests/test_a.py": 0})
    done = lean_pytest(repo, "--testgen-manifest", tmp_path / "plan.json", "--testgen-shard", "0")
    assert "8 passed" in done.stdout


def test_new_members_join_their_group(repo):
    grouped = "import pytest\n" + "".join(f"@pytest.mark.xdist_group('db')\ndef test_{n}(): 0\n" for n in range(6))
    chain = "import pytest\ndef test_0(): 0\n@pytest.mark.dependency(depends=['test_0'])\ndef test_new(): 0\n"
    repo.write({"test_old.py": grouped, "test_new.py": grouped, "test_chain.py": chain})
    units = {"test_old.py": 1, "test_chain.py": 1, "test_chain.py::test_0": 0}
    shards = each_shard(repo, 2, write_manifest(repo, units=units, groups={"xdist_group db": 1}))
    assert shards[0] == ["test_chain.py::test_0", "test_chain.py::test_new"]
    assert len(shards[1]) == 12


def test_shards_that_import_different_files_agree_on_a_group(repo):
    cases = "import pytest\n@pytest.mark.parametrize('x', [0, 1])\ndef test_a(x): 0\n"
    needs = "import pytest\n@pytest.mark.dependency(depends=['test_a.py::test_a[0]'], scope='session')\ndef test_b(): 0"
    repo.write({"test_a.py": cases, "test_b.py": needs})
    manifest = write_manifest(repo, units={"test_a.py": 0, "test_a.py::test_a[1]": 1, "test_b.py": 0})
    assert sorted(tally(each_shard(repo, 2, manifest)).values()) == [1, 1, 1]


def test_a_shuffle_leaves_a_group_in_order(repo):
    repo.write({"test_a.py": plain_tests(9), "test_b.py": plain_tests(9)})
    manifest = write_manifest(repo, shards=1, pins=[{"prefix": "test_a.py", "shard": 0}])
    ids = collected(repo, manifest, "--testgen-shard=0", "-p", "pytest_randomly", "-p", "no:x", "--randomly-seed=1")
    in_order = [f"test_{name}.py::test_{n}" for name in "ab" for n in range(9)]
    assert [node_id for node_id in ids if "test_a" in node_id] == in_order[:9]
    assert [node_id for node_id in ids if "test_b" in node_id] != in_order[9:]


def test_a_plan_for_a_change_runs_what_it_does_not_list(repo):
    repo.write({"test_a.py": plain_tests(3)})
    lane = {"shards": 1, "spare-shards": 1, "left-out": {"test_a.py": ["test_0", "test_1"]}}
    manifest = write_manifest(repo, **lane)
    assert each_shard(repo, 2, manifest) == [["test_a.py::test_2"], []]
    assert collected(repo, manifest) == ["test_a.py::test_2"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, ["--testgen-shard=2"], "there is no shard 2; lane 'all' has shards 0 to 1"),
        (None, ["--testgen-shard=-1"], "there is no shard -1"),
        (None, ["--testgen-shard=0", "--testgen-shards=3"], "one of 3 shards, but the manifest has 2"),
        ('{"version": 1, "lanes": {', ["--testgen-shard=0"], "plan.json: the manifest is damaged"),
        (json.dumps({"version": 2}), ["--testgen-shard=0"], "the manifest has version 2"),
    ],
)
def test_usage_errors(repo, content, options, message):
    manifest = write_manifest(repo.write({"test_a.py": plain_tests(1)}))
    if content:
        repo.write({"plan.json": content})
    done = lean_pytest(repo, manifest, *options)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stderr


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n", "1"]])
def test_a_selection_that_is_empty_in_every_shard_fails(repo, options):
    repo.write({"test_a.py": plain_tests(1, "test_a"), "test_b.py": plain_tests(1, "test_b")})
    shard = [write_manifest(repo, units={"test_a.py": 0, "test_b.py": 1}), "--testgen-shard=0", *options]
    assert lean_pytest(repo, *shard, "-k", "test_b_0").returncode == pytest.ExitCode.OK
    assert lean_pytest(repo, *shard, "-k", "typo").returncode == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_test_that_joins_a_group_after_planning_goes_to_its_shard(repo):
    grouped = "import pytest\n@pytest.mark.xdist_group('db')\ndef test_db(): 0\n"
    needy = "@pytest.mark.dependency(depends=['test_a.py::test_0'], scope='session')\ndef test_needy(): 0\n"
    repo.write({"test_a.py": plain_tests(1), "test_b.py": grouped + needy + plain_tests(1)})
    manifest = write_manifest(repo, units={"test_a.py": 0, "test_b.py": 1}, groups={"xdist_group db": 0})
    assert each_shard(repo, 2, manifest)[1] == ["test_b.py::test_0"]


def test_without_a_proof_only_ids_that_spell_their_values_are_cut(repo):
    code = "import pytest\n@pytest.mark.parametrize('x', ['cuda', [1]])\ndef test_a(x): 0\n"
    units = {"test_a.py": 0, "test_a.py::test_a[cuda]": 1, "test_a.py::test_a[x1]": 1}
    shards = each_shard(repo.write({"test_a.py": code}), 2, write_manifest(repo, units=units))
    assert shards == [["test_a.py::test_a[x1]"], ["test_a.py::test_a[cuda]"]]
