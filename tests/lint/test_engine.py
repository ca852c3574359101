"""Choosing rules, per-path settings, undecided tests and exit statuses."""

import pytest

MISTAKES = """
    def test_a():
        torch.ones(1).cuda()

    def test_b():
        breakpoint()
"""
ERROR, WARNING = "unmarked-gpu-test test_a", "leftover-breakpoint test_b"


def test_only_errors_fail(project):
    assert project.module(MISTAKES).testgen("lint").status == 1
    assert project.testgen("lint", "--ignore", "unmarked-gpu-test").status == 0


def test_flags_outrank_settings(project):
    project.module(MISTAKES).write({"testgen.toml": '[lint]\nignore = ["leftover-breakpoint"]\n'})
    assert project.found() == [ERROR]
    assert project.found("--select", "leftover-breakpoint") == [WARNING]
    assert project.found("--select", "all", "--ignore", "unmarked-gpu-test,shadowed-test") == [WARNING]


def test_severity_can_be_changed(project):
    project.module(MISTAKES).write({"testgen.toml": '[lint.severity]\nleftover-breakpoint = "error"\n'})
    assert project.testgen("lint", "--select", "leftover-breakpoint").status == 1


@pytest.mark.parametrize("pattern", ["old", "old/", "old\\test_a.py", "old/**/*.py", "old/test_a.py::test_a"])
def test_per_path_ignore(project, pattern):
    project.module(MISTAKES, "old/test_a.py").module(MISTAKES, "older/test_b.py")
    project.write({"testgen.toml": f"[lint.per-path-ignore]\n'{pattern}' = ['unmarked-gpu-test']\n"})
    assert project.found() == [WARNING, ERROR, WARNING]


@pytest.mark.parametrize(
    ("settings", "args", "message"),
    [
        ("", ["--select", "unmarked"], "--select: there is no rule 'unmarked'; did you mean 'unmarked-gpu-test'?"),
        ("", ["--gpu-select", "gpu and"], "is not a valid expression"),
        ("", ["missing"], "missing: no such file or folder"),
        ("", ["--baseline", "none.json"], "none.json: no such baseline"),
        ("[lint]\nignore = ['loop']", [], "testgen.toml: lint.ignore: there is no rule 'loop'"),
        ("[lint]\nselct = []", [], "testgen.toml: lint: unknown key 'selct'; did you mean 'select'?"),
        ("[lint.per-path-ignore]\nold = ['x']", [], "lint.per-path-ignore.old: there is no rule 'x'"),
        ("[lint.fix]\nguard = 'requires('", [], "lint.fix: guard: 'requires(' is not a decorator"),
    ],
)
def test_a_users_mistake(project, settings, args, message):
    status, out, err = project.module(MISTAKES).write({"testgen.toml": settings}).testgen("lint", *args)
    assert (status, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


def test_a_folder_with_no_tests_is_not_a_pass(project):
    assert project.module(MISTAKES).write({"empty/module.py": ""}).testgen("lint", "empty").status == 2


def test_undecided_tests_are_counted_and_fail_only_under_strict(project):
    project.module("import somewhere\ndef test_a():\n    if somewhere.flag():\n        torch.ones(1).cuda()")
    assert project.testgen("lint")[:2] == (0, "No findings in 1 test (1 file); 1 undecided (--strict lists them)\n")
    status, out, _ = project.testgen("lint", "--strict")
    assert status == 1
    assert "test_a.py:7:1: error[undecided] test_a is undecided: " in out
    report = project.report("--strict")
    assert (report["summary"]["unknown"], report["undecided"][0]["test"]) == (1, "test_a.py::test_a")
    assert "  undecided: " in project.testgen("explain", "test_a.py::test_a").out


def test_json_paths_are_from_the_rootdir_and_text_paths_from_the_working_folder(project, monkeypatch):
    project.module(MISTAKES, "tests/unit/test_a.py")
    monkeypatch.chdir(project.root / "tests")
    assert project.report("unit")["findings"][0]["path"] == "tests/unit/test_a.py"
    assert project.testgen("lint").out.startswith("unit/test_a.py:6:1: error")
