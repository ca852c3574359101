"""Keeps pytest within a step's paths."""

from __future__ import annotations

from collections.abc import Generator
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from testgen.runtime.arguments import expand_paths
from testgen.runtime.ids import file_of, holds_id
from testgen.runtime.manifest import StepPlan
from testgen.runtime.nodes import id_from_root, keep_items, path_from_root
from testgen.runtime.passing import FileFilter


class StepPlugin:
    def __init__(self, step: StepPlan, root: Path) -> None:
        self._root = root
        self._paths = expand_paths(root, step.paths) or (".",)
        self._ignore = expand_paths(root, step.ignore)
        self._ignore_glob = step.ignore_glob
        self._starts: dict[str, list[str]] = {}

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        path = path_from_root(self._root, collection_path)
        on_the_way = any(holds_id(path, start) for start in self._paths)
        return None if on_the_way or self._starts_of(path) else True

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(FileFilter(self._root, lambda path: bool(self._starts_of(path))))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        if not any("::" in argument for argument in config.args) and not config.getoption("lf", False):
            self._check_node_ids([id_from_root(self._root, item) for item in items])
        # Before xdist adds a group to an id; but other plugins must have seen an item before it is deselected.
        outside = {item for item in items if not self._selects(id_from_root(self._root, item))}
        yield
        keep_items(config, items, lambda item: item not in outside)

    def _selects(self, node_id: str) -> bool:
        ignored = any("::" in entry and holds_id(entry, node_id) for entry in self._ignore)
        return not ignored and any(holds_id(start, node_id) for start in self._starts_of(file_of(node_id)))

    def _starts_of(self, path: str) -> list[str]:
        """The step's paths that reach a file or folder. As in pytest, only what lies below a path can be ignored."""
        if path not in self._starts:
            parts = path.split("/")
            entries = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
            deepest = next((entry for entry in reversed(entries) if self._is_ignored(entry)), None)
            self._starts[path] = [
                start
                for start in self._paths
                if holds_id(file_of(start), path) and (deepest is None or holds_id(deepest, start))
            ]
        return self._starts[path]

    def _is_ignored(self, path: str) -> bool:
        """pytest makes a pattern absolute, so one that starts with `*/` matches nothing at the top."""
        return path in self._ignore or any(fnmatchcase(path, pattern) for pattern in self._ignore_glob)

    def _check_node_ids(self, ids: list[str]) -> None:
        """An ignored id may name a case that only other machines have, so only a path must be found here."""
        files = {file_of(node_id) for node_id in ids}
        for start in self._paths:
            if file_of(start) in files and not any(holds_id(start, node_id) for node_id in ids):
                raise pytest.UsageError(f"testgen: the lane names {start!r}, which matches no test")
