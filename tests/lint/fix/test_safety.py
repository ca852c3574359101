"""What `--fix` declines, and why. Real pytest judges the same kinds in `test_generated_projects.py`."""

import pytest

from testgen.lint.engine import analyse

USE = "torch.ones(1).cuda()"
SKIPIF = "pytest.mark.skipif(not torch.cuda.is_available(), reason='')"
OPTIONAL = "try:\n    import cupy as cp\nexcept ImportError:\n    cp = None\n"
UNGUARDED = f"import pytest, torch\ndef test_a():\n    {USE}\n"
EXAMPLE = f"import torch\nfrom guards import guard\n@guard\ndef test_example():\n    {USE}\n"


def fix(project, files, *args):
    return project.write(files).testgen("lint", "--fix", *args).err


@pytest.mark.parametrize(
    "source",
    [
        "def test_a():\n    import cupy\n    cupy.ones(1)",
        "import sys\nif sys.platform == 'linux':\n    import cupy\ndef test_a():\n    cupy.ones(1)",
        "def test_a():\n    cupy.ones(1)\nimport cupy",
        f"import numpy\n{OPTIONAL}def test_a():\n    (cp or numpy).ones(1)",
    ],
)
def test_a_package_that_may_be_missing_is_not_used_at_import(project, source):
    assert "cannot fix test_a.py::test_a" in fix(project, {"test_a.py": source})
    assert project.read() == source


@pytest.mark.parametrize(
    "body",
    [
        "if cp is not None:\n        cp.ones(1)",
        "if cp is not None and [cp.ones]:\n        cp.ones(1)",
        "if not flags.HAS_CUPY:\n        return\n    cp.ones(1)",
        "if flags.has_cupy():\n        cp.ones(1)",
        "xp = cp or torch\n    xp.ones(1)",
        "try:\n        import cupy as xp\n    except ImportError:\n        xp = torch\n    xp.ones(1)",
    ],
)
def test_a_test_that_passes_without_its_package_gets_no_guard(project, body):
    flags = "try:\n    import cupy\n    HAS_CUPY = True\nexcept ImportError:\n    HAS_CUPY = False\n"
    files = {"flags.py": f"{flags}def has_cupy(): return HAS_CUPY"}
    files["test_a.py"] = f"import torch, flags\n{OPTIONAL}def test_a():\n    {body}\n"
    assert "it may pass without a GPU where an optional package is missing" in fix(project, files)


def test_a_mark_for_which_a_hook_wants_a_package_is_not_added(project):
    hook = (
        "import pytest\ndef pytest_runtest_setup(item):\n    if 'gpu' in item.keywords: pytest.importorskip('triton')"
    )
    assert "where triton is missing" in fix(
        project, {"conftest.py": hook, "test_a.py": UNGUARDED}, "--gpu-select", "gpu"
    )


def test_a_guard_that_adds_a_mark_which_pytest_refuses_is_not_copied(project):
    guards = f"import pytest, torch\ndef guard(test):\n    return pytest.mark.cuda({SKIPIF}(test))"
    files = {"pytest.ini": "[pytest]\nstrict = true", "guards.py": guards, "test_b.py": EXAMPLE, "test_a.py": UNGUARDED}
    fix(project, files)
    assert "@pytest.mark.skipif" in project.read()


def test_a_fallback_of_none_is_checked_first(project):
    fix(project, {"test_a.py": f"{OPTIONAL}def test_a():\n    cp.ones(1)\n"})
    assert "@pytest.mark.skipif(cp is None or not cp.cuda.is_available(), " in project.read()


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": "import torch"},
        {"pyproject.toml": "[project]\ndependencies = ['Torch>=2']"},
        {"lib/__init__.py": "from . import core", "lib/core.py": "import torch"},
    ],
)
def test_a_package_that_is_surely_there_is_imported(project, files):
    helper = f"def use():\n    import torch\n    {USE}"
    test = "import lib, helper\ndef test_a():\n    helper.use()\n"
    assert "fixed 1 test" in fix(project, {"lib/__init__.py": "", "helper.py": helper, "test_a.py": test, **files})


