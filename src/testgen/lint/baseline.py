"""The findings that a project has accepted for now. An entry names a rule and a test or file, never a line."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from testgen.config.tables import read_text
from testgen.errors import UserError
from testgen.lint.findings import Report
from testgen.output import write_atomically

VERSION = 1
Baseline = Counter[tuple[str, str, str]]
"""How often each `Finding.identity` is accepted."""


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        raise UserError(f"{path}: no such baseline; create it with --write-baseline")
    try:
        document = json.loads(read_text(path))
        if document["version"] != VERSION:
            raise UserError(f"{path}: is a baseline of version {document['version']}; this testgen reads {VERSION}")
        return Counter(
            (entry["rule"], entry["id"].replace("\\", "/"), entry.get("message", "")) for entry in document["findings"]
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{path}: is not a baseline that --write-baseline wrote: {cause}") from None


def write_baseline(path: Path, baseline: Baseline) -> None:
    """One finding a line, so that a diff shows what was accepted."""
    entries = [
        json.dumps({"id": subject, "rule": rule, **({"message": message} if message else {})})
        for rule, subject, message in sorted(baseline.elements(), key=lambda entry: (entry[1], entry))
    ]
    listing = ",".join(f"\n  {entry}" for entry in entries)
    write_atomically(path, f'{{"version": {VERSION}, "findings": [{listing}\n]}}\n')


def apply_baseline(report: Report, baseline: Baseline) -> Report:
    left, new = baseline.copy(), []
    for finding in report.findings:
        left[finding.identity] -= 1
        if left[finding.identity] < 0:
            new.append(finding)
    return report._replace(findings=tuple(new), baselined=len(report.findings) - len(new))
