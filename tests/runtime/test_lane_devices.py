import pytest

from generated_project import machine
from planned_project import lean_pytest, plain_tests


def on_machine(repo, cuda, *args, **variables):
    tools = machine(repo, cuda=cuda)["PATH"]
    return lean_pytest(repo, "--testgen-lane=gpu", *args, env={"PATH": tools, "PYTHONPATH": "fakes", **variables})


@pytest.fixture(autouse=True)
def project(repo, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    absent = {f"fakes/{name}.py": "raise ImportError" for name in ("jax", "tensorflow", "torch")}
    repo.write({"pytest.ini": "", "testgen.toml": "lanes.gpu.gpus = 2", "test_a.py": plain_tests(1), **absent})


def test_the_installed_plugin_fails_a_lane_that_lacks_its_gpus(repo):
    done = on_machine(repo, 1)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "lane 'gpu' should have 2 gpu device(s), and 1 found" in done.stderr
    assert on_machine(repo, 2).returncode == 0
    assert on_machine(repo, 0, "--collect-only").returncode == 0


def test_a_framework_is_asked_where_there_is_no_tool(repo):
    repo.write({"fakes/jax.py": "def device_count(kind): return 2 * (kind == 'cuda')"})
    assert on_machine(repo, 0).returncode == 0


def test_so_does_a_run(repo):
    done = repo.testgen("run", "--lane=gpu", env={"PATH": machine(repo)["PATH"], "PYTHONPATH": "fakes"})
    assert done.returncode == 2
    assert "should have 2 gpu device(s), and 0 found" in done.stdout
