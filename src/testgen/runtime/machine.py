"""Counts devices with their vendors' tools, so that no driver is loaded into a process that may fork."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

_DEVICE_LISTERS = {
    "cuda": (["nvidia-smi", "-L"], r"^GPU \d+:"),
    "rocm": (["rocminfo"], r"Device Type:\s+GPU"),
    "metal": (["system_profiler", "SPDisplaysDataType"], r"^\s*Metal[^:\n]*:"),
    "vulkan": (["vulkaninfo", "--summary"], r"deviceType\s+= \w+_GPU"),
    "opencl": (["clinfo", "--raw"], r"CL_DEVICE_TYPE\s.*CL_DEVICE_TYPE_GPU"),
    "xpu": (["xpu-smi", "discovery", "--json"], r'"device_id"'),
}
_LISTER_SECONDS = 60
_VISIBILITY_VARIABLES = {
    "cuda": ("CUDA_VISIBLE_DEVICES",),
    "rocm": ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
    "xpu": ("ZE_AFFINITY_MASK",),
}
_TPU_VENDOR = "0x1ae0"
_TPU_MODELS = ("0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076")  # it makes network cards too


def machine_count(kind: str) -> int:
    """How many devices of this kind the process may use. A tool that is absent or fails lists none."""
    if kind == "cpu":
        return 1
    if kind == "tpu":
        return sum(_is_tpu(device) for device in Path("/sys/bus/pci/devices").glob("*"))
    if kind not in _DEVICE_LISTERS:
        return 0
    command, pattern = _DEVICE_LISTERS[kind]
    try:
        listing = subprocess.run(command, input=b"", capture_output=True, timeout=_LISTER_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    present = len(re.findall(pattern.encode(), listing.stdout, re.MULTILINE))
    for variable in _VISIBILITY_VARIABLES.get(kind, ()):
        if variable in os.environ:
            return _visible_count(os.environ[variable], present)
    return present


def devices_are_narrowed() -> bool:
    """Whether the process was given only some of the machine's devices."""
    return any(name in os.environ for names in _VISIBILITY_VARIABLES.values() for name in names)


def _visible_count(listed: str, present: int) -> int:
    """As in the CUDA driver, the list ends at the first entry that names no device."""
    count = 0
    for entry in map(str.strip, listed.split(",")):
        if not (entry.startswith(("GPU-", "MIG-")) or (entry.isdecimal() and int(entry) < present)):
            break
        count += 1
    return min(count, present)


def _is_tpu(device: Path) -> bool:
    vendor, model = ((device / name).read_text().strip() for name in ("vendor", "device"))
    return vendor == _TPU_VENDOR and model in _TPU_MODELS
