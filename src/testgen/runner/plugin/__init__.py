"""The pytest plugin that `testgen run` loads into each of its children."""

from __future__ import annotations

import argparse
import faulthandler
import os
import signal
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import IO, Any

import pytest

from testgen.runner.journal import CAPTURED, RECORD, STACK, CoverageJob, Journal, ListJob, RunJob, ServeJob, read_job
from testgen.runner.plugin.collecting import Collection
from testgen.runner.plugin.coverage import CoverageReport, measure_apart
from testgen.runner.plugin.running import Running


def pytest_addoption(parser: pytest.Parser) -> None:
    # An option and not a variable, which a pytest that a test starts would inherit.
    parser.addoption("--testgen-job", type=Path, help="set by testgen run")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Runs before capturing and coverage start, and before any conftest can hang."""
    options = early_config.known_args_namespace
    folder: Path = options.testgen_job
    while isinstance(job := read_job(folder), ServeJob):
        from testgen.runner.plugin.fork_server import serve

        folder = serve(job, early_config)
    if isinstance(job, RunJob):  # the listing chose by need, and saw each group whole
        early_config.pluginmanager.set_blocked("testgen-needs")
    faulthandler.register(signal.SIGQUIT, os.open(folder / STACK, os.O_WRONLY | os.O_APPEND))
    for plugin in _plugins(job, folder, options):
        early_config.pluginmanager.register(plugin)
    if not isinstance(job, CoverageJob) and job.record:
        from testgen.config.settings import load_settings
        from testgen.recorder.plugin import Recorder

        recorder = Recorder(load_settings(early_config.rootpath), folder / RECORD, is_part=isinstance(job, RunJob))
        early_config.pluginmanager.register(recorder)

    def named_file(**settings: Any) -> IO[Any]:
        return tempfile.NamedTemporaryFile(prefix=f"{CAPTURED}-{os.getpid()}-", dir=folder, delete=False, **settings)

    # pytest captures into nameless files, so a driver's last words would vanish with the process.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("_pytest.capture.TemporaryFile", named_file, raising=False)
        return (yield)


def _plugins(job: ListJob | RunJob | CoverageJob, folder: Path, options: argparse.Namespace) -> list[object]:
    if isinstance(job, CoverageJob):
        return [CoverageReport(job, options)]
    measure_apart(folder, options)
    journal = Journal(folder)
    collection = Collection(journal)
    if isinstance(job, RunJob):
        return [collection, Running(job, journal, collection, folder)]
    from testgen.runner.plugin.listing import Listing  # it needs the runtime, which would slow every other child

    return [collection, Listing(job, journal, collection)]
