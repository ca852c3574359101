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
