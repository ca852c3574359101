"""The `--testgen-*` options. Every pytest run pays for this module, so it imports the others only when asked to act."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from testgen.runtime.job import Job

_JOBS_PLUGIN = "testgen-jobs"
Describer = Callable[[pytest.Config], "tuple[Path, Mapping[str, Any]] | None"]
"""Gives the project's root and its configuration as plain data, or None if there is nothing to do."""


def register_jobs(pluginmanager: pytest.PytestPluginManager, describe: Describer) -> None:
    """Call it from `pytest_addoption`. Where both the installed and the generated copy do, the first one acts."""
    if not pluginmanager.has_plugin(_JOBS_PLUGIN):
        pluginmanager.register(_Jobs(describe), _JOBS_PLUGIN)


def job_of(config: pytest.Config) -> Job | None:
    return getattr(config.pluginmanager.get_plugin(_JOBS_PLUGIN), "job", None)


class _Jobs:
    def __init__(self, describe: Describer) -> None:
        self._describe = describe
        self.job: Job | None = None

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        self._parser = parser
        add = parser.getgroup("testgen", "lanes and shards").addoption
        add("--testgen-lane", metavar="NAME[/STEP]", help="select what this lane selects")
        add("--testgen-manifest", metavar="FILE", help="the plan that `testgen emit-manifest` wrote")
        add("--testgen-shard", metavar="INDEX", type=int, help="run this shard, counting from 0")
        add("--testgen-shards", metavar="N", type=int, help="how many shards CI runs; a manifest must agree")
        add("--testgen-ci", choices=["gitlab", "circleci", "buildkite"], help="take the shard from its variables")

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        # This is after the first conftest files have added their options, and before xdist reads its own.
        if not config.option.help and (project := self._describe(config)):
            from testgen.runtime.start import start_job

            self.job = start_job(config, self._parser, *project)
        return (yield)
