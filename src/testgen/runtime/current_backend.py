"""Finds which backend the tests run on."""

from __future__ import annotations

import os

from testgen.runtime.configured import PROJECT
from testgen.runtime.frameworks import FRAMEWORK_NAMES
from testgen.runtime.references import resolve_reference


def current_backend() -> str:
    """Its name, which is empty in a project that has no backends."""
    source = PROJECT.get("backend")
    if not source:
        return ""
    if source["function"]:
        return str(resolve_reference(source["function"])() or source["default"])
    return str(os.environ.get(source["variable"]) or source["default"])


def current_framework() -> str:
    """The framework that knows the tests' devices, if there is one."""
    name = current_backend()
    chosen = PROJECT.get("backends", {}).get(name, {}).get("framework")
    return chosen or (name if name in FRAMEWORK_NAMES else PROJECT.get("framework") or "")
