"""Finds the project's own functions, which the configuration names."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import pytest

from testgen.runtime.configured import PROJECT_ROOT


def resolve_reference(reference: str) -> Any:
    """The object that `module:name` or `path/file.py:name` names."""
    module, _, names = reference.rpartition(":")
    if module.endswith(".py"):
        file = PROJECT_ROOT / module.replace("\\", "/")
        module = file.stem
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
    try:
        found: Any = importlib.import_module(module)
        for name in names.split("."):
            found = getattr(found, name)
    except (ImportError, AttributeError) as error:
        raise pytest.UsageError(f"testgen: the configuration names {reference}, but: {error}") from error
    return found
