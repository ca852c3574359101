import json
import shutil

import pytest

from generated_project import command, quick_pytest

FILES = {
    "pytest.ini": "[pytest]\nmarkers = gpu\ntestpaths = tests",
    "testgen.toml": """
        lanes.cpu = { select = "not gpu", shards = 2, pins = { "tests/test_a.py" = 0, "tests/test_b.py" = 1 } }
        lanes.gpu = { select = "gpu" }
    """,
    "tests/test_a.py": """
        import pytest

        @pytest.mark.parametrize("n", [1, 2])
        def test_cases(n): assert n == 1

        @pytest.mark.gpu
        @pytest.mark.xfail
        def test_gpu(): assert False
    """,
    "tests/test_b.py": "class TestB:\n    def test_b(self): pass",
}
JOBS = {"cpu0.xml": ["--testgen-lane=cpu", "--testgen-shard=0"], "gpu.xml": ["--testgen-lane=gpu"]}
JOBS["cpu1.xml"] = ["--testgen-lane=cpu", "--testgen-shard=1"]
_REPORTS = {}


def run_job(repo, name, *args):
    repo.pytest("-p", "testgen.pytest_plugin", f"--junitxml={name}", *args, env=quick_pytest())
    return (repo.root / name).read_bytes()


@pytest.fixture
def run(repo):
    """A project after a whole CI run by real pytest, which is made once."""
    repo.write(FILES)
    if not _REPORTS:
        _REPORTS.update({name: run_job(repo, name, *args) for name, args in JOBS.items()})
    return repo.write(_REPORTS)


def audit(repo, *args):
    status, out, error = command(repo, "verify", "--format", "json", "--junit", *(args or JOBS))
    assert out, error
    return status, {(entry["kind"], entry["id"] or entry["lane"]) for entry in json.loads(out)["findings"]}


def configure(repo, text):
    with (repo.root / "testgen.toml").open("a") as file:
        file.write(text)


def test_a_whole_run_is_clean_even_with_failures_and_a_file_named_twice(run):
    status, out, _ = command(run, "verify", "--junit", *JOBS, "./gpu.xml")
    assert (status, out) == (0, "3 reports, 4 results, 3 tests: no contradiction\n")


def test_a_missing_shard(run):
    lost = {("missing-shard", "cpu"), ("ran-nowhere", "tests/test_b.py::TestB::test_b")}
    assert audit(run, "cpu0.xml", "gpu.xml") == (1, lost)


def test_a_missing_lane_unless_it_need_not_run(run):
    lost = {("missing-lane", "gpu"), ("ran-nowhere", "tests/test_a.py::test_gpu")}
    assert audit(run, "cpu0.xml", "cpu1.xml") == (1, lost)
    assert audit(run, "cpu0.xml", "cpu1.xml", "--lane", "cpu") == (0, set())
    run.write({"testgen.toml": FILES["testgen.toml"].replace('select = "gpu"', 'select = "gpu", gating = false')})
    assert audit(run, "cpu0.xml", "cpu1.xml") == (0, {("missing-lane", "gpu")})


def test_a_test_in_two_files_of_one_step(run):
    shutil.copy(run.root / "cpu1.xml", run.root / "again.xml")
    assert audit(run, *JOBS, "again.xml") == (1, {("ran-twice", "tests/test_b.py::TestB::test_b")})
    assert audit(run, *JOBS, "gpu=again.xml")[1] == {("missing-shard", "gpu")}


def test_shards_that_used_different_manifests(run):
    assert command(run, "emit-manifest")[0] == 0
    assert audit(run) == (0, {("other-manifest", "cpu")})
    run_job(run, "cpu1.xml", *JOBS["cpu1.xml"])
    assert audit(run) == (1, {("manifests-differ", "cpu")})


def test_a_case_or_a_folder_that_no_job_has(run):
    run.write({"tests/test_a.py": FILES["tests/test_a.py"].replace("[1, 2]", "[1, 2, 3]")})
    run.write({"forgotten/test_c.py": "def test_c(): pass"})
    lost = {("ran-nowhere", "tests/test_a.py::test_cases[3]"), ("ran-nowhere", "forgotten/test_c.py::test_c")}
    assert audit(run) == (1, lost)


