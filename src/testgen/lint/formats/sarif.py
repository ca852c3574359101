"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
import os
from importlib.metadata import version
from urllib.parse import quote

from testgen.lint.findings import Finding, Report
from testgen.lint.formats import UNDECIDED, View, findings_of, from_checkout
from testgen.lint.rule import load_rule, rule_names
from testgen.project.files import digest

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_DESCRIPTION = 1000
"""GitHub takes 1,024 characters."""
_UNDECIDED_TEXT = {"text": "It cannot be known whether a test is marked correctly."}
_STRICT_RULE = {"id": UNDECIDED, **dict.fromkeys(("shortDescription", "fullDescription", "help"), _UNDECIDED_TEXT)}


def render(report: Report, view: View) -> str:
    rules = [_rule(name) for name in rule_names()] + [_STRICT_RULE] * view.strict
    run = {
        "tool": {"driver": {"name": "testgen", "version": version("pytest-testgen"), "rules": rules}},
        "results": [_result(finding, view) for finding in findings_of(report, view)],
        "columnKind": "unicodeCodePoints",
        "properties": {"files": report.files, "tests": report.tests, "unknown": len(report.undecided)},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str) -> object:
    rule = load_rule(name)
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": _message(" ".join(" ".join(rule.page.split("\n\n")[:2]).split())[:_LONGEST_DESCRIPTION]),
        "help": {"text": _doubled(rule.page), "markdown": _doubled(rule.page)},
        "defaultConfiguration": {"level": rule.severity.value, "enabled": rule.default},
    }


def _result(finding: Finding, view: View) -> object:
    return {
        "ruleId": finding.rule,
        "level": finding.severity.value,
        "message": _message(f"{finding.headline}\nhelp: {finding.help}" if finding.help else finding.headline),
        "locations": [_location(view, finding.path, finding.line, finding.column)],
        "relatedLocations": [
            {"id": number, **_location(view, step.path, step.line), "message": _message(step.message)}
            for number, step in enumerate(finding.evidence)
        ],
        "partialFingerprints": {"testgen/v1": digest(json.dumps(finding.identity).encode())},
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` in a message as a link, and test ids are full of brackets."""
    return {"text": _doubled(text.replace("](", "] ("))}


def _doubled(text: str) -> str:
    """A single brace would start a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")


def _location(view: View, path: str, line: int, column: int = 1) -> dict[str, object]:
    artifact = {"uri": quote(os.fsencode(from_checkout(path, view.settings))), "uriBaseId": "%SRCROOT%"}
    region = {"startLine": max(line, 1), "startColumn": column}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}
