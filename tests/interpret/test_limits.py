"""Source that would never finish, or would fill memory, if it ran."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from specification import write
from testgen import limits
from testgen.analysis.suite import analyse
from testgen.config.settings import load_settings
from testgen.model import Need

HOSTILE = {
    "recursion": "def f(n): return f(n + 1)\nCASES = f(0)",
    "wide_recursion": "def f(n): return [f(n + 1) for _ in range(3)]\nCASES = f(0)[0] * unknown",
    "loop": "CASES = []\nwhile True: CASES.append(1)",
    "generator": "def f():\n    while True: yield 1\nCASES = f()",
    "range": "CASES = range(10**12)",
    "range_search": "r = range(10**12)\nCASES = [r.count('a'), 'a' in r, 1.5 in r, r.index(None)]",
    "comprehension": "CASES = [n for n in range(10**12)]",
    "text": "CASES = ['x' * 10**10]",
    "padding": "CASES = ['x'.ljust(10**10), f'{1:>9999999999}', '%9999999999d' % 1]",
    "many_texts": "CASES = ['x' * 999_000 + str(n) for n in range(10**5)]",
    "many_lists": "CASES = [[0] * 200_000 for _ in range(10**5)]",
    "doubled_text": "s = 'x'\nfor _ in range(99): s += s\nCASES = [s]",
    "number": "n = 9**9**9\nm = 2\nfor _ in range(99): m *= m\nCASES = [n, m]",
    "product": "import itertools\nCASES = itertools.product(range(1000), repeat=3)",
    "permutations": "import itertools\nCASES = itertools.permutations(range(30))",
    "self_list": "a = []\na.append(a)\nimport copy\nCASES = [repr(a), str(copy.deepcopy(a))]",
    "self_dict": "a = {}\na[1] = a\nimport json\nCASES = [json.dumps(a)]",
    "exponential_tuple": "t = (1,)\nfor _ in range(99): t = (t, t)\nCASES = [unknown[t], unknown + t]",
    "backtracking": "import re\nCASES = [re.match('(a+)+$', 'a' * 99 + 'b').group()]",
    "many_bases": "class A(*range(10**5), unknown): ...\nclass B(A, A): ...\nCASES = B.cases",
    "odd_bases": "class TestA(float('nan'), [1], unknown): ...\nCASES = TestA.cases",
    "odd_members": "Base = type('Base', (), {unknown: 1, **unknown})\nclass TestA(Base): ...\nCASES = unknown",
    "base_cycle": "class A(unknown): ...\nA.__bases__ = (A,)\nCASES = A.cases",
}
TEST = "\nimport pytest\n@pytest.mark.parametrize('x', CASES)\ndef test_a(x): ...\n"
STACKED = "import pytest\n" + "".join(f"@pytest.mark.parametrize('{n}', range(1000))\n" for n in "abc")


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    files = {f"test_{name}.py": source + TEST for name, source in HOSTILE.items()}
    files |= {
        "test_stacked.py": STACKED + "def test_a(a, b, c): ...",
        "test_cycle.py": "from first import CASES" + TEST,
        "first.py": "CASES = [1]\nimport second\nCASES.append(second.NEXT)",
        "second.py": "import first\nNEXT = first.CASES[0] + 1",
    }
    done = subprocess.run(
        [sys.executable, "-m", "testgen", "collect", "--format", "json", "--jobs", "1"],
        cwd=write(tmp_path_factory.mktemp("hostile"), files),
        env={"TESTGEN_DEBUG": "1", "TESTGEN_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))},
        preexec_fn=cap_memory,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return {test["id"].partition(".py")[0]: test for test in json.loads(done.stdout)["tests"]}


@pytest.mark.parametrize("name", [*HOSTILE, "stacked"])
def test_hostile_cases_are_unknown_and_not_lost(collected, name):
    assert None in [case["id"] for case in collected[f"test_{name}"]["cases"]]


def test_an_import_cycle_is_evaluated_as_python_would(collected):
    assert [case["id"][-3:] for case in collected["test_cycle"]["cases"]] == ["[1]", "[2]"]


def test_each_case_has_the_whole_budget_and_stats_show_where_it_ran_out(repo):
    helper = "def spin(n):\n    return [spin(n + 1), spin(n + 2), spin(n + 3), spin(n + 4), spin(n + 5), open]\n"
    repo.write({"pytest.ini": "", "test_a.py": helper + "".join(f"def test_{n}(): spin(0)\n" for n in range(3))})
    cases = [test.cases[0] for test in analyse(load_settings(repo.root)).tests]
    assert [case.need for case in cases] == [Need.UNKNOWN] * 3
    assert all(str(limits.CASE_STEPS) in case.evidence[-1].message for case in cases)
    for _ in ("analysed", "cached"):
        shown = repo.run(sys.executable, "-m", "testgen", "lint", "--stats").stderr
        assert f"{limits.CASE_STEPS}: at 3 lines\n    test_a.py:3\n" in shown
    assert "the whole result was there" in shown


def test_the_manual_has_every_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    assert [each for each in limits.TABLE if f"| {each} | {each.past} | {each.reason} |" not in page] == []
