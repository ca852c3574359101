import json
import textwrap
from typing import NamedTuple
from xml.etree import ElementTree

import psutil
import pytest

from testgen.cli.main import main

# Loaded by every child: it notes each test that starts, with what the test can see.
TRACE = """
import json, os, time, pytest

@pytest.fixture(autouse=True)
def trace(request):
    seen = {"name": request.node.name, "pid": os.getpid(), "env": dict(os.environ), "start": time.time()}
    with open(request.config.rootpath / "trace", "a") as stream:
        stream.write(json.dumps(seen) + "\\n")
"""


class Ran(NamedTuple):
    status: int
    out: str
    err: str
    xml: ElementTree.Element | None
    trace: list[dict]

    @property
    def outcomes(self):
        """By name, which must be unique in the file."""
        cases = list(self.xml.iter("testcase"))
        found = {case.get("name"): _outcome(case) for case in cases}
        assert len(found) == len(cases)
        return found

    @property
    def started(self):
        return [seen["name"] for seen in self.trace]

    @property
    def processes(self):
        names = {}
        for seen in self.trace:
            names.setdefault(seen["pid"], []).append(seen["name"])
        return list(names.values())


def _outcome(case):
    for tag in ("failure", "error", "skipped"):
        if (element := case.find(tag)) is not None:
            return element.get("type")
    return "passed" if case.find("flakyFailure") is None else "flaky"


@pytest.fixture
def run(repo, monkeypatch, capfd, tmp_path_factory):
    """Writes the files, and calls `testgen run` in this process. Other plugins load only with `-p`, to save time."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "")  # or every child compiles pytest
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    for name in ("PLATFORM", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
    repo.write({"pytest.ini": "", "conftest.py": TRACE})
    monkeypatch.chdir(repo.root)

    def call(*args, files=None, config=None, conftest=None):
        repo.write(files or {})
        repo.write({"testgen.toml": config} if config else {})
        repo.write({"conftest.py": TRACE + textwrap.dedent(conftest)} if conftest else {})
        trace, junit = repo.root / "trace", repo.root.parent / "results.xml"
        trace.write_text("")
        status = main(["run", "--junit", str(junit), *map(str, args)])
        out, err = capfd.readouterr()
        xml = ElementTree.parse(junit).getroot() if junit.exists() else None
        seen = [json.loads(line) for line in trace.read_text().splitlines()]
        trace.unlink()
        return Ran(status, out, err, xml, seen)

    return call


@pytest.fixture
def survivors(repo):
    """The living processes, other than this one, that were started in the scratch project."""

    def find():
        everyone = psutil.process_iter(["cwd", "cmdline"])
        return [p.info["cmdline"] for p in everyone if p.info["cwd"] == str(repo.root) and p != psutil.Process()]

    return find
