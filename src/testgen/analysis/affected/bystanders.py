"""Files that take no part in a test run unless code names them: prose, examples and output."""

from __future__ import annotations

import posixpath
from functools import cached_property

from testgen.analysis.affected.unlisted import Unlisted
from testgen.analysis.changes import from_top
from testgen.analysis.graph.build import Graph
from testgen.analysis.graph.configured import configured_values
from testgen.analysis.graph.places import is_aside, is_prose
from testgen.config.filters import contains, normalise
from testgen.index.tables import all_uses


class Bystanders:
    def __init__(self, graph: Graph, unlisted: Unlisted) -> None:
        self.graph, self.unlisted = graph, unlisted
        self.sources, self.settings = graph.names.sources, unlisted.settings

    def __contains__(self, path: str) -> bool:
        is_imported = path.endswith(".py") and self.graph.reach(path)
        if is_imported or (self.settings.rootdir / path).is_dir():
            return False
        name = from_top(self.settings, path)
        is_output = any(f"/{path}".endswith(f"/{each}") for each in self._written) and not path.endswith(".py")
        if not (is_prose(path) or (is_aside(name) and "requirements" not in name) or is_output):
            return False
        is_configured = any(contains(place, path) for place in self._configured)
        return not (is_configured or self._is_among_code(path) or self.unlisted.may_take(path))

    def _is_among_code(self, path: str) -> bool:
        """Whether a file is below a package or a folder of tests."""
        folder = posixpath.dirname(path)
        while folder and folder not in self._code_folders and posixpath.basename(folder) not in ("test", "tests"):
            folder = posixpath.dirname(folder)
        if folder or all("/" in test for test in self.sources.test_files):
            return bool(folder)
        # With tests in the rootdir itself, any folder may hold their data, but for those of documentation.
        return not (is_aside(path) or path.startswith(".")) if "/" in path else not is_prose(path)

    @cached_property
    def _code_folders(self) -> set[str]:
        packages = (path for path in self.sources.listing.ending("__init__.py") if not is_aside(path))
        # An example that a test runs does not make the prose beside it part of a package.
        reached = (path for path in self.sources.now if self.graph.reach(path) and not is_aside(path))
        return {posixpath.dirname(path) for path in (*self.sources.test_files, *packages, *reached)}

    @cached_property
    def _written(self) -> set[str]:
        indexes = self.graph.names.modules.values()
        return {path for index in indexes for uses in all_uses(index) for path in uses.written if "." in path}

    @cached_property
    def _configured(self) -> set[str]:
        """What a plugin may be told to read, such as a folder of reference images."""
        return {normalise(value) for value in configured_values(self.settings)} - {"."}
