"""Has pytest-cov measure in each child, and combine, report and apply its threshold in one last child."""

from __future__ import annotations

import argparse
import os
import shutil
from collections.abc import Generator
from pathlib import Path

import pytest

from testgen.runner.journal import COVERAGE, CoverageJob
from testgen.runner.plugin.collecting import stop_xdist


def measure_apart(folder: Path, options: argparse.Namespace) -> None:
    """Call this before pytest-cov starts."""
    if getattr(options, "cov_source", None):
        os.environ["COVERAGE_FILE"] = str(folder / COVERAGE)
        _report_nothing(options)


class CoverageReport:
    def __init__(self, job: CoverageJob, options: argparse.Namespace) -> None:
        self._files = job.files
        vars(options).update(numprocesses=0, distload=False, dist="no")
        if job.failed and options.no_cov_on_fail:
            _report_nothing(options)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        stop_xdist(config)
        vars(config.option).update(xmlpath=None, verbose=-2, disable_warnings=True)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        """Collect nothing, and put the children's data where pytest-cov looks for that of subprocesses."""
        plugin = session.config.pluginmanager.get_plugin("_cov")
        assert plugin is not None
        coverage = plugin.cov_controller.cov
        coverage.set_option("run:disable_warnings", ["no-data-collected", "module-not-imported"])
        target = session.config.invocation_params.dir / coverage.get_option("run:data_file")
        target.parent.mkdir(parents=True, exist_ok=True)
        for number, file in enumerate(self._files):
            shutil.move(file, f"{target}.testgen.{os.getpid()}.{number}")
        return True


def _report_nothing(options: argparse.Namespace) -> None:
    options.cov_report = {"": None}
    options.cov_fail_under = 0
