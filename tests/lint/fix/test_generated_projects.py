"""After `--fix`, every file that imported still does, and every case that passed still passes, on every machine.

`TESTGEN_SEEDS=1000` tries more projects.
"""

import json
import os
import random
import sys
import textwrap
from pathlib import Path

import pytest

MACHINES = Path(__file__).with_name("machines.py")

SETTINGS = [
    "",
    "markers = gpu",
    "markers = gpu\naddopts = --strict-markers",
    "addopts = --strict-markers",
    "addopts = -W error",
    "filterwarnings = error",
    "markers = gpu\naddopts = --import-mode=importlib\npythonpath = .",
]
CONFTESTS = [
    "",
    "import torch",
    "def pytest_configure(config):\n    config.addinivalue_line('markers', 'gpu: needs one')",
    "def pytest_runtest_setup(item):\n    if item.get_closest_marker('gpu'):\n        pytest.importorskip('triton')",
]
DEVICE_FIXTURE = "@pytest.fixture(params=['cpu', 'cuda'])\ndef device(request):\n    return request.param"
IMPORTS = [
    "import {0}",
    "import {0}",
    "{0} = pytest.importorskip('{0}')",
    "pytest.importorskip('{0}')\nimport {0}",
    "try:\n    import {0}\nexcept ImportError:\n    {0} = None",
    "try:\n    import {0}\nexcept ImportError:\n    pass",
    "try:\n    import {0}\nexcept ImportError:\n    pytest.skip('absent', allow_module_level=True)",
    "import contextlib\nwith contextlib.suppress(ImportError):\n    import {0}",
    "import importlib.util\nif importlib.util.find_spec('{0}'):\n    import {0}",
    "import typing\nif typing.TYPE_CHECKING:\n    import {0}",
    "",
]
LAZY_IMPORTS = ["import {0}", "{0} = pytest.importorskip('{0}')"]
SKIPIF = "pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')"
GUARDS = [
    f"import torch\nguard = {SKIPIF}",
    f"import torch\nguard = {SKIPIF}",
    f"import torch\npytest.importorskip('triton')\nguard = {SKIPIF}",
    f"import torch, triton\nguard = {SKIPIF}",
    f"import torch\ndef need():\n    return pytest.importorskip('triton')\ntriton = need()\nguard = {SKIPIF}",
    f"import torch\ntorch.set_default_dtype('float16')\nguard = {SKIPIF}",
    f"try:\n    import torch, triton\n    guard = {SKIPIF}\nexcept ImportError:\n    pass",
    f"def guard(test):\n    import torch\n    return {SKIPIF}(test)",
    f"import torch\ndef guard(test):\n    pytest.importorskip('triton')\n    return {SKIPIF}(test)",
    f"try:\n    import torch\nexcept ImportError:\n    torch = None\ndef guard(test):\n    return {SKIPIF}(test)",
    f"import torch\ndef guard(test):\n    return pytest.mark.gpu({SKIPIF}(test))",
]
LOOP = "for where in {}:\n        torch.ones(1, device=where)"
TESTS = {
    "cupy": [
        "def test_N():\n    LAZY\n    cupy.ones(1)",
        "def test_N():\n    LAZY\n    if cupy is not None:\n        cupy.ones(1)",
    ],
    "torch": [
        "def test_N():\n    LAZY\n    torch.ones(1).cuda()",
        "def test_N():\n    LAZY\n    torch.ones(1, device='cuda:1')",
        "def test_N():\n    LAZY\n    assert torch.dtype == 'float32'",
        "def test_N():\n    LAZY\n    assert torch.EARLY",
        "def test_N(device):\n    LAZY\n    torch.ones(1, device=device)",
        "def test_N(device):\n    assert device",
        "@pytest.mark.parametrize('where', ['cpu', 'cuda'])\ndef test_N(where):\n    LAZY\n"
        "    torch.ones(1, device=where)",
        "@pytest.mark.parametrize('n', [0, 1])\ndef test_N(n):\n    LAZY\n    if n and os.getpid():\n        return\n"
        "    torch.ones(1).cuda()",
        f"def test_N():\n    LAZY\n    {LOOP.format(['cpu', 'cuda'])}",
        f"def places_N():\n    import torch\n    return ['cpu', 'cuda']\n"
        f"def test_N():\n    {LOOP.format('places_N()')}",
        "def wrap_N(test):\n    def wrapper():\n        test()\n    return wrapper\n"
        f"@wrap_N\ndef test_N():\n    {LOOP.format(['cpu', 'cuda'])}",
        f"class TestN:\n  def test_it(self):\n    {LOOP.format(['cpu', 'cuda'])}\n"
        "class TestOldN(TestN, unittest.TestCase): pass",
        "class Base_N:\n  def test_it(self):\n    LAZY\n    torch.ones(1, device=self.where)\n"
        "class TestN(Base_N):\n  where = 'cuda'\nclass TestCpuN(TestN):\n  where = 'cpu'",
        "class TestN(unittest.TestCase):\n  def test_it(self):\n    LAZY\n    torch.ones(1).cuda()",
        "class TestN:\n  torch = 'a name'\n  def test_it(self):\n    LAZY\n    torch.ones(1).cuda()",
    ],
}
SHARED = (
    "class TestShared:\n  where = 'cuda'\n  def test_it(self):\n    import torch\n    torch.ones(1, device=self.where)"
)
HEIR = "import test_0\nclass TestHeir(test_0.TestShared):\n  where = 'cpu'"