def test_ids_that_the_run_does_not_bear_out_raise_no_alarm(run):
    run.write({"tests/test_a.py": FILES["tests/test_a.py"].replace("[1, 2]", "[1, 7]")})
    assert audit(run) == (0, set())


def test_an_absence_can_be_accepted(run):
    suppressed = "def test_d():  # testgen: ignore[test-never-runs] run by hand\n    pass"
    run.write({"manual/test_c.py": "def test_c(): pass", "test_d.py": suppressed})
    configure(run, 'never-runs.paths = "manual"')
    assert audit(run) == (0, set())


def test_skips_in_every_lane(repo):
    tests = """
        import os, pytest

        @pytest.mark.parametrize("lane", ["one", "two", "three"])
        def test_lane(lane):
            if os.environ.get("LANE") != lane:
                pytest.skip("another lane")

        @pytest.mark.skip
        def test_off(): pass
    """
    optional = "import pytest\npytest.importorskip('absent')\ndef test_b(): pass"
    lanes = 'lanes = { one.env.LANE = "one", two.env.LANE = "two" }\n'
    repo.write({"pytest.ini": "", "testgen.toml": lanes, "test_a.py": tests, "test_b.py": optional})
    for lane in ("one", "two"):
        repo.pytest(f"--junitxml={lane}.xml", "--junit-prefix=ci", env={**quick_pytest(), "LANE": lane})
    status, out, _ = command(repo, "verify", "--junit", "one=one.xml", "two=two.xml")
    skipped = "every job that had it skipped it (one, two)"
    assert (status, out.splitlines()[:-1]) == (
        1,
        [
            "test_a.py",
            f"  error[always-skipped] test_a.py::test_lane[three]: {skipped}",
            f"  note[always-skipped] test_a.py::test_off: {skipped}; its skip has no condition",
            "test_b.py",
            f"  error[always-skipped] test_b.py::test_b: {skipped}",
        ],
    )
    configure(repo, 'never-runs.reasons = ["another lane"]')
    assert ("always-skipped", "test_a.py::test_lane[three]") not in audit(repo, "one.xml", "two.xml")[1]


def test_what_the_analysis_cannot_list_is_judged_by_the_run(repo):
    generated = """
        import hashlib, pytest

        for size in range(hashlib.sha1().digest_size // 10):
            globals()[f"test_{size}"] = lambda size=size: pytest.skip("too large") if size else None
    """
    guarded = """
        import os, pytest

        if "CARD" not in os.environ:
            pytest.skip("no card", allow_module_level=True)

        def test_b(): pass
    """
    repo.write({"pytest.ini": "", "testgen.toml": "", "test_a.py": generated, "test_b.py": guarded})
    repo.write({"test_c.py": "import absent\ndef test_c(): pass"})
    run_job(repo, "all.xml", "--continue-on-collection-errors")
    status, found = audit(repo, "all.xml")
    assert status == 1
    assert found == {
        ("always-skipped", "test_a.py::test_1"),
        ("always-skipped", "test_b.py"),
        ("ran-nowhere", "test_c.py::test_c"),
    }
    configure(repo, 'never-runs.reasons = ["too large", "no card"]')
    assert audit(repo, "all.xml")[1] == {("ran-nowhere", "test_c.py::test_c")}


def test_a_plan_for_a_change_excuses_what_it_left_out(repo):
    repo.write({"pytest.ini": "", "test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): pass"})
    lane = {"shards": 1, "units": {}, "left-out": {"test_b.py": ["test_b"]}}
    repo.write({"plan.json": json.dumps({"version": 1, "lanes": {"all": lane}})})
    run_job(repo, "all.xml", "--testgen-manifest=plan.json", "--testgen-shard=0")
    assert audit(repo, "all.xml") == (1, {("ran-nowhere", "test_b.py::test_b")})
    assert audit(repo, "all.xml", "--manifest", "plan.json") == (0, set())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<testsuites><testsuite>", "is not JUnit XML"),
        ('<testsuite><testcase classname="other.test_z" name="test_z"/></testsuite>', "was the rootdir another?"),
    ],
)
def test_a_file_that_cannot_be_audited(run, content, cause):
    status, _, error = command(run.write({"bad.xml": content}), "verify", "--junit", "bad.xml")
    assert status == 2
    assert cause in error
