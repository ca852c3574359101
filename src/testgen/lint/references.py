"""The lists that name tests, and the ids that their entries match."""

from __future__ import annotations

import posixpath
import re
import warnings
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

from testgen.config.filters import contains
from testgen.config.sharding import LaneSharding
from testgen.lint.context import Context
from testgen.lint.outline import Outlines
from testgen.model import Suite, Test
from testgen.runtime.exclusions import exclusion_entries, exclusion_spellings

_LOOKS_LIKE_A_TEST = re.compile(r"::|^\w*[Tt]est\w*(\[.*)?$|test[\w/]*\.py$")


class Entry(NamedTuple):
    line: int
    text: str


class TestList(NamedTuple):
    path: str
    name: str
    """What to call it in a message."""
    match: Literal["part", "start", "whole"]
    """How much of a node id an entry is."""
    entries: tuple[Entry, ...]
    by_hook: bool = False
    """The project's own hook reads it, so it is not known what that makes of an entry."""


def lists_of(context: Context) -> Iterator[TestList]:
    settings = context.settings
    configured = [path for paths in settings.options.conftest.exclusion_files.values() for path in paths]
    for path in dict.fromkeys([*configured, *(path for file in context.suite.files for path in file.lists)]):
        entries = tuple(Entry(*entry) for entry in exclusion_entries(context.outlines[path].text))
        # A hook may read any file, so one that is not configured must plainly be a list of tests.
        named = sum(bool(_LOOKS_LIKE_A_TEST.search(e.text)) and not re.match(r"[^[]*[\"'=,]", e.text) for e in entries)
        if path in configured or 2 * named > len(entries):
            yield TestList(path, "exclusion", "part", entries, by_hook=path not in configured)
    for references in dict.fromkeys(file.references for file in context.suite.files):
        for (path, line), group in groupby(references, lambda entry: (entry.path, entry.line)):
            outline = context.outlines[path]
            start = sum(len(text) + 1 for text in outline.lines[: line - 1])
            entries = _located(outline.text, start, [entry.message for entry in group])
            yield TestList(path, "listed id", "start", entries, by_hook=True)
    path = settings.relative(settings.place.file)
    for sharding in (settings.options.sharding, *(lane.sharding for lane in settings.lanes)):
        yield from _sharding_lists(path, sharding, context.outlines)


def _sharding_lists(path: str, sharding: LaneSharding, outlines: Outlines) -> Iterator[TestList]:
    def located(key: str, texts: Collection[str]) -> tuple[Entry, ...]:
        source = outlines[path].text if texts else ""
        return _located(source, max(source.find(key), 0), texts)

    kept = [prefix for group in sharding.keep_together for prefix in ([group] if isinstance(group, str) else group)]
    yield TestList(path, "pin", "start", located("pins", sharding.pins))
    yield TestList(path, "keep-together entry", "start", located("keep-together", kept))
    yield TestList(path, "slow-list entry", "whole", located("slow", sharding.slow))


def _located(source: str, position: int, texts: Iterable[str]) -> tuple[Entry, ...]:
    """Each entry with the line of its string, searching on from a position in the file."""
    entries = []
    for text in texts:
        starts = [source.find(f"{quote}{text}{quote}", position) for quote in "\"'"]
        position = min((start + len(text) for start in starts if start >= 0), default=position)
        entries.append(Entry(source.count("\n", 0, position) + 1, text))
    return tuple(entries)


def needs_the_repository(context: Context) -> bool:
    """Whether some entry matches none of the tests that were linted, and so may name one elsewhere."""
    lists = [found for found in lists_of(context) if found.entries]
    ids = Ids(context, context.suite) if lists else None
    return any(ids and not ids.matches(entry.text, found.match) for found in lists for entry in found.entries)


def _readings(text: str) -> Iterator[str]:
    """What a hook may take from a line: a word of it, the id without its folders, or the id for a dotted name."""
    yield text
    for word in text.replace(";", " ").split():
        if _LOOKS_LIKE_A_TEST.search(word) or "test" in word.lower():
            path, separator, rest = word.rstrip(",:").partition("::")
            yield posixpath.basename(path) + separator + rest
            names, bracket, parameters = word.partition("[")
            if "." in names and not separator and not names.endswith(".py"):
                yield "::" + names.rpartition(".")[2] + bracket + parameters


class Ids:
    """A suite's node ids, as one text to search."""

    def __init__(self, context: Context, suite: Suite) -> None:
        rows = [(case.id or test.id, test) for test in suite.tests for case in test.cases]
        self._rows = rows + [(test.id, test) for test in suite.tests if not test.cases]
        self._text = "".join(f"\n{node}" for node, _ in self._rows)
        self._starts = [0, *accumulate(len(node) + 1 for node, _ in self._rows)]
        self._open_tests = [
            t for t in suite.tests if not (t.complete and t.stable) or any(case.id is None for case in t.cases)
        ]
        self._open_files = [file.path for file in suite.files if not file.complete]
        self._listed = {file.path for file in suite.files if file.tests}
        self._outlines, self._files = context.outlines, context.files

    def matches(self, text: str, match: str) -> dict[str, Test]:
        """The tests that an entry matches, by id."""
        found = {}
        for spelling in exclusion_spellings(text):
            position = self._text.find(needle := spelling if match == "part" else f"\n{spelling}")
            while position >= 0:
                row = bisect_right(self._starts, position) - 1
                node, test = self._rows[row]
                if match != "whole" or contains(spelling, node):
                    found[test.id] = test
                position = self._text.find(needle, self._starts[row + 1])
        return found

    def may_match(self, text: str, by_hook: bool) -> bool:
        """Whether an entry that matches no id as it stands could work all the same."""
        readings = list(_readings(text)) if by_hook else [text]
        if by_hook and any(self.matches(each, "part") or self._matches_as_a_pattern(each) for each in readings):
            return True
        return any(self._may_be_unlisted(each) or self._may_be_another_item(each) for each in readings)

    def _matches_as_a_pattern(self, text: str) -> bool:
        if not set(text) & set("*?|^$+\\("):
            return False
        if any(fnmatchcase(node, f"*{text}*") for node, _ in self._rows):
            return True
        with suppress(re.error), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expression = re.compile(text)
            return any(expression.search(node) for node, _ in self._rows)
        return False

    def _may_be_another_item(self, text: str) -> bool:
        """Plugins collect notebooks, doctests and checks of whole files, none of which is listed."""
        path, _, name = text.partition("::")
        if path in self._listed:
            plain = name.partition("[")[0]
            return "." in plain or "test" not in plain.lower()
        folder, start = posixpath.split(path)
        is_path = bool(folder) or "." in start
        return is_path and any(
            entry == start if name else entry.startswith(start) for entry in self._files.names(folder or ".")
        )

    def _may_be_unlisted(self, text: str) -> bool:
        name, bracket, _ = text.partition("[")
        named = "::" in text or _LOOKS_LIKE_A_TEST.search(text)
        if any(not named or (bracket and test.id.endswith(name)) for test in self._open_tests):
            return True
        first = name.lstrip(":").partition("::")[0]
        if ".py" in first or "/" in first:
            return any(first in path for path in self._open_files)
        # Generated names start with the name of their function, and only that is in the source.
        stem = re.match(r"test_?[a-zA-Z]*|.*", first)
        return any(stem and stem[0] in self._outlines[path].text for path in self._open_files)
