"""One module a report format, named after it. Each has `render(report, view) -> str`."""

from __future__ import annotations

import posixpath
from importlib import import_module
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.lint.findings import Finding, Report, counted

FORMATS = ("text", "json", "sarif", "github", "junit")
UNDECIDED = "undecided"


class View(NamedTuple):
    settings: Settings
    strict: bool = False
    colour: bool = False


def render(name: str, report: Report, view: View) -> str:
    text: str = import_module(f"{__name__}.{name}").render(report, view)
    return text


def summary(report: Report) -> str:
    warnings = len(report.findings) - report.errors
    found = [counted(count, noun) for count, noun in ((report.errors, "error"), (warnings, "warning")) if count]
    scope = f"{counted(report.tests, 'test')} ({counted(report.files, 'file')})"
    hidden = f"; {report.baselined:,} in the baseline" if report.baselined else ""
    return f"{' and '.join(found) or 'No findings'} in {scope}; {len(report.undecided):,} undecided{hidden}"


def from_checkout(path: str, settings: Settings) -> str:
    """A path as code hosts want it: relative to the top of the checkout."""
    return posixpath.normpath(posixpath.join(settings.rootdir.relative_to(settings.top).as_posix(), path))


def details(finding: Finding) -> list[str]:
    """A finding's evidence and help, as plain lines."""
    lines = [f"{step.path}:{step.line}: {step.message}" for step in finding.evidence]
    return [*lines, f"help: {finding.help}"] if finding.help else lines


def findings_of(report: Report, view: View) -> list[Finding]:
    """The findings and, under `--strict`, one more for each undecided test."""
    undecided = [
        Finding(test.path, test.line, f"is undecided: {test.reason}", test.test, rule=UNDECIDED)
        for test in report.undecided
        if view.strict
    ]
    return [*report.findings, *undecided]
