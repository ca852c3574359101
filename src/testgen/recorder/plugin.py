"""The pytest plugin behind `--testgen-record`."""

from __future__ import annotations

import dataclasses
import os
import sys
import time
from collections import defaultdict
from collections.abc import Generator, Sequence, Set
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from testgen.config.settings import Settings
from testgen.recorder.checkout import Checkout
from testgen.recorder.circumstances import devices_seen, invocation_of
from testgen.recorder.modules import compiled_sources, loaded_modules, run_at_start
from testgen.recorder.naming import UNSEEN
from testgen.recorder.outcomes import Outcome
from testgen.recorder.pauses import Pauses
from testgen.recorder.secrets import Secrets
from testgen.recorder.usage import Usage
from testgen.records.merging import with_traces
from testgen.records.runs import Ending, RecordedCase, Run, Used
from testgen.records.storage import parse_record, record_text, write_record
from testgen.runtime.ids import file_of, without_xdist_group
from testgen.runtime.nodes import path_from_root, skip_reason
from testgen.runtime.plugin import job_of

_FROM_WORKER = "testgen_record"


class Recorder:
    """It starts before the first conftest is imported, in pytest-xdist's controller and in each worker."""

    def __init__(self, settings: Settings, path: Path, is_part: bool = False) -> None:
        """A part is what one child of `testgen run` adds to the runner's record, which has the rest."""
        self._settings = settings
        self._path = path
        self._pid = os.getpid()
        self._env = dict(os.environ)
        self._checkout = checkout = Checkout(settings.rootdir, settings.top)
        self._loaded_early = [] if is_part else loaded_modules(checkout)
        self._run = Run()
        if not is_part:
            self._run = Run(checkout.commit(), checkout.edited(), time.time(), devices=devices_seen())
        self._cases: defaultdict[str, Outcome] = defaultdict(Outcome)
        """By pytest's own id, as are the next."""
        self._used: dict[str, frozenset[str]] = {}
        self._fixtures: dict[str, set[str]] = {}
        self._asked_for: list[str] = []
        """The fixtures of the case that is under way."""
        self._of_workers: list[Run] = []
        self._shared = cache(lambda used: used)
        self._usage = Usage(checkout)

    def pytest_configure(self, config: pytest.Config) -> None:
        if sys.version_info < (3, 12):
            config.pluginmanager.register(Pauses(self._usage))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, object]:
        if isinstance(collector, pytest.Session | pytest.Directory):
            return (yield)
        path = path_from_root(self._settings.rootdir, collector.path)
        with self._usage.billed_to(self._usage.loading.setdefault(path, set())):
            return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._cases[report.nodeid] = Outcome(Ending.FAILED)
        elif report.skipped:
            self._cases[report.nodeid] = Outcome(Ending.SKIPPED, skip_reason(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._select([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._select(ids)

    def _select(self, ids: Sequence[str]) -> None:
        for node_id in ids:
            self._cases.setdefault(node_id, Outcome())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._asked_for = []
        used = self._usage.start_test_code()
        try:
            result = yield
        finally:
            self._usage.end_test_code()
        used.update(self._used.get(item.nodeid, ()))
        for name in self._fixtures.keys() & self._asked_for:
            used.update(self._fixtures[name])
        self._used[item.nodeid] = self._shared(frozenset(used))
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
        """pytest makes fixtures of `setUpClass` and its like too."""
        if fixturedef.scope == "function":
            return (yield)
        used = self._usage.start_test_code()
        try:
            return (yield)
        finally:
            self._usage.end_test_code()
            self._fixtures.setdefault(fixturedef.argname, set()).update(used)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        # Only the request knows those that were asked for by `getfixturevalue`.
        request = getattr(item, "_request", None) if self._fixtures else None
        self._asked_for += request.fixturenames if request else ()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._cases[report.nodeid].add(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if text := getattr(node, "workeroutput", {}).get(_FROM_WORKER):
            self._of_workers += parse_record(text, f"worker {node.gateway.id}")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._usage.stop()
        if os.getpid() != self._pid:  # a test's fork may run on through pytest
            return
        config = session.config
        run = with_traces(self._own_run(config), self._of_workers)
        if hasattr(config, "workeroutput"):
            config.workeroutput[_FROM_WORKER] = record_text([run])
            return
        if self._loaded_early:
            run = self._with_start(run, config)
        try:
            write_record(self._path, [run])
        except OSError as error:
            raise pytest.UsageError(f"testgen: cannot write the record {self._path}: {error.strerror}") from None

    def pytest_unconfigure(self) -> None:
        self._usage.stop()

    def _with_start(self, run: Run, config: pytest.Config) -> Run:
        codes = run_at_start(config, self._env, self._loaded_early)
        if codes is None:
            return dataclasses.replace(run, cases=tuple(dataclasses.replace(case, traced=False) for case in run.cases))
        started = (name for code in codes for name in self._usage.names.of(code) if name != UNSEEN)
        return dataclasses.replace(run, session=tuple(sorted({*run.session, *started})))

    def _own_run(self, config: pytest.Config) -> Run:
        secrets, usage, job = Secrets(self._env), self._usage, job_of(config)
        seen = cache(_without_unseen)
        from_root = cache(lambda file: path_from_root(self._settings.rootdir, config.rootpath / file))
        cases, nothing_seen = [], frozenset({UNSEEN})
        for node_id, case in self._cases.items():
            path = from_root(file_of(node_id))
            own_id = secrets.without_known(path + without_xdist_group(node_id)[len(file_of(node_id)) :])
            used = self._used.get(node_id, nothing_seen)
            reason = case.reason and secrets.value("", case.reason)
            cases.append(
                RecordedCase(own_id, case.ending, round(case.seconds, 5), seen(used), UNSEEN not in used, reason)
            )
        run = dataclasses.replace(
            self._run,
            invocation=invocation_of(config, self._settings, self._env, {*usage.names.loaded, *usage.loading}),
            cases=tuple(cases),
            loading={path: _without_unseen(used) for path, used in usage.loading.items() if used - {UNSEEN}},
            session=_without_unseen(usage.session),
            compiled=compiled_sources(self._checkout),
        )
        return dataclasses.replace(run, **job.properties._asdict()) if job else run


def _without_unseen(used: Set[str]) -> Used:
    return tuple(sorted(used - {UNSEEN}))
