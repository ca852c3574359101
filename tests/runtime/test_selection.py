import pytest

from planned_project import collected, lean_pytest, plain_tests, write_manifest
from testgen.plan.junit import read_junit

MARKED = """
    import pytest
    def test_a(): pass
    def test_ab(): pass
    @pytest.mark.gpu
    def test_gpu(): pass
    @pytest.mark.gpu
    def test_gpu_big(): pass
"""


@pytest.fixture
def project(repo):
    return repo.write(
        {
            "pytest.ini": "[pytest]\ntestpaths = tests\nmarkers = gpu\naddopts = -m 'not gpu'\n",
            "conftest.py": "def pytest_addoption(parser): parser.addoption('--big', action='store_true')\n",
            "tests/test_a.py": MARKED,
            "tests/broken/conftest.py": "raise SystemError\n",
            "extra/test_big.py": "def test_big(request): assert request.config.getoption('--big')\n",
            "extra/test_old.py": "raise SystemError\n",
            "extra/test_more.py": plain_tests(2),
            "testgen.toml": """
                [lanes.gpu]
                select = "gpu"
                ignore = ["tests/broken"]

                [lanes.cpu]
                env = { BACKEND = "jax" }
                [[lanes.cpu.steps]]
                name = "unit"
                paths = ["tests/test_a.py", "extra/test_more.py::test_1"]
                ignore = ["tests/test_a.py::test_a"]
                [[lanes.cpu.steps]]
                name = "extra"
                paths = ["ext*"]
                keyword = "not test_0"
                args = ["--big", "--ignore-glob=*_old.py", "--deselect", "extra/test_more.py::test_1"]
            """,
        }
    )


JAX = {"BACKEND": "jax"}


def test_a_lanes_expression_replaces_that_of_addopts_and_narrows_the_command_lines(project):
    assert collected(project, "--testgen-lane=gpu") == ["tests/test_a.py::test_gpu", "tests/test_a.py::test_gpu_big"]
    assert collected(project, "--testgen-lane=gpu", "-k", "big", "-m", "gpu or not gpu") == [
        "tests/test_a.py::test_gpu_big"
    ]


def test_paths_reach_outside_testpaths_and_name_whole_ids(project):
    expected = ["tests/test_a.py::test_ab", "extra/test_more.py::test_1"]
    assert collected(project, "--testgen-lane=cpu/unit", env=JAX) == expected
    assert collected(project, "--testgen-lane=cpu/unit", env=JAX, cwd="extra") == expected[1:]
    assert (
        collected(project, "--testgen-lane=cpu/unit", "extra/test_old.py", "tests/test_a.py", env=JAX) == expected[:1]
    )


def test_arguments_apply_under_xdist_and_junit_names_the_job(project):
    shard = ["--testgen-shard=0", "--testgen-shards=1"]
    done = lean_pytest(project, "-p", "xdist", "-n1", "--testgen-lane=cpu/extra", *shard, "--junitxml=j.xml", env=JAX)
    assert done.returncode == 0, done.stdout
    [run] = read_junit(project.root / "j.xml")
    assert run.job == ("cpu", "extra", 0, 1, "")
    assert [(result.name, result.outcome) for result in run.results] == [("test_big", "passed")]


def test_the_configuration_decides_what_a_stale_manifests_lane_selects(repo):
    repo.write({"test_a.py": MARKED, "testgen.toml": "[lanes.cpu]\nkeyword = 'big'\n"})
    manifest = write_manifest(repo, lane="cpu", steps=[{"keyword": "test_ab"}])
    assert collected(repo, manifest) == ["test_a.py::test_gpu_big"]
    (repo.root / "testgen.toml").unlink()
    assert collected(repo, manifest) == ["test_a.py::test_ab"]


@pytest.mark.parametrize(
    ("lane", "env", "message"),
    [
        ("cpu/unit", {"BACKEND": "torch"}, "needs BACKEND='jax', but it is 'torch'"),
        ("cpu/unit", {}, "but it is not set"),
        ("cpu", JAX, "has several steps; choose from: cpu/unit, cpu/extra"),
        ("tpu", {}, "there is no lane 'tpu'; choose from: gpu, cpu"),
    ],
)
def test_usage_errors(project, lane, env, message):
    done = lean_pytest(project, f"--testgen-lane={lane}", env=env)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stderr


@pytest.mark.parametrize("path", ["gone", "test_a.py::test_gone"])
def test_a_path_that_matches_nothing(repo, path):
    repo.write({"test_a.py": plain_tests(1), "testgen.toml": f"[lanes.cpu]\npaths = ['{path}']\n"})
    done = lean_pytest(repo, "--testgen-lane=cpu")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert path in done.stderr
