"""Runs the Markdown files beside this one.

Each `##` section is a small project: a `python` block is a test module, and a block that starts with `# file: NAME`
is that file. A comment on a test's `def` line gives its need and, optionally, its outcome without a GPU and the
devices that it needs: `# required, fails, cuda:2`, or `cuda:2@8.9` with a capability.
Cases that differ are separated by `|`.
"""

import re
from pathlib import Path

import pytest

from testgen.analysis.suite import analyse
from testgen.config.settings import load_settings

SECTIONS = {
    f"{page.stem}: {title}": re.findall(r"```(?:python|toml)\n(.*?)```", text, re.DOTALL)
    for page in sorted(Path(__file__).parent.glob("*.md"))
    for title, _, text in (section.partition("\n") for section in page.read_text().split("\n## ")[1:])
}


def describe(case, world, words):
    behaviour = case.behaviours.get(world)
    devices = " ".join(f"{d.kind}:{d.count}" + (f"@{d.capability}" if d.capability else "") for d in case.devices)
    return ", ".join([case.need.value, behaviour.outcome.value if behaviour else "absent", devices][:words])


@pytest.mark.parametrize("title", SECTIONS)
def test_section(repo, title):
    files = {"pytest.ini": ""}
    for block in SECTIONS[title]:
        named = re.match(r"# file: (\S+)", block)
        files[named[1] if named else "test_it.py"] = block
    repo.write(files)
    suite = analyse(load_settings(repo.root))
    expected, actual = {}, {}
    for test in suite.tests:
        line = files[test.definition.path].splitlines()[test.definition.line - 1]
        expected[test.id] = [part.strip() for part in line.partition("  # ")[2].split("|")]
        words = expected[test.id][0].count(",") + 1
        actual[test.id] = list(dict.fromkeys(describe(case, suite.base, words) for case in test.cases))
    assert actual == expected
    assert len(actual) >= sum(len(re.findall(r"def test_", text)) for text in files.values())