@pytest.mark.parametrize(
    ("helper", "is_copied"),
    [
        ("", True),
        ("try:\n    import triton\nexcept ImportError:\n    triton = None", True),
        ("import importlib.util\nif importlib.util.find_spec('triton'):\n    import triton", True),
        ("def kernel():\n    import triton", True),
        ("import triton", False),
        ("try:\n    pytest.importorskip('triton')\nexcept Exception:\n    pass", False),
        ("def load():\n    return pytest.importorskip('triton')\ntriton = load()", False),
        ("import os\nos.environ['A'] = '1'", False),
        ("import test_a", False),
    ],
)
def test_a_guard_is_imported_only_from_a_harmless_helper(project, helper, is_copied):
    guards = f"import pytest, torch\n{helper}\nguard = {SKIPIF}"
    assert "fixed 1 test" in fix(project, {"guards.py": guards, "test_b.py": EXAMPLE, "test_a.py": UNGUARDED})
    assert ("@guard" in project.read()) == is_copied


def test_a_helper_beside_the_test_is_not_imported_if_pytest_adds_nothing_to_the_path(project):
    files = {"t/guards.py": f"import pytest, torch\nguard = {SKIPIF}", "t/test_b.py": EXAMPLE, "t/test_a.py": UNGUARDED}
    fix(project, {**files, "pytest.ini": "[pytest]\naddopts = --import-mode=importlib"})
    assert "@pytest.mark.skipif" in project.read("t/test_a.py")


def test_a_helper_that_only_its_neighbours_find_is_not_imported(project):
    guards = f"import pytest, torch\nguard = {SKIPIF}"
    fix(project, {"guards.py": guards, "test_b.py": EXAMPLE, "deep/test_a.py": UNGUARDED})
    assert "@pytest.mark.skipif" in project.read("deep/test_a.py")


@pytest.mark.parametrize(
    ("setting", "conftest", "is_added"),
    [
        ("strict = true", "", False),
        ("addopts = -o strict_markers=true", "", False),
        ("addopts = -Werror::pytest.PytestWarning", "", False),
        ("filterwarnings =\n  ignore\n  error::UserWarning", "", False),
        ("filterwarnings =\n  error\n  ignore::pytest.PytestUnknownMarkWarning", "", True),
        ("filterwarnings = error::DeprecationWarning", "", True),
        ("strict = true", "def pytest_configure(config):\n    config.addinivalue_line('markers', 'gpu: one')", True),
    ],
)
def test_a_mark_is_added_only_if_pytest_accepts_it(project, setting, conftest, is_added):
    files = {"pytest.ini": f"[pytest]\n{setting}", "conftest.py": conftest, "test_a.py": UNGUARDED}
    err = fix(project, files, "--gpu-select", "gpu")
    assert ("fixed 1 test" if is_added else "pytest would refuse the mark 'gpu'") in err


def test_a_class_is_not_marked_if_an_heir_in_another_file_needs_no_gpu(project):
    base = "import torch\nclass TestA:\n    on = 'cuda'\n    def test_a(self):\n        torch.ones(1, device=self.on)\n"
    heir = "import middle\nclass TestB(middle.TestA):\n    on = 'cpu'"
    files = {"test_a.py": base, "middle.py": "from test_a import *", "test_b.py": heir}
    assert "could stop a case that runs today" in fix(project, files, "test_a.py")


def test_fixing_one_file_analyses_few_others(project, monkeypatch):
    analysed = set()

    def watch(*args, **options):
        suite = analyse(*args, **options)
        analysed.update(file.path for file in suite.files)
        return suite

    monkeypatch.setattr("testgen.lint.engine.analyse", watch)
    rare = f"import pytest, torch\n@{SKIPIF}\ndef test_b(): {USE}\n@{SKIPIF}\ndef test_c(): {USE}"
    files = {f"test_{number}.py": EXAMPLE for number in range(20)}
    guards = f"import pytest, torch\nguard = {SKIPIF}"
    fix(project, {**files, "guards.py": guards, "test_rare.py": rare, "test_a.py": UNGUARDED}, "test_a.py")
    assert "@guard" in project.read()
    assert analysed == {"test_0.py", "test_rare.py", "test_a.py"}


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\naddopts = -m 'not slow'"},
        {"testgen.toml": "[lanes.cpu]\nselect = 'not slow'\n[lanes.gpu]\ngpus = 1"},
    ],
)
def test_a_mark_that_means_something_else_is_no_cure(project, files):
    assert "added @pytest.mark.skipif(" in fix(project, {**files, "test_a.py": UNGUARDED})
