"""The marks that analysis infers, for projects that opt in to having them added."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TypeVar

from testgen.analysis.lane_paths import repository_paths
from testgen.analysis.suite import analyse
from testgen.config.settings import Settings
from testgen.emit.conftest import generated_module
from testgen.emit.conftest_runtime import literal
from testgen.model import ANY_GPU, Case, Need, Outcome, Suite, Test, World
from testgen.runtime.guards import INFERRED_MARKS_SWITCH
from testgen.runtime.machine import GPU_KINDS

T = TypeVar("T")


def marks_text(settings: Settings) -> str:
    """The suite is analysed without the marks inferred last time, which would otherwise justify themselves."""
    base, *worlds = map(_without_inferred_marks, [settings.base, *(s.world for n in settings.lanes for s in n.steps)])
    suite = analyse(dataclasses.replace(settings, base=base), repository_paths(settings), worlds)
    guarded, selected = inferred_marks(suite, settings.options.conftest.gpu_mark)
    code = (
        f"# These use a GPU with no guard. They get `requires_gpu`.\nGUARDED = {literal(guarded)}\n\n"
        f"# These need a GPU, and skip without one. They get the GPU lane's mark.\nSELECTED = {literal(selected)}\n"
    )
    return generated_module(settings.options.conftest.header, code)


def inferred_marks(suite: Suite, gpu_mark: str) -> tuple[dict[str, tuple[tuple[str, int], ...]], list[str]]:
    """The ids that lack a guard, with the devices that they use; and those that lack only the selecting mark."""
    guarded: dict[str, tuple[tuple[str, int], ...]] = {}
    selected: dict[str, bool] = {}
    for test in suite.tests:
        guarded |= _by_id(test, [_unguarded_devices(case) for case in test.cases])
        selected |= _by_id(test, [_lacks_only_mark(case, gpu_mark) for case in test.cases])
    return dict(sorted(guarded.items())), sorted(selected)


def _without_inferred_marks(world: World) -> World:
    return world._replace(env=tuple(sorted({**dict(world.env), INFERRED_MARKS_SWITCH: "0"}.items())))


def _unguarded_devices(case: Case) -> tuple[tuple[str, int], ...]:
    outcomes = [behaviour.outcome for world, behaviour in case.behaviours.items() if not world.gpus]
    if case.need is not Need.REQUIRED or Outcome.FAILS not in outcomes:
        return ()
    devices = {(device.kind if device.kind in GPU_KINDS else ANY_GPU, device.count) for device in case.devices}
    return tuple(sorted(devices)) or ((ANY_GPU, 1),)


def _lacks_only_mark(case: Case, gpu_mark: str) -> bool:
    marks = {mark.name for behaviour in case.behaviours.values() for mark in behaviour.marks}
    return case.need is Need.REQUIRED and gpu_mark not in marks and not _unguarded_devices(case)


def _by_id(test: Test, values: list[T]) -> Mapping[str, T]:
    """The true values of a test's cases, under the test's own id where they all agree."""
    if test.complete and len(set(values)) == 1:
        return {test.id: values[0]} if values[0] else {}
    return {case.id: value for case, value in zip(test.cases, values, strict=True) if value and case.id and test.stable}
