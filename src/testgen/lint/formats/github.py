"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from __future__ import annotations

from testgen.lint.findings import Report
from testgen.lint.formats import View, details, findings_of, from_checkout, summary

_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = {**_DATA, ord(":"): "%3A", ord(","): "%2C"}


def render(report: Report, view: View) -> str:
    lines = []
    # GitHub shows only the first annotations of a step, so errors come first.
    for finding in sorted(findings_of(report, view), key=lambda finding: finding.severity.value):
        file = from_checkout(finding.path, view.settings).translate(_PROPERTY)
        properties = f"file={file},line={finding.line},col={finding.column},title={finding.rule}"
        message = "\n".join([finding.headline, *details(finding)]).translate(_DATA)
        lines.append(f"::{finding.severity.value} {properties}::{message}")
    return "\n".join([*lines, summary(report)]) + "\n"
