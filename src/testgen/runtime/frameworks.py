"""Asks JAX, TensorFlow and PyTorch for their devices, and turns TF32 off in them."""

from __future__ import annotations

import importlib
from typing import Any

FRAMEWORK_NAMES = ("jax", "tensorflow", "torch")


def framework_count(name: str, kind: str) -> int:
    """How many devices of this kind the framework can use. One that is not installed can use none."""
    try:
        framework = importlib.import_module(name)
    except ImportError:
        return 0
    counters = {"jax": _jax_count, "tensorflow": _tensorflow_count, "torch": _torch_count}
    return counters[name](framework, kind)


def disable_tf32(name: str) -> None:
    """TF32 keeps 10 bits of a float32's mantissa, too few for tests that compare with a CPU's results."""
    framework = importlib.import_module(name)
    if name == "jax":
        framework.config.update("jax_default_matmul_precision", "float32")
    elif name == "tensorflow":
        framework.config.experimental.enable_tensor_float_32_execution(False)
    else:
        framework.backends.cudnn.allow_tf32 = False
        framework.backends.cuda.matmul.allow_tf32 = False


def _jax_count(jax: Any, kind: str) -> int:
    try:
        return int(jax.device_count("METAL" if kind == "metal" else kind))
    except RuntimeError:  # JAX has no such platform here
        return 0


def _tensorflow_count(tensorflow: Any, kind: str) -> int:
    if kind in ("cpu", "tpu", "xpu"):
        return len(tensorflow.config.list_physical_devices(kind.upper()))
    test = tensorflow.test
    built_for = "cuda" if test.is_built_with_cuda() else "rocm" if test.is_built_with_rocm() else "metal"
    return len(tensorflow.config.list_physical_devices("GPU")) if kind == built_for else 0


def _torch_count(torch: Any, kind: str) -> int:
    if kind == ("rocm" if torch.version.hip else "cuda"):
        return int(torch.cuda.device_count())
    if kind == "xpu" and hasattr(torch, "xpu"):
        return int(torch.xpu.device_count())
    return int(kind == "cpu" or (kind == "metal" and torch.backends.mps.is_available()))
