import pytest

from generated_project import command, copy_example, outcomes, passed

CPU = {
    "test_launch[llvm-expected0]",
    "test_source_names_its_target[llvm]",
    "test_source_names_its_target[cuda]",
    "test_only_ci_uses_the_mirror",
    "test_add[llvm]",
    "test_lengths[0-llvm]",
    "test_lengths[4-llvm]",
    "test_pow[llvm -mcpu=native]",
}
GPU = {
    "test_launch[cuda-expected1]",
    "test_add[cuda]",
    "test_add[nvptx]",
    "test_add[target3]",
    "test_lengths[0-cuda]",
    "test_lengths[4-cuda]",
    "test_pow[cuda]",
    "test_two_devices_agree",
}


@pytest.fixture
def example(repo):
    return copy_example(repo, "tvm_style")


def test_a_laptop_runs_the_cpu_cases_and_skips_the_rest(example):
    found = {name: outcome.partition(":")[0] for name, outcome in outcomes(example).items()}
    assert found == {**dict.fromkeys(CPU, "passed"), **dict.fromkeys(GPU, "skipped"), "test_pow[c]": "xfailed"}


def test_the_gpu_lane_runs_the_rest(example):
    assert outcomes(example, "--testgen-lane", "gpu", cuda=2, vulkan=1) == dict.fromkeys(GPU, "passed")


def test_a_kind_brings_its_configured_marks(example):
    assert set(outcomes(example, "-m", "llvm and cuda")) == {"test_add[nvptx]"}


def test_cis_variables_split_the_cpu_lane(example):
    ci = {"CI": "true", "KERNELC_NUM_SHARDS": "2"}
    first, second = (passed(example, "--testgen-lane=cpu", env={**ci, "KERNELC_SHARD_INDEX": n}) for n in "01")
    assert first and second
    assert sorted([*first, *second]) == sorted(CPU)


@pytest.mark.parametrize(("lane", "cases"), [("cpu", {*CPU, "test_pow[c]"}), ("gpu", GPU)])
def test_the_analysis_selects_what_pytest_does(example, lane, cases):
    status, out, _ = command(example, "collect", "--lane", lane)
    assert (status, {line.rpartition("::")[2] for line in out.splitlines()}) == (0, cases)


def test_lint_and_verify_find_nothing(example):
    status, out, _ = command(example, "lint", "--strict")
    assert status == 0, out
    assert command(example, "emit-manifest")[0] == 0
    assert command(example, "verify", "--strict")[:2] == (
        0,
        "17 collected, 17 confirmed, 0 unknown: no contradiction\n",
    )


def test_lint_sees_the_cases_that_no_lane_has_a_device_for(example):
    configuration = example.root / "pyproject.toml"
    configuration.write_text(configuration.read_text().replace(', { kind = "vulkan" }]', "]"))
    out = command(example, "lint")[1]
    assert "test-never-runs" in out
    assert "test_add[target3]" in out
    assert "test_add[cuda]" not in out
