"""What runs, and in which process."""

import pytest

from testgen.plan.junit import read_junit

TWO_FOLDERS = {
    "calm/test_a.py": "def test_a1(): pass\ndef test_a2(): pass",
    "calm/test_b.py": "def test_b1(): pass",
    "fragile/test_c.py": "class TestOne:\n def test_c1(self): pass\nclass TestTwo:\n def test_c2(self): pass",
}
MARKED = {
    "pytest.ini": "[pytest]\nmarkers = gpu",
    "test_a.py": "import pytest\n@pytest.mark.gpu\ndef test_gpu(): pass\ndef test_cpu(): pass",
}


@pytest.mark.parametrize(
    ("args", "processes"),
    [
        ([], [["test_a1", "test_a2", "test_b1"], ["test_c1"], ["test_c2"]]),
        (["--isolate", "file"], [["test_a1", "test_a2"], ["test_b1"], ["test_c1", "test_c2"]]),
        (["calm/test_a.py::test_a2", "fragile", "--", "-k", "not c1"], [["test_a2"], ["test_c2"]]),
    ],
)
def test_isolation_by_path(run, args, processes):
    config = "[run]\nisolate = 'none'\nisolate-paths = { 'frag*' = 'test' }"
    ran = run(*args, files=TWO_FOLDERS, config=config)
    assert (ran.status, ran.processes) == (0, processes)


def test_a_child_imports_only_its_own_file(run, repo):
    note = "open('imports', 'a').write(__name__ + ' ')\ndef test_it(): pass"
    run(files={"test_a.py": note, "test_b.py": note})
    assert (repo.root / "imports").read_text().split() == ["test_a", "test_b", "test_a", "test_b"]


def test_from_a_subfolder(run, repo, monkeypatch):
    repo.write(TWO_FOLDERS)
    monkeypatch.chdir(repo.root / "calm")
    assert run().started == ["test_a1", "test_a2", "test_b1"]
    assert run("test_b.py", "--lane", "a", config="lanes.a.paths = ['calm']").started == ["test_b1"]


def test_a_group_keeps_its_order_under_a_shuffle_and_is_selected_whole(run):
    names = [f"test_{number}" for number in range(6)]
    source = "import pytest\npytestmark = pytest.mark.xdist_group('all')\n"
    files = {"test_a.py": source + "".join(f"def {name}(): pass\n" for name in names)}
    ran = run("test_a.py::test_3", "--isolate", "test", "--", "-p", "randomly", files=files)
    assert ran.processes == [names]


def test_every_step_runs_with_its_own_selection_and_variables(run, monkeypatch):
    config = """
        [lanes.gpu]
        env = { BACKEND = "jax" }
        steps = [
          { name = "broken", args = ["--no-such-option"] },
          { name = "main", select = "gpu" },
          { name = "rest", paths = ["test_a.py::test_cpu"], env = { BACKEND = "torch" } },
        ]
    """
    monkeypatch.setenv("PLATFORM", "adreno")
    ran = run("--lane", "gpu", files=MARKED, config=config)
    assert [(seen["name"], seen["env"]["BACKEND"]) for seen in ran.trace] == [
        ("test_gpu", "jax"),
        ("test_cpu", "torch"),
    ]
    assert [suite.get("name") for suite in ran.xml] == ["gpu/broken-adreno", "gpu/main-adreno", "gpu/rest-adreno"]
    assert ran.status == 2
    assert "--no-such-option" in ran.out

    ran = run("--lane", "gpu/main", "--env", "BACKEND=numpy")
    assert (ran.status, [seen["env"]["BACKEND"] for seen in ran.trace]) == (0, ["numpy"])


def test_shards_share_out_the_lane_and_an_empty_one_passes(run, repo):
    runs = [run("--lane", "a", "--shard", shard, files=MARKED, config="lanes.a.shards = 3") for shard in range(3)]
    assert [ran.status for ran in runs] == [0, 0, 0]
    assert sorted(name for ran in runs for name in ran.started) == ["test_cpu", "test_gpu"]
    assert runs[2].xml[0].get("name") == "a-shard-2"
    assert read_junit(repo.root.parent / "results.xml")[0].job[:4] == ("a", "", 2, 3)


@pytest.mark.parametrize("args", [[], ["--shard", 1]])
def test_an_empty_lane_fails(run, args):
    ran = run("--lane", "a", *args, files=MARKED, config="lanes.a = { keyword = 'nothing', shards = 2 }")
    assert ran.status == 1
    assert "no test is selected" in ran.out


def test_results_feed_the_planner(run, repo):
    files = {
        "test_a.py": "def test_a(): pass",
        "test_b.py": "import time\ndef test_b(): time.sleep(0.5)",
        "test_c.py": "def test_c(): pass",
    }
    run("--lane", "a", files=files, config="lanes.a.shards = 2")
    planned = repo.testgen("emit-manifest", "--durations", "../results.xml", "-o", "testgen-manifest.json")
    assert planned.returncode == 0, planned.stderr
    assert sorted(run("--shard", shard).started for shard in range(2)) == [["test_a", "test_c"], ["test_b"]]


