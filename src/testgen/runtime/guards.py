"""`requires_gpu` and its family: marks that put a test in the GPU lane, and skip it where the device is missing."""

from __future__ import annotations

import os
from typing import Any

import pytest

from testgen.runtime.configured import PROJECT
from testgen.runtime.ids import without_parameters
from testgen.runtime.machine import GPU_KINDS
from testgen.runtime.probes import device_count
from testgen.runtime.references import resolve_reference

INFERRED_MARKS_FILE = "_testgen_marks.py"
INFERRED_MARKS_SWITCH = "TESTGEN_INFERRED_MARKS"

_GUARD_DEFAULTS = {f"requires_{kind}": (kind, 1) for kind in GPU_KINDS} | {"requires_multi_gpu": ("gpu", 2)}


def guard_markers() -> dict[str, str]:
    """The marks that guards register, with their descriptions."""
    markers = {PROJECT["gpu_mark"]: "belongs in a lane with a GPU", "multi_gpu": "needs several GPUs"}
    for kind in GPU_KINDS[1:]:
        markers[kind] = f"needs a {kind} device"
    for name, (kind, count) in _GUARD_DEFAULTS.items():
        markers[f"{name}(kind={kind!r}, count={count})"] = "select for the GPU lane, and skip without these devices"
    return markers


def _guard_need(mark: pytest.Mark) -> tuple[Any, Any]:
    """The kind and count that a guard asks for. Either may be given by position."""
    kind, count = _GUARD_DEFAULTS[mark.name]
    for argument in mark.args:
        if isinstance(argument, str):
            kind = argument
        else:
            count = argument
    return mark.kwargs.get("kind", kind), mark.kwargs.get("count", count)


def _guards_on(item: pytest.Item) -> list[pytest.Mark]:
    return [mark for mark in item.iter_markers() if mark.name in _GUARD_DEFAULTS]


def _is_valid_guard(mark: pytest.Mark) -> bool:
    kind, count = _guard_need(mark)
    known_keywords = all(keyword in ("kind", "count", "reason") for keyword in mark.kwargs)
    return known_keywords and kind in GPU_KINDS and isinstance(count, int) and count > 0


def _selecting_marks(guard: pytest.Mark) -> list[str]:
    names = [PROJECT["gpu_mark"]]
    if _is_valid_guard(guard):
        kind, count = _guard_need(guard)
        if kind != "gpu":
            names.append(kind)
        if count > 1:
            names.append("multi_gpu")
    return names


def _select_by_guards(item: pytest.Item) -> None:
    for guard in _guards_on(item):
        for name in _selecting_marks(guard):
            if item.get_closest_marker(name) is None:
                item.add_marker(name)


def _select_by_later_guards(item: pytest.Item) -> None:
    """pytest has no place for a hook between that of the root conftest and `-m`, so the item itself must react."""
    add_marker = item.add_marker

    def add_and_select(marker: str | pytest.MarkDecorator, append: bool = True) -> None:
        add_marker(marker, append)
        if (marker if isinstance(marker, str) else marker.name) in _GUARD_DEFAULTS:
            _select_by_guards(item)

    item.add_marker = add_and_select  # type: ignore[method-assign]


class GuardHooks:
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Neither first nor last: after the marks that a folder's conftest adds, and before `-m` reads them."""
        for item in items:
            _select_by_guards(item)
            _select_by_later_guards(item)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        for guard in _guards_on(item):
            if not _is_valid_guard(guard):
                kinds = ", ".join(GPU_KINDS)
                pytest.fail(f"{guard.name} takes a kind ({kinds}), a count above 0 and a reason", pytrace=False)
            kind, count = _guard_need(guard)
            if device_count(kind) < count:
                wanted = f"a {kind} device" if count == 1 else f"{count} {kind} devices"
                pytest.skip(guard.kwargs.get("reason") or f"needs {wanted}")


class InferredMarkHooks:
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if os.environ.get(INFERRED_MARKS_SWITCH) == "0":
            return
        guarded = resolve_reference(f"{INFERRED_MARKS_FILE}:GUARDED")
        selected = resolve_reference(f"{INFERRED_MARKS_FILE}:SELECTED")
        for item in items:
            test = without_parameters(item.nodeid)
            for kind, count in guarded.get(item.nodeid) or guarded.get(test, ()):
                item.add_marker(pytest.mark.requires_gpu(kind=kind, count=count))
            if item.nodeid in selected or test in selected:
                item.add_marker(PROJECT["gpu_mark"])
