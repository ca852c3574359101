"""Parametrizes tests over the project's compilation targets, and gives each case its target's marks."""

from __future__ import annotations

import json
import os
from typing import Any

import pytest

from testgen.runtime.configured import PROJECT
from testgen.runtime.ids import holds_id
from testgen.runtime.machine import GPU_KINDS
from testgen.runtime.probes import device_count
from testgen.runtime.references import resolve_reference


def enabled_targets() -> list[tuple[Any, Any]]:
    """Each listed target that this machine can run, with its device."""
    return [(target, _open_device(target)) for target in _listed_targets() if device_enabled(target)]


def device_enabled(target: Any) -> bool:
    """Whether the target's kind is listed, is built, and has its device here."""
    kind = _target_kind(target)
    if not (_is_listed(kind) and _is_built(kind)):
        return False
    device = _device_of(kind)
    return not device or device_count(device) > 0


def target_markers() -> dict[str, str]:
    """The marks that targets register, with their descriptions."""
    markers = {
        "parametrize_targets(*targets)": "run on these targets in place of the listed ones",
        "exclude_targets(*kinds)": "leave these kinds out of the listed targets",
        "known_failing_targets(*kinds)": "expect a failure on these kinds of target",
    }
    for kind, table in PROJECT["targets"]["kinds"].items():
        for name in table["marks"]:
            markers.setdefault(name, f"runs on a target such as {kind}")
    return markers


def _listed_targets() -> list[Any]:
    variable = PROJECT["targets"]["variable"]
    targets = []
    for entry in os.environ.get(variable, "").split(";") if variable else []:
        target = _parse_target(variable, entry.strip())
        if target and target not in targets:
            targets.append(target)
    return targets or list(PROJECT["targets"]["default"])


def _parse_target(variable: str, entry: str) -> Any:
    if not entry.startswith("{"):
        return entry
    try:
        target = json.loads(entry)
    except ValueError as error:
        raise pytest.UsageError(f"testgen: {variable}: {entry} is not valid JSON: {error}") from None
    if not isinstance(target.get("kind"), str):
        raise pytest.UsageError(f'testgen: {variable}: {entry} has no "kind"')
    return target


def _target_kind(target: Any) -> str:
    """It is empty for a value that is no target: `target` is a common name for an argument."""
    if isinstance(target, dict):
        return str(target.get("kind", ""))
    if isinstance(target, str):
        return target.strip().partition(" ")[0]
    kind = getattr(target, "kind", "")
    return str(getattr(kind, "name", kind))


def _device_of(kind: str) -> str:
    """The kind of GPU that a kind of target runs on, if it needs one."""
    configured = PROJECT["targets"]["kinds"].get(kind, {}).get("device")
    return configured or (kind if kind in GPU_KINDS else "")


def _is_listed(kind: str) -> bool:
    return kind in [_target_kind(target) for target in _listed_targets()]


def _is_switched_off(kind: str) -> bool:
    """Whether the variable leaves out a kind that is there by default."""
    return kind in [_target_kind(target) for target in PROJECT["targets"]["default"]] and not _is_listed(kind)


def _is_built(kind: str) -> bool:
    check = PROJECT["targets"]["is_built"]
    return not check or bool(resolve_reference(check)(kind))


def _open_device(target: Any) -> Any:
    kind = _target_kind(target)
    if PROJECT["targets"]["open_device"]:
        return resolve_reference(PROJECT["targets"]["open_device"])(kind)
    return _device_of(kind) or "cpu"


def _kinds_named(node: pytest.Item, mark_name: str) -> list[str]:
    return [_target_kind(target) for mark in node.iter_markers(mark_name) for target in mark.args]


def _parametrizes_target(node: pytest.Item) -> bool:
    """Whether the test has a `parametrize` of its own over `target`."""
    for mark in node.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        if "target" in [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]:
            return True
    return False


def _case_target_kind(item: pytest.Item) -> str:
    return _target_kind(item.callspec.params.get("target")) if hasattr(item, "callspec") else ""


def _takes_target_marks(item: pytest.Item) -> bool:
    paths = PROJECT["targets"]["mark_explicit"]
    return not _parametrizes_target(item) or any(holds_id(path, item.nodeid) for path in paths)


class TargetHooks:
    def __init__(self) -> None:
        self.targets = _listed_targets()

    @pytest.fixture
    def dev(self, target: Any) -> Any:
        """The device that the target runs on."""
        return _open_device(target)

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        test = metafunc.definition
        if "target" not in metafunc.fixturenames or _parametrizes_target(test):
            return
        chosen = test.get_closest_marker("parametrize_targets")
        if chosen is not None and chosen.args:
            targets = list(chosen.args)
        else:
            excluded = _kinds_named(test, "exclude_targets")
            targets = [target for target in self.targets if _target_kind(target) not in excluded]
        # A mark puts the target after the test's own parameters in the id; the scope lets any fixture depend on it.
        test.add_marker(pytest.mark.parametrize("target", targets, scope="session"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            kind = _case_target_kind(item)
            if kind and kind in _kinds_named(item, "known_failing_targets"):
                item.add_marker(pytest.mark.xfail(reason=f"known to fail on target {kind}", strict=False))
            if kind and _takes_target_marks(item):
                if _device_of(kind):
                    item.add_marker(pytest.mark.requires_gpu(kind=_device_of(kind)))
                for name in PROJECT["targets"]["kinds"].get(kind, {}).get("marks", ()):
                    item.add_marker(name)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        kind = _case_target_kind(item)
        if kind and _takes_target_marks(item):
            if _is_switched_off(kind):
                pytest.skip(f"target {kind} is not in {PROJECT['targets']['variable']}")
            if not _is_built(kind):
                pytest.skip(f"target {kind} is not in this build")
