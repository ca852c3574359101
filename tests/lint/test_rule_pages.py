"""A rule's page is true: its bad example is reported, its good one is not, and the manual has the same text."""

import os
import re
from pathlib import Path

import pytest

from testgen.lint.rule import load_rule, rule_names

MANUAL = Path(__file__).parents[2] / "docs" / "rules.md"
INTRODUCTION = """\
# Rules

`testgen explain RULE` prints one of these pages. [Lint](lint.md) says how to choose rules and suppress findings.
A `toml` block is the `testgen.toml` of the examples after it, which are each a `test_example.py`.
"""


def write_example(project, page, label):
    settings = re.search(r"```toml\n(.*?)```", page, re.DOTALL)
    source = re.search(rf"{label}:\s+```python\n(.*?)```", page, re.DOTALL)
    project.write({"test_other.py": "def test_other(): pass"} if "`test_other.py`" in page else {})
    project.write({"test_example.py": source[1], "testgen.toml": settings[1] if settings else ""})


@pytest.mark.parametrize("name", rule_names())
def test_the_bad_example_is_reported(project, name):
    rule = load_rule(name)
    write_example(project, rule.page, "Bad")
    findings = project.report("--select", f"default,{name}")["findings"]
    assert {(finding["rule"], finding["severity"]) for finding in findings} == {(name, rule.severity.value)}
    assert bool(project.found()) == rule.default


@pytest.mark.parametrize("name", rule_names())
def test_the_good_example_passes_every_rule(project, name):
    write_example(project, load_rule(name).page, "Good")
    assert project.found("--select", f"default,{name}") == []


def test_explain_prints_the_page(project):
    status, out, _ = project.testgen("explain", "Disabled_Test")
    assert status == 0
    assert out == f"disabled-test (warning, off by default)\n\n{load_rule('disabled-test').page}\n"


def test_the_manual_has_every_page():
    rules = [load_rule(name) for name in rule_names()]
    table = "".join(f"| [`{rule.name}`](#{rule.name}) | {rule.level} | {rule.summary} |\n" for rule in rules)
    pages = "".join(f"\n## {rule.name}\n\n{rule.page}\n" for rule in rules)
    text = f"{INTRODUCTION}\n| Rule | Severity | Finding |\n| --- | --- | --- |\n{table}{pages}"
    if os.environ.get("UPDATE_DOCS"):
        MANUAL.write_text(text, encoding="utf-8")
    assert MANUAL.read_text(encoding="utf-8") == text, "run this test with UPDATE_DOCS=1"
