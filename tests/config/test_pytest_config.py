import pytest

from specification import by_pytest, by_testgen, known_cases, needs_pytest_9, write
from testgen.config.pytest_config import find_pytest_config
from testgen.errors import UserError

FILES = {
    "pytest.toml": '[pytest]\npython_functions = ["{}"]',
    ".pytest.toml": '[pytest]\npython_functions = ["{}"]',
    "pytest.ini": "[pytest]\npython_functions = {}",
    ".pytest.ini": "[pytest]\npython_functions = {}",
    "pyproject.toml": '[tool.pytest.ini_options]\npython_functions = "{}"',
    "tox.ini": "[pytest]\npython_functions = {}",
    "setup.cfg": "[tool:pytest]\npython_functions = {}",
}
TESTS = {"sub/test_a.py": "def test_a(): ...\ndef first(): ...\ndef other(): ..."}


@pytest.mark.parametrize(
    "files",
    [
        *(
            {name: text.format("other" if n else "first") for n, (name, text) in enumerate([*FILES.items()][start:])}
            for start in range(len(FILES))
        ),
        {"pyproject.toml": '[tool.pytest]\npython_functions = ["first"]'},
        {"pyproject.toml": '[tool.pytest]\npython_functions = ["first"]\n[tool.pytest.ini_options]'},
        {"sub/pytest.ini": "", "tox.ini": FILES["tox.ini"].format("other")},
        {"sub/pyproject.toml": "", "sub/tox.ini": "[tox]", "setup.cfg": FILES["setup.cfg"].format("first")},
        {"setup.py": ""},
    ],
    ids=lambda files: next(iter(files)),
)
def test_the_rootdir_and_the_file_are_those_that_pytest_chooses(files, tmp_path):
    if ".pytest.toml" in files or "[tool.pytest]" in files.get("pyproject.toml", ""):
        needs_pytest_9()
    write(tmp_path, files | TESTS)
    assert known_cases(by_testgen(tmp_path / "sub")) == by_pytest(tmp_path / "sub")


@pytest.mark.parametrize("name", FILES)
def test_a_file_saved_on_windows_reads_the_same(name, tmp_path):
    (tmp_path / name).write_text(FILES[name].format("prüfe"), "utf-8-sig", newline="\r\n")
    assert find_pytest_config(tmp_path)[1].python_functions == ("prüfe",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pytest.ini", b"[pytest"),
        ("pytest.ini", b"[pytest]\naddopts = -m 'open"),
        ("pytest.ini", "[pytest]".encode("utf-16")),
        ("pytest.toml", b"pytest = 3"),
        ("pyproject.toml", b"[tool"),
    ],
)
def test_a_broken_file_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        find_pytest_config(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        "addopts = -q unit --tb short\ntestpaths = other",
        "addopts = --basetemp scratch --confcutdir . -rs unit other/test_b.py",
        "addopts = --pyargs\ntestpaths = pkg.tests\npythonpath = lib",
        "addopts = --pyargs pkg.tests.test_c unit\npythonpath = lib",
    ],
)
def test_a_bare_call_starts_where_pytest_does(settings, tmp_path):
    tests = dict.fromkeys(["unit/test_a.py", "other/test_b.py", "lib/pkg/tests/test_c.py"], "def test_a(): ...")
    packages = dict.fromkeys(["lib/pkg/__init__.py", "lib/pkg/tests/__init__.py"], "")
    write(tmp_path, {"pytest.ini": f"[pytest]\n{settings}", **tests, **packages})
    assert known_cases(by_testgen(tmp_path)) == by_pytest(tmp_path)


def test_an_argument_gives_the_rootdir_where_the_common_ancestor_has_none(tmp_path):
    write(tmp_path, {"a/pytest.ini": FILES["pytest.ini"].format("first"), "b/test_b.py": ""})
    rootdir, config = find_pytest_config(tmp_path, [tmp_path / "b", tmp_path / "a"])
    assert (rootdir, config.python_functions) == (tmp_path / "a", ("first",))
