"""A lane's `needs`, in each command and each way of running a lane."""

import json

import pytest

from generated_project import command, generate, machine, outcomes, quick_pytest

LANES = """
    [lanes.cpu]
    needs = ["none", "optional"]

    [lanes.gpu]
    needs = ["required", "optional"]
    gpus = 1
"""
FILES = {
    "conftest.py": """
        def pytest_addoption(parser):
            parser.addoption("--device", default="cpu")
    """,
    "library.py": "def work(): return 1",
    "torch.py": """
        class cuda:
            is_available = staticmethod(lambda: True)
        def ones(size, device="cpu"): return size
    """,
    "test_a.py": """
        import pytest
        import torch
        import library

        def test_plain():
            assert library.work()

        def test_required():
            assert torch.ones(1, device="cuda")

        def test_optional():
            assert torch.ones(1, device="cuda" if torch.cuda.is_available() else "cpu")

        @pytest.mark.parametrize("device", ["cpu", "cuda"])
        def test_each(device):
            assert torch.ones(1, device=device)
    """,
    "test_notes.txt": ">>> 1\n1\n",
}
ON_GPU = {"test_required", "test_optional", "test_each[cuda]", "test_notes.txt"}
EVERYTHING = ON_GPU | {"test_plain", "test_each[cpu]"}
BECOMES_A_GPU_TEST = {"library.py": "import torch\ndef work(): return torch.ones(1, device='cuda')"}


@pytest.fixture
def project(repo):
    """Its stand-in for PyTorch lies outside it, where the analysis does not look."""
    files = dict(FILES)
    repo.write({"../site/torch.py": files.pop("torch.py")})
    return repo.write({"pytest.ini": "[pytest]\npythonpath = .", "testgen.toml": LANES, **files})


def with_a_gpu(project):
    return {**quick_pytest(), "PATH": machine(project, cuda=1)["PATH"], "PYTHONPATH": str(project.root.parent / "site")}


def passed(project, *args):
    """By the installed plugin."""
    done = project.pytest("-p", "testgen", "--testgen-lane=gpu", "-v", *args, env=with_a_gpu(project))
    assert done.returncode == 0, done.stdout + done.stderr
    return {line.split()[0].rpartition("::")[2] for line in done.stdout.splitlines() if " PASSED" in line}


def test_collect_and_lanes_show_what_a_lane_selects(project):
    _, out, _ = command(project, "collect", "--lane", "gpu")
    assert {line.partition("::")[2] for line in out.split()} == ON_GPU - {"test_notes.txt"}
    _, out, _ = command(project, "lanes", "--format", "json")
    counts = [(lane["run"], lane["fail"], lane["need_no_gpu"]) for lane in json.loads(out)["lanes"]]
    assert counts == [(3, 0, 0), (3, 0, 0)]


def test_lanes_says_what_a_gpu_lane_spends_on_tests_that_need_none(project):
    durations = {"version": 1, "durations": {"gpu": {"test_a.py": {"test_plain": 90.5, "test_required": 7}}}}
    project.write({"testgen.toml": "lanes.gpu.gpus = 1", "testgen-manifest.durations.json": json.dumps(durations)})
    assert command(project, "lanes")[1].endswith("       2  gpu (90.5 s recorded)\n")


def test_lint_asks_for_no_mark_and_reports_a_need_that_no_lane_takes(project):
    status, out, _ = command(project, "lint")
    assert (status, "unmarked-gpu-test" in out, "never-runs" in out) == (0, False, False)
    _, out, _ = command(project.write({"testgen.toml": "lanes.gpu = {needs = 'required', gpus = 1}"}), "lint")
    assert "left out by `needs`, since its need is none" in out


def test_the_plugin_takes_needs_from_the_tree_however_stale_the_manifest(project):
    assert passed(project) == ON_GPU
    assert command(project, "emit-manifest", "--shards", "2")[0] == 0
    project.write(BECOMES_A_GPU_TEST)
    first, second = (passed(project, f"--testgen-shard={shard}") for shard in (0, 1))
    assert sorted([*first, *second]) == sorted(ON_GPU | {"test_plain"})


def test_an_option_that_the_lane_does_not_have_makes_every_need_unknown(project):
    assert passed(project, "--device=cuda") == EVERYTHING


def test_run_keeps_a_group_whole(project):
    project.write({"testgen.toml": LANES + 'keep-together = [["test_a.py::test_plain", "test_a.py::test_required"]]'})
    done = project.testgen("run", "--lane", "gpu", "--isolate", "test", env=with_a_gpu(project))
    assert done.returncode == 0, done.stdout + done.stderr
    assert {name for name in EVERYTHING if name in done.stdout + done.stderr} == ON_GPU | {"test_plain"}


@pytest.mark.parametrize("change", [BECOMES_A_GPU_TEST, {"new_module.py": ""}, {"testgen.toml": LANES + "\n"}])
def test_the_generated_conftest_uses_stored_needs_only_while_their_inputs_are_the_same(project, change):
    def selected():
        options = "--testgen-lane=gpu", "--testgen-manifest=testgen-manifest.json", "-o", "pythonpath=. ../site"
        return set(outcomes(project, *options, cuda=1))

    generate(project)
    assert command(project, "emit-manifest")[0] == 0
    assert selected() == ON_GPU
    project.write(change)
    assert selected() == EVERYTHING


def test_cases_that_go_by_position_are_judged_together(project):
    test = "import pytest, torch\n@pytest.mark.parametrize('keys', [{'device': 'cpu'}, {'device': 'cuda'}])\n"
    project.write({"test_a.py": test + "def test_a(keys): torch.ones(1, **keys)"})
    assert command(project, "collect", "--lane", "gpu")[1].split() == [f"test_a.py::test_a[keys{n}]" for n in (0, 1)]


def test_a_file_with_no_gpu_test_keeps_its_bazel_target_for_when_it_gains_one(project):
    project.write({"MODULE.bazel": "", "test_b.py": "def test_b(): assert 1"})
    assert command(project, "emit-build")[0] == 0
    text = (project.root / "BUILD.bazel").read_text()
    assert (text.count('"gpu": testgen_lane('), 'unwanted = ["test_b"]' in text, "ignore" in text) == (2, True, False)
