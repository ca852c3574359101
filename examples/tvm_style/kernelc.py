"""A stand-in for a compiler with several targets."""

import operator

DOWNLOAD_FOLDER = "downloads"


class Device:
    def __init__(self, kind):
        self.kind = kind


def is_built(kind):
    return kind in ("c", "llvm", "cuda", "nvptx", "vulkan")


def kind_of(target):
    return target["kind"] if isinstance(target, dict) else target.split()[0]


def emit(operation, target):
    return f"// {kind_of(target)}\nout[i] = {operation}(a[i], b[i]);"


def build(operation, target):
    if operation == "pow" and kind_of(target) == "c":
        raise NotImplementedError("the C target has no pow")

    def kernel(device, a, b):
        if device.kind != kind_of(target):
            raise ValueError(f"built for {kind_of(target)}, run on {device.kind}")
        return list(map(getattr(operator, operation), a, b))

    return kernel
