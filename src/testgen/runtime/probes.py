"""Answers every question about hardware, when it is first asked."""

from __future__ import annotations

import functools

from testgen.runtime.configured import PROJECT
from testgen.runtime.current_backend import current_framework
from testgen.runtime.frameworks import framework_count
from testgen.runtime.machine import ACCELERATOR_KINDS, GRAPHICS_KINDS, machine_count
from testgen.runtime.references import resolve_reference


class ProjectProbes:
    """Lets the plugin that checks a lane's devices, which may be the installed copy, count as the guards do."""

    def count(self, kind: str) -> int:
        return device_count(kind)


def device_count(kind: str = "gpu") -> int:
    """How many devices of this kind the tests can use. `kind` is one of `GPU_KINDS`, or "cpu"."""
    return _probed_count(kind)


@functools.cache
def _probed_count(kind: str) -> int:
    if (answer := _ask_probe(kind)) is not None:
        return int(answer)
    if kind == "gpu":
        return next(filter(None, map(_probed_count, ACCELERATOR_KINDS)), 0)
    if framework := _framework_for(kind):
        return framework_count(framework, kind)
    return machine_count(kind)


def _ask_probe(kind: str) -> int | None:
    return resolve_reference(PROJECT["probe"])(kind) if PROJECT.get("probe") else None


def _framework_for(kind: str) -> str:
    framework = current_framework()
    return "" if kind in GRAPHICS_KINDS or (framework, kind) == ("torch", "tpu") else framework
