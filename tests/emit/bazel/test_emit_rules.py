import zipfile
from pathlib import Path

import pytest

from testgen.cli.main import main

TOP = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def workspace(repo, monkeypatch):
    repo.write({"MODULE.bazel": "", "sub/pytest.ini": ""})
    monkeypatch.chdir(repo.root / "sub")


def test_it_writes_the_module_at_the_root_of_the_workspace(repo, capsys):
    assert main(["emit-rules", "--check"]) == 1
    assert main(["emit-rules"]) == 0
    assert 'path = "third_party/rules_testgen"' in capsys.readouterr().err
    assert main(["emit-rules", "--check"]) == 0
    assert "from testgen" not in (repo.root / "third_party/rules_testgen/private/pytest_main.py").read_text()


def test_it_refuses_a_folder_with_other_rules(repo, capsys):
    repo.write({"sub/tools/defs.bzl": "mine"})
    assert main(["emit-rules", "-o", "tools"]) == 2
    assert "testgen did not write" in capsys.readouterr().err
    assert [path.read_text() for path in (repo.root / "sub/tools").iterdir()] == ["mine"]


def test_the_wheel_has_the_rules(repo, tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(TOP)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "site/testgen/rules/defs.bzl").write_text("# from the wheel")
    done = repo.testgen("emit-rules", env={"PYTHONPATH": str(tmp_path / "site")})
    assert done.returncode == 0, done.stderr
    assert (repo.root / "third_party/rules_testgen/defs.bzl").read_text() == "# from the wheel"
    assert (repo.root / "third_party/rules_testgen/private/test.bzl").is_file()
