"""What some changed files mean for a suite, before lanes and records come into it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from pathspec import GitIgnoreSpec

from testgen.analysis.affected.bystanders import Bystanders
from testgen.analysis.affected.ci_files import is_ci_file, lanes_run_by
from testgen.analysis.affected.links import through_links
from testgen.analysis.affected.unlisted import Unlisted
from testgen.analysis.changes import Change, from_top
from testgen.analysis.graph.compare import Comparison, compare
from testgen.analysis.graph.names import path_of
from testgen.analysis.graph.places import is_build_input
from testgen.analysis.graph.tests import is_listed
from testgen.config.settings import Settings
from testgen.model import Suite

_OWN_OUTPUT = ("testgen-manifest.json", "*.since.json", "*.durations.json", "testgen-report.html")
_RECORD_START = b'{"format":"testgen-record"'


class Impact:
    def __init__(self, settings: Settings, suite: Suite, changes: Sequence[Change]) -> None:
        self.settings, self.suite = settings, suite
        _check_map(settings)
        sharding = settings.options.sharding
        own = (*_OWN_OUTPUT, *filter(None, (sharding.manifest, sharding.durations)))
        kept = [each for each in changes if not (self._matches(own, each.path) or _is_record(settings, each))]
        self.changes = through_links(settings, kept)
        self.comparison: Comparison | None = compare(settings, suite, self.changes) if self.changes else None
        self.mapped: dict[str, str] = {}
        """The tests that the configuration selects, each with the changed file that it maps to them."""
        self.lanes: dict[str, str] = {}
        """The lanes that a changed CI file runs, each with that file."""
        self.unplaced: list[str] = []
        """Changed files on which any test may depend."""
        self.unreached: list[str] = []
        """Changed code that any test may call, though none is known to."""
        self.bystanders: set[str] = set()
        """Changed files that take no part in a test run."""
        if self.comparison:
            self.unlisted = Unlisted(settings, self.comparison.graph.names)
            """Only where something has changed."""
            harmless = Bystanders(self.comparison.graph, self.unlisted)
            for change in self.changes:
                self._place(change, self.comparison, harmless)

    def _place(self, change: Change, comparison: Comparison, harmless: Bystanders) -> None:
        path, options = change.path, self.settings.options.affected
        entries = [targets for pattern, targets in options.map.items() if self._matches([pattern], path)]
        for test in _selected(self.suite, [target for entry in entries for target in entry]):
            self.mapped.setdefault(test, path)
        is_unknown = path in comparison.unknown
        # Neither `ignore` nor a default takes away what the graph links. They only settle what it leaves open.
        if self._matches(options.ignore, path) or path in harmless:
            self.bystanders.update([path] if is_unknown else [])
        elif entries:
            return
        elif is_ci_file(from_top(self.settings, path)) and (lanes := lanes_run_by(self.settings, change)) is not None:
            self.lanes.update(dict.fromkeys(lanes, path))
            self.bystanders.update([path] if is_unknown else [])
        elif is_unknown or (is_build_input(path) and path in comparison.altered):
            self.unplaced.append(path)
        else:
            self.unreached += [node for node in comparison.unreached if path_of(node) == path]

    @property
    def reaches_unlisted(self) -> bool:
        """Whether anything has changed that a test which is not in the graph could notice."""
        return any(each.path not in self.bystanders or self.unlisted.may_take(each.path) for each in self.changes)

    def _matches(self, patterns: Sequence[str], path: str) -> bool:
        try:
            spec = GitIgnoreSpec.from_lines(pattern.replace("\\", "/") for pattern in patterns)
        except (ValueError, re.error) as error:
            raise (self.settings.place / "affected").error(str(error)) from None
        return spec.match_file(path) or spec.match_file(from_top(self.settings, path))


def _is_record(settings: Settings, change: Change) -> bool:
    """One that was written or downloaded into the checkout, under whatever name."""
    path = settings.rootdir / change.path
    if not (change.added and path.is_file()):
        return False
    with path.open("rb") as stream:
        return stream.read(len(_RECORD_START)) == _RECORD_START


def _normal(target: str) -> str:
    path, separator, name = target.partition("::")
    return posixpath.normpath(path.replace("\\", "/")) + separator + name.partition("[")[0]


def _check_map(settings: Settings) -> None:
    """A target that has gone would drop its tests in silence."""
    for pattern, targets in settings.options.affected.map.items():
        for target in targets:
            if not (settings.rootdir / path_of(_normal(target))).exists():
                raise (settings.place / "affected" / "map").error(f"{pattern!r}: {target}: no such file or folder")


def _selected(suite: Suite, targets: list[str]) -> Iterator[str]:
    for target in map(_normal, targets):
        for file in suite.files:
            ids = [test.id for test in file.tests] + ([] if is_listed(file) else [file.path])
            inside = [each for each in ids if f"{each}::".startswith((f"{target}/", f"{target}::"))]
            # A test that is not found in its file was renamed or could not be listed.
            yield from ids if target == "." or (path_of(target) == file.path and not inside) else inside
