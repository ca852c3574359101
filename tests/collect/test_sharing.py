"""Stages of collection are shared between worlds and files. Each test is a way in which that could go wrong."""

import pytest

from testgen.analysis.assessment import Assessor
from testgen.collect import sharing
from testgen.collect.discovery import discover
from testgen.config.settings import load_settings
from testgen.model import Device, Outcome, World
from testgen.project.sources import Project

WORLDS = (World(), World(devices=(Device("cuda", 1),)), World(env=(("MODE", "a"),)), World(env=(("MODE", "b"),)))
IMPORTS = "import os, pytest, torch\n"
PASSES = "def test_it():\n    assert 1\n"
ONLY_IN_A = [False, False, True, False]


@pytest.fixture
def assess(repo):
    """Gives the tests of all files, which one worker has assessed."""

    def assess(conftest, source=PASSES, others=None):
        files = {"conftest.py": conftest, "test_it.py": source, **(others or {})}
        repo.write({"pytest.ini": "", **{name: IMPORTS + text for name, text in files.items()}})
        settings = load_settings(repo.root)
        project = Project(settings)
        assessor = Assessor(WORLDS, True, project)
        return [test for each in discover(settings, project.files, ["."]) for test in assessor(each).file.tests]

    return assess


def skips(test):
    [case] = test.cases
    return [case.behaviours[world].outcome is Outcome.SKIPS for world in WORLDS]


def skipping_if(condition):
    return f"def test_it(request):\n    if {condition}:\n        pytest.skip()\n"


def for_each_item(statement):
    return f"def pytest_collection_modifyitems(config, items):\n    for item in items:\n        {statement}\n"


def test_a_question_that_changes_nothing_lists_no_file_again(assess, monkeypatch):
    listed, list_tests = [], sharing.list_tests
    monkeypatch.setattr(sharing, "list_tests", lambda *args: listed.append(args) or list_tests(*args))
    conftest = "def pytest_configure():\n    if torch.cuda.is_available():\n        print()\n"
    assess(conftest + for_each_item("item.add_marker(pytest.mark.skipif(os.getenv('MODE') == 'a', reason=''))"))
    assert len(listed) == 1


@pytest.mark.parametrize("hook", ["pytest_configure", "pytest_collection_modifyitems"])
@pytest.mark.parametrize(
    ("write", "read"),
    [
        ("config.mode = {}", "request.config.mode"),
        ("config.state['mode'] = {}", "request.config.state['mode']"),
        ("STATE['mode'] = {}", "conftest.STATE['mode']"),
        ("os.environ['CHOSEN'] = {}", "os.environ['CHOSEN']"),
        ("os.environ['CHOSEN'] = {}", "os.environ.copy()['CHOSEN']"),
    ],
)
def test_what_a_hook_writes_stays_in_its_world(assess, hook, write, read):
    write = write.format("os.getenv('MODE', '')")
    conftest = "STATE = {}\ndef pytest_configure(config):\n    config.state = {}\n"
    conftest += f"    {write}\n" if hook == "pytest_configure" else f"def {hook}(config):\n    {write}\n"
    [test] = assess(conftest, "import conftest\n" + skipping_if(f"{read} == 'a'"))
    assert skips(test) == ONLY_IN_A


@pytest.mark.parametrize("read", ["os.getenv('CHOSEN')", "'CHOSEN' in os.environ", "'CHOSEN' in list(os.environ)"])
def test_a_variable_that_only_one_world_presets(assess, read):
    [test] = assess("if os.getenv('MODE') == 'a':\n    os.environ['CHOSEN'] = '1'\n", skipping_if(read))
    assert skips(test) == ONLY_IN_A


def test_a_fixture_sees_the_presets_of_its_world(assess):
    conftest = "def pytest_configure():\n    os.environ['CHOSEN'] = os.getenv('MODE', '')\n"
    conftest += (
        "@pytest.fixture(autouse=True)\ndef guard():\n    if os.getenv('CHOSEN') == 'a':\n        pytest.skip()\n"
    )
    [test] = assess(conftest)
    assert skips(test) == ONLY_IN_A


