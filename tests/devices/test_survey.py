"""How often a test's body is evaluated. `sharing.md` checks that no verdict suffers from it."""

import pytest

from testgen.analysis.assessment import Assessor
from testgen.collect.discovery import discover
from testgen.config.settings import load_settings
from testgen.devices import survey
from testgen.model import Device, Outcome, World
from testgen.project.sources import Project

CONFTEST = """
import pytest, torch

DEVICES = ["cpu", *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]

@pytest.fixture
def size():
    return 3

def pytest_collection_modifyitems(items):
    for number, item in enumerate(items):
        item.add_marker(pytest.mark.group(number))
"""
LANES = [World(), World(devices=(Device("cuda", 1),)), World(env=(("MODE", "a"),)), World(env=(("MODE", "b"),))]


@pytest.fixture
def assess(repo, monkeypatch):
    """Gives the one test's cases, and how many evaluations they took."""
    runs, run_case = [], survey.run_case
    monkeypatch.setattr(survey, "run_case", lambda *args: runs.append(args) or run_case(*args))

    def assess(source):
        repo.write({"pytest.ini": "", "conftest.py": CONFTEST, "test_it.py": f"import os, pytest\n{source}"})
        settings = load_settings(repo.root)
        project = Project(settings)
        [candidate] = discover(settings, project.files, ["."])
        [test] = Assessor(tuple(LANES), True, project)(candidate).file.tests
        return test.cases, len(runs)

    return assess


def test_a_grid_of_data_is_evaluated_once_for_all_worlds(assess):
    cases, evaluations = assess("@pytest.mark.parametrize('n', range(50))\ndef test_it(n, size):\n    assert n * size")
    assert (len(cases), evaluations) == (50, 1)


def test_a_test_is_evaluated_once_for_each_answer_that_it_gets(assess):
    [case], evaluations = assess("def test_it(size):\n    if os.getenv('MODE') == 'a':\n        pytest.skip()")
    assert [case.behaviours[world].outcome is Outcome.SKIPS for world in LANES] == [False, False, True, False]
    assert evaluations == 3


def test_a_module_that_differs_elsewhere_costs_its_tests_nothing(assess):
    _, evaluations = assess("MODE = os.getenv('MODE')\nLIMIT = [4]\ndef test_it(size):\n    assert size < LIMIT[0]")
    assert evaluations == 1
