"""A pytest plugin that writes down what was collected. It is copied to the user's Python, which may lack testgen."""

from __future__ import annotations

import json
from collections.abc import Generator
from pathlib import Path

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Recorder())


class _Recorder:
    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.files: list[str] = []
        self.errors: dict[str, str] = {}
        self.skips: dict[str, str] = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self.files.append(collector.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors[report.nodeid] = report.longreprtext
        elif isinstance(report.longrepr, tuple):
            self.skips[report.nodeid] = report.longrepr[2]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield  # a usage error or a crash in a hook leaves no record
        kept = set(session.items)
        items = [
            (item.nodeid, list(map(_plain, item.iter_markers())), item in kept, isinstance(item, pytest.Function))
            for item in dict.fromkeys([*self.items, *session.items])
        ]
        record = {"items": items, "files": self.files, "errors": self.errors, "skips": self.skips}
        Path(__file__).with_name("collection.json").write_text(json.dumps(record), encoding="utf-8")
        return result


def _plain(mark: pytest.Mark) -> tuple[str, dict[str, object]]:
    """Its name, and the keyword arguments that a `-m` expression can test."""
    return mark.name, {key: value for key, value in mark.kwargs.items() if type(value) in (bool, int, str, type(None))}
