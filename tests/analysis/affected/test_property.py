"""After a random edit, every test that fails is among those that `--since` runs.

`TESTGEN_SEEDS=100:5000` tries other projects than the few that CI does.
"""

import os
import re
from random import Random

import pytest

from chained_project import TOOLKIT, Project, random_edit
from testgen.cli.main import main

SEEDS = range(*map(int, os.environ.get("TESTGEN_SEEDS", "0:3").split(":")))
EDITS = 4


@pytest.fixture
def run_tests(repo, tmp_path):
    (tmp_path / "toolkit.py").write_text(TOOLKIT)

    def run(*arguments, **variables):
        """The ids that pass and those that do not. A file that cannot be collected is among the latter."""
        env = {"PYTHONPATH": f"{tmp_path}{os.pathsep}.", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
        done = repo.pytest("-q", "-rfEp", "--tb=no", "--continue-on-collection-errors", *arguments, env=env)
        results = re.findall(r"^(PASSED|FAILED|ERROR) ([^\s\[]+)", done.stdout, re.M)
        assert results, done.stdout + done.stderr
        broken = {test for outcome, test in results if outcome != "PASSED"}
        return {test for _, test in results} - broken, broken

    return run


def write(repo, path, text, version):
    file = repo.root / path
    if text is None:
        file.unlink()
    else:
        file.write_text(text)
        os.utime(file, (version, version))  # bytecode is trusted by size and second, which a quick edit may not change


def commit(repo, files, version):
    for path, text in files.items():
        write(repo, path, text, version)
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Change", "--allow-empty")


def failures(passed_before, broken, path, text):
    """Every test of a file that fails to import is broken, but for those that the edit took away."""
    in_broken_files = {test for test in passed_before if test.partition("::")[0] in broken}
    gone = {
        test
        for test in passed_before
        if test.startswith(f"{path}::") and f"{test.split('::')[-1]}(" not in (text or "")
    }
    return (in_broken_files - gone) | {test for test in broken if "::" in test}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_broken_test_is_selected(repo, run_tests, monkeypatch, capsys, tmp_path, seed):
    random, record = Random(seed), tmp_path / "main.record"
    project = Project(random)
    files = dict(project.files)
    monkeypatch.chdir(repo.write(files).root)
    for link, target in project.links.items():
        os.symlink(target, link)
    repo.git("init", "-q")
    commit(repo, project.earlier() if seed % 2 else files, version=1)
    run_tests(f"--testgen-record={record}", "-p", "testgen.pytest_plugin", RECORDING="1")
    commit(repo, files, version=2)
    passed, broken = run_tests()
    assert not broken

    for version in range(3, 3 + 2 * EDITS, 2):
        path, text = random_edit(random, files)
        write(repo, path, text, version)
        broken = failures(passed, run_tests()[1], path, text)
        for options in ([], ["--record", str(record)]):
            assert main(["affected", "--since", "HEAD", "--jobs", "1", *options]) == 0
            selected = capsys.readouterr().out.splitlines()
            lost = {test for test in broken if test not in selected and test.partition("::")[0] not in selected}
            assert not lost, (options, repo.git("diff", "-w"))
        write(repo, path, files[path], version + 1)