def test_since_runs_what_the_change_reaches_and_skips_the_other_lane(run, repo):
    files = {
        ".gitignore": "trace\n__pycache__\n.pytest_cache",
        "lib.py": "def one(): return 1\ndef two(): return 2",
        "test_a.py": "from lib import *\ndef test_one(): one()\ndef test_two(): two()",
        "testgen.toml": "lanes.every = {}\nlanes.two = { keyword = 'two', setup = 'exit 1' }",
    }
    repo.write(files).git("init")
    repo.git("add", ".")
    repo.git("commit", "-m", "Start")
    repo.write({"lib.py": "def one(): return 3\ndef two(): return 2"})
    ran = run("--lane", "every", "--since", "HEAD")
    assert (ran.status, ran.started) == (0, ["test_one"])
    ran = run("--lane", "two", "--since", "HEAD")
    assert (ran.status, ran.started, ran.outcomes) == (0, [], {})
    assert "can be skipped" in ran.out


def test_since_runs_the_doctests_that_the_command_line_asks_for(run, repo):
    files = {".gitignore": "trace", "lib.py": "def one():\n '>>> one()\\n1'\n return 1", "test_a.py": "def test_a(): 0"}
    repo.write(files).git("init")
    repo.git("add", ".")
    repo.git("commit", "-m", "Start")
    ran = run("--since=HEAD", "--", "--doctest-modules", files={"lib.py": files["lib.py"].replace("n1", "n2")})
    assert ran.outcomes == {"lib.one": "failed"}


@pytest.mark.parametrize("is_committed", [True, False])
def test_the_shards_of_a_change_agree_whatever_an_earlier_one_left(run, repo, is_committed):
    files = {f"test_{name}.py": f"import lib\ndef test_{name}(): lib.f()" for name in "cdef"}
    files |= {f"test_{name}.py": f"def test_{name}(): pass" for name in "ag"}
    repo.write({**files, ".gitignore": "trace\n.pytest_cache", "lib.py": "def f(): return 1", "notes.cfg": ""})
    repo.write({"testgen.toml": "sharding.shards = 2"}).git("init")
    repo.git("add", ".")
    repo.git("commit", "-m", "Start")
    start = repo.git("rev-parse", "HEAD").strip()
    repo.write({"lib.py": "def f(): return 2"})
    if is_committed:
        repo.git("commit", "-am", "Edit")
    first = run("--since", start, "--shard", 0, "--isolate=none").started
    second = run("--since", start, "--shard", 1, "--isolate=none", files={"junit.xml": "", "notes.cfg": "x"}).started
    assert first
    assert sorted(name for name in first + second if name[-1] in "cdef") == ["test_c", "test_d", "test_e", "test_f"]


def test_cases_that_come_from_another_file_run_with_their_own_values(run):
    files = {
        "kinds.py": "KINDS = [['stock']]",
        "test_a.py": "import kinds\nkinds.KINDS.insert(0, ['added'])",
        "test_b.py": "import kinds, pytest\n@pytest.mark.parametrize('x', kinds.KINDS)\n"
        "def test_b(x): assert 'stock' in x",
    }
    assert run(files=files).outcomes == {"test_b[x0]": "failed", "test_b[x1]": "passed"}


def test_a_test_whose_body_is_passed_over_has_not_passed(run):
    plugin = """
        from _pytest.runner import call_and_report

        def pytest_runtest_protocol(item, nextitem):
            call_and_report(item, "setup")
            call_and_report(item, "teardown", nextitem=nextitem)
            return True
    """
    ran = run(files={"test_a.py": "def test_a(): assert 0"}, conftest=plugin)
    assert (ran.status, ran.outcomes) == (1, {"test_a": "error"})


def test_pytests_own_junit_options_apply_to_the_merged_file(run, repo):
    repo.write(TWO_FOLDERS)
    assert repo.testgen("run", "calm", "--", "--junitxml=own.xml", "--junit-prefix=ffi").returncode == 0
    [suite] = read_junit(repo.root / "own.xml")
    assert [result.classname for result in suite.results] == ["ffi.calm.test_a", "ffi.calm.test_a", "ffi.calm.test_b"]


@pytest.mark.parametrize(
    ("args", "config", "message"),
    [
        (["--lane", "gpus"], "lanes.gpu = {}", "did you mean 'gpu'"),
        (["--lane", "gpu/two"], "lanes.gpu = {}", "has no step 'two'"),
        (["--shard", 0], "lanes.a = {}\nlanes.b = {}", "choose a lane"),
        (["--shard", 2], "lanes.a.shards = 2", "there is no shard 2"),
        (["--reruns", -1], "", "--reruns must be 0 or more"),
        (["--timeout", "nan"], "", "--timeout must be 0 or more"),
        (["test_a.py::test_gone"], "", "not found: test_a.py::test_gone"),
        (["--", "--pdb"], "", "cannot pass on --pdb"),
        (["--", "--setup-plan"], "", "cannot pass on --setup-plan"),
        ([], "run.isolate = 'module'", "run.isolate: 'module' is not one of"),
        ([], "run.isolate-paths = { gone = 'test' }", "'gone' matches nothing"),
        ([], "env = { 'A=B' = 'c' }", "illegal environment variable name"),
        ([], "lanes.a.jobs-per-gpu = 0", "lanes.a: jobs-per-gpu must be above 0"),
        ([], "lanes.a.services.rpc = { ready = 'true' }", "'command' is missing"),
    ],
)
def test_bad_requests(run, args, config, message):
    ran = run(*args, files=MARKED, config=config)
    assert (ran.status, ran.started) == (2, [])
    assert message in ran.out + ran.err
