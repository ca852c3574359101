"""What the name of a parameter, a variable or a probe, or the reason for a skip, suggests.

These decide only how to read something that is already in doubt. They are never evidence of a need, or of safety.
"""

from __future__ import annotations

import re
from functools import cache

GPU_WORD = re.compile(
    r"cuda|gpu|rocm|cupy|cudf|cuml|nccl|nvidia|triton|vulkan|opencl|accelerator"
    r"|(?<![a-z])(?:mps|xpu|tpu|xla|metal|hip|sm_?\d\d)(?![a-z])",
    re.IGNORECASE,
)
_DEVICE_NAME = re.compile(r"device|(?<![a-z])(?:dev|ctx|target)s?$")


@cache
def is_device_name(name: str) -> bool:
    return _DEVICE_NAME.search(name) is not None


def may_name_a_target(parameter: str) -> bool:
    return is_device_name(parameter) or parameter.endswith("accelerator")
