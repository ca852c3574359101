"""Fails a lane that has lost its GPU, which would otherwise skip every test and pass."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Mapping
from typing import Any

import pytest

from testgen.runtime.frameworks import FRAMEWORK_NAMES, framework_count
from testgen.runtime.machine import ACCELERATOR_KINDS, GPU_KINDS, devices_are_narrowed, machine_count

PROBES_PLUGIN = "testgen-probes"
"""The name under which a generated conftest offers the project's own way to count devices."""


class DeviceCheck:
    def __init__(self, label: str, devices: Mapping[str, int]) -> None:
        self._label = label
        self._devices = devices

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """This is after every `pytest_sessionstart`, where a project may bring its devices up."""
        config = session.config
        if not config.option.collectonly and not hasattr(config, "workerinput"):
            for kind, promised in self._devices.items():
                if kind in GPU_KINDS:  # no other kind can be counted
                    self._require(kind, promised, _lane_count(config, kind))
        return (yield)

    def _require(self, kind: str, promised: int, found: int) -> None:
        # A runner may give each process only one of the lane's devices.
        if found < (1 if devices_are_narrowed() else promised):
            raise pytest.UsageError(
                f"testgen: lane {self._label!r} should have {promised} {kind} device(s), and {found} found, "
                "so its tests would skip. Check the driver, or generate a conftest with a `framework` or `probe` "
                "that finds them."
            )


def _lane_count(config: pytest.Config, kind: str) -> int:
    probes: Any = config.pluginmanager.get_plugin(PROBES_PLUGIN)
    if probes is None:
        return _count_unconfigured(kind)
    return int(probes.count(kind))


def _count_unconfigured(kind: str) -> int:
    """A container often has a GPU but not its vendor's tool, so the installed frameworks get the last word."""
    kinds = ACCELERATOR_KINDS if kind == "gpu" else (kind,)
    if count := next(filter(None, map(machine_count, kinds)), 0):
        return count
    for name in FRAMEWORK_NAMES:
        with contextlib.suppress(Exception):  # with no driver, importing one or asking it can fail in any way
            count = count or max(framework_count(name, each) for each in kinds)
    return count
