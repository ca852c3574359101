"""Guesses a job's platform and devices from the labels of its runner and from its variables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_KINDS = {
    "tpu": "tpus?",
    "rocm": r"rocm|mi\d{3}x?",
    "xpu": "xpu",
    "cuda": "cuda|nvidia|[abhv][12]00|a10g?|l4|l40s?|t4|g4dn|g[56]e?",
    "gpu": "(multi)?gpus?(only)?",
}


def platform_of(labels: str) -> str:
    if re.search(r"(?<![a-z])(macos|mac|osx|darwin)(?![a-z])", labels.lower()):
        return "darwin"
    return "win32" if "windows" in labels.lower() else "linux"


def device_keys(labels: str) -> dict[str, Any]:
    """A lane's `gpus` or `devices`."""
    labels = re.sub(r"(?<![a-z])(no|non|without)[-_ ]?(gpu|cuda)", "", labels.lower())
    number = re.search(r"(?<![a-z\d.])(\d+)(?:x?-?)[gt]pu|[gt]pus?[-_ ](\d)(?![\w.])", labels)
    count = int(number[1] or number[2]) if number else 2 if "multi" in labels else 1
    for kind, pattern in _KINDS.items():
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", labels):
            return {"gpus": count} if kind == "gpu" else {"devices": [{"kind": kind, "count": count}]}
    return {}


def virtual_cpu_keys(env: Mapping[str, str]) -> dict[str, Any]:
    """A lane's `devices`, where JAX is told to show the CPU as several."""
    flag = re.search(r"--xla_force_host_platform_device_count=(\d+)", env.get("XLA_FLAGS", ""))
    virtual = flag[1] if flag else env.get("JAX_NUM_CPU_DEVICES", "")
    return {"devices": [{"kind": "cpu", "count": int(virtual)}]} if re.fullmatch(r"[1-9]\d{0,2}", virtual) else {}
