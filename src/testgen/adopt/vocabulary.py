"""Which variables and facts of a job can change what a test does, as far as the repository's text shows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib import resources
from typing import NamedTuple

from testgen.adopt.jobs import Checkout

_QUOTED_NAME = re.compile(r"""["']([A-Za-z_]\w*)(?=["'{%])""")
_FACT_READERS = {
    "python": ("version_info", "python_version", "sys.version", "hexversion"),
    "platform": ("platform", "os.name", "uname"),
}
_OF_THE_SERVICE = frozenset({"CI", "GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE"})
_NEVER_PROPOSED = re.compile(
    r"(PIP|UV|CONDA|MAMBA|POETRY|CODECOV|COVERAGE|COV_CORE|GITHUB|GH|GITLAB|GIT|RUNNER|BUILDKITE|CIRCLE|AWS|LD|DYLD|LC|"
    r"XDG|TOX|CCACHE|SCCACHE|TESTGEN|PYTEST_XDIST|CI_(NODE|JOB|PROJECT|COMMIT|PIPELINE|MERGE_REQUEST))_.*|"
    r"PYTHON(PATH|UNBUFFERED|FAULTHANDLER|HASHSEED|_?VERSION)?|PYTEST_(ADDOPTS|CURRENT_TEST|VERSION)|TOXENV|"
    r"_|PATH|HOME|USER|LOGNAME|HOSTNAME|(OLD)?PWD|SHELL|SHLVL|TMPDIR|VIRTUAL_ENV|LANG|TERM|COLUMNS|LINES|"
    r"CC|CXX|DEBIAN_FRONTEND|MAKE(FLAGS|OVERRIDES)|"
    r"(FORCE|NO|PY)_COLORS?|.*(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|_KEY|_NUM_THREADS)(_.*)?"
)
"""Those of package managers, CI services and the machine, and those that look like secrets."""


class Vocabulary(NamedTuple):
    names: frozenset[str]
    """The words that Python files and profiles have in quotes."""
    prefixes: tuple[str, ...]
    """Those such as `MYLIB_`, from which code may build a name."""
    facts: frozenset[str]
    plumbing: frozenset[str]
    """The variables that CI's own scripts read."""

    def matters(self, variable: str) -> bool:
        if variable in _OF_THE_SERVICE:
            return variable in self.names
        # Libraries often keep a setting's name in lower case, and look for the variable in upper case.
        named = variable in self.names or ("_" in variable and variable.lower() in self.names)
        return not _NEVER_PROPOSED.fullmatch(variable) and (named or variable.startswith(self.prefixes))

    def is_for_libraries(self, variable: str) -> bool:
        """Whether nothing in the repository reads it, so that it is probably meant for a dependency."""
        unwanted = variable in self.plumbing or variable in _OF_THE_SERVICE or _NEVER_PROPOSED.fullmatch(variable)
        return not unwanted and not self.matters(variable)


def vocabulary(checkout: Checkout, own_profile: object) -> Vocabulary:
    profiles = [file for file in resources.files("testgen.profiles").iterdir() if file.name.endswith(".toml")]
    names = _upper_case_words([str(own_profile), *(file.read_text("utf-8") for file in profiles)])
    names |= {"PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"}
    facts: set[str] = set()
    for path in checkout.files:
        if path.endswith(".py") and checkout.relative(".", path):
            text = checkout.peek(path)
            names |= set(_QUOTED_NAME.findall(text)) - (frozenset() if "test" in path else _OF_THE_SERVICE)
            facts.update(fact for fact, words in _FACT_READERS.items() if any(word in text for word in words))
    prefixes = tuple(name for name in names if re.fullmatch(r"[A-Z][A-Z\d_]+_", name))
    return Vocabulary(frozenset(names), prefixes, frozenset(facts), frozenset(checkout.expanded))


def _upper_case_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r"\b[A-Z][A-Z\d]*_[A-Z\d_]+\b", text)}
