"""Errors that are the user's to fix. The command line prints them without a traceback and exits with 2."""

from __future__ import annotations

from collections.abc import Iterable


class UserError(Exception):
    """The command cannot do its job. The message names the cause and, where there is one, the way out."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the valid choice that is nearest to a wrong one."""
    import difflib

    nearest = difflib.get_close_matches(word.lower(), sorted(choices), n=1, cutoff=0)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""
