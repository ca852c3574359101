"""Leaves test files unimported, in such a way that other plugins see them as they see an ignored file."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from pathlib import Path

import pytest

from testgen.runtime.nodes import path_from_root, show_as_partial

_AnyNode = pytest.Item | pytest.Collector


class FileFilter:
    """It takes files out of their folders' results, since `pytest_ignore_collect` cannot ignore one that is named.

    A file that is collected as empty would not do: to a snapshot plugin, its tests would seem to have been deleted.
    """

    def __init__(self, root: Path, is_wanted: Callable[[str], bool]) -> None:
        self._root = root
        self._is_wanted = is_wanted
        self._places: dict[_AnyNode, tuple[pytest.Collector, int]] = {}
        self._imported: set[pytest.File] = set()
        self._dropped: list[pytest.File] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.passed and isinstance(collector, pytest.Session | pytest.Directory):
            self._places.update({node: (collector, place) for place, node in enumerate(report.result)})
            report.result = [node for node in report.result if self._keeps(collector, node)]
        return report

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        show_as_partial(session.config)

    def _keeps(self, collector: pytest.Collector, node: _AnyNode) -> bool:
        if not isinstance(node, pytest.File) or self._is_wanted(path_from_root(self._root, node.path)):
            return True
        # pytest fails if it does not find a named file in its folder. That one is dropped from the session's result.
        if isinstance(collector, pytest.Directory) and collector.session.isinitpath(node.path):
            return True
        self._dropped.append(node)
        return False

    @property
    def passed_over(self) -> list[pytest.File]:
        """In pytest's order, and as far as it has come."""
        # pytest also lists the folders above the ones that it was given, whose other files it would never collect.
        places = {node: self._place(node) for node in self._dropped}
        return sorted((node for node in places if places[node]), key=places.__getitem__)

    def import_files_before(self, file: pytest.File) -> None:
        """Import what plain pytest would have imported by now. The shard that owns a file reports its errors."""
        here = self._place(file)
        for node in self.passed_over:
            if node not in self._imported and self._place(node) < here:
                self._imported.add(node)
                with contextlib.suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
                    getattr(node, "obj", None)

    def _place(self, node: _AnyNode) -> tuple[int, ...]:
        """Its position under each collector from the session down. It is empty if the session does not lead to it."""
        if node not in self._places:
            return ()
        collector, place = self._places[node]
        if isinstance(collector, pytest.Session):
            return (place,)
        outer = self._place(collector)
        return (*outer, place) if outer else ()
