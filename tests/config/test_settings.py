import pytest

from testgen.config.settings import load_settings
from testgen.errors import UserError


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"testgen.toml": "source-root = []"}, "testgen.toml: unknown key 'source-root'.*source-roots"),
        (
            {"pyproject.toml": "[tool.testgen.lanes.a]\nselct = ''"},
            "pyproject.toml: tool.testgen.lanes.a.*selct.*select",
        ),
        ({"testgen.toml": "exclude = [1]"}, r"exclude\[0\]: expected a string"),
        ({"testgen.toml": "lint = 1"}, "lint: expected a table"),
        ({"testgen.toml": "exclude = ["}, "testgen.toml: is not valid TOML"),
        ({"testgen.toml": "", "pyproject.toml": "[tool.testgen]"}, "keep one"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(repo, files, message):
    with pytest.raises(UserError, match=message):
        load_settings(repo.write(files).root)


def test_settings_are_found_from_a_subfolder_and_the_command_line_wins(repo):
    repo.write({"testgen.toml": "env = { A = '1', B = '2' }", "tests/unit/test_a.py": ""})
    settings = load_settings(repo.root / "tests", env={"B": "3"})

    assert settings.rootdir == repo.root
    assert settings.base.env == (("A", "1"), ("B", "3"))
    assert settings.relative("unit\\test_a.py::test[a\\b]") == "tests/unit/test_a.py::test[a\\b]"


def test_settings_above_the_checkout_are_not_read(repo):
    repo.write({"testgen.toml": "exclude = ['a']", "inner/.git": ""})
    assert load_settings(repo.root / "inner").options.exclude == ()
