"""Runs the pages beside this file. testgen must give the ids and marks that real pytest gives.

The exceptions are stated in comments: `# unknown: NAME…` lists the tests with ids that testgen must not claim to know,
and `# unlisted` says that it must report the file as incomplete. Even then, each id that it gives must be real.
"""

import re
from pathlib import Path

import pytest

from specification import by_pytest, by_testgen, known_cases, needs_pytest_9, sections, write

SECTIONS = sections(Path(__file__).parent)
LONE = {title: f"test_{n}.py" for n, (title, files) in enumerate(SECTIONS.items()) if list(files) == ["test_it.py"]}


@pytest.fixture(scope="module")
def lone_files(tmp_path_factory):
    """Sections of one file share a project, which saves time."""
    files = {name: "import pytest\n" + SECTIONS[title]["test_it.py"] for title, name in LONE.items()}
    root = write(tmp_path_factory.mktemp("lone"), files)
    return by_testgen(root), by_pytest(root)


@pytest.mark.parametrize("title", SECTIONS)
def test_section(title, request, tmp_path):
    if title.endswith("(pytest 9)"):
        needs_pytest_9()
    files = SECTIONS[title]
    if title in LONE:
        tests, real = request.getfixturevalue("lone_files")
        tests = [test for test in tests if test["id"].startswith(LONE[title])]
        real = {nodeid: marks for nodeid, marks in real.items() if nodeid.startswith(LONE[title])}
    else:
        tests, real = by_testgen(write(tmp_path, files)), by_pytest(tmp_path)
    text = "".join(files.values())
    known = known_cases(tests)
    vague = [test for test in tests if not test["complete"] or any(not case["id"] for case in test["cases"])]
    unknown = {test["id"] for test in vague if "::" in test["id"]}

    assert real
    assert known == {nodeid: real.get(nodeid) for nodeid in known}
    assert {each.partition("::")[2] for each in unknown} == set(" ".join(re.findall("# unknown: (.*)", text)).split())
    if "# unlisted" in text:
        assert not all(test["complete"] for test in tests)
    else:
        assert len(unknown) == len(vague)
        assert {nodeid.partition("[")[0] for nodeid in real.keys() - known.keys()} <= unknown
