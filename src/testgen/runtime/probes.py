"""Answers every question about hardware, when it is first asked."""

from __future__ import annotations

import functools

from testgen.runtime.configured import PROJECT
from testgen.runtime.current_backend import current_framework
from testgen.runtime.frameworks import framework_count
from testgen.runtime.machine import machine_count
from testgen.runtime.references import resolve_reference

ACCELERATOR_KINDS = ("cuda", "rocm", "metal", "xpu", "tpu")
GRAPHICS_KINDS = ("vulkan", "opencl")  # every laptop has these, so they do not count as "a GPU"
GPU_KINDS = ("gpu", *ACCELERATOR_KINDS, *GRAPHICS_KINDS)


def device_count(kind: str = "gpu") -> int:
    """How many devices of this kind the tests can use. `kind` is one of `GPU_KINDS`, or "cpu"."""
    return _probed_count(kind)


@functools.cache
def _probed_count(kind: str) -> int:
    if PROJECT.get("probe") and (answer := resolve_reference(PROJECT["probe"])(kind)) is not None:
        return int(answer)
    if kind == "gpu":
        return next(filter(None, map(_probed_count, ACCELERATOR_KINDS)), 0)
    framework = current_framework()
    if not framework or kind in GRAPHICS_KINDS or (framework, kind) == ("torch", "tpu"):
        return machine_count(kind)
    return framework_count(framework, kind)
