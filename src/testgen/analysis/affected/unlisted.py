"""What pytest may run that analysis does not list: doctests, excluded files and the items of other collectors."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise

from pathspec import GitIgnoreSpec

from testgen.analysis.graph.names import Names
from testgen.collect.discovery import matches
from testgen.config.filters import contains, filters_of
from testgen.config.lanes import Step
from testgen.config.settings import Settings

_HOOKS = ("pytest_collect_file", "pytest_collect_directory")
# The options of pytest and of common plugins that add no item. Any other may.
_ADD_NOTHING = re.compile(
    r"--(strict|no-|cov|ignore|deselect|durations|junit|log-|tb$|color|code-|capture|import-mode|verbos|quiet|maxfail"
    r"|exitfirst|show|full-trace|disable-|basetemp|rootdir|confcutdir|continue-on|runxfail|assert|pyargs|override-ini"
    r"|pythonwarnings|cache-|numprocesses|dist|maxprocesses|max-worker|timeout|reruns|only-rerun|random|benchmark"
    r"|hypothesis|asyncio|html|self-contained|instafail|forked|ds$|reuse-db|nomigrations|create-db|mpl|testgen"
    r"|doctest-(modules|glob|report|continue|ignore))"
)
_COLLECTING_SETTINGS = re.compile(r"doctest_plus|doctest_rst|nb_test_files|.*_file_format")
# Files that plugins collect unasked, by pytest's naming: tavern's, pytest-mypy-plugins' and the like.
_NAMED_AS_TESTS = ("test[-_]*.y*ml",)


class Unlisted:
    def __init__(self, settings: Settings, names: Names) -> None:
        self.settings, self.names, self.sources = settings, names, names.sources
        self.steps = [step for lane in settings.lanes for step in lane.steps] or [Step("", world=settings.base)]
        self._files: dict[Step, list[str]] = {}
        self._passed_over: dict[str, bool] = {}

    def may_run_in(self, step: Step) -> bool:
        named_as_tests = any(matches(_NAMED_AS_TESTS, path) for path in self._visited(step))
        return self._has_other_collector(step) or named_as_tests or bool(self.files_of(step))

    def may_take(self, path: str) -> bool:
        """Whether some collector may make tests of a file."""
        steps = [step for step in self.steps if self._visits(step, path, filters_of(self.settings, step).paths)]
        return any(self._has_other_collector(step) or self._has_doctests(step, path) for step in steps)

    def files_of(self, step: Step) -> list[str]:
        """The files with doctests, and the test files that `exclude` keeps from analysis."""
        if step not in self._files:
            self._files[step] = [
                path
                for path in self._visited(step)
                if (self._has_doctests(step, path) and b">>>" in (self.sources.files.read(path) or b""))
                or self._is_excluded_test(path)
            ]
        return self._files[step]

    def _is_excluded_test(self, path: str) -> bool:
        is_unread = self.sources.is_test_code(path) and path not in self.sources.test_files
        return is_unread and GitIgnoreSpec.from_lines(self.settings.options.exclude).match_file(path)

    def _visited(self, step: Step) -> list[str]:
        starts = filters_of(self.settings, step).paths
        listing = self.sources.listing
        paths = (path for start in starts for path in listing.under(start) or [start.partition("::")[0]])
        return [path for path in dict.fromkeys(paths) if self._visits(step, path, starts)]

    def _visits(self, step: Step, path: str, starts: Sequence[str]) -> bool:
        below = (path.removeprefix(f"{start}/") for start in starts if contains(start.partition("::")[0], path))
        return any(not rest.startswith("../") and not self._is_passed_over(posixpath.dirname(rest)) for rest in below)

    def _is_passed_over(self, folder: str) -> bool:
        if folder not in self._passed_over:
            patterns = self.settings.pytest.norecursedirs
            self._passed_over[folder] = any(fnmatchcase(name, each) for name in folder.split("/") for each in patterns)
        return self._passed_over[folder]

    def _options(self, step: Step) -> list[str]:
        added = (
            {**os.environ, **dict(step.world.env)}.get("PYTEST_ADDOPTS", "").replace('"', "").replace("'", "").split()
        )
        return [*self.settings.pytest.addopts, *added, *step.args]

    def _has_doctests(self, step: Step, path: str) -> bool:
        """Whether pytest's doctest plugin would read a file."""
        options = self._options(step)
        if path.endswith(".py"):
            return "--doctest-modules" in options and posixpath.basename(path) not in ("setup.py", "__main__.py")
        if path in step.paths and path.endswith((".txt", ".rst")):
            return True
        globs = [word.partition("=")[2] for word in options if word.startswith("--doctest-glob=")]
        globs += [word for before, word in pairwise(options) if before == "--doctest-glob"]
        return matches(globs or ["test*.txt"], path)

    def _has_other_collector(self, step: Step) -> bool:
        options = {word.partition("=")[0] for word in self._options(step) if word.startswith("--")}
        unknown = [option for option in options if not _ADD_NOTHING.match(option) and not self._is_own(option)]
        configured = any(_COLLECTING_SETTINGS.fullmatch(key) for key, _ in self.settings.pytest.others)
        return bool(unknown) or configured or self._has_hook

    def _is_own(self, option: str) -> bool:
        """Whether a conftest file or plugin of the repository adds the option. Their hooks are read."""
        return any(option.encode() in (self.sources.files.read(path) or b"") for path in self._plugins)

    @cached_property
    def _plugins(self) -> set[str]:
        return set().union(*self.sources.plugins.values())

    @cached_property
    def _has_hook(self) -> bool:
        if any(self.names.lookup(path, hook) for path in self._plugins for hook in _HOOKS):
            return True
        # A folder with only other collectors' files has no listed test that its conftest file would apply to.
        others = set(self.sources.listing.ending("conftest.py")) - self._plugins
        return any(hook.encode() in (self.sources.files.read(path) or b"") for path in others for hook in _HOOKS)
