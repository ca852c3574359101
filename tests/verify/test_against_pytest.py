import json

import pytest

from generated_project import command

TESTS = """
    import os, pytest

    @pytest.mark.parametrize("name", os.environ.get("NAMES", "a").split())
    def test_names(name): pass

    @pytest.mark.gpu
    def test_gpu(): pass
"""
LANES = 'lanes = { cpu.select = "not gpu", gpu.select = "gpu", named.env.NAMES = "x y z" }'
ELSEWHERE = {"shards": 9, "units": {"tests/test_a.py": 8}, "tests": {"tests/test_a.py": ["test_names", "test_gpu"]}}


@pytest.fixture
def project(repo):
    return repo.write({"pytest.ini": "[pytest]\nmarkers = gpu", "tests/test_a.py": TESTS})


def findings(repo, *args):
    status, out, error = command(repo, "verify", "--format", "json", *args)
    assert out, error
    found = json.loads(out)["findings"]
    return status, {(entry["kind"], entry["id"] and entry["id"].partition("::")[2], entry["lane"]) for entry in found}


def test_a_variable_that_only_pytest_sees_is_a_contradiction_until_it_is_given(project, monkeypatch):
    monkeypatch.setenv("NAMES", "b")
    status, out, error = command(project, "verify")
    assert status == 1
    assert out.splitlines() == [
        "tests/test_a.py",
        "  error[invented] tests/test_a.py::test_names[a]: the analysis lists it, and pytest does not collect it",
        "  error[missed] tests/test_a.py::test_names[b]: pytest collects it, and the analysis does not list it",
        "2 collected, 1 confirmed, 0 unknown: 1 invented, 1 missed",
    ]
    assert "give --env or --lane" in error
    assert command(project, "verify", "--env", "NAMES=b")[0] == 0


def test_both_sides_keep_to_the_same_paths(project):
    project.write({"other/test_b.py": "def test_b(): pass", "testgen.toml": 'lanes.some.ignore = "other"'})
    for args, cwd, count in [
        (["test_a.py::test_gpu"], "tests", 1),
        ([], "other", 1),
        (["--lane", "some"], "other", 2),
        (["--", "--ignore=tests"], ".", 1),
    ]:
        summary = f"{count} collected, {count} confirmed, 0 unknown: no contradiction\n"
        assert command(project, "verify", *args, cwd=cwd)[:2] == (0, summary)


@pytest.mark.parametrize(("name", "cause"), [("conftest.py", "could not collect"), ("test_b.py", "not-collected")])
def test_what_pytest_cannot_import_is_not_a_pass(project, name, cause):
    status, out, error = command(project.write({name: "import absent\ndef test_b(): pass"}), "verify")
    assert status == 2
    assert cause in out + error
    assert "No module named 'absent'" in out + error


def test_a_python_that_is_not_there(project):
    status, _, error = command(project, "verify", "--python", "venv/bin/python")
    assert status == 2
    assert "venv/bin/python: No such file" in error


def test_a_sharded_job_verifies_every_test(project, monkeypatch):
    project.write({"testgen.toml": 'sharding = { count-variable = "COUNT", index-variable = "INDEX" }'})
    for name, value in {"CI": "true", "COUNT": "9", "INDEX": "0", "PYTEST_PLUGINS": "testgen.pytest_plugin"}.items():
        monkeypatch.setenv(name, value)
    project.write({"testgen-manifest.json": json.dumps({"version": 1, "lanes": {"all": ELSEWHERE}})})
    assert command(project, "verify")[:2] == (0, "2 collected, 2 confirmed, 0 unknown: no contradiction\n")


def test_a_manifest_is_compared_lane_by_lane(project):
    assert command(project.write({"testgen.toml": LANES}), "emit-manifest")[0] == 0
    assert findings(project) == (0, {("not-compared", None, "named")})
    assert findings(project, "--lane", "named", "--strict") == (0, set())

    project.write({"tests/test_a.py": TESTS.replace("test_gpu", "test_renamed")})
    stale = {("gone", "test_gpu", "gpu"), ("unplanned", "test_renamed", "gpu")}
    assert findings(project, "--lane", "gpu") == (0, stale)
    assert findings(project, "--lane", "gpu", "--strict") == (1, stale)

    project.write({"tests/test_a.py": TESTS.replace("@pytest.mark.gpu", "")})
    moved = {("lane-differs", "test_gpu", "cpu"), ("lane-differs", "test_gpu", "gpu"), ("not-compared", None, "named")}
    assert findings(project) == (1, moved)
