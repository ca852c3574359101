"""A stand-in for a library with several backends."""

import os

WEIGHTS = {}
SETTINGS = {"precision": "fast"}


def backend():
    return os.environ.get("LAYERKIT_BACKEND", "eager")


def device_count(kind):
    """Only the CPU devices are the library's own. With None, testgen counts the machine's."""
    return int(os.environ.get("LAYERKIT_CPU_DEVICES", "1")) if kind == "cpu" else None


def use_full_precision():
    SETTINGS["precision"] = "full"


def reduce(name, values):
    if backend() == "lite" and name != "sum":
        raise NotImplementedError(name)
    return {"sum": sum, "min": min, "max": max}[name](values)


def fit(values):
    if backend() == "lite":
        raise NotImplementedError("fit")
    WEIGHTS["bias"] = sum(values) / len(values)


def split(values, parts):
    return [values[start::parts] for start in range(parts)]
