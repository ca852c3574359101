"""Version 1 of the JSON report."""

from __future__ import annotations

import json

from testgen.lint.findings import Finding, Report
from testgen.lint.formats import View


def render(report: Report, view: View) -> str:
    summary = {"files": report.files, "tests": report.tests, "unknown": len(report.undecided)}
    document = {
        "version": 1,
        "findings": [_finding(finding) for finding in report.findings],
        "summary": {**summary, "baselined": report.baselined} if report.baselined else summary,
    }
    if view.strict:
        document["undecided"] = [test._asdict() for test in report.undecided]
    return json.dumps(document, indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity.value,
        "path": finding.path,
        "line": finding.line,
        "column": finding.column,
        "test": finding.test,
        "cases": finding.cases,
        "message": finding.headline,
        "evidence": [step._asdict() for step in finding.evidence],
        "help": finding.help,
    }
