"""Counts devices with their vendors' tools, so that no driver is loaded into a process that may fork."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

ACCELERATOR_KINDS = ("cuda", "rocm", "metal", "xpu", "tpu")
GRAPHICS_KINDS = ("vulkan", "opencl")  # every laptop has these, so they do not count as "a GPU"
GPU_KINDS = ("gpu", *ACCELERATOR_KINDS, *GRAPHICS_KINDS)

_DEVICE_LISTERS = {
    "cuda": (["nvidia-smi", "-L"], r"^GPU \d+:"),
    "rocm": (["rocminfo"], r"Device Type:\s+GPU"),
    "metal": (["system_profiler", "SPDisplaysDataType"], r"^\s*Metal[^:\n]*:"),
    "vulkan": (["vulkaninfo", "--summary"], r"deviceType\s+= \w+_GPU"),
    "opencl": (["clinfo", "--raw"], r"CL_DEVICE_TYPE\s.*CL_DEVICE_TYPE_GPU"),
    "xpu": (["xpu-smi", "discovery", "--json"], r'"device_id"'),
}
_LISTER_SECONDS = 60
VISIBILITY_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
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
    text = listing.stdout.decode(errors="replace")
    present = len(re.findall(pattern, text, re.MULTILINE))
    if kind == "cuda" and "CUDA_VISIBLE_DEVICES" in os.environ:
        return _visible_to_cuda(os.environ["CUDA_VISIBLE_DEVICES"], present, text)
    # rocminfo has applied ROCR_VISIBLE_DEVICES itself. HIP reads CUDA's variable where its own is unset or empty.
    hip_list = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
    if kind == "rocm" and (hip_list is not None or "HIP_VISIBLE_DEVICES" in os.environ):
        return _visible_to_hip(hip_list or "", present, text)
    if kind == "xpu" and os.environ.get("ZE_AFFINITY_MASK"):
        return _visible_to_level_zero(os.environ["ZE_AFFINITY_MASK"], present)
    return present


def devices_are_narrowed() -> bool:
    """Whether the process was given only some of the machine's devices."""
    return any(name in os.environ for name in VISIBILITY_VARIABLES)


def _visible_to_cuda(listed: str, present: int, listing: str) -> int:
    """The list ends at the first entry that names no device, and a device that is named twice hides them all."""
    cards = re.findall(r"UUID: (GPU-[\w-]+)", listing)
    if listed.startswith("MIG-"):  # a process gets one slice of a card, however many are listed
        return int(listed.split(",")[0].removeprefix("MIG-").partition("/")[0] in listing)
    chosen: list[int] = []
    for entry in map(str.strip, listed.split(",")):
        number = re.match(r"\+?\d+", entry)  # as strtoul reads it
        index = int(number[0]) if number else _index_of_uuid(entry, cards)
        if not 0 <= index < present:
            break
        if index in chosen:
            return 0
        chosen.append(index)
    return len(chosen)


def _visible_to_hip(listed: str, present: int, listing: str) -> int:
    """The list ends as CUDA's does, but a repeated device counts once."""
    cards = re.findall(r"Uuid:\s+(GPU-\w+)", listing)
    chosen: set[int] = set()
    for entry in map(str.strip, listed.split(",")):
        index = int(entry) if entry.isdecimal() else _index_of_uuid(entry, cards)
        if not 0 <= index < present:
            break
        chosen.add(index)
    return len(chosen)


def _visible_to_level_zero(mask: str, present: int) -> int:
    """An entry is a device, or `device.tile`. One that names no device is passed over."""
    devices = {entry.strip().partition(".")[0] for entry in mask.split(",")}
    return sum(str(index) in devices for index in range(present))


def _index_of_uuid(start: str, uuids: list[str]) -> int:
    """It is -1 unless exactly one starts so."""
    matches = [index for index, uuid in enumerate(uuids) if start.startswith("GPU-") and uuid.startswith(start)]
    return matches[0] if len(matches) == 1 else -1


def _is_tpu(device: Path) -> bool:
    vendor, model = ((device / name).read_text().strip() for name in ("vendor", "device"))
    return vendor == _TPU_VENDOR and model in _TPU_MODELS
