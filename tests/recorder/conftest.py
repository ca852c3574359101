import pytest

from planned_project import lean_pytest
from testgen.records.storage import read_records


@pytest.fixture
def record(repo):
    """Commits the files, runs real pytest, and gives the run that it recorded."""

    def call(files, *args, env=None):
        repo.write({"pytest.ini": "[pytest]\npythonpath = .", ".gitignore": "installed\n", **files}).git("init")
        repo.git("add", ".")
        repo.git("commit", "-m", "Start", "--allow-empty")
        call.done = lean_pytest(repo, "--testgen-record=../run.record", *args, env=env)
        assert call.done.returncode in (0, 1, 2), call.done.stdout + call.done.stderr
        [run] = read_records([repo.root.parent / "run.record"])
        return run

    return call
