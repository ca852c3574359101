import json

import pytest

from planned_project import collected, emit, lean_pytest, plain_tests

HELPER = """
    import os
    LISTED = ["a", "b"]
    FILLED = []
    def add(value): FILLED.append(value)
    def listing(): return os.listdir(".")
    def build(size): return set(range(size))
    class Model: pass
"""


def proofs(repo, code, files=None):
    head = "import itertools, os, pytest, helper\n"
    repo.write({"pytest.ini": "", "helper.py": HELPER, "test_a.py": head + code, **(files or {})})
    assert emit(repo, "--shards=2") == 0
    return json.loads((repo.root / "testgen-manifest.json").read_text())["proofs"]


def over(values):
    return f"@pytest.mark.parametrize('x', {values})\ndef test_a(x): pass\n"


@pytest.mark.parametrize(
    ("code", "is_cut"),
    [
        (over("[{1}, {2}]"), True),
        (over("[helper.build(1), helper.build(2)]"), True),
        (over("[[v] for v in helper.LISTED]"), True),
        (over("[[v] for v in sorted({'a', 'b'})]"), True),
        (over("[[v] for v in 'abc' if v in {'a', 'b'}]"), True),
        (over("[[v] for v in sorted({'a', 'b'}, key=len)]"), False),
        (over("[[v] for v in helper.listing()]"), False),
        ("first, second = {'a', 'b'}\n" + over("[[first], [second]]"), False),
        ("CASES = []\nfor v in {'a', 'b'}: CASES.append([v])\n" + over("CASES"), False),
    ],
)
def test_positional_ids_are_cut_only_in_a_proven_order(repo, code, is_cut):
    assert proofs(repo, code).get("ordered") == ({"test_a.py": ["test_a"]} if is_cut else None)


@pytest.mark.parametrize(
    ("code", "other", "gathers"),
    [
        (over("helper.LISTED"), "print(len(helper.LISTED))", False),
        (over("helper.LISTED"), "def test_b():\n    LISTED = []\n    LISTED.append(1)", False),
        (over("[helper.Model(), helper.Model]"), "class Other(helper.Model): pass", False),
        (over("helper.LISTED"), "helper.LISTED.append('c')", True),
        (over("helper.LISTED"), "from helper import LISTED as alias\nalias += ['c']", True),
        (over("helper.FILLED"), "", True),
        (over("helper.Model.__subclasses__()"), "", True),
        (over("[name for name in dir(helper)]"), "", True),
        (over("os.environ.get('KINDS', 'a').split()"), "import os\nos.environ['KINDS'] = 'a b'", True),
        ("import vendor\n" + over("vendor.registered()"), "", True),
    ],
)
def test_a_file_gathers_if_another_could_add_to_its_cases(repo, code, other, gathers):
    found = proofs(repo, code, {"test_0.py": f"import helper\n{other}\n"})
    assert found.get("gathering") == (["test_a.py"] if gathers else None)


def test_a_third_partys_values_are_not_cut_by_numbers_that_may_be_positions(repo):
    seconds = {f"test_a.py::test_a[case_{n}]": 1 for n in range(2)}
    repo.write({"testgen-manifest.durations.json": json.dumps(seconds)})
    assert "ordered" not in proofs(repo, "import vendor\n" + over("vendor.kinds(), ids=['case_0', 'case_1']"))


def test_other_files_are_imported_only_once_a_proof_has_expired(repo):
    noisy = "open('imported', 'w')\n" + plain_tests(2)
    proofs(repo, over("helper.LISTED"), {"test_0.py": noisy, "test_without_tests.py": ""})
    shard = json.loads((repo.root / "testgen-manifest.json").read_text())["lanes"]["all"]["units"]["test_a.py"]

    source = repo.root / "test_a.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert len(collected(repo, f"--testgen-shard={shard}")) == 2
    assert not (repo.root / "imported").exists()

    repo.write({"test_0.py": noisy + "import helper\nhelper.LISTED.append('c')\n"})
    assert "3 passed" in lean_pytest(repo, f"--testgen-shard={shard}").stdout


def test_an_expired_proof_does_not_fail_a_strict_check(repo):
    proofs(repo, plain_tests(2))
    repo.write({"test_a.py": plain_tests(2) + "# a comment\n"})
    assert emit(repo, "--check", "--strict") == 0
