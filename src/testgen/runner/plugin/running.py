"""The child that runs a job's items, and nothing else."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from testgen.runner.journal import (
    OUTPUT,
    Failing,
    Finished,
    Item,
    Journal,
    Missing,
    RunJob,
    Started,
    WorkerDown,
    read_output,
    section,
)
from testgen.runner.plugin.collecting import Collection, failure_details, stop_xdist
from testgen.runner.results import Attempt, Status
from testgen.runtime.nodes import skip_reason


class Running:
    """The child gets the same arguments as the one that listed, and narrows its collection here.

    Node ids as arguments would fail when they are random, very long or in a path with a bracket.
    """

    def __init__(self, job: RunJob, journal: Journal, collection: Collection, folder: Path) -> None:
        self._job = job
        self._journal = journal
        self._collection = collection
        self._folder = folder
        self._output = os.open(folder / OUTPUT, os.O_RDONLY)
        self._paths = {path for file in map(Path, {item.path for item in job.items}) for path in (file, *file.parents)}
        self._numbers: dict[pytest.Item, int] = {}
        self._current: int | None = None
        self._reports: list[pytest.TestReport] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        """Turn off what the runner does itself, and what would have the children overwrite each other's files."""
        options = config.option
        options.xmlpath = None
        options.lf = False
        if not self._job.spread:
            stop_xdist(config)
        if options.basetemp and not hasattr(config, "workerinput"):
            Path(options.basetemp).mkdir(exist_ok=True)
            options.basetemp = str(Path(options.basetemp, self._folder.name))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        config = session.config
        if config.pluginmanager.has_plugin("rerunfailures"):  # by now its options and its mark are registered
            config.pluginmanager.unregister(name="rerunfailures")
        if self._job.every_file:
            return
        paths = [Path(os.path.abspath(config.invocation_params.dir / word.partition("::")[0])) for word in config.args]
        config.args = [
            word for word, path in zip(config.args, paths, strict=True) if path in self._paths or config.option.pyargs
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return None if self._job.every_file or collection_path in self._paths else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """The job has the last word on selection and order."""
        for item in session.items:
            self._collection.place(item)
        self._numbers = _match(self._job, self._collection.places)
        if self._job.all_or_none and len(self._numbers) < len(self._job.items) and not self._collection.uncollected:
            self._numbers = {}
        session.items[:] = self._numbers

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if not session.config.pluginmanager.has_plugin("dsession"):  # pytest-xdist's controller collects nothing
            for number in sorted(set(range(len(self._job.items))) - set(self._numbers.values())):
                self._journal.write(Missing(number, self._why_missing(self._job.items[number])))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        number = self._current = self._numbers[item]
        self._reports = []
        offset = os.fstat(self._output).st_size
        worker = getattr(item.config, "workerinput", {}).get("workerid")
        self._journal.write(Started(number, self._journal.pid, worker, offset))
        result = yield
        attempt = _attempt(self._reports)
        if attempt.status.bad and item.config.getoption("capture", "no") != "fd":
            output = section("output", read_output(self._folder / OUTPUT, offset))
            attempt = attempt._replace(details=attempt.details + output)
        self._journal.write(Finished(number, attempt))
        self._current = None
        return result

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._current is not None:
            self._reports.append(report)
            if report.failed:
                self._journal.write(Failing(self._current, failure_details(report)))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._journal.write(WorkerDown(node.gateway.id))

    def _why_missing(self, item: Item) -> Attempt:
        for collector, attempt in self._collection.uncollected.items():
            if item.is_in(collector):
                return attempt
        return Attempt(Status.ERROR, "pytest listed it, but did not collect it again")


def _match(job: RunJob, places: dict[pytest.Item, tuple[str, int]]) -> dict[pytest.Item, int]:
    """The collected item for each of the job's, in its order: the one with its id, or else the one in its place."""
    by_place = {place: item for item, place in places.items()}
    by_id = {item.nodeid: item for item in places}
    ids = {wanted.id for wanted in job.items}
    numbers: dict[pytest.Item, int] = {}
    for number, wanted in enumerate(job.items):
        found = by_place.get((wanted.test, wanted.position))
        if found is None or found.nodeid != wanted.id:
            found = by_id.get(wanted.id, None if found is None or found.nodeid in ids else found)
        if found is not None:
            numbers.setdefault(found, number)
    return numbers


def _attempt(reports: list[pytest.TestReport]) -> Attempt:
    phases = [report for report in reports if not hasattr(report, "context")]  # the others are subtests
    failed = [report for report in reports if report.failed]
    skipped = [report for report in phases if report.skipped]
    attempt = Attempt(Status.PASSED)
    if failed:
        crash = getattr(failed[0].longrepr, "reprcrash", None)
        message = crash.message if crash else failed[0].longreprtext.strip()
        details = "".join(f"{report.longreprtext}\n" for report in failed)
        details += "".join(section(title, text) for title, text in reports[-1].sections)
        if failed[0].when == "call":
            attempt = Attempt(Status.FAILED, message, details)
        else:
            attempt = Attempt(Status.ERROR, f"in {failed[0].when}: {message}", details)
    elif skipped and hasattr(skipped[0], "wasxfail"):
        attempt = Attempt(Status.XFAILED, skipped[0].wasxfail.removeprefix("reason: "))
    elif skipped:
        attempt = Attempt(Status.SKIPPED, skip_reason(skipped[0]))
    elif not any(report.when == "call" for report in phases):
        attempt = Attempt(Status.ERROR, "its body did not run; a plugin or an option passed over it")
    properties = [(str(name), str(value)) for report in phases[-1:] for name, value in report.user_properties]
    return attempt._replace(seconds=sum(report.duration for report in phases), properties=properties)
