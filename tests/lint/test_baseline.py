from pathlib import Path

import pytest

VERSION_1 = Path(__file__).parent / "samples" / "baseline-v1.json"
OLD = "def test_old():  # testgen: ignore[shadowed-test]\n    torch.ones(1).cuda()\n"
NEW = "def test_new():\n    torch.ones(1).cuda()\n\n"


def test_it_is_written_in_version_1(project):
    status, _, err = project.module(OLD).testgen("lint", "--write-baseline", "baseline.json")
    assert (status, err) == (0, "testgen: wrote 2 findings to baseline.json\n")
    assert project.read("baseline.json") == VERSION_1.read_text()


def test_it_survives_moved_lines_and_gates_new_findings(project):
    project.module(f"\n# moved\n\n{OLD}")
    status, out, _ = project.testgen("lint", "--baseline", VERSION_1)
    assert (status, out) == (0, "No findings in 1 test (1 file); 0 undecided; 2 in the baseline\n")
    assert project.module(NEW + OLD).found("--baseline", VERSION_1) == ["unmarked-gpu-test test_new"]


def test_the_settings_can_name_it_and_windows_can_save_it(project):
    saved = b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n")
    project.module(OLD).write({"ci/baseline.json": saved, "testgen.toml": "lint.baseline = 'ci\\baseline.json'"})
    assert project.found() == []


def test_writing_it_for_some_paths_keeps_the_others(project):
    project.module(OLD).module(NEW, "test_b.py").testgen("lint", "--write-baseline", "baseline.json")
    project.module("def test_new(): pass", "test_b.py").testgen(
        "lint", "test_b.py", "--write-baseline", "baseline.json"
    )
    assert project.read("baseline.json") == VERSION_1.read_text()


@pytest.mark.parametrize(
    "content",
    ["", "[]", '{"version": 2}', '{"version": 1, "findings": [{"rule": "x"}]}', '{"version": 1, "findings": [1]}'],
)
def test_a_damaged_one_is_refused(project, content):
    status, _, err = (
        project.module(OLD).write({"baseline.json": content}).testgen("lint", "--baseline", "baseline.json")
    )
    assert status == 2
    assert err.startswith("testgen: error: baseline.json: is ")
