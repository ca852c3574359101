"""How often a test's body is evaluated. `sharing.md` checks that no verdict suffers from it."""

from collections import Counter

import pytest

from testgen.analysis.assessment import Assessor
from testgen.collect.discovery import discover
from testgen.config.settings import load_settings
from testgen.devices import evaluations, uses
from testgen.model import Device, Need, Outcome, World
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
    runs, run_case = [], evaluations.run_case
    monkeypatch.setattr(evaluations, "run_case", lambda *args: runs.append(args) or run_case(*args))

    def assess(source, **files):
        repo.write(files)
        repo.write({"pytest.ini": "", "conftest.py": CONFTEST, "test_it.py": f"import os, pytest\n{source}"})
        settings = load_settings(repo.root)
        project = Project(settings)
        [candidate] = discover(settings, project.files, ["."])
        [test] = Assessor(tuple(LANES), True, project)(candidate).file.tests
        return test.cases, len(runs)

    return assess


def test_a_grid_of_data_is_evaluated_once_for_all_worlds(assess):
    cases, count = assess("@pytest.mark.parametrize('n', range(50))\ndef test_it(n, size):\n    assert n * size")
    assert (len(cases), count) == (50, 1)


def test_a_test_is_evaluated_once_for_each_answer_that_it_gets(assess):
    [case], count = assess("def test_it(size):\n    if os.getenv('MODE') == 'a':\n        pytest.skip()")
    assert [case.behaviours[world].outcome is Outcome.SKIPS for world in LANES] == [False, False, True, False]
    assert count == 3


def test_a_module_that_differs_elsewhere_costs_its_tests_nothing(assess):
    _, count = assess("MODE = os.getenv('MODE')\nLIMIT = [4]\ndef test_it(size):\n    assert size < LIMIT[0]")
    assert count == 1


@pytest.mark.parametrize("size", [10, 2000])
def test_a_grid_is_evaluated_once_for_each_answer_that_its_cases_give(assess, size):
    marks = f"@pytest.mark.parametrize('n', range({size}))\n@pytest.mark.parametrize('name', ['ab', 'b', 'c'])\n"
    cases, count = assess(marks + "def test_it(n, name):\n    if n % 2 and 'b' in name:\n        pytest.skip()")
    outcomes = Counter(case.behaviours[World()].outcome for case in cases)
    assert (outcomes, count) == ({Outcome.SKIPS: size, Outcome.RUNS: 2 * size}, 2)


SETTINGS = """
import os

_MODE = os.getenv("MODE")
_IS_SET = _MODE is not None

def mode():
    return _MODE

def is_set():
    return _IS_SET
"""


@pytest.mark.parametrize(
    ("condition", "skips", "expected"),
    [
        ("lib.is_set()", [False, False, True, True], 2),
        ("lib.mode() == 'b'", [False, False, False, True], 3),
        ("lib._MODE == 'b'", [False, False, False, True], 3),
        ("vars(lib)['_MODE'] == 'b'", [False, False, False, True], 3),
        ("lib.is_set() and os.environ['MODE'] == 'b'", [False, False, False, True], 3),
    ],
)
def test_lanes_are_one_if_no_setting_that_is_read_differs(assess, condition, skips, expected):
    source = f"import lib\ndef test_it():\n    if {condition}:\n        pytest.skip()"
    [case], count = assess(source, **{"lib/__init__.py": SETTINGS})
    assert [case.behaviours[world].outcome is Outcome.SKIPS for world in LANES] == skips
    assert count == expected


def test_a_test_with_no_sign_is_quiet_however_long_it_would_run(assess):
    [case], _ = assess("def spin(n):\n    return [spin(n + each) for each in range(9)]\ndef test_it():\n    spin(0)")
    assert case.need is Need.NONE


def test_lanes_that_were_one_for_an_earlier_file_part_when_another_setting_is_read(repo):
    source = "import lib, pytest\ndef test_it():\n    if {}:\n        pytest.skip()"
    repo.write({"test_a.py": source.format("lib.is_set()"), "test_b.py": source.format("lib.mode() == 'b'")})
    settings = load_settings(repo.write({"pytest.ini": "", "lib/__init__.py": SETTINGS}).root)
    project = Project(settings)
    assessor = Assessor(tuple(LANES), True, project)
    _, last = [assessor(each).file for each in discover(settings, project.files, ["."])]
    [case] = last.tests[0].cases
    assert [case.behaviours[world].outcome is Outcome.SKIPS for world in LANES] == [False, False, False, True]


@pytest.mark.parametrize(("setting", "skips", "expected"), [("lib.is_set()", True, 2), ("lib.mode() == 'a'", False, 3)])
def test_a_lane_with_a_gpu_stands_for_another_only_if_what_it_reads_there_is_the_same(
    repo, monkeypatch, setting, skips, expected
):
    runs, run_case = [], evaluations.run_case
    monkeypatch.setattr(evaluations, "run_case", lambda *args: runs.append(args) or run_case(*args))
    condition = f"torch.cuda.is_available() and {setting}"
    source = f"import lib, pytest, torch\ndef test_it():\n    if {condition}:\n        pytest.skip()"
    settings = load_settings(repo.write({"pytest.ini": "", "lib/__init__.py": SETTINGS, "test_it.py": source}).root)
    project = Project(settings)
    [candidate] = discover(settings, project.files, ["."])
    worlds = LANES[2], LANES[3]._replace(devices=(Device("cuda", 1),))
    [case] = Assessor(worlds, True, project)(candidate).file.tests[0].cases
    assert (case.behaviours[worlds[1]].outcome is Outcome.SKIPS, len(runs)) == (skips, expected)


def test_the_rest_of_a_test_holds_for_the_cases_whose_skips_were_decided_without_it(assess, monkeypatch):
    reached, use = [], uses.use
    monkeypatch.setattr(uses, "use", lambda *args, **options: reached.append(1) or use(*args, **options))
    cases, _ = assess(
        "import torch\n@pytest.mark.parametrize('sizes', [[1], [2], [3], [4], [5], [6]])\ndef test_it(sizes):\n"
        "    if sizes[0] % 2:\n        pytest.skip()\n"
        "    if torch.anything():\n        pytest.skip()\n"
        "    torch.ones(1).cuda()\n"
    )
    on_none, on_one = ([case.behaviours[world].outcome for case in cases] for world in LANES[:2])
    assert on_none == [Outcome.SKIPS, Outcome.FAILS] * 3
    assert on_one == [Outcome.SKIPS, Outcome.UNKNOWN] * 3
    assert len(reached) == 2  # once with a GPU, and once without
