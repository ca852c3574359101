import json
import textwrap
from importlib import import_module
from typing import NamedTuple

import pytest

from testgen.cli.main import main

collect_ignore = ["samples"]

LANES = '[lanes.cpu]\nselect = "not gpu"\n\n[lanes.gpu]\nselect = "gpu"\ngpus = 2\n'
PRELUDE = """\
import pytest
import torch

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Project:
    """A scratch project in which testgen runs in this process."""

    def __init__(self, repo, capture):
        self.repo = repo
        self.root = repo.root
        self._capture = capture
        self.write({"pytest.ini": "[pytest]\nmarkers = gpu\n"})

    def write(self, files):
        self.repo.write(files)
        return self

    def module(self, source, name="test_a.py"):
        """A test module that has pytest, torch and the guard `needs_cuda`. Its source starts on line 6."""
        return self.write({name: PRELUDE + textwrap.dedent(source).lstrip("\n")})

    def lanes(self, settings=""):
        return self.write({"testgen.toml": f"{textwrap.dedent(settings)}\n{LANES}"})

    def read(self, name="test_a.py"):
        return (self.root / name).read_text(encoding="utf-8").removeprefix(PRELUDE)

    def testgen(self, *args):
        status = main([str(word) for word in args])
        out, err = (data.decode(errors="surrogateescape") for data in self._capture.readouterr())
        return Result(status, out, err)

    def report(self, *args):
        result = self.testgen("lint", "--format", "json", *args)
        assert result.status in (0, 1), result.err
        return json.loads(result.out)

    def found(self, *args):
        """Each finding as `rule name`, where the name is the test's within its file, or else the file's."""
        findings = self.report(*args)["findings"]
        return [f"{f['rule']} {f['test'].partition('::')[2] if f['test'] else f['path']}" for f in findings]


@pytest.fixture
def project(repo, monkeypatch, capsysbinary):
    for module in ("testgen.analysis.assessment", "testgen.lint.fix.editor"):
        import_module(module)  # once here, and not again in every forked worker
    monkeypatch.chdir(repo.root)
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Project(repo, capsysbinary)