def module(rng):
    package = rng.choice(["torch", "torch", "cupy"])
    header = rng.choice(IMPORTS)
    lazy = rng.choice(LAZY_IMPORTS) if not header or "TYPE_CHECKING" in header else "pass"
    lines = ["import os, unittest, pytest", *rng.choice([[], ["os.environ['SET_BEFORE_IMPORT'] = '1'"]])]
    lines += [header.format(package), "def test_plain(): pass"]
    for number, test in enumerate(rng.choices(TESTS[package], k=rng.randint(1, 3))):
        lines.append(
            test.replace("LAZY", lazy.format(package)).replace("N", str(number)).replace(f"{number}one", "None")
        )
    return "\n".join(lines) + "\n"


def generate(rng):
    folder = rng.choice(["", "a/"])
    files = {
        "pytest.ini": f"[pytest]\n{rng.choice(SETTINGS)}\n",
        rng.choice(["conftest.py", "b/conftest.py"]): f"import pytest\n{rng.choice(CONFTESTS)}\n{DEVICE_FIXTURE}\n",
        f"{folder}guards.py": f"import pytest\n{rng.choice(GUARDS)}\n",
        f"{folder}test_example.py": textwrap.dedent("""
            import torch
            from guards import guard
            @guard
            def test_example():
                torch.ones(1).cuda()
        """),
        "b/test_0.py": f"{module(rng)}{SHARED}\n",
        f"{folder}test_1.py": module(rng),
    }
    if rng.random() < 0.5:
        files["b/test_heir.py"] = f"{HEIR}\n"
    return files


def outcomes(project, paths):
    done = project.repo.run(sys.executable, MACHINES, ".", *paths)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def still_passes(node, after):
    """A test whose loop was unrolled has become several cases."""
    cases = [outcome for name, outcome in after.items() if name == node or name.startswith(f"{node}[")]
    return set(cases) == {"passed"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("TESTGEN_SEEDS", 3))))
def test_what_passed_still_passes(project, seed):
    rng = random.Random(seed)
    files = generate(rng)
    project.write(files)
    paths = [rng.choice([name for name in files if name.endswith(("test_0.py", "test_1.py"))])]
    before = outcomes(project, paths)
    options = [*rng.choice([[], ["--gpu-select", "gpu"]]), *rng.choice([[], paths])]
    status, _, err = project.testgen("lint", "--fix", *options)
    assert status in (0, 1), err

    after = before if "fixed 0 tests" in err else outcomes(project, paths)
    passed = [node for node, outcome in before.items() if outcome == "passed"]
    assert passed
    assert [node for node in passed if not still_passes(node, after)] == [], err
