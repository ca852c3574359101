"""The analysed side is written out here, so that each kind of disagreement can be made to happen."""

import sys
import textwrap

import pytest

from generated_project import quick_pytest
from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Step
from testgen.config.settings import load_settings
from testgen.model import Behaviour, Case, Mark, Test, TestFile, World
from testgen.verify.collection import collect
from testgen.verify.static_view import compare

WORLD = World()
FILES = {
    "pytest.ini": "[pytest]\naddopts = -x -m 'not gpu' --doctest-modules",
    "conftest.py": """
        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if item.name != "test_dropped"]
    """,
    "test_a.py": """
        '''
        >>> 1
        1
        '''
        import pytest

        @pytest.mark.gpu
        @pytest.mark.parametrize("n", [1, 2])
        def test_cases(n): pass

        def test_dropped(): pass
    """,
    "test_0_broken.py": "import absent",
    "test_optional.py": "import pytest\npytest.importorskip('absent')",
}
CASES = "test_a.py::test_cases"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    root = tmp_path_factory.mktemp("repo")
    for name, text in FILES.items():
        (root / name).write_text(textwrap.dedent(text))
    settings = load_settings(root, env=quick_pytest())
    return collect(settings, sys.executable, Selection(settings, Step("all", world=settings.base)))


def claim(test_id, *suffixes, marks=("gpu",), open_marks=False, **fields):
    behaviours = {WORLD: Behaviour(tuple(map(Mark, marks)), open_marks=open_marks)}
    cases = [Case(None if suffix is None else test_id + suffix, behaviours) for suffix in suffixes or [""]]
    return Test(test_id, 1, tuple(cases), **fields)


def differences(real, *tests, complete=True, ignored=()):
    found = compare([TestFile("test_a.py", tests, complete)], WORLD, real, ignored).found
    return {(entry.kind, entry.id.partition("::")[2]) for entry in found if not entry.kind.startswith("not-")}


def test_agreement_covers_deselected_cases_and_counts_a_doctest_as_unknown(real):
    result = compare([TestFile("test_a.py", (claim(CASES, "[1]", "[2]"),))], WORLD, real)
    assert (result.confirmed, result.unknown) == (2, 1)
    assert [(entry.kind, entry.id, entry.error) for entry in result.found] == [
        ("not-collected", "test_0_broken.py", True),
        ("not-compared", "test_optional.py", False),
    ]
    assert result.found[0].message.endswith("ModuleNotFoundError: No module named 'absent'")


def test_missed_and_invented_ids(real):
    assert differences(real, claim(CASES, "[1]", "[3]"), claim("test_a.py::test_other", None)) == {
        ("missed", "test_cases[2]"),
        ("invented", "test_cases[3]"),
        ("invented", "test_other"),
    }


@pytest.mark.parametrize(
    "test",
    [
        claim(CASES, "[1]", None),
        claim(CASES, "[1]", complete=False),
        claim(CASES, "[7]", "[8]", stable=False),
        claim(CASES, "[1]", "[2]", marks=(), open_marks=True),
    ],
)
def test_what_the_analysis_left_open_is_no_contradiction(real, test):
    assert differences(real, test) == set()


def test_an_unlisted_file_hides_missed_tests_but_not_invented_ones(real):
    tests = claim("test_a.py", None), claim("test_a.py::test_other")
    assert differences(real, *tests, complete=False) == {("invented", "test_other")}


def test_a_test_that_a_hook_drops_may_be_listed_and_so_may_those_of_a_skipped_file(real):
    tests = claim("test_a.py::test_dropped", marks=()), claim("test_optional.py::test_a")
    assert differences(real, claim(CASES, "[1]", "[2]"), *tests) == set()


def test_marks_differ_both_ways(real):
    test = claim(CASES, "[1]", marks=["slow"], complete=False)
    found = compare([TestFile("test_a.py", (test,))], WORLD, real).found
    assert found[-1][:3] == ("marks-differ", f"{CASES}[1]", "only pytest has gpu; only the analysis has slow")
    assert differences(real, test, ignored=["gpu", "slow"]) == set()
