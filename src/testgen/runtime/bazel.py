"""Runs one pytest file under Bazel's test protocol."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import pytest

from testgen.runtime.assignment import Assignment
from testgen.runtime.ids import holds_id
from testgen.runtime.lane_devices import DeviceCheck
from testgen.runtime.needs import NeedsPlugin
from testgen.runtime.nodes import id_from_root, keep_items, path_from_root
from testgen.runtime.proofs import Proofs
from testgen.runtime.properties import JobProperties, record_properties
from testgen.runtime.sharding import ShardPlugin
from testgen.runtime.stored_needs import StoredNeeds


def run_bazel_test() -> int:
    """Run the job that `testgen_test` wrote. Its paths are relative to the working folder, which is the runfiles'."""
    job = json.loads(Path(os.environ["TESTGEN_BAZEL_JOB"]).read_bytes())
    # Absolute, but not resolved: runfiles are links into the source tree, where undeclared files would be found.
    source = Path(job["src"]).absolute()
    config_file = Path(job["config"]).absolute() if job["config"] else None
    root = config_file.parent if config_file else Path.cwd()
    arguments = [
        *("-c", str(config_file or os.devnull), f"--rootdir={root}", f"--confcutdir={root}"),
        "--import-mode=importlib",
        *job["args"],
        *_output_arguments(),
        *sys.argv[1:],
        str(source),
    ]
    # Bazel fails a test that leaves the second file behind, as one that calls `os._exit(0)` does.
    shard_status, premature = os.environ.get("TEST_SHARD_STATUS_FILE"), os.environ.get("TEST_PREMATURE_EXIT_FILE")
    for flag in filter(None, (shard_status, premature)):
        Path(flag).touch()
    target = _BazelTarget(job, root, path_from_root(root, source))
    os.chdir(root)
    sys.dont_write_bytecode = True
    status = target.exit_status(pytest.main(arguments, plugins=target.plugins))
    if premature:
        Path(premature).unlink(missing_ok=True)
    return status


def _output_arguments() -> list[str]:
    arguments = []
    if report := os.environ.get("XML_OUTPUT_FILE"):
        arguments.append(f"--junitxml={os.path.abspath(report)}")
    if scratch := os.environ.get("TEST_TMPDIR"):
        arguments += [f"--basetemp={Path(scratch, 'pytest').absolute()}", "-o", f"cache_dir={scratch}/pytest-cache"]
    return arguments


class _BazelTarget:
    def __init__(self, job: Mapping[str, Any], root: Path, path: str) -> None:
        def node_id(name: str) -> str:
            return f"{path}::{name}" if name else path

        self._root, self._path = root, path
        self._only = [node_id(name) for name in job["only"]] or [path]
        self._ignore = [node_id(name) for name in job["ignore"]]
        self._filter = os.environ.get("TESTBRIDGE_TEST_ONLY", "").strip()
        self._found = False
        self._selected = 0

        shards, shard = int(os.environ.get("TEST_TOTAL_SHARDS", 1)), int(os.environ.get("TEST_SHARD_INDEX", 0))
        plan = job["plan"] if shards == job["shards"] else {}
        units = {node_id(name): home for name, home in plan.items() if home in range(shards)}
        kept = tuple(tuple(map(node_id, prefixes)) for prefixes in job["keep_together"])
        assignment = Assignment(shards, units, keep_together=kept)
        self._imports_file = shard in assignment.importers(path)
        lane, _, step = job["lane"].partition("/")
        self._properties = JobProperties(lane, step)
        self._header = f"testgen: lane {job['lane']}"
        self.plugins: list[object] = [self]
        if job.get("devices"):
            self.plugins.append(DeviceCheck(job["lane"], job["devices"]))
        if job.get("unwanted"):
            inputs = tuple(path_from_root(root, Path(file).absolute()) for file in job["inputs"])
            stored = StoredNeeds(job["needs_digest"], (), inputs, {job["lane"]: tuple(map(node_id, job["unwanted"]))})
            self.plugins.append(NeedsPlugin(root, job["lane"], job["args"], assignment, stored))
        if shards > 1:
            self._header += f", shard {shard} of {shards} (counting from 0), by {'plan' if units else 'hash'}"
            self.plugins.append(ShardPlugin(assignment, shard, root, Proofs()))

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        if hasattr(config.option, "numprocesses"):  # xdist's workers would lack these plugins, and run every case
            config.option.numprocesses = 0
        if self._filter and "::" not in self._filter:
            keyword = config.option.keyword.strip()
            config.option.keyword = f"({keyword}) and ({self._filter})" if keyword else self._filter
        return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        record_properties(session.config, self._properties.to_junit())

    def pytest_report_header(self) -> str:
        return self._header

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._found |= report.skipped

    def pytest_itemcollected(self) -> None:
        self._found = True

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        keep_items(config, items, lambda item: self._selects(id_from_root(self._root, item)))
        self._selected = len(items)

    def _selects(self, node_id: str) -> bool:
        return (
            any(holds_id(outer, node_id) for outer in self._only)
            and not any(holds_id(outer, node_id) for outer in self._ignore)
            and ("::" not in self._filter or self._filter in node_id)
        )

    def exit_status(self, status: int) -> int:
        """A shard, a lane or a filter may leave nothing to run, but a file with no tests is a mistake."""
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            return status
        if not self._imports_file:
            return pytest.ExitCode.OK
        if not self._found:
            print(f"testgen: error: pytest collected no tests from {self._path}", file=sys.stderr)
            return pytest.ExitCode.NO_TESTS_COLLECTED
        if not self._selected:
            chooser = f"--test_filter={self._filter}" if self._filter else "this lane"
            print(f"testgen: warning: {chooser} matches no test in {self._path}", file=sys.stderr)
        return pytest.ExitCode.OK
