"""Tells when each module's import starts and ends, for which Python has no hook.

The file's name matters: `warnings` and tracebacks pass over frames whose path has `importlib` and `_bootstrap`, so a
module's warning is still blamed on the code that imported it.
"""

from __future__ import annotations

import importlib._bootstrap
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec
from typing import Any

import pytest


def around_imports(patch: pytest.MonkeyPatch, importing: Callable[[str], AbstractContextManager[object]]) -> None:
    """`importing` is given the module's file."""
    load = vars(importlib._bootstrap)["_load_unlocked"]

    def load_watched(spec: ModuleSpec) -> Any:
        __tracebackhide__ = True
        with importing(spec.origin or ""):
            return load(spec)

    patch.setattr(importlib._bootstrap, "_load_unlocked", load_watched)
