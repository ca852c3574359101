"""A verdict is about what a test does. It must not change with where that is written, or with what is beside it."""

import random

import pytest

from specification import by_testgen, write

HELPERS = [
    ("required", "return torch.ones(1).cuda()", ""),
    ("required", "return torch.ones(1, device=where)", '"cuda"'),
    ("required", "assert torch.cuda.is_available()", ""),
    ("required", "if not torch.cuda.is_available():\n        raise RuntimeError('no')", ""),
    ("required", "return Holder(where).make()", '"cuda:0"'),
    ("optional", "return torch.ones(1, device='cuda' if torch.cuda.is_available() else 'cpu')", ""),
    ("unknown", "return torch.cuda.undescribed()", ""),
    ("none", "return torch.ones(1, device=where)", '"cpu"'),
    ("none", "return Holder(where).make()", ""),
    ("none", "return str(torch.device('cuda'))", ""),
    ("none", "return 'x.cuda()'", ""),
]
PRELUDE = """import torch

class Holder:
    def __init__(self, where):
        self.where = where

    def make(self):
        return torch.ones(1, device=self.where)

"""
NAMES = ["make", "gpu_helper", "cpu_only", "check", "assert_right", "is_cuda_ready", "register", "setup_all", "run"]


def project(chance):
    """Each helper gets a name, some wrappers and a home at random. The tests are shuffled, and some are left out."""
    files = {"pytest.ini": "", "lib/__init__.py": "", "test_it.py": PRELUDE}
    tests, expected = [], {}
    for number, (need, body, argument) in enumerate(HELPERS):
        name = f"{chance.choice(NAMES)}_{number}"
        home = chance.choice(["test_it", "helpers", f"lib.part{number % 3}"])
        add(files, home, f"def {name}(where='cpu'):\n    {body}\n")
        for depth in range(chance.randrange(6)):
            outer = f"{chance.choice(NAMES)}_{number}_{depth}"
            outer_home = chance.choice([home, f"lib.layer{depth}" if home.startswith("lib") else "test_it"])
            imported = f"from {home} import {name}\n" * (outer_home != home)
            add(files, outer_home, f"{imported}def {outer}(*args):\n    return {name}(*args)\n")
            name, home = outer, outer_home
        if home != "test_it":
            add(files, "test_it", f"from {home} import {name}\n")
        for copy in range(chance.randrange(3)):
            tests.append(f"def test_{number}_{copy}():\n    {name}({argument})\n")
            expected[f"test_it.py::test_{number}_{copy}"] = need
    chance.shuffle(tests)
    add(files, "test_it", "\n".join(tests))
    return files, expected


def add(files, module, text):
    path = module.replace(".", "/") + ".py"
    files[path] = files.get(path, PRELUDE) + text + "\n"


@pytest.mark.parametrize("seed", range(15))
def test_moved_wrapped_renamed_and_reordered(tmp_path, seed):
    files, expected = project(random.Random(seed))
    assert {test["id"]: test["need"] for test in by_testgen(write(tmp_path, files))} == expected


def test_a_verdict_is_the_same_after_many_costly_siblings(tmp_path):
    helper = (
        "import torch\n\ndef assert_close(device):\n"
        "    for n in range(300):\n        str(n)\n    torch.ones(1, device=device)\n"
    )
    last = "def test_last():\n    assert_close('cuda')\n"
    siblings = "".join(f"def test_{n}():\n    assert_close('cpu')\n" for n in range(100))
    files = {"pytest.ini": "", "test_alone.py": helper + last, "test_crowded.py": helper + siblings + last}
    needs = {test["id"]: test["need"] for test in by_testgen(write(tmp_path, files))}
    assert needs["test_alone.py::test_last"] == needs["test_crowded.py::test_last"] == "required"


def test_an_edit_deep_in_the_package_reaches_a_cached_verdict(tmp_path):
    files = {
        "pytest.ini": "",
        "lib/__init__.py": "from .inner import step\n\ndef fit(x):\n    return step(x)\n",
        "test_it.py": "import lib\n\ndef test_fit(x):\n    lib.fit(x)\n",
    }
    write(tmp_path, files)
    for result, need in [("x", "none"), ("x.cuda()", "required"), ("x + 1", "none")]:
        write(tmp_path, {"lib/inner.py": f"def step(x):\n    return {result}\n"})
        assert [test["need"] for test in by_testgen(tmp_path)] == [need]
