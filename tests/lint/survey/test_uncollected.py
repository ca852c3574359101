"""Real pytest judges: a test is reported if and only if its failing body is never run."""

import pytest

FAIL = "assert False"
FACTORY = """
import functools, unittest, pytest

def wrapping(count=1):
    def decorate(test):
        @functools.wraps(test)
        def guarded(*args):
            return test(*args)
        return guarded
    return decorate

def marking(reason=None):
    return pytest.mark.skipif(False, reason="never")

def either_way(test=None, count=1):
    def decorate(test):
        return test
    return decorate(test) if callable(test) else decorate

def plain(test):
    def guarded(self):
        return run(test, self)
    return guarded

def run(test, self):
    return test(self)
"""


def case(decorator="", prefix="def"):
    return (
        f"import unittest, guards\nclass TestA(unittest.TestCase):\n    {decorator}\n    {prefix} test_a(self): {FAIL}"
    )


LOST = {
    "file": {"tests/tests_a.py": f"def test_a(): {FAIL}"},
    "file-in-a-folder-of-its-own": {"tests/new/a_tests.py": case()},
    "conftest": {"tests/conftest.py": f"def test_a(): {FAIL}"},
    "nested": f"def test_a():\n    def test_b(): {FAIL}",
    "nested-method": f"class TestA:\n    def test_a(self):\n        def test_b(self): {FAIL}",
    "constructor": f"class TestA:\n    def __init__(self): pass\n    def test_a(self): {FAIL}",
    "inherited-constructor": f"class A:\n    def __init__(self): pass\nclass TestA(A):\n    def test_a(self): {FAIL}",
    "dataclass": f"import dataclasses\n@dataclasses.dataclass\nclass TestA:\n    def test_a(self): {FAIL}",
    "class-name": f"class ModelTests:\n    def test_a(self): {FAIL}\ndef test_b(): pass",
    "factory": case("@guards.wrapping"),
    "factory-of-marks": case("@guards.marking"),
    "coroutine": case(prefix="async def"),
}
RUN = {
    "imported-file": {"tests/base.py": f"def test_a(): {FAIL}", "tests/test_a.py": "from base import *"},
    "named-file": {
        "tests/check_a.py": f"def test_a(): {FAIL}",
        "pytest.ini": "[pytest]\npython_files = check_* test_*",
    },
    "called": f"def test_a():\n    def test_b(): {FAIL}\n    test_b()",
    "called-by-a-decorator": f"def now(f): f()\ndef test_a():\n    @now\n    def test_b(): {FAIL}",
    "mixin": f"class Checks:\n    def test_a(self): {FAIL}\nclass TestA(Checks): pass",
    "mixin-elsewhere": {
        "tests/test_a.py": f"class Checks:\n    def test_a(self): {FAIL}",
        "tests/test_b.py": "import test_a\nclass TestA(test_a.Checks): pass",
    },
    "opted-in": f"class Checks:\n    __test__ = True\n    def test_a(self): {FAIL}",
    "unittest-constructor": case().replace("TestA", "A") + "\n    def __init__(self, name): super().__init__(name)",
    "factory": case("@guards.wrapping()"),
    "either-way": case("@guards.either_way"),
    "decorator": case("@guards.plain"),
    "coroutine": case(prefix="async def").replace("TestCase", "IsolatedAsyncioTestCase"),
}


def write(project, files):
    project.write({"tests/test_fine.py": "def test_fine(): pass", "tests/guards.py": FACTORY})
    return project.write(files if isinstance(files, dict) else {"tests/test_a.py": files})


def in_folders(examples):
    """All in one project, so that pytest starts once."""
    for number, files in enumerate(examples.values()):
        for name, source in (files if isinstance(files, dict) else {"tests/test_a.py": files}).items():
            yield name.replace("tests/", f"tests/n{number}/"), source


@pytest.mark.parametrize("files", LOST.values(), ids=LOST)
def test_a_lost_test_is_reported(project, files):
    assert len(write(project, files).found("--select", "uncollected-test")) == 1


@pytest.mark.parametrize("files", RUN.values(), ids=RUN)
def test_a_test_that_runs_is_not(project, files):
    assert write(project, files).found("--select", "uncollected-test") == []
    assert "1 failed" in project.repo.pytest("-q", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).stdout


def test_pytest_runs_none_of_the_lost_tests(project):
    options = "--import-mode=importlib", "-o", "pythonpath=tests"
    done = write(project, dict(in_folders(LOST))).repo.pytest(*options, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "files",
    [
        {"tests/_off.py": f"def test_a(): {FAIL}"},
        {
            "tests/ranks.py": f"def test_a(): {FAIL}",
            ".github/workflows/ci.yml": "run: torchrun -m pytest tests/ranks.py",
        },
        {"tests/script.py": f"def test_a(): {FAIL}\nif __name__ == '__main__':\n    test_a()"},
        {"tests/old.py": f"def test_a(): {FAIL}", "conftest.py": "collect_ignore = ['tests/old.py']"},
        {"lib/stats.py": "def test_normality(): pass"},
        "import lightning\nclass TestModel(lightning.LightningModule):\n    def test_step(self): pass",
    ],
)
def test_what_is_left_out_on_purpose_is_not_reported(project, files):
    assert write(project, files).found("--select", "uncollected-test") == []


def test_an_edit_to_the_factory_is_seen(project):
    assert write(project, case("@guards.wrapping")).found() == ["uncollected-test TestA::test_a"]
    assert project.write({"tests/guards.py": "def wrapping(test): return test"}).found() == []
