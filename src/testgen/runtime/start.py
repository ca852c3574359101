"""Starts a job in a pytest session, and reports it in the header and in JUnit XML."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from testgen.runtime.arguments import apply_arguments
from testgen.runtime.job import Job, find_job
from testgen.runtime.lane_devices import DeviceCheck
from testgen.runtime.manifest import ManifestError, StepPlan
from testgen.runtime.needs import NEEDS_PLUGIN, NeedsPlugin
from testgen.runtime.properties import record_properties
from testgen.runtime.selection import StepPlugin
from testgen.runtime.sharding import ShardPlugin


def start_job(config: pytest.Config, parser: pytest.Parser, root: Path, project: Mapping[str, Any]) -> Job | None:
    try:
        job = find_job(config, root, project)
    except ManifestError as error:
        raise pytest.UsageError(f"testgen: {error}") from None
    if job is None:
        return None
    # `testgen run`, or a conftest under xdist, may give each of its processes a device of its own.
    if not hasattr(config, "workerinput") and not config.getoption("testgen_job", None):
        _check_environment(job)
    late: list[str] = []
    if job.step != StepPlan():
        late = apply_arguments(config, parser, root, job.step)
    config.pluginmanager.register(_JobReporter(job, late))
    if job.step.paths or job.step.ignore or job.step.ignore_glob:
        config.pluginmanager.register(StepPlugin(job.step, root))
    if job.step.needs:
        needs = NeedsPlugin(root, job.label, job.step.args, job.assignment, job.needs, project.get("needs-analysis"))
        config.pluginmanager.register(needs, NEEDS_PLUGIN)
    if job.shard is not None or job.assignment.left_out:
        config.pluginmanager.register(ShardPlugin(job.assignment, job.shard, root, job.proofs))
    if job.devices:
        config.pluginmanager.register(DeviceCheck(job.label, job.devices))
    return job


def _check_environment(job: Job) -> None:
    """Setting a variable now would be too late for what the conftest files have imported."""
    wrong = [
        f"{name}={value!r}, but it is {repr(os.environ[name]) if name in os.environ else 'not set'}"
        for name, value in job.step.env.items()
        if os.environ.get(name, "") != value
    ]
    if wrong:
        raise pytest.UsageError(
            f"testgen: lane {job.label!r} needs {'; and '.join(wrong)}; set it for pytest, or use `testgen run`"
        )


class _JobReporter:
    def __init__(self, job: Job, late: list[str]) -> None:
        self._job, self._late = job, late

    def pytest_report_header(self) -> list[str]:
        job = self._job
        parts = [f"lane {job.label}"]
        if job.shard is not None:
            parts.append(f"shard {job.shard} of {job.assignment.shards} (counting from 0)")
        if job.manifest:
            parts.append(f"manifest {job.manifest}")
        elif job.shard is not None:
            parts.append("no manifest, so by hash")
        lines = [", ".join(parts)]
        if job.shard is not None and job.assignment.md5:
            lines.append("warning: the md5 method ignores groups, and loses cases whose ids change from run to run")
        if self._late:
            lines.append(f"warning: the lane's {', '.join(self._late)} must be on the command line to take effect")
        return [f"testgen: {line}" for line in lines]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        record_properties(session.config, self._job.properties.to_junit())
