"""A folded grid must give the records of a whole one. Each row is a way in which its cases could be told apart."""

import re

import pytest

from testgen.analysis.assessment import Assessor
from testgen.collect import grids
from testgen.collect.discovery import discover
from testgen.collect.nodes import Item
from testgen.config.settings import load_settings
from testgen.model import Device, Outcome, World
from testgen.project.sources import Project

WORLDS = (World(), World(devices=(Device("cuda", 1),)), World(env=(("MODE", "a"),)))
IMPORTS = "import os, pytest\n"
GRID = """
@pytest.mark.parametrize("n", [3, 1, pytest.param(4, marks=pytest.mark.slow), 5, 9])
@pytest.mark.parametrize("word, size", [("ab", 1), ("cd", (2, 2)), ("e/f", None), ("gh", 4), ("ab", 1)])
@pytest.mark.parametrize("flag", [True, False])
"""
SKIP = "item.add_marker(pytest.mark.skip)"


def loop(*lines, before="pass", after="pass"):
    body = "".join(f"        {line}\n" for line in lines)
    header = "def pytest_collection_modifyitems(session, config, items):\n"
    return f"{header}    {before}\n    for item in items:\n{body}    {after}\n"


HOOKS = {
    "none": "",
    "by a mark": loop(f"if 'slow' in item.keywords: {SKIP}"),
    "by a keyword of one id": loop(f"if 'False-gh-4-9' in item.keywords: {SKIP}"),
    "by a fragment": loop(f"if 'gh-4' in item.nodeid: {SKIP}"),
    "by a fragment that none has": loop(f"if 'zz' in item.name: {SKIP}"),
    "by a list": loop("for listed in ['zz', '4-5]']:", f"    if listed in item.nodeid: {SKIP}"),
    "by the lack of a fragment": loop(f"if 'True' not in item.name: {SKIP}"),
    "by a whole name": loop(f"if item.name.endswith('9]'): {SKIP}"),
    "by a name that is also searched": loop(f"if 'zz' in item.name or item.name[-2] == '5': {SKIP}"),
    "by a parameter": loop(f"if item.callspec.params['n'] == 5: {SKIP}"),
    "by a counter": loop("count += 1", f"if count % 7 == 0: {SKIP}", before="count = 0"),
    "after a marked case": loop(f"if seen: {SKIP}", "seen = seen or 'slow' in item.keywords", before="seen = False"),
    "the last": loop("item.get_closest_marker('slow')", after=SKIP),
    "by their number": loop(f"if many: {SKIP}", before="many = len(items) > 20"),
    "through the session": loop(f"if many: {SKIP}", before="many = len(session.items) > 20"),
    "by position": "def pytest_collection_modifyitems(items):\n    items[7].add_marker(pytest.mark.skip)\n",
    "as it is collected": f"def pytest_itemcollected(item):\n    if 'gh' in item.name: {SKIP}\n",
    "at set-up": "def pytest_runtest_setup(item):\n    if item.name.endswith('5]'): pytest.skip()\n",
    "at set-up, by a keyword": "def pytest_runtest_setup(item):\n    if 'False-gh-4-9' in item.keywords: pytest.skip()",
}
BODIES = {
    "data": "assert n",
    "one parameter": "if n == 5: pytest.skip()",
    "one behind another": "if n > 3:\n        if word == 'gh':\n            if not flag: pytest.skip()",
    "in a reason": "pytest.skip(f'no {word}')",
    "its name": "if request.node.name.endswith('9]'): pytest.skip()",
}
ON_DEVICES = {
    "an index": "torch.ones(1).to(size)",
    "only with a GPU": "if torch.cuda.is_available() and n == 9: pytest.skip()",
    "only in one lane": "if os.getenv('MODE') == 'a' and word == 'gh': pytest.skip()",
    "a refusal": "assert n != 5 or torch.cuda.is_available()",
    "a guard": "if n == 1 and torch.cuda.device_count() < 2: pytest.skip()",
}
AXES = {
    "a GPU among data": "['a', 'b', 'cuda']",
    "other rows in one lane": "['a', 'c'] if os.getenv('MODE') else ['a', 'b', 'c']",
    "more rows with a GPU": "range(2 + torch.cuda.device_count())",
    "another order in one lane": "['b', 'a'] if os.getenv('MODE') else ['a', 'b']",
    "unknown ids": "['a', 'b', torch.anything(), torch.other()]",
    "unknown rows": "torch.anything()",
    "no rows": "[]",
}


def write(repo, body, conftest="", marks=GRID, more=""):
    source = f"{IMPORTS}{marks}def test_it(n, word, size, flag, request{more}):\n    {body}\n"
    repo.write({"pytest.ini": "[pytest]\nmarkers = slow", "conftest.py": IMPORTS + conftest, "test_it.py": source})


def assessed(repo):
    settings = load_settings(repo.root)
    project = Project(settings)
    [candidate] = discover(settings, project.files, ["."])
    return Assessor(WORLDS, True, project)(candidate).file


def assert_as_if_whole(repo, monkeypatch):
    folded = assessed(repo)
    monkeypatch.setattr(grids, "_MOST_ATTEMPTS", 0)
    assert folded == assessed(repo)


def assert_as_in_pytest(repo):
    output = repo.pytest("-v").stdout
    real = re.findall(r"(?m)^(\S+) (PASSED|SKIPPED)", output)
    [test] = assessed(repo).tests
    outcomes = {Outcome.RUNS: "PASSED", Outcome.SKIPS: "SKIPPED"}
    assert [(case.id, outcomes[case.behaviours[World()].outcome]) for case in test.cases] == real


@pytest.mark.parametrize("hook", HOOKS)
def test_hooks(repo, hook):
    write(repo, "assert n", HOOKS[hook])
    assert_as_in_pytest(repo)


@pytest.mark.parametrize("body", BODIES)
def test_bodies(repo, monkeypatch, body):
    write(repo, BODIES[body])
    assert_as_in_pytest(repo)
    assert_as_if_whole(repo, monkeypatch)


@pytest.mark.parametrize("body", ON_DEVICES)
def test_bodies_that_differ_between_worlds(repo, monkeypatch, body):
    write(repo, ON_DEVICES[body], marks=f"import torch\n{GRID}")
    assert_as_if_whole(repo, monkeypatch)


@pytest.mark.parametrize("axis", AXES)
def test_axes(repo, monkeypatch, axis):
    marks = f"import torch\n@pytest.mark.parametrize('where', {AXES[axis]}){GRID}"
    write(repo, "torch.ones(n, device=str(where))", marks=marks, more=", where")
    assert_as_if_whole(repo, monkeypatch)


@pytest.mark.parametrize("hook", ["none", "by a fragment that none has", "by a mark"])
def test_cases_that_nothing_tells_apart_are_not_made_one_by_one(repo, monkeypatch, hook):
    made, make = [], Item.__init__
    monkeypatch.setattr(Item, "__init__", lambda *args: made.append(args) or make(*args))
    write(repo, BODIES["data"], HOOKS[hook])

    assert len(assessed(repo).tests[0].cases) == 50
    assert len(made) == 2  # one with the mark, and one without
