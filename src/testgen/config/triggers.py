"""Matches a lane's `when-changed`. People copy its patterns from `.gitignore` and from GitHub, which differ."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

_TOKEN = re.compile(r"\*\*/|\*\*|\\.|\[[\w-]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


def is_triggered(patterns: Sequence[str], changed: Sequence[str]) -> bool:
    """Whether a changed path, from the top of the checkout, matches in either reading."""
    return any(_matches_on_github(patterns, path) for path in changed) or _matches_as_ignored(patterns, changed)


def _matches_as_ignored(patterns: Sequence[str], changed: Sequence[str]) -> bool:
    try:
        return any(GitIgnoreSpec.from_lines(patterns).match_files(changed))
    except (ValueError, re.error):  # a pattern that cannot be read rules nothing out
        return True


def _matches_on_github(patterns: Sequence[str], path: str) -> bool:
    """The last pattern that matches decides."""
    matching = [pattern for pattern in patterns if re.fullmatch(_expression(pattern.removeprefix("!")), path)]
    return bool(matching) and not matching[-1].startswith("!")


def _expression(pattern: str) -> str:
    """`**` crosses folders wherever it stands, and `?` and `+` repeat what is before them."""
    parts: list[str] = []
    for token in _TOKEN.findall(pattern):
        if token in ("?", "+") and parts:
            parts[-1] = f"(?:{parts[-1]}){token}"
        elif len(token) > 2 and token.startswith("[") and _is_range(token):
            parts.append(token)
        else:
            parts.append(_WILDCARDS.get(token) or re.escape(token.removeprefix("\\") or token))
    return "".join(parts)


def _is_range(token: str) -> bool:
    return all(low <= high for low, high in re.findall(r"(?=(\w)-(\w))", token)) and "--" not in token
