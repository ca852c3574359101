"""On a machine with PyTorch and no GPU, lint reports exactly the cases that real pytest fails."""

import importlib.util
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

SUITE = Path(__file__).parent / "samples" / "torch_suite"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch; a CPU build will do")


def run_pytest(project):
    """Each case's id, and whether it passed, failed or was skipped."""
    done = project.repo.pytest("--junitxml=results.xml", env=NO_GPU)
    assert done.returncode in (0, 1), done.stdout
    outcomes = {}
    for case in ElementTree.parse(project.root / "results.xml").iter("testcase"):
        module, *classes = case.get("classname").split(".")
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        outcomes["::".join([f"{module}.py", *classes, case.get("name")])] = outcome
    return outcomes


def test_lint_predicts_the_failures_and_fix_cures_them(project):
    shutil.copytree(SUITE, project.root, dirs_exist_ok=True)
    before = run_pytest(project)
    failed = {case for case, outcome in before.items() if outcome == "failed"}
    assert min(len(failed), len(before) - len(failed)) > 25

    findings = project.report("--select", "unmarked-gpu-test")["findings"]
    assert {case for finding in findings for case in finding["cases"]} == failed

    status, out, err = project.testgen("lint", "--fix")
    assert status == 0, out + err
    assert run_pytest(project) == {case: "skipped" if case in failed else outcome for case, outcome in before.items()}
