"""The report for a person: each finding with its source line, its proof and the way out."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence

from testgen.lint.findings import Finding, Report, Severity, counted
from testgen.lint.formats import View, findings_of, summary
from testgen.lint.outline import Outlines
from testgen.project.files import Files

_STYLES = {"bold": "1", "dim": "2", Severity.ERROR: "1;31", Severity.WARNING: "1;33", "help": "36"}
_LISTED = 5
_EXCERPT_WIDTH = 160
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != ord("\t")}


def render(report: Report, view: View) -> str:
    groups: dict[object, list[Finding]] = {}
    for finding in findings_of(report, view):
        key = finding.group or (finding.definition or finding, finding.message)
        groups.setdefault((finding.rule, key), []).append(finding)
    page = _Page(view)
    blocks = ["\n".join(page.folded(found) if _folds(found) else page.entry(found)) for found in groups.values()]
    hint = " (--strict lists them)" if report.undecided and not view.strict else ""
    return "\n\n".join([*blocks, page.paint("bold", summary(report)) + hint]) + "\n"


def _folds(findings: Sequence[Finding]) -> bool:
    return bool(findings[0].group) and len(findings) > 1


class _Page:
    def __init__(self, view: View) -> None:
        self.view = view
        self.outlines = Outlines(Files(view.settings.rootdir))

    def entry(self, findings: Sequence[Finding]) -> Iterator[str]:
        """One definition's findings, of which the first stands for all."""
        first = findings[0]
        yield self._heading(first, f"{self._path(first.path)}:{first.line}:{first.column}", first.headline)
        if source := self.outlines[first.path].line(first.line).rstrip()[:_EXCERPT_WIDTH]:
            yield self.paint("dim", f"  {first.line} | ") + source.translate(_CONTROLS)
        places = [f"{self._path(step.path)}:{step.line}" for step in first.evidence]
        width = max(map(len, places), default=0)
        for place, step in zip(places, first.evidence, strict=True):
            yield f"  {self.paint('dim', place.ljust(width))}  {step.message.translate(_CONTROLS)}"
        if first.test and len(first.cases) > 1:
            yield _listing("cases", [case.removeprefix(first.test) for case in first.cases])
        if findings[1:]:
            yield _listing("also", [(other.test or "").removeprefix(f"{first.path}::") for other in findings[1:]])
        yield from self._help(first)

    def folded(self, findings: Sequence[Finding]) -> Iterator[str]:
        """Findings that share a reason, counted by folder."""
        first = findings[0]
        folders = Counter(posixpath.dirname(finding.path) for finding in findings)
        place = self._path(posixpath.commonpath(list(folders))) + "/"
        yield self._heading(first, place, f"{counted(len(findings), 'test')}: {first.group}")
        if len(folders) > 1:
            yield _listing("folders", [f"{self._path(name)}/ ({count})" for name, count in folders.most_common()])
        yield _listing("tests", [finding.test or finding.path for finding in findings], limit=3)
        yield from self._help(first)

    def paint(self, style: object, text: str) -> str:
        text = text.translate(_CONTROLS)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.view.colour else text

    def _heading(self, finding: Finding, place: str, text: str) -> str:
        label = self.paint(finding.severity, f"{finding.severity.value}[{finding.rule}]")
        return f"{self.paint('bold', place)}: {label} {text.translate(_CONTROLS)}"

    def _help(self, finding: Finding) -> Iterator[str]:
        if finding.help:
            yield f"  {self.paint('help', 'help:')} {finding.help.translate(_CONTROLS)}"

    def _path(self, path: str) -> str:
        """As an editor that was started in the working folder can open it."""
        settings = self.view.settings
        return os.path.relpath(settings.rootdir / path, settings.cwd).replace(os.sep, "/")


def _listing(label: str, items: Sequence[str], limit: int = _LISTED) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return f"  {label}: {', '.join(items[:limit]).translate(_CONTROLS)}{more}"
