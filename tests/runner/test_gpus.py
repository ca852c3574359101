"""Parallel jobs. No GPU is needed: the tests read the variables that would choose one."""

import json
import os

import pytest

from generated_project import machine
from testgen.model import Device, World
from testgen.runner.gpus import gpu_pool
from testgen.runner.results import StepFailure

CUDA, HIP, ROCR = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"


@pytest.fixture(autouse=True)
def eight_gpus(repo, monkeypatch):
    monkeypatch.setenv("PATH", machine(repo, cuda=8)["PATH"], prepend=os.pathsep)


@pytest.mark.parametrize(
    ("device", "env", "second"),
    [
        (Device("cuda", 2), {}, {CUDA: "1"}),
        (Device("cuda", 1), {CUDA: "GPU-a, GPU-b", HIP: "0"}, {CUDA: "GPU-b"}),
        (Device("gpu", 2), {}, {HIP: "1", CUDA: "1"}),
        (Device("rocm", 2), {ROCR: "4,6"}, {ROCR: "6"}),
        (Device("rocm", 2), {ROCR: "4,5,6", HIP: "0,2"}, {HIP: "2"}),
        (Device("tpu", 2), {CUDA: "3"}, {}),
        (None, {CUDA: "3,5,-1,7"}, {CUDA: "5"}),
    ],
)
def test_devices_come_from_the_parents_set(device, env, second):
    pool = gpu_pool(device and World((device,)), env, share=1)
    first = pool.take(1)
    assert pool.variables(pool.take(1)) == second
    assert pool.take(1) is None
    pool.give_back(first)
    assert pool.take(2) is None
    assert pool.take(1) == first


def test_jobs_per_gpu_fills_the_least_busy_first():
    pool = gpu_pool(World((Device("cuda", 2),)), {}, share=2)
    assert [pool.take(1) for _ in range(5)] == [["0"], ["1"], ["0"], ["1"], None]


@pytest.mark.parametrize("world", [World(), World((Device("cuda", remote=True),)), World((Device("cpu", 4),))])
def test_lanes_with_nothing_to_assign(world):
    assert gpu_pool(world, {CUDA: "0,1"}, share=1) is None


@pytest.mark.parametrize("hidden", ["", "-1"])
def test_a_gpu_lane_whose_gpus_are_hidden_fails(hidden):
    with pytest.raises(StepFailure, match="hides them all"):
        gpu_pool(World((Device("cuda"),)), {CUDA: hidden}, share=1)


def test_each_child_has_its_own_devices_and_as_many_as_it_needs(run, repo):
    source = """
        import os, time, pytest
        DEVICES = os.environ["CUDA_VISIBLE_DEVICES"].split(",")

        @pytest.fixture(autouse=True)
        def claim():
            for device in DEVICES: os.mkdir(f"busy-{device}")
            yield
            time.sleep(0.2)
            for device in DEVICES: os.rmdir(f"busy-{device}")

        @pytest.mark.parametrize("n", range(3))
        def test_unmarked(n): pass
    """
    files = {
        "test_a.py": source,
        "test_b.py": "def test_two():\n import torch\n torch.zeros(1, device='cuda:1')",
    }
    config = "lanes.gpu = { gpus = 3, isolate = 'test', env = { CUDA_VISIBLE_DEVICES = '3,5,6' } }"
    fake_torch = "import sys, unittest.mock\nexec('sys.modules[\"torch\"] = unittest.mock.Mock()')"
    ran = run("--lane", "gpu", "--jobs", 4, files=files, config=config, conftest=fake_torch)
    assert ran.status == 0
    seen = {entry["name"]: entry["env"][CUDA].split(",") for entry in ran.trace}
    assert [len(seen[name]) for name in sorted(seen)] == [2, 1, 1, 1]
    assert {device for devices in seen.values() for device in devices} == {"3", "5", "6"}


def test_a_case_that_exists_only_with_every_gpu_gets_them_all(run, monkeypatch):
    source = """
        import os, pytest

        @pytest.mark.parametrize("index", range(len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))))
        def test_each(index): pass
    """
    monkeypatch.setenv(CUDA, "3,5")
    ran = run(
        "--lane", "gpu", "--jobs", 2, "--isolate", "test", files={"test_a.py": source}, config="lanes.gpu.gpus = 1"
    )
    assert ran.outcomes == {"test_each[0]": "passed", "test_each[1]": "passed"}
    assert {seen["name"]: seen["env"][CUDA] for seen in ran.trace} == {"test_each[0]": "3", "test_each[1]": "3,5"}


def test_a_case_that_skips_with_one_gpu_gets_them_all(run, monkeypatch):
    source = """
        import os, pytest
        def test_two():
            if "," not in eval("os.environ")["CUDA_VISIBLE_DEVICES"]: pytest.skip()
        def test_never(): pytest.skip()
    """
    monkeypatch.setenv(CUDA, "3,5")
    ran = run("--lane=gpu", "--jobs=2", "--isolate=test", files={"test_a.py": source}, config="lanes.gpu.gpus = 1")
    assert ran.outcomes == {"test_two": "passed", "test_never": "pytest.skip"}


def test_the_longest_start_first(run, repo):
    seconds = {"a": 1, "b": 30, "c": 5}
    files = {f"test_{name}.py": f"def test_{name}(): pass" for name in seconds}
    files["timings.json"] = json.dumps({f"test_{name}.py::test_{name}": time for name, time in seconds.items()})
    repo.write({**files, "testgen.toml": "lanes.gpu.gpus = 1"})
    stored = repo.testgen("emit-manifest", "--durations", "timings.json")
    assert stored.returncode == 0, stored.stderr
    assert run("--lane", "gpu", "--jobs", 2).started == ["test_b", "test_c", "test_a"]  # one GPU, so one at a time
