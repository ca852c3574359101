import ast
import re

import pytest

from testgen.config.conftest import BackendSource, ConftestSettings
from testgen.emit.conftest_blocks import with_blocks
from testgen.errors import UserError

PLAIN = ConftestSettings()
FULL = ConftestSettings(import_first=("torch",), plugins=("ours",), backend=BackendSource(variable="BACKEND"))
OWN = {
    "empty": b"",
    "comment": b"# nothing yet",
    "no last newline": b"import os",
    "windows": b'\xef\xbb\xbf"""Doc."""\r\n\r\nimport os\r\n',
    "latin-1": b"# coding: latin-1\nNAME = '\xe9'\n",
    "future": b'#!/bin/python\n"""Doc.\n\nMore."""\nfrom __future__ import (\n    annotations,\n)\nimport os\n',
    "decorated": b"@staticmethod\ndef hook():\n    return '\\d'\n",
}


def code_lines(text):
    outside = re.sub(rb"(?s)# >>> testgen.*?# <<< testgen \w+", b"", text.removeprefix(b"\xef\xbb\xbf"))
    return [line for line in outside.splitlines() if line]


@pytest.mark.filterwarnings("ignore:.*invalid escape")
@pytest.mark.parametrize("own", OWN.values(), ids=OWN)
def test_the_projects_code_stays_as_it_was(own):
    written = with_blocks(own, FULL)
    compile(written, "conftest.py", "exec")
    assert code_lines(written) == code_lines(own)
    assert ast.get_docstring(ast.parse(written)) == ast.get_docstring(ast.parse(own))
    assert with_blocks(written, FULL) == written
    assert with_blocks(with_blocks(own, PLAIN), FULL) == written


def test_a_windows_file_stays_one():
    written = with_blocks(OWN["windows"], FULL)
    assert written.startswith(b'\xef\xbb\xbf"""Doc')
    assert written.count(b"\n") == written.count(b"\r\n")


def test_first_imports_come_before_the_projects_and_go_with_their_key():
    written = with_blocks(OWN["future"], FULL)
    assert written.index(b"annotations") < written.index(b'"torch"') < written.index(b"import os")
    assert b"torch" not in with_blocks(written, PLAIN)


def test_code_below_the_block_stays_below_unless_it_would_undo_it():
    written = with_blocks(b"import os\n", PLAIN)
    assert with_blocks(written + b"LATER = 1\n", PLAIN) == written + b"LATER = 1\n"
    moved = with_blocks(written + b"pytest_plugins = 'theirs'\n", PLAIN)
    assert moved.index(b"theirs") < moved.index(b"# >>> testgen")


@pytest.mark.parametrize(
    "own",
    [
        "from base import *",
        "from base import os, pytest_plugins, skip_if_backend, sys",
        "import base\nglobals().update(vars(base))",
    ],
)
@pytest.mark.parametrize("below", [False, True])
def test_the_projects_own_names_keep_their_values(repo, own, below):
    options = ConftestSettings(backend=BackendSource(variable="BACKEND"))
    own = f"{own}\n".encode()
    conftest = with_blocks(with_blocks(b"", options) + own if below else own, options)
    runtime = "skip_if_backend = None\nplugin_names = list"
    base = "os = sys = skip_if_backend = 'mine'\npytest_plugins = ['mine']"
    repo.write({"conftest.py": conftest, "_testgen_runtime.py": runtime, "base.py": base})
    done = repo.run("python", "-c", "from conftest import *; print(os, sys, skip_if_backend, *pytest_plugins)")
    assert done.stdout.split() == ["mine"] * 4 + ["_testgen_runtime"], done.stderr


@pytest.mark.parametrize("anchor", [b"# fmt: on", b"finally:"])
def test_a_statement_written_inside_the_block_is_not_dropped(anchor):
    added = b"    import mine\n" if anchor == b"finally:" else b"MINE = 1\n"
    with pytest.raises(UserError, match="move it out of the generated block"):
        with_blocks(with_blocks(b"", PLAIN).replace(anchor, added + anchor), PLAIN)


def test_markers_in_a_string_are_text():
    own = b"EXAMPLE = '''\n" + with_blocks(b"", FULL) + b"'''\n"
    assert with_blocks(own, PLAIN).startswith(own)


def test_a_conftest_that_would_pass_its_plugins_down_is_refused(repo):
    repo.write(
        {"pytest.ini": "", "conftest.py": "X = 1", "a/__init__.py": "", "a/conftest.py": "from conftest import *"}
    )
    assert "a/conftest.py imports * from conftest.py" in repo.testgen("emit-conftest").stderr
    assert (repo.root / "conftest.py").read_text() == "X = 1"


@pytest.mark.parametrize(
    "damage",
    [lambda text: text * 2, lambda text: text.replace(b"# <<<", b"#"), lambda text: text.replace(b"# >>>", b"#")],
)
def test_unpaired_markers_are_refused(damage):
    with pytest.raises(UserError, match=r"conftest.py:\d+: the 'testgen runtime' markers are not one pair"):
        with_blocks(damage(with_blocks(b"", PLAIN)), PLAIN)


@pytest.mark.parametrize("source", [b"def broken(:\n", "import os".encode("utf-16")])
def test_a_file_that_is_not_python_is_refused(source):
    with pytest.raises(UserError, match="is not valid Python"):
        with_blocks(source, PLAIN)
