"""The configuration and baseline that earlier releases stored still open, whole.

Each folder has the files that its release wrote for the walkthrough's example, with some tables added to the
configuration. Never write them again with a later testgen.
"""

import json
import shutil
from pathlib import Path

import pytest

from generated_project import EXAMPLES, command
from testgen.config.settings import load_settings
from testgen.model import Device


@pytest.fixture
def project(repo):
    shutil.copytree(EXAMPLES / "walkthrough", repo.root, dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parent / "0.1.0", repo.root, dirs_exist_ok=True)
    return repo


def test_the_configuration_describes_the_same_lanes(project):
    settings = load_settings(project.root)
    step = settings.lane("nightly-torch").steps[0]
    assert (step.env, step.world.devices) == ((("BACKEND", "torch"),), (Device("cuda", 2),))
    assert settings.lane("copy").steps[0].args == ("--targets", "cuda", "llvm")
    _, out, _ = command(project, "lanes", "--format", "json")
    runs = {lane["name"]: (lane["run"], lane["fail"]) for lane in json.loads(out)["lanes"]}
    assert runs == {"cpu": (4, 1), "gpu": (1, 0), "nightly-jax": (1, 0), "nightly-torch": (1, 0), "copy": (4, 1)}


def test_the_baseline_hides_each_of_its_findings(project):
    status, out, _ = command(project, "lint", "--format", "json")
    report = json.loads(out)
    assert (status, report["findings"], report["summary"]["baselined"]) == (0, [], 3)
