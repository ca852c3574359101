import pytest

from generated_project import command, copy_example, outcomes
from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection, Status
from testgen.config.settings import load_settings

TESTS = ["test_reduce_sum", "test_reduce_min", "test_reduce_max", "test_empty", "test_fit0", "test_fit1"]
DISTRIBUTED = "test_each_device_gets_a_part"
NO_TRAINING, NO_OPERATION = "the lite backend cannot train", "the lite backend lacks this operation"
SKIPS = {
    "backend-eager": {DISTRIBUTED: "needs several devices"},
    "backend-graph": {DISTRIBUTED: "needs several devices", "test_empty": "a graph needs a static shape"},
    "backend-lite": {
        **dict.fromkeys([DISTRIBUTED, "test_fit0", "test_fit1"], NO_TRAINING),
        **dict.fromkeys(["test_reduce_min", "test_reduce_max"], NO_OPERATION),
    },
    "distributed": {},
}


@pytest.fixture
def example(repo):
    return copy_example(repo, "keras_style")


def selected_in(lane):
    return [DISTRIBUTED] if lane == "distributed" else [*TESTS, DISTRIBUTED]


@pytest.mark.parametrize("lane", SKIPS)
def test_each_lane_skips_what_its_backend_cannot_do(example, lane):
    (step,) = load_settings(example.root).lane(lane).steps
    skipped = {name: f"skipped: {reason}" for name, reason in SKIPS[lane].items()}
    found = outcomes(example, "--testgen-lane", lane, env=dict(step.env), cwd="layerkit")
    assert found == dict.fromkeys(selected_in(lane), "passed") | skipped


@pytest.mark.parametrize("lane", SKIPS)
def test_the_analysis_foresees_each_skip(example, lane):
    settings = load_settings(example.root)
    selection = Selection(settings, settings.lane(lane).steps[0])
    tests = analyse(settings, worlds=[selection.step.world]).tests
    statuses = {test.id.rpartition("::")[2]: selection.verdict(test, test.cases[0]).status for test in tests}
    assert statuses == {
        **dict.fromkeys(TESTS, Status.DESELECTED),
        **dict.fromkeys(selected_in(lane), Status.RUNS),
        **dict.fromkeys(SKIPS[lane], Status.SKIPS),
    }


def test_lint_and_verify_find_nothing(example):
    status, out, _ = command(example, "lint", "--strict")
    assert status == 0, out
    verified = command(example, "verify", "--lane", "backend-lite", "--lane", "distributed")
    assert verified[:2] == (0, "14 collected, 14 confirmed, 0 unknown: no contradiction\n")
