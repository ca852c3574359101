"""Guesses a job's platform and devices from the labels of its runner and from its variables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from testgen.adopt.jobs import UNKNOWN, Call, Job

VISIBLE_DEVICES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")

_KINDS = {
    "tpu": "tpus?",
    "rocm": r"rocm|mi\d{3}x?|gfx\d+",
    "xpu": "xpu",
    "cuda": "cuda|nvidia|g?[abhv][123]00|dgx|a10g?|l4|l40s?|t4|g4dn|g[56]e?",
    "gpu": "(multi)?gpus?(only)?",
}


def platform_of(labels: str) -> str:
    if re.search(r"(?<![a-z])(macos|mac|osx|darwin)(?![a-z])", labels.lower()):
        return "darwin"
    return "win32" if re.search("windows|win32", labels.lower()) else "linux"


def hardware_keys(job: Job, call: Call) -> dict[str, Any]:
    """A step's `gpus` or `devices`."""
    env = dict(call.env)
    if job.devices is None:
        keys = device_keys(f"{job.machine} {call.machine}", _visible(env))
    else:
        devices = [{"kind": device.kind, "count": device.count} for device in job.devices]
        keys = {"devices": devices} if devices else {}
    return keys or _virtual_cpu_keys(env)


def device_keys(labels: str, visible: int | None = None) -> dict[str, Any]:
    """`visible` is how many GPUs the job's variables let it see, if they say."""
    labels = re.sub(r"(?<![a-z])(no|non|without)[-_ ]?(gpu|cuda)", "", labels.lower())
    number = re.search(r"(?<![a-z\d.])(\d+)(?:x?-?)[gt]pu|[gt]pus?[-_ ](\d)(?![\w.])", labels)
    count = int(number[1] or number[2]) if number else 2 if "multi" in labels else 1
    for kind, pattern in _KINDS.items():
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", labels):
            if visible is not None and kind in ("gpu", "cuda", "rocm"):
                count = min(count, visible) if number else visible
            if not count:
                return {}
            return {"gpus": count} if kind == "gpu" else {"devices": [{"kind": kind, "count": count}]}
    return {}


def _visible(env: Mapping[str, str]) -> int | None:
    """A list of devices ends before its first entry that names none, such as `-1`."""
    lists = [env[name].split(",") for name in VISIBLE_DEVICES if UNKNOWN not in env.get(name, UNKNOWN)]
    counts = (len(list(takewhile(re.compile(r"\s*(\d|GPU-|MIG-)").match, entries))) for entries in lists)
    return min(counts, default=None)


def _virtual_cpu_keys(env: Mapping[str, str]) -> dict[str, Any]:
    """A lane's `devices`, where JAX is told to show the CPU as several."""
    flag = re.search(r"--xla_force_host_platform_device_count=(\d+)", env.get("XLA_FLAGS", ""))
    virtual = flag[1] if flag else env.get("JAX_NUM_CPU_DEVICES", "")
    return {"devices": [{"kind": "cpu", "count": int(virtual)}]} if re.fullmatch(r"[1-9]\d{0,2}", virtual) else {}
