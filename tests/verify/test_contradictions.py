import json

import pytest

from generated_project import command
from testgen.model import Device
from testgen.records.runs import Ending, RecordedCase, Run
from testgen.records.storage import write_record

TESTS = """
    import pytest
    def test_plain(): pass
    def test_uses_gpu():
        import torch
        torch.ones(1).cuda()
    @pytest.mark.gpu
    def test_marked(): pass
"""
LANES = "lanes.cpu = { select = 'not gpu' }\nlanes.gpu = { gpus = 1 }"
EXPECTED = {"test_plain": "passed", "test_uses_gpu": "failed"}


def findings(repo, on_cpu, on_gpu=None):
    def run(lane, outcomes, devices=()):
        cases = tuple(RecordedCase(f"test_a.py::{name}", Ending(outcome)) for name, outcome in outcomes.items())
        return Run(lane=lane, devices=devices, cases=cases)

    repo.write({"pytest.ini": "", "testgen.toml": LANES, "test_a.py": TESTS})
    on_gpu = dict.fromkeys([*EXPECTED, "test_marked"], "passed") | (on_gpu or {})
    write_record(repo.root / "all.record", [run("cpu", EXPECTED | on_cpu), run("gpu", on_gpu, (Device("cuda"),))])
    report = json.loads(command(repo, "verify", "--format=json", "--record", "all.record")[1])
    return {(entry["kind"], entry["id"].partition("::")[2]) for entry in report["findings"]}


@pytest.mark.parametrize(
    ("on_cpu", "found"),
    [
        ({}, set()),
        ({"test_uses_gpu": "passed"}, {("verdict-contradicted", "test_uses_gpu")}),
        ({"test_marked": "passed"}, {("verdict-contradicted", "test_marked")}),
        ({"test_plain": "failed"}, {("verdict-contradicted", "test_plain")}),
        ({"test_plain": "skipped"}, {("unforeseen-skip", "test_plain")}),
    ],
)
def test_a_run_is_held_against_the_verdicts(repo, on_cpu, found):
    assert findings(repo, on_cpu) == found


def test_a_test_that_every_job_skipped_or_never_reached(repo):
    found = findings(repo, {"test_plain": "skipped"}, {"test_plain": "skipped", "test_marked": "not run"})
    assert found >= {("always-skipped", "test_plain"), ("ran-nowhere", "test_marked")}
