import pytest

from generated_project import generate, outcomes, passed, probes_made, run

TESTS = """
    import pytest

    def test_plain(): pass

    @pytest.mark.requires_gpu
    def test_any(): pass

    @pytest.mark.requires_cuda
    class TestCuda:
        def test_cuda(self): pass

    @pytest.mark.requires_gpu("cuda", 2)
    def test_two(): pass

    @pytest.mark.requires_multi_gpu(count=3, reason="needs a ring")
    def test_three(): pass

    @pytest.mark.parametrize("kind", ["cpu", pytest.param("rocm", marks=pytest.mark.requires_rocm)])
    def test_kind(kind): pass
"""
LANES = """
    lanes.cpu.select = "not gpu"
    lanes.gpu = { select = "gpu", devices = [{ kind = "cuda", count = 2 }] }
    lanes.farm = { select = "gpu", devices = [{ kind = "cuda", remote = true }] }
"""


@pytest.fixture
def project(repo):
    return generate(repo, LANES, {"test_a.py": TESTS})


def test_guards_skip_without_their_devices(project):
    assert outcomes(project) == {
        "test_plain": "passed",
        "test_any": "skipped: needs a gpu device",
        "test_cuda": "skipped: needs a cuda device",
        "test_two": "skipped: needs 2 cuda devices",
        "test_three": "skipped: needs a ring",
        "test_kind[cpu]": "passed",
        "test_kind[rocm]": "skipped: needs a rocm device",
    }


def test_guards_count_devices_of_their_kind(project):
    assert passed(project, "-m", "gpu", cuda=2) == {"test_any", "test_cuda", "test_two"}
    assert probes_made(project).count("nvidia-smi") == 1


@pytest.mark.parametrize(
    ("expression", "selected"),
    [("cuda", {"test_cuda", "test_two"}), ("multi_gpu or rocm", {"test_two", "test_three", "test_kind[rocm]"})],
)
def test_guards_select(project, expression, selected):
    assert set(outcomes(project, "-m", expression)) == selected


def test_nothing_is_probed_until_a_guarded_test_is_about_to_run(project):
    assert run(project, "--collect-only", "--testgen-lane", "gpu").returncode == 0
    assert passed(project, "--testgen-lane", "cpu") == {"test_plain", "test_kind[cpu]"}
    assert probes_made(project) == []


@pytest.mark.parametrize("cuda", [0, 1])
def test_a_gpu_lane_fails_without_its_devices(project, cuda):
    done = run(project, "--testgen-lane", "gpu", cuda=cuda)
    assert done.returncode == 4
    assert f"lane 'gpu' should have 2 cuda device(s), and {cuda} found" in done.stderr


def test_a_process_may_be_given_one_of_the_lanes_devices(project):
    narrowed = {"CUDA_VISIBLE_DEVICES": "1"}
    assert passed(project, "--testgen-lane", "gpu", cuda=2, env=narrowed) == {"test_any", "test_cuda"}
    assert run(project, "--testgen-lane", "gpu", cuda=2, env={"CUDA_VISIBLE_DEVICES": ""}).returncode == 4


def test_a_remote_device_is_not_demanded(project):
    assert run(project, "--testgen-lane", "farm").returncode == 0


def test_a_mistyped_guard_fails_its_test_in_the_gpu_lane(repo):
    tests = """
        import pytest

        @pytest.mark.requires_gpu("cdua")
        def test_kind(): pass

        @pytest.mark.requires_cuda(devices=2)
        def test_keyword(): pass
    """
    found = outcomes(generate(repo, "", {"test_a.py": tests}), "-m", "gpu")
    assert "requires_gpu takes a kind (gpu, cuda," in found["test_kind"]
    assert found["test_keyword"].startswith("failed")


def test_a_guard_from_a_folders_conftest_selects_under_the_projects_own_mark(repo):
    conftest = """
        def pytest_collection_modifyitems(items):
            for item in items:
                item.add_marker("requires_cuda")
    """
    generate(repo, 'conftest.gpu-mark = "nvidia"', {"deep/conftest.py": conftest, "deep/test_a.py": "def test_a(): 0"})
    assert outcomes(repo, "-m", "nvidia") == {"test_a": "skipped: needs a cuda device"}


def test_a_guard_that_the_root_conftest_adds_selects_too(repo):
    hook = "def pytest_collection_modifyitems(items):\n    items[0].add_marker('requires_cuda')\n"
    generate(repo, "", {"conftest.py": hook, "test_a.py": "def test_a(): pass\ndef test_b(): pass"})
    assert passed(repo, "-m", "gpu", cuda=1) == {"test_a"}


def test_a_project_can_keep_guards_of_its_own(repo):
    configuration = 'conftest = { guards = false, markers.requires_gpu = "ours" }\nlanes.gpu.gpus = 1'
    generate(repo, configuration, {"test_a.py": "import pytest\n@pytest.mark.requires_gpu\ndef test_a(): pass"})
    assert passed(repo, "--testgen-lane", "gpu", cuda=1) == {"test_a"}


def test_the_projects_probe_answers_first(repo):
    probe = "def count(kind):\n    return 1 if kind == 'rocm' else None"
    generate(repo, 'conftest.probe = "ci/devices.py:count"', {"test_a.py": TESTS, "ci/devices.py": probe})
    assert passed(repo, "-m", "gpu") == {"test_any", "test_kind[rocm]"}
