import pytest

from testgen.records.storage import read_records

FILES = {
    ".gitignore": "trace\n.pytest_cache\ntestgen-logs",
    "lib.py": "def one(): return 1\ndef two(): return 2\ndef far(): return two()\nLOADED = one()",
    "test_a.py": "import lib, os\ndef test_far(): lib.far()\ndef test_crash(): os._exit(1)\ndef test_one(): lib.one()",
    "test_b.py": "import lib\ndef test_near(): lib.two()\ndef test_fails(): assert 0",
}


@pytest.fixture(autouse=True)
def checkout(run, repo):
    repo.write(FILES).git("init")
    repo.git("add", ".")
    repo.git("commit", "-m", "Start")


@pytest.mark.parametrize("options", [[], ["--preload=lib", "--isolate=test"]])
def test_one_record_holds_what_all_the_children_did(run, repo, options):
    assert run("--write-record=../run.record", *options, "--", "-k", "not far").status == 1
    [recorded] = read_records([repo.root.parent / "run.record"])
    library = {case.id: [name for name in case.used if name.startswith("lib.py")] for case in recorded.cases}
    assert {case.id: (case.outcome.value, case.complete, library[case.id]) for case in recorded.cases} == {
        "test_a.py::test_crash": ("crashed", False, []),
        "test_a.py::test_one": ("passed", True, ["lib.py::one"]),
        "test_b.py::test_near": ("passed", True, ["lib.py::two"]),
        "test_b.py::test_fails": ("failed", False, []),
    }
    assert recorded.loading["lib.py"] == ("lib.py::one",)
    assert (recorded.commit, recorded.invocation.args) == (repo.git("rev-parse", "HEAD").strip(), ("-k", "not far"))


def test_the_last_failures_go_first_and_then_what_is_nearest_to_the_change(run, repo):
    only = ["--isolate=none", "--", "-k", "not crash"]
    run("--write-record=../run.record", *only)
    assert run("--record=../run.record", *only).started == ["test_fails", "test_far", "test_one", "test_near"]
    repo.write({"lib.py": FILES["lib.py"].replace("return 2", "return 3")})
    started = run("--record=../run.record", "--since=HEAD", *only).started
    assert [name for name in started if name != "test_fails"] == ["test_near", "test_far"]
