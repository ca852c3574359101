"""Cases beyond those on the rules' pages."""

import pytest

SILENT = {
    "import-behind-a-module-skip": """
        if not torch.cuda.is_available():
            pytest.skip("needs CUDA", allow_module_level=True)
        ONES = torch.ones(1, device="cuda")
        def test_a(): pass
    """,
    "import-names-a-device": 'DEVICE = torch.device("cuda")\ndef test_a(): pass',
    "loop-over-other-strings": 'def test_a():\n    for dtype in ["int8", "float32"]:\n        assert dtype',
    "mark-on-a-mixin": """
        class Checks:
            @pytest.mark.skip
            def test_a(self): pass
        class TestA(Checks): pass
    """,
    "ids-from-a-dict": '@pytest.mark.parametrize("x", {"a": 1, "b": 2})\ndef test_a(x): pass',
    "random-values-with-fixed-ids": """
        import random
        @pytest.mark.parametrize("x", [random.random()], ids=["any"])
        def test_a(x): pass
    """,
    "random-arrays-are-named-by-position": """
        import numpy as np
        @pytest.mark.parametrize("x", [torch.rand(3) > 0.5, np.random.rand(3) * 2, np.random.randint(9, size=3)])
        def test_a(x): pass
    """,
    "data-read-back-from-a-temporary-file": """
        import os, tempfile
        path = os.path.join(tempfile.mkdtemp(), "data")
        @pytest.mark.parametrize("x", [open(path).read()])
        def test_a(x): pass
    """,
    "one-name-in-two-branches": """
        import sys
        if sys.platform == "win32":
            def test_a(): pass
        else:
            def test_a(): pass
    """,
    "override": "class TestA:\n    def test_a(self): pass\nclass TestB(TestA):\n    def test_a(self): pass",
    "rebound-to-a-wrapper": "def test_a(): pass\ntest_a = pytest.mark.filterwarnings('error')(test_a)",
    "breakpoint-that-nothing-reaches": "def debug():\n    breakpoint()\ndef test_a(): pass",
    "underscore-helper-that-is-called": "def _test_a(x): pass\ndef test_a():\n    _test_a(1)",
}


@pytest.mark.parametrize("source", SILENT.values(), ids=SILENT)
def test_silent(project, source):
    assert project.module(source).found("--select", "default,disabled-test") == []


def test_a_file_that_does_not_parse_is_placed_and_the_rest_is_analysed(project):
    project.write({"test_broken.py": "x = 1\ny = (1 2 3) +\n"}).module("def test_a():\n    torch.ones(1).cuda()")
    unmarked, broken = project.report()["findings"]
    assert unmarked["test"] == "test_a.py::test_a"
    assert (broken["rule"], broken["path"], broken["line"], broken["test"]) == (
        "file-not-analysed",
        "test_broken.py",
        2,
        None,
    )


def test_a_conftests_use_at_import_is_reported_once(project):
    project.write({"conftest.py": "import torch\n\nONES = torch.ones(1).cuda()\n"})
    project.write(dict.fromkeys(("test_a.py", "test_b.py"), "def test_a(): pass\n"))
    assert project.found() == ["gpu-use-at-import conftest.py"]


@pytest.mark.parametrize(
    ("arguments", "is_unstable"),
    [
        ("[1, object()], ids=repr", True),
        ("[build], ids=str", True),
        ("[build], ids=[f'{build}']", True),
        ("[build], ids=lambda function: function.__name__", False),
        ("[build, object()]", False),
        ("[1, int], ids=str", False),
    ],
)
def test_ids_that_hold_an_address(project, arguments, is_unstable):
    project.module(f"def build(): pass\n@pytest.mark.parametrize('value', {arguments})\ndef test_a(value): pass\n")
    assert project.found() == ["unstable-test-id test_a"] * is_unstable


def test_a_hook_finds_a_parameter_s_id_among_the_keywords(project):
    hook = "import pytest\ndef pytest_itemcollected(item):\n    if 'big' in item.keywords: item.add_marker('skip')"
    project.write({"conftest.py": hook, "testgen.toml": "lanes.all.select = 'not skip'"})
    project.write({"test_a.py": "import pytest\n@pytest.mark.parametrize('n', ['big', 'bigger'])\ndef test_a(n): pass"})
    assert project.testgen("collect", "--lane", "all").out.split() == ["test_a.py::test_a[bigger]"]
    assert "1 passed, 1 skipped" in project.repo.pytest().stdout


PRODUCT_WITH_A_SET = """
import compiled

KINDS = {"a", "b", "c"}

class Shape(compiled.Base):
    def __init__(self, kind):
        self.known = [each for each in KINDS if each == kind]

    def label(self):
        return f"shape[{self.size}]" if f"{self.size}" == "3" else compiled.label()

def kinds():
    return [*KINDS]
"""


@pytest.mark.parametrize(
    ("values", "is_unstable"),
    [
        ("lib.kinds()", True),
        ("[kind for kind in 'ab' if isinstance(lib.Shape(kind), lib.Shape)]", False),
        ("[lib.Shape('a').label(), 1]", False),
    ],
)
def test_only_what_reaches_the_parameters_makes_them_unstable(project, values, is_unstable):
    test = f"import pytest, lib\n@pytest.mark.parametrize('x', {values})\ndef test_a(x): pass\n"
    project.write({"lib/__init__.py": PRODUCT_WITH_A_SET, "test_a.py": test})
    assert project.found() == ["unstable-test-id test_a"] * is_unstable
