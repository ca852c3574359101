"""Reads exclusion lists. Lint uses this module too, so it does not import pytest."""

from __future__ import annotations


def exclusion_entries(text: str) -> list[tuple[int, str]]:
    """The line number and text of each entry. An entry excludes every test whose node id contains it."""
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        entry = _without_comment(line.replace("\t", " ")).strip()
        path = entry.partition("::")[0].partition("[")[0]
        if entry:  # a backslash after the path is one of pytest's escapes
            entries.append((number, path.replace("\\", "/") + entry[len(path) :]))
    return entries


def exclusion_spellings(entry: str) -> list[str]:
    """The entry as typed and, if that differs, as pytest escapes the parameters in a node id."""
    if entry.isascii():
        return [entry]
    name, bracket, parameters = entry.partition("[")
    return [entry, name + bracket + parameters.encode("ascii", "backslashreplace").decode()]


def _without_comment(line: str) -> str:
    if "#" not in line:
        return line
    kept, *parts = f" {line}".split(" #")
    for part in parts:
        if kept.count("[") <= kept.count("]"):
            break
        kept += f" #{part}"
    return kept
