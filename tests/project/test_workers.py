import os
import signal
import sys

import pytest

from testgen.config.settings import load_settings
from testgen.errors import UserError
from testgen.project.workers import run_tasks
from testgen.syntax import parse


def problems(project):
    return lambda path: project.syntax(path).problem


def die(*args):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker inherits the patch")
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_of_the_parser_costs_one_file(repo, monkeypatch, jobs):
    real = parse.parse
    monkeypatch.setattr(parse, "parse", lambda source: die() if b"fatal" in source else real(source))
    repo.write({"a.py": "a", "test_b.py": "fatal", "c.py": "c"})

    found = run_tasks(load_settings(repo.root, jobs=jobs, cache=False), problems, ["a.py", "test_b.py", "c.py"], "")

    assert [problem and "crashed the parser" in problem.message for problem in found] == [None, True, None]


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker can run a lambda")
def test_any_other_death_is_an_error_that_names_the_task(repo):
    with pytest.raises(UserError, match=r"a worker died while analysing a\.py"):
        run_tasks(load_settings(repo.root), lambda project: die, ["a.py"], "")


def test_a_source_past_a_limit_is_refused(repo):
    repo.write(
        {"large.py": "#" * 4_000_001, "deep.py": "x = " + "[" * 500 + "]" * 500, "long.py": "a" + " or a" * 8000}
    )

    large, deep, long = run_tasks(load_settings(repo.root), problems, ["large.py", "deep.py", "long.py"], "")

    assert "larger than 4 MB" in large.message
    assert "400 levels" in deep.message
    assert "400 levels" in long.message