@pytest.mark.parametrize(
    "statement",
    [
        "item.add_marker(pytest.mark.skipif(os.getenv('MODE') == 'a', reason=''))",
        "item.add_marker(pytest.mark.skipif(condition=os.getenv('MODE') == 'a', reason=''))",
        "if os.getenv('MODE') == 'a': item.add_marker('skip')",
        "if os.getenv('MODE') == 'a': item.parent.add_marker('skip')",
    ],
)
def test_the_marks_of_a_hook_stay_in_their_world(assess, statement):
    [test] = assess(for_each_item(statement))
    assert skips(test) == ONLY_IN_A


def test_a_fixture_sees_the_marks_of_its_world(assess):
    conftest = for_each_item("item.add_marker(pytest.mark.mode(os.getenv('MODE')))")
    conftest += "@pytest.fixture(autouse=True)\ndef guard(request):\n"
    conftest += "    if request.node.get_closest_marker('mode').args[0] == 'a':\n        pytest.skip()\n"
    [test] = assess(conftest)
    assert skips(test) == ONLY_IN_A


def test_items_that_one_world_drops_stay_in_the_others(assess):
    [test] = assess(
        "def pytest_collection_modifyitems(items):\n    if os.getenv('MODE') == 'a':\n        items[:] = []"
    )
    assert [world not in test.cases[0].behaviours for world in WORLDS] == ONLY_IN_A


def test_an_id_that_one_world_changes_is_known_in_the_others(assess):
    [test] = assess(for_each_item("if os.getenv('MODE') == 'a': item._nodeid = 'other'"))
    assert {case.id: len(case.behaviours) for case in test.cases} == {"test_it.py::test_it": 3, None: 1}


def test_what_a_hook_writes_for_one_file_is_not_seen_by_the_next(assess):
    conftest = "def pytest_configure(config):\n    config.seen = []\n"
    conftest += for_each_item("config.seen.append(1); item.add_marker(pytest.mark.skipif(len(config.seen) > 1))")
    assert [any(skips(test)) for test in assess(conftest, others={"test_other.py": PASSES})] == [False, False]


def test_a_plugin_that_one_file_lists_is_not_seen_by_the_next(assess):
    others = {"skipper.py": for_each_item("item.add_marker('skip')"), "test_other.py": PASSES}
    tests = assess("", "pytest_plugins = ['skipper']\n" + PASSES, others)
    assert [any(skips(test)) for test in tests] == [True, False]


def test_files_in_other_folders_have_their_own_plugins(assess):
    others = {"sub/conftest.py": for_each_item("item.add_marker('skip')"), "sub/test_sub.py": PASSES}
    assert {test.id: any(skips(test)) for test in assess("", others=others)} == {
        "sub/test_sub.py::test_it": True,
        "test_it.py::test_it": False,
    }


def test_a_hook_for_doctests_is_not_run_without_them(assess):
    [test] = assess(for_each_item("if config.getoption('--doctest-modules'): item.add_marker('skip')"))
    assert test.cases[0].behaviours[World()].outcome is Outcome.RUNS


def test_methods_that_are_generated_from_one_function_keep_their_own_marks(assess):
    source = """
import unittest
from parameterized import parameterized

class TestIt(unittest.TestCase):
    @parameterized.expand([(1,), (2,), (3,)])
    def test_it(self, n):
        if n == 3:
            self.skipTest("")

    test_it_0 = pytest.mark.skip(test_it_0)
"""
    assert [any(skips(test)) for test in assess("", source)] == [True, False, True]


@pytest.mark.parametrize("failing", ["== 'a'", "is None"])
def test_marks_that_cannot_be_read_in_one_world_are_read_in_the_others(assess, failing):
    source = f"def check():\n    if os.getenv('MODE') {failing}:\n        raise ValueError\n"
    tests = assess("", source + "@pytest.mark.skipif('check()')\n" + PASSES)
    [case] = [case for test in tests for case in test.cases if case.id]
    assert case.behaviours[WORLDS[-1]].outcome is Outcome.RUNS
