"""What `verify` finds, as text and as JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from testgen.runtime.ids import file_of

_SHOWN_PER_KIND = 10


class Discrepancy(NamedTuple):
    kind: str
    id: str
    """A node id or a path. It is empty where the subject is a whole lane or run."""
    message: str = ""
    error: bool = True
    """False for a note, which contradicts nothing."""
    lane: str = ""


class Verification(NamedTuple):
    found: Sequence[Discrepancy]
    summary: Mapping[str, int]


def as_text(verification: Verification) -> str:
    found, lines = _in_order(verification.found), []
    for path, group in groupby(found, lambda entry: file_of(entry.id)):
        entries = list(_file_lines(path, list(group)))
        lines += [path, *(f"  {entry}" for entry in entries)] if path else entries
    errors = Counter(entry.kind for entry in found if entry.error)
    counts = ", ".join(f"{count} {name}" for name, count in verification.summary.items())
    verdict = ", ".join(f"{count} {kind}" for kind, count in sorted(errors.items())) or "no contradiction"
    return "\n".join([*lines, f"{counts}: {verdict}"])


def as_json(verification: Verification) -> str:
    findings = [
        {
            "kind": entry.kind,
            "severity": _severity(entry),
            "path": file_of(entry.id) or None,
            "id": entry.id or None,
            "lane": entry.lane or None,
            "message": entry.message,
        }
        for entry in _in_order(verification.found)
    ]
    return json.dumps({"version": 1, "findings": findings, "summary": verification.summary}, indent=1)


def _in_order(found: Sequence[Discrepancy]) -> list[Discrepancy]:
    return sorted(set(found), key=lambda entry: (not entry.id, file_of(entry.id), not entry.error, entry))


def _severity(entry: Discrepancy) -> str:
    return "error" if entry.error else "note"


def _file_lines(path: str, entries: list[Discrepancy]) -> Iterator[str]:
    for label, group in groupby(entries, lambda entry: f"{_severity(entry)}[{entry.kind}]"):
        alike = list(group)
        shown = alike[:_SHOWN_PER_KIND] if path else alike
        for entry in shown:
            subject = " ".join(filter(None, [label, entry.id if entry.id != path else ""]))
            lane = f" (lane {entry.lane})" if entry.lane else ""
            yield f"{subject}: {entry.message}{lane}"
        if len(shown) < len(alike):
            yield f"{label}: and {len(alike) - len(shown)} more, which --format json lists"
