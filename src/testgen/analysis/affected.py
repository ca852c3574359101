"""The tests that a change can reach."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from testgen.analysis.changes import Change, changes_since
from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.compare import compare
from testgen.analysis.graph.names import path_of
from testgen.analysis.graph.tests import is_listed, unlisted
from testgen.config.pytest_config import CONFIG_FILES
from testgen.config.settings import Settings
from testgen.model import Suite, Test
from testgen.project.garbage import uncollected

_OWN_OUTPUT = ("testgen-manifest.json", "*.since.json", "*.durations.json", "testgen-report.html")
# Files that shape the build or the environment. That a test also reads one says nothing about the other tests.
_NEVER_DATA = (
    *CONFIG_FILES, "testgen.toml", "setup.py", "*.lock", "requirements*.txt", "CMakeLists.txt", "*.cmake", "Makefile",
    "meson.build", "*.c", "*.cc", "*.cpp", "*.cxx", "*.h", "*.hpp", "*.cu", "*.cuh", "*.pyx", "*.pxd", "*.pxi", "*.rs",
)  # fmt: skip


class Hop(NamedTuple):
    """One line of the way from a change to a test."""

    node: str
    reason: str
    line: int | None = None


class Affected(NamedTuple):
    tests: frozenset[str]
    """The ids to run. A file whose tests cannot all be listed is there by its path, too."""
    left_out: frozenset[str]
    """The ids that the change cannot reach. Any other test must run, even one that analysis missed."""
    changed: tuple[str, ...]
    """Paths relative to the top of the checkout."""
    everything: str | None
    """Why all tests were selected, if they were."""
    why: Mapping[str, tuple[Hop, ...]]

    def selects(self, nodeid: str) -> bool:
        path, separator, name = nodeid.partition("::")
        return path + separator + name.partition("[")[0] not in self.left_out

    def with_groups(self, groups: Iterable[frozenset[str]]) -> Affected:
        """With the whole of each group that has an affected test."""
        why = dict(self.why)
        for group in groups:
            if first := min(group & self.tests, default=None):
                why |= {test: (*why[first], Hop(test, "is kept together with it")) for test in group - self.tests}
        return self._replace(tests=frozenset(why), left_out=self.left_out.difference(why), why=why)


def affected_since(settings: Settings, suite: Suite, ref: str) -> Affected:
    return affected_by(settings, suite, changes_since(settings, ref))


@uncollected()
def affected_by(settings: Settings, suite: Suite, changes: Sequence[Change]) -> Affected:
    options = settings.options.affected
    _check_map(settings)
    sharding = settings.options.sharding
    ignored = (*_OWN_OUTPUT, *filter(None, (sharding.manifest, sharding.durations)), *options.ignore)
    relevant = [change for change in changes if not _matches(settings, ignored, change.path)]
    why, unplaced = _reached(settings, suite, relevant)
    everything = None
    for path in (change.path for change in relevant):
        entries = [targets for pattern, targets in options.map.items() if _matches(settings, [pattern], path)]
        targets = [target for entry in entries for target in entry]
        for test in _selected(suite, targets):
            why.setdefault(test, (Hop(path, "changed"), Hop(test, "is mapped to it by the configuration")))
        if path in unplaced and not entries and everything is None:
            everything = f"{path} changed, and nothing tells which tests depend on it"
            for test in _selected(suite, ["."]):
                why.setdefault(test, (Hop(path, "changed"), Hop(test, "may depend on it, like every test")))
    for each in suite.tests:
        if marks := _marks(each).intersection(options.always):
            why.setdefault(each.id, (Hop(each.id, f"is marked {min(marks)}", each.line),))
    left_out = {test.id for test in suite.tests} - why.keys()
    changed = tuple(_from_top(settings, change.path) for change in changes)
    return Affected(frozenset(why), frozenset(left_out), changed, everything, why)


def _reached(settings: Settings, suite: Suite, changes: list[Change]) -> tuple[dict[str, tuple[Hop, ...]], set[str]]:
    """The tests that the graph leads to, and the changed files that it does not account for."""
    if not changes:
        return {}, set()
    graph, causes, altered, known = compare(settings, suite, changes)
    hop = cache(partial(_hop, graph))  # routes share most of their edges
    why = {
        test: (*_first_hops(graph, causes[route[0]], route[0]), *map(hop, route, route[1:]))
        for test, route in graph.routes(causes).items()
    }
    for file in suite.files:
        if not is_listed(file) and (hops := why.pop(unlisted(file.path), None)):
            why |= {test: hops for test in (file.path, *(test.id for test in file.tests)) if test not in why}
    return why, {path for path in altered if path not in known or _is_never_data(path)}


def _first_hops(graph: Graph, cause: str, start: str) -> Iterator[Hop]:
    yield Hop(cause, "changed", graph.node(cause).line)
    if cause != start:
        yield Hop(start, "depends on it", graph.node(start).line)


def _hop(graph: Graph, used: str, user: str) -> Hop:
    return Hop(user, f"{graph.kinds[user][used]} it", graph.node(user).line)


def _is_never_data(path: str) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in _NEVER_DATA)


def _from_top(settings: Settings, path: str) -> str:
    return Path(os.path.relpath(settings.rootdir / path, settings.top)).as_posix()


def _matches(settings: Settings, patterns: Sequence[str], path: str) -> bool:
    try:
        spec = GitIgnoreSpec.from_lines(pattern.replace("\\", "/") for pattern in patterns)
    except ValueError as error:
        raise (settings.place / "affected").error(str(error)) from None
    return spec.match_file(path) or spec.match_file(_from_top(settings, path))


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


def _marks(test: Test) -> set[str]:
    return {mark.name for case in test.cases for behaviour in case.behaviours.values() for mark in behaviour.marks}
