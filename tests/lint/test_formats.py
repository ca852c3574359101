import json
import os
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from testgen.config.settings import load_settings
from testgen.lint.findings import Finding, Report, Severity, Undecided
from testgen.lint.formats import FORMATS, View, render
from testgen.model import Evidence, Symbol

PATH = "tests/é, a/test_a.py"
FINDINGS = (
    Finding(
        PATH,
        2,
        "needs 100% of a GPU",
        f"{PATH}::test_a",
        (f"{PATH}::test_a[cuda]",),
        (Evidence("util.py", 12, "uses <it> & \x1b[2J\n::error::more"),),
        "add a guard",
        rule="unmarked-gpu-test",
    ),
    Finding("conftest.py", 1, "a warning", rule="target-loop", severity=Severity.WARNING),
)
REPORT = Report(FINDINGS, (Undecided(f"{PATH}::test_b", 4, "it is opaque"),), files=1, tests=3)


@pytest.fixture
def view(repo):
    """The rootdir is a folder of the checkout."""
    repo.write({".git/HEAD": "", "python/pytest.ini": "", f"python/{PATH}": b"# a\r\ndef test_a():\r\n"})
    return View(load_settings(repo.root / "python"))


def test_text(view):
    assert render("text", REPORT, view).splitlines() == [
        f"{PATH}:2:1: error[unmarked-gpu-test] test_a[cuda] needs 100% of a GPU",
        "  2 | def test_a():",
        "  util.py:12  uses <it> & \\x1b[2J\\x0a::error::more",
        "  help: add a guard",
        "",
        "conftest.py:1:1: warning[target-loop] a warning",
        "",
        "1 error and 1 warning in 3 tests (1 file); 1 undecided (--strict lists them)",
    ]


def test_text_groups_the_tests_of_one_definition(view):
    shared = FINDINGS[0]._replace(definition=Symbol(PATH, "test_a", 2), cases=())
    findings = tuple(shared._replace(test=f"{PATH}::test_a{number}") for number in range(8))
    text = render("text", REPORT._replace(findings=findings), view)
    assert text.count("error[") == 1
    assert "  also: test_a1, test_a2, test_a3, test_a4, test_a5 and 2 more\n" in text


def test_text_folds_findings_that_share_a_reason(view):
    paths = ["tests/amd/test_a.py", "tests/amd/test_b.py", "tests/test_c.py"]
    findings = tuple(FINDINGS[1]._replace(path=path, test=f"{path}::test_x", group="needs ROCm") for path in paths)
    assert render("text", REPORT._replace(findings=findings), view).splitlines()[:2] == [
        "tests/: warning[target-loop] 3 tests: needs ROCm",
        "  folders: tests/amd/ (2), tests/ (1)",
    ]


def test_colour_follows_the_environment(project, monkeypatch):
    project.module("def test_a():\n    torch.ones(1).cuda()")
    assert "\x1b" not in project.testgen("lint").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[1;31merror[unmarked-gpu-test]\x1b[0m" in project.testgen("lint").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in project.testgen("lint").out


def test_json(view):
    document = json.loads(render("json", REPORT, view))
    assert document["version"] == 1
    assert document["summary"] == {"files": 1, "tests": 3, "unknown": 1}
    assert document["findings"][0] == {
        "rule": "unmarked-gpu-test",
        "severity": "error",
        "path": PATH,
        "line": 2,
        "column": 1,
        "test": f"{PATH}::test_a",
        "cases": [f"{PATH}::test_a[cuda]"],
        "message": "test_a[cuda] needs 100% of a GPU",
        "evidence": [{"path": "util.py", "line": 12, "message": FINDINGS[0].evidence[0].message}],
        "help": "add a guard",
    }
    assert document["findings"][1]["test"] is None


def test_github_gives_one_line_a_finding(view):
    error, warning, _ = render("github", REPORT, view).splitlines()
    properties = "file=python/tests/é%2C a/test_a.py,line=2,col=1,title=unmarked-gpu-test"
    assert error.startswith(f"::error {properties}::test_a[cuda] needs 100%25 of a GPU%0Autil.py:12: ")
    assert warning == "::warning file=python/conftest.py,line=1,col=1,title=target-loop::a warning"


def test_junit(view):
    suite = ElementTree.fromstring(render("junit", REPORT._replace(findings=FINDINGS + FINDINGS[1:]), view))[0]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "1", "2"]
    assert len({case.get("name") for case in suite.iter("testcase")}) == 4
    assert "uses <it> & " in suite.find("testcase/failure").text
    assert suite.find("properties/property[@name='unknown']").get("value") == "1"


def test_sarif(view):
    [run] = json.loads(render("sarif", REPORT, view._replace(strict=True)))["runs"]
    assert [result["level"] for result in run["results"]] == ["error", "warning", "error"]
    assert {result["ruleId"] for result in run["results"]} < {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    location = run["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "python/tests/%C3%A9%2C%20a/test_a.py"
    assert run["properties"]["unknown"] == 1


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="set SARIF_SCHEMA to OASIS's sarif-schema-2.1.0.json")
@pytest.mark.parametrize("report", [REPORT, Report((), (), 1, 1)], ids=["findings", "clean"])
def test_sarif_fits_its_schema(view, report):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes())
    document = json.loads(render("sarif", report, view._replace(strict=True)))
    jsonschema.validate(document, schema, format_checker=jsonschema.FormatChecker())


@pytest.mark.parametrize("name", FORMATS)
def test_strict_names_each_undecided_test(view, name):
    assert "it is opaque" not in render(name, REPORT, view)
    assert "it is opaque" in render(name, REPORT, view._replace(strict=True))
