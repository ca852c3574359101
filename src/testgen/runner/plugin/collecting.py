"""Follows a child's collection, and gives each item an identity that holds in other processes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator

import pytest

from testgen.runner.journal import Collecting, Journal, Uncollected, section
from testgen.runner.results import Attempt, Status
from testgen.runtime.nodes import show_as_partial, skip_reason

Report = pytest.CollectReport | pytest.TestReport


class Collection:
    def __init__(self, journal: Journal) -> None:
        self.places: dict[pytest.Item, tuple[str, int]] = {}
        """Each item's test and position, in the order of collection, before any plugin shuffles or deselects."""
        self.uncollected: dict[str, Attempt] = {}
        self._journal = journal
        self._counts: Counter[str] = Counter()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.option.no_header = True
        show_as_partial(config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        options = session.config.option
        options.continue_on_collection_errors = True
        maxfail, options.maxfail = options.maxfail, 0
        try:
            return (yield)
        finally:
            options.maxfail = maxfail

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if isinstance(collector, pytest.Session):
            return (yield)
        self._journal.write(Collecting(collector.nodeid))
        report = yield
        self._journal.write(Collecting(None))
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            attempt = Attempt(Status.SKIPPED, skip_reason(report))
        elif report.failed:
            errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            attempt = Attempt(Status.ERROR, ": ".join(["collection failed", *errors[-1:]]), failure_details(report))
        else:
            return
        self.uncollected[report.nodeid] = attempt
        self._journal.write(Uncollected(report.nodeid, attempt))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.place(item)

    def place(self, item: pytest.Item) -> tuple[str, int]:
        if item not in self.places:
            test = f"{item.parent.nodeid if item.parent else ''}::{getattr(item, 'originalname', item.name)}"
            self.places[item] = test, self._counts[test]
            self._counts[test] += 1
        return self.places[item]


def failure_details(report: Report) -> str:
    return f"{report.longreprtext}\n" + "".join(section(title, text) for title, text in report.sections)


def stop_xdist(config: pytest.Config) -> None:
    if hasattr(config.option, "numprocesses"):
        config.option.numprocesses = 0
        config.option.distload = False
