"""Keeps secrets out of a record."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from testgen.records.runs import WITHHELD
from testgen.runtime.machine import VISIBILITY_VARIABLES

_SECRET_NAME = re.compile(
    r"(?i)(token|secret|key|pass(wd|word|phrase)|credential|cookie|signature|webhook)s?(?![a-z])"
    r"|(?<![a-z])(pass|pat|auth|authorization|creds|dsn|private|bearer|jwt)(?![a-z])|[_-]pwd?$"
)
_SECRET_VALUE = re.compile(
    r"://[^/\s]*@"  # a URL with a login
    r"|-----BEGIN|\b(?i:bearer|basic) [\w=+/.-]{8,}"
    r"|\b(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|sk-|[sr]k_(live|test)_|pypi-|AKIA|ASIA|AIza|eyJ)[\w-]{10,}"
    r"|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{20,}"  # a long run of letters and digits
    r"|^(?!/)(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9+/]{32,}={0,2}$"  # base64
)
_ASSIGNED = re.compile(r"([\w.-]+)[\"']?\s*[=:]\s*\S")
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off")
_PATH_OPTIONS = ("-k", "-m", "--ignore", "--ignore-glob", "--deselect")
"""Their values are made of the names of tests, which can look random."""
_SHORTEST_SECRET = 6
"""A shorter value is withheld where it stands, but would match too much to be looked for elsewhere."""


class Secrets:
    def __init__(self, env: Mapping[str, str]) -> None:
        values = {value for name, value in env.items() if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET}
        self._values = sorted(values, key=len, reverse=True)

    def without_known(self, text: str) -> str:
        """For an id or an expression, which must otherwise stay as it is."""
        for value in self._values:
            text = text.replace(value, WITHHELD)
        return text

    def value(self, name: str, value: str) -> str:
        """That of a variable or an option, or with no name any text."""
        names = [name, *_ASSIGNED.findall(value)]
        if value.lower() not in _SWITCHES and (any(map(_SECRET_NAME.search, names)) or _SECRET_VALUE.search(value)):
            return WITHHELD
        return self.without_known(value)

    def arguments(self, words: Sequence[str], plain: Sequence[str]) -> tuple[str, ...]:
        """`plain` are the words that pytest took for paths or expressions."""
        kept = []
        for previous, word in zip(["", *words], words, strict=False):
            option, equals, value = word.partition("=")
            if word in plain or (word.startswith("-") and (not equals or option in _PATH_OPTIONS)):
                kept.append(self.without_known(word))
            elif word.startswith("-"):
                kept.append(f"{option}={self.value(option, value)}")
            elif previous in _PATH_OPTIONS:
                kept.append(self.without_known(word))
            else:
                kept.append(self.value(previous if previous.startswith("-") and "=" not in previous else "", word))
        return tuple(kept)

    def variable(self, name: str, value: str) -> str:
        if name in VISIBILITY_VARIABLES:  # a GPU's UUID looks like a key
            return value
        if name != "PYTEST_ADDOPTS":
            return self.value(name, value)
        words = shlex.split(value)
        kept = self.arguments(words, ())
        return value if kept == tuple(words) else shlex.join(kept)
