"""Sorts the arguments of a pytest call that select nothing into paths, options that matter, and noise."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from testgen.adopt.jobs import UNKNOWN
from testgen.config.arguments import is_flag, reconfiguring_option

_NOISE_WITH_VALUE = re.compile(
    r"-[nrW]|--(numprocesses|maxprocesses|dist|tx|max-worker-restart|tb|color|capture|show-capture|verbosity|maxfail|"
    r"durations(-min|-path)?|junit-?(xml|prefix)|html|report-log|basetemp|log-[\w-]+|cov(-report|-config|-fail-under)?|"
    r"cov-context|timeout([-_]method)?|session-timeout|reruns(-delay)?|only-rerun|rerun-except|json-report-\w+|"
    r"random(ly|-order)-(seed|bucket)|splits|group|splitting-algorithm|shard-id|num-shards|test-group(-count)?|"
    r"benchmark-json|alluredir|testgen-(manifest|shards?|record|ci))"
)
_NOISE = re.compile(
    r"-[vqxsl]+|-[vqxsl]*[nrW].+|--(verbose|quiet|exitfirst|showlocals|full-trace|no-header|no-summary|cache-clear|"
    r"disable-(pytest-)?warnings|strict(-markers|-config)?|(no-)?cov(-[\w-]+)?|instafail|json-report|forked|"
    r"random-order|self-contained-html|store-durations|continue-on-collection-errors|[lfn]f|last-failed|failed-first|"
    r"suppress-no-test-exit-code|testmon|pyargs)"
)
_WITH_VALUE = re.compile(
    r"-[pco]|--(override-ini|config-file|rootdir|confcutdir|import-mode|doctest-glob|testgen-lane)"
)
_INQUIRIES = {
    "--collect-only",
    "--co",
    "--version",
    "-V",
    "--help",
    "-h",
    "--fixtures",
    "--markers",
    "--setup-plan",
    "--setup-only",
}


class Arguments(NamedTuple):
    paths: list[str]
    options: list[tuple[str, ...]]
    """Those that may change what a test does, each with its value."""
    doubts: list[str]


def only_asks(words: Sequence[str]) -> bool:
    """Whether pytest would run no test."""
    return bool(_INQUIRIES.intersection(words))


def is_noise(words: Sequence[str]) -> bool:
    """Whether these are all options that change only how pytest reports, or how fast it is."""
    return not any(sort_arguments(words, lambda word: True))


def sort_arguments(words: Sequence[str], holds_tests: Callable[[str], bool]) -> Arguments:
    """The word after an option of a plugin or a conftest is that option's value, unless it is a path with tests."""
    found, pending = Arguments([], [], []), [word for word in reversed(words) if word and word != "--"]
    while pending:
        word = pending.pop()
        if not word.startswith("-"):
            found.paths.append(word)
            continue
        name, equals, _ = word.partition("=")
        option: tuple[str, ...] = (word,)
        if pending and not equals and _takes(name, pending[-1], holds_tests):
            option = (name, pending.pop())
        is_setting = name in ("-o", "--override-ini")
        if _NOISE_WITH_VALUE.fullmatch(name) or _NOISE.fullmatch(name):
            continue
        if changer := reconfiguring_option(option):
            found.doubts.append(f"{changer} changes pytest's configuration")
        elif UNKNOWN in "".join(option) and not is_setting and name != "--testgen-lane":
            found.doubts.append("an option is known only when CI runs")
        elif not is_setting:
            found.options.append(option)
    return found


def _takes(option: str, word: str, holds_tests: Callable[[str], bool]) -> bool:
    if word.startswith("-"):
        return False
    if _NOISE_WITH_VALUE.fullmatch(option) or _WITH_VALUE.fullmatch(option):
        return True
    return not (_NOISE.fullmatch(option) or is_flag(option) or UNKNOWN in word or holds_tests(word))
