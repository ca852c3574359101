"""Leaves out the cases whose need a step does not ask for. Whatever is not known to be one of them runs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import pytest

from testgen.runtime.assignment import Assignment
from testgen.runtime.ids import file_of
from testgen.runtime.nodes import id_from_root, keep_items
from testgen.runtime.sharding import item_groups
from testgen.runtime.stored_needs import StoredNeeds, digest_of_needs

NEEDS_PLUGIN = "testgen-needs"

_OPTION_IN_A_CALL = re.compile(r"""option\(\s*(?:["']-\w+["'],\s*)?["'](--[\w-]+)["']""")


class UnknownNeeds(Exception):
    """The message says why."""


NeedsAnalysis = Callable[[str, Sequence[str]], Collection[str]]
"""Gives the ids that the step with this label leaves out of these files, or raises `UnknownNeeds`."""


class NeedsPlugin:
    """`own_args` are the step's, which the analysis knows of. `analysis` is for where the stored needs do not hold."""

    def __init__(
        self,
        root: Path,
        label: str,
        own_args: Sequence[str],
        assignment: Assignment,
        stored: StoredNeeds,
        analysis: NeedsAnalysis | None = None,
    ) -> None:
        self._root, self._label, self._own_args, self._assignment = root, label, own_args, assignment
        self._stored, self._analysis = stored, analysis
        self._report = ""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        ids = {item: id_from_root(self._root, item) for item in items}
        try:
            unwanted = set(self._unwanted(config, sorted(set(map(file_of, ids.values())))) if items else ())
        except UnknownNeeds as reason:
            self._report = f"testgen: warning: every case runs, whatever its need, since {reason}"
            return
        # A test that needs a GPU may depend on one that does not, and would skip without it.
        groups = item_groups(items, self._assignment, self._root)
        kept = {item for group in groups if any(ids[member] not in unwanted for member in group) for item in group}
        self._report = self._report or f"testgen: left out {len(items) - len(kept)} of {len(items)} items by need"
        keep_items(config, items, kept.__contains__)

    def pytest_report_collectionfinish(self, config: pytest.Config) -> list[str]:
        return [self._report] if self._report else []

    def _unwanted(self, config: pytest.Config, paths: Sequence[str]) -> Collection[str]:
        if option := self._unforeseen_option(config):
            raise UnknownNeeds(f"{option} is the project's own option, and is not among the lane's args")
        stored = self._stored
        if self._label in stored.unwanted and stored.digest == digest_of_needs(
            self._root, stored.folders, stored.files
        ):
            return stored.unwanted[self._label]
        if self._analysis is None:
            raise UnknownNeeds("no needs were stored for the sources as they are now")
        return self._analysis(self._label, paths)

    def _unforeseen_option(self, config: pytest.Config) -> str | None:
        """One such as `--device cuda` can turn any test into a GPU test."""
        given = [*os.environ.get("PYTEST_ADDOPTS", "").split(), *map(str, config.invocation_params.args)]
        words = (word for word in given if word not in self._own_args and not word.startswith("--testgen-"))
        options = {word.partition("=")[0] for word in words}
        files = (Path(getattr(plugin, "__file__", None) or "/") for plugin in config.pluginmanager.get_plugins())
        own = (file for file in files if self._root in file.parents and "site-packages" not in file.parts)
        named = {name for file in own for name in _OPTION_IN_A_CALL.findall(file.read_text("utf-8", "replace"))}
        return min(options & named, default=None)
