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


@pytest.mark.parametrize("seed", SEEDS)
def test_every_broken_test_is_selected(repo, run_tests, monkeypatch, capsys, seed):
    random = Random(seed)
    project = Project(random)
    files = dict(project.files)
    monkeypatch.chdir(repo.write(files).root)
    for link, target in project.links.items():
        os.symlink(target, link)
    repo.git("init", "-q")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Start")
    passed, broken = run_tests()
    assert not broken

    for number in range(1, EDITS + 1):
        path, text = random_edit(random, files)
        write(repo, path, text, version=2 * number)
        _, broken = run_tests()
        # Every test of a file that fails to import is broken, but for those that the edit took away.
        kept = {
            test for test in passed if path != test.partition("::")[0] or f"def {test.split('::')[-1]}(" in (text or "")
        }
        broken = {test for test in kept if test.partition("::")[0] in broken} | {
            each for each in broken if "::" in each
        }
        assert main(["affected", "--since", "HEAD", "--jobs", "1"]) == 0
        selected = capsys.readouterr().out.splitlines()
        lost = {test for test in broken if test not in selected and test.partition("::")[0] not in selected}
        assert not lost, repo.git("diff", "-w")
        write(repo, path, files[path], version=2 * number + 1)
