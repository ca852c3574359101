import json

import pytest

from testgen.cli.main import main

START = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "pkg/__init__.py": "",
    "pkg/a.py": "def one():\n    return 1\n\n\ndef two():\n    return 2\n",
    "tests/test_one.py": "from pkg import a\n\n\ndef test_one():\n    assert a.one() == 1\n",
    "tests/test_two.py": "from pkg import a\n\n\ndef test_two():\n    assert a.two() == 2\n",
}


class Checkout:
    """A committed project, in which `one()` and `two()` have a test each."""

    def __init__(self, repo, capsys):
        self.repo, self.capsys = repo, capsys
        self.notes = ""
        repo.git("init", "-q", "-b", "main")
        self.commit(START)

    def commit(self, files):
        self.repo.write(files).git("add", "-A")
        self.repo.git("commit", "-qm", "Change", "--allow-empty")

    def replace(self, path, old, new):
        file = self.repo.root / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def output(self, *arguments):
        assert main([*map(str, arguments), "--jobs", "1"]) == 0
        out, self.notes = self.capsys.readouterr()
        return out

    def affected(self, *arguments, since="HEAD"):
        """The tests by their names without `test_`, and whole files by their paths."""
        lines = self.output("affected", "--since", since, *arguments).splitlines()
        return {line.rpartition("::test_")[2] for line in lines}

    def lanes(self, option="--since"):
        jobs = json.loads(self.output("emit-manifest", option, "HEAD", "--matrix"))["include"]
        return {job["lane"] for job in jobs}


@pytest.fixture
def checkout(repo, monkeypatch, capsys):
    monkeypatch.chdir(repo.root)
    return Checkout(repo, capsys)
