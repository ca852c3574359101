import json

import pytest

from testgen.cli.main import main

LANES = """
[lanes.cpu]
paths = ["tests"]
select = "not gpu and not manual"

[lanes.gpu]
paths = ["tests"]
select = "gpu"
devices = [{ kind = "cuda" }]
"""
FILES = {
    "pytest.ini": "[pytest]\ntestpaths = tests",
    "tests/test_a.py": """
        import os
        import pytest
        import torch
        import vendor

        @pytest.mark.gpu
        @pytest.mark.skipif(torch.cuda.device_count() < 2, reason="two devices")
        class TestPair:
            def test_copy(self):
                torch.ones(1, device="cuda:1")

            def test_sum(self):
                torch.ones(1, device="cuda:1").sum()

        @pytest.mark.manual
        def test_manual():
            assert 1

        @pytest.mark.skipif(not os.getenv("LICENCE"), reason="Needs a licence")
        def test_licensed():
            assert 1

        @pytest.mark.skipif(not vendor.has_feature(), reason="needs the feature")
        def test_feature():
            assert 1

        @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
        def test_stranded():
            torch.ones(1, device="cuda")
    """,
    "extra/deep/test_b.py": "def test_extra():\n    assert 1",
}
ABSENT = {"test_copy", "test_sum", "test_manual", "test_licensed", "test_extra"}


@pytest.fixture
def run(repo, capsys, monkeypatch):
    def run(*args, settings=LANES):
        monkeypatch.chdir(repo.write({**FILES, "testgen.toml": settings}).root)
        main(args)
        return "".join(capsys.readouterr())

    return run


def messages(output):
    findings = json.loads(output)["findings"]
    return {f["test"].rpartition("::")[2]: f["message"] for f in findings if f["rule"] == "test-never-runs"}


def test_each_lane_gives_its_reason(run):
    found = messages(run("lint", "--format", "json"))
    assert set(found) == ABSENT
    assert "lane 'cpu': skips (Needs a licence); lane 'gpu': deselected by -m 'gpu'" in found["test_licensed"]
    assert "lanes 'cpu', 'gpu': outside its paths" in found["test_extra"]


def test_missing_hardware_is_one_entry(run):
    assert "tests/: warning[test-never-runs] 2 tests: no lane has 2 cuda devices" in run("lint")


@pytest.mark.parametrize(
    ("setting", "excused"),
    [
        ("devices = ['CUDA']", {"test_copy", "test_sum"}),
        ("devices = ['rocm']", set()),
        ("paths = ['extra', 'tests/test_a.py::TestPair::test_sum']", {"test_extra", "test_sum"}),
        ("select = 'manual'", {"test_manual"}),
        ("reasons = ['needs a licence']", {"test_licensed"}),
    ],
)
def test_a_deliberate_absence_is_silent_and_counted(run, setting, excused):
    settings = f"never-runs.{setting}\n{LANES}"
    assert set(messages(run("lint", "--format", "json", settings=settings))) == ABSENT - excused
    assert f"Run in no lane: 6 ({len(excused)} on purpose)" in run("lanes", settings=settings)


def test_a_probe_is_undecided_until_a_fact_answers_it(run):
    (cpu, _) = json.loads(run("lanes", "--format", "json"))["lanes"]
    assert (cpu["run"], cpu["undecided"]) == (0, 1)
    (fact,) = cpu["facts"]
    assert fact in run("lanes")
    assert fact in run("explain", "tests/test_a.py::test_feature")
    assert "test_feature" in messages(run("lint", "--format", "json", settings=f'facts."{fact}" = false\n{LANES}'))


def test_assumed_lanes_say_nothing(run):
    assert messages(run("lint", "--format", "json", settings="")) == {}


@pytest.mark.parametrize("command", ["lint", "lanes"])
@pytest.mark.parametrize("key", ["paths", "ignore"])
def test_a_node_id_that_matches_nothing_is_an_error(run, command, key):
    output = run(command, settings=f"lanes.a.{key} = ['tests/test_a.py::test_manul']")
    assert "matches nothing; did you mean 'tests/test_a.py::test_manual'?" in output
