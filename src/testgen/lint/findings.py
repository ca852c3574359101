"""What lint reports. These records can be cached."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from testgen.lint.survey.records import Remark
from testgen.model import Case, Evidence, Symbol, Test

_LINE_NUMBER = re.compile(r"(?<=line) \d+|(?<=\.py):\d+")


class Severity(Enum):
    ERROR = "error"
    WARNING = "warning"


class Finding(NamedTuple):
    path: str
    line: int
    message: str
    """A predicate that reads on from the test's name or, with no test, a sentence."""
    test: str | None = None
    cases: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    help: str = ""
    column: int = 1
    definition: Symbol | None = None
    group: str = ""
    """A reason that many findings share. Text output gives one line for each folder and group."""
    rule: str = ""
    """The engine fills in this and the severity."""
    severity: Severity = Severity.ERROR

    @property
    def headline(self) -> str:
        """The message with its subject: the test or, if there is only one, the case."""
        if self.test is None:
            return self.message
        subject = self.cases[0] if len(self.cases) == 1 else self.test
        return f"{subject.partition('::')[2] or subject} {self.message}"

    @property
    def identity(self) -> tuple[str, str, str]:
        """What stays the same when lines move or lanes are renamed: the rule, the subject and, for a file, the text."""
        return self.rule, self.test or self.path, "" if self.test else _LINE_NUMBER.sub("", self.message)


class Undecided(NamedTuple):
    """A test of which lint cannot say whether it is marked correctly."""

    test: str
    line: int
    reason: str

    @property
    def path(self) -> str:
        return self.test.partition("::")[0]


class Report(NamedTuple):
    findings: tuple[Finding, ...]
    undecided: tuple[Undecided, ...]
    files: int
    tests: int
    notes: tuple[str, ...] = ()
    """For stderr."""
    baselined: int = 0
    """How many findings a baseline hides."""

    @property
    def errors(self) -> int:
        return sum(finding.severity is Severity.ERROR for finding in self.findings)


def about(
    test: Test,
    message: str,
    cases: Iterable[Case] = (),
    evidence: Iterable[Evidence] = (),
    help: str = "",
    group: str = "",
) -> Finding:
    """A finding at a test's own line."""
    ids = tuple(case.id for case in cases if case.id)
    subject = test.id if test.definition else None
    message = message if subject else f"{test.path} {message}"
    return Finding(test.path, test.line, message, subject, ids, tuple(evidence), help, 1, test.definition, group)


def remarked(remark: Remark) -> Finding:
    return Finding(remark.path, remark.line, remark.message, evidence=remark.evidence, help=remark.help)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
