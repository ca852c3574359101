"""Reads the Markdown specifications, and collects a project both with testgen and with real pytest."""

import atexit
import contextlib
import functools
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

# Workers are forked, so each starts with these already imported.
import testgen.analysis.assessment
import testgen.syntax.parse  # noqa: F401
from testgen.cli.main import main


def needs_pytest_9():
    if pytest.version_tuple < (9,):
        pytest.skip("testgen follows pytest 9 where 8 differs")


def sections(folder):
    """The files of each `##` section in the folder's pages. A block with no file name is `test_it.py`."""
    found = {}
    for page in sorted(folder.glob("*.md")):
        for title, text in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", page.read_text("utf-8"), re.M | re.S):
            blocks = re.findall(r"^```\w+ ?(\S*)\n(.*?)^```", text, re.M | re.S)
            found[f"{page.stem}: {title}"] = {name or "test_it.py": content for name, content in blocks}
    return found


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8")
    return root


def by_testgen(folder, *args):
    """The `tests` of `testgen collect --format json`."""
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as output:
        patch.chdir(folder)
        patch.setenv("TESTGEN_DEBUG", "1")
        assert main(["collect", "--format", "json", "--jobs", "1", *args]) == 0
    return json.loads(output.getvalue())["tests"]


def known_cases(tests):
    return {case["id"]: case["marks"] for test in tests for case in test["cases"] if case["id"]}


@functools.cache
def _server():
    script = Path(__file__).with_name("real_collection.py")
    server = subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server


def by_pytest(folder, *args):
    """The marks of each item that pytest collects, by id."""
    server = _server()
    print(json.dumps([str(folder), *args]), file=server.stdin, flush=True)
    items, errors = json.loads(server.stdout.readline())
    assert not errors, "\n".join(errors)
    return items
