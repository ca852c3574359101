"""What happens once in each pytest process, before collection."""

from __future__ import annotations

import os

import pytest

from testgen.runtime.configured import LANE_DEVICES, PROJECT
from testgen.runtime.current_backend import current_backend, current_framework
from testgen.runtime.frameworks import disable_tf32
from testgen.runtime.machine import devices_are_narrowed
from testgen.runtime.plugin import job_of
from testgen.runtime.probes import device_count
from testgen.runtime.references import resolve_reference


class SessionHooks:
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if os.environ.get("CI", "").lower() == "true":
            for hook in PROJECT["ci_hooks"]:
                resolve_reference(hook)()
        if session.config.option.collectonly:
            return
        job = job_of(session.config)
        if job and PROJECT["guards"] and not hasattr(session.config, "workerinput"):
            _require_lane_devices(job.label)
        _set_up_gpu()


def _require_lane_devices(label: str) -> None:
    """A GPU lane that has lost its GPU would skip every test, and pass."""
    for kind, promised in LANE_DEVICES.get(label, ()):
        found = device_count(kind)
        # A runner may give each process only one of the lane's devices.
        if found < (1 if devices_are_narrowed() else promised):
            raise pytest.UsageError(
                f"testgen: lane {label!r} should have {promised} {kind} device(s), and {found} found, "
                "so its tests would skip. Check the driver, or configure `framework` or `probe` to find them."
            )


def _set_up_gpu() -> None:
    framework = current_framework() if PROJECT["disable_tf32"] else ""
    hooks = PROJECT["backends"].get(current_backend(), {}).get("gpu_setup", ())
    if (framework or hooks) and device_count("gpu") and not device_count("tpu"):
        if framework:
            disable_tf32(framework)
        for hook in hooks:
            resolve_reference(hook)()
