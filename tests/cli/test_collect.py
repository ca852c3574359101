import pytest

from specification import by_testgen, known_cases
from testgen.cli.main import main

CASES = """
import os, pytest

@pytest.mark.parametrize("x", ["cpu", pytest.param(os.getenv("KIND", "cuda"), marks=pytest.mark.gpu)])
def test_a(x): ...

def test_b(): ...
"""


@pytest.fixture
def collect(repo, monkeypatch, capsys):
    def run(*args):
        monkeypatch.chdir(repo.root)
        status = main(["collect", *args])
        captured = capsys.readouterr()
        return captured.out.splitlines() if status == 0 else (status, captured.err)

    return run


def test_paths_marks_and_variables_narrow_the_list(repo, collect, monkeypatch):
    repo.write({"test_a.py": CASES})
    monkeypatch.setenv("KIND", "never read")

    assert collect() == ["test_a.py::test_a[cpu]", "test_a.py::test_a[cuda]", "test_a.py::test_b"]
    assert collect("test_a.py::test_a[cpu]") == ["test_a.py::test_a[cpu]"]
    assert collect("-m", "gpu", "--env", "KIND=rocm") == ["test_a.py::test_a[rocm]"]


@pytest.mark.parametrize("path", ["missing", "empty", "test_a.py::test_c"])
def test_a_path_without_tests_is_an_error(repo, collect, path):
    repo.write({"test_a.py": CASES, "empty/notes.txt": ""})
    status, message = collect(path)

    assert status == 2
    assert path in message


def test_a_file_that_does_not_parse_is_one_unknown_entry(repo):
    broken, good = by_testgen(repo.write({"test_a.py": "def test_a(:", "test_b.py": "def test_b(): ..."}).root)

    assert (broken["id"], broken["need"], broken["complete"]) == ("test_a.py", "unknown", False)
    assert (good["id"], good["complete"]) == ("test_b.py::test_b", True)


def test_plugins_that_parametrize_make_ids_unknown(repo):
    source = "from pytest import mark\n@mark.anyio\nasync def test_a(): ...\n@mark.repeat(2)\ndef test_b(): ..."
    repo.write({"test_a.py": source})
    assert [(test["complete"], test["cases"][0]["id"]) for test in by_testgen(repo.root)] == [(False, None)] * 2


def test_links_are_followed_but_not_in_circles(repo, collect):
    repo.write({"tests/test_a.py": "def test_a(): ...", "shared/test_b.py": "def test_b(): ..."})
    for name, target in {"loop": ".", "up": "..", "self": "self", "test_gone.py": "gone", "in": "../shared"}.items():
        (repo.root / "tests" / name).symlink_to(target)

    assert collect("tests") == ["tests/in/test_b.py::test_b", "tests/test_a.py::test_a"]


def test_the_user_s_code_is_never_executed(repo):
    sentinel = repo.root / "sentinel"
    effects = f"""
import os, pathlib, subprocess, pytest
def touch():
    open({str(sentinel)!r}, "w").close()
    pathlib.Path({str(sentinel)!r}).write_text("")
    os.system("touch {sentinel}")
    subprocess.run(["touch", {str(sentinel)!r}])
    eval("open({str(sentinel)!r}, 'w')")
    return [1]
touch()
"""
    test = "import helper\n@pytest.mark.parametrize('x', helper.touch())\ndef test_a(x): touch()"
    repo.write({"conftest.py": effects, "helper.py": effects, "test_a.py": effects + test})

    assert known_cases(by_testgen(repo.root)) == {"test_a.py::test_a[1]": []}
    assert not sentinel.exists()


def test_neither_the_order_of_files_nor_jobs_changes_the_result(repo, collect):
    test = (
        "import pytest, shared\nshared.CASES.append({})\n@pytest.mark.parametrize('x', shared.CASES)\ndef test(x): ..."
    )
    files = {f"test_{n}.py": test.format(n) for n in range(3)}
    repo.write({**files, "shared.py": "CASES = ['base']"})
    together = collect("--no-cache", "--jobs", "1")

    assert collect("--no-cache", "--jobs", "3") == together
    assert sorted(collect("--no-cache", "--jobs", "1", *reversed(files))) == sorted(together)
    assert [line for name in files for line in collect("--no-cache", name)] == together
