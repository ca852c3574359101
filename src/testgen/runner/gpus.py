"""Shares out the GPUs that the run was given among children that run at the same time."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from testgen.model import ANY_GPU, Case, Need, Suite, World
from testgen.runner.results import StepFailure

_CUDA, _HIP, _ROCR = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
_VARIABLES = {"cuda": (_CUDA,), "rocm": (_HIP, _CUDA, _ROCR), ANY_GPU: (_HIP, _CUDA, _ROCR)}
"""Innermost first: HIP's numbers count within what ROCr shows, and HIP reads CUDA's variable if its own is unset."""


class GpuPool:
    def __init__(self, names: Sequence[str], variables: Sequence[str], share: int) -> None:
        self._users = dict.fromkeys(names, 0)
        self._variables = variables
        self._share = share

    def __len__(self) -> int:
        return len(self._users)

    def take(self, count: int) -> list[str] | None:
        """The least busy devices, or None if too few have room."""
        chosen = sorted(self._users, key=self._users.__getitem__)[:count]
        if any(self._users[name] >= self._share for name in chosen):
            return None
        for name in chosen:
            self._users[name] += 1
        return [name for name in self._users if name in chosen]

    def give_back(self, names: Sequence[str]) -> None:
        for name in names:
            self._users[name] -= 1

    def variables(self, names: Sequence[str]) -> dict[str, str]:
        return dict.fromkeys(self._variables, ",".join(names))


def gpu_pool(world: World | None, env: Mapping[str, str], share: int) -> GpuPool | None:
    """The GPUs of a step with this world. With no lane there is no world, and only the variables tell of any."""
    local = [device for device in world.gpus if not device.remote] if world else []
    if world and not local:
        return None
    kinds = [device.kind for device in local] or [ANY_GPU]
    known = list(dict.fromkeys(variable for kind in kinds for variable in _VARIABLES.get(kind, ())))
    if given := [variable for variable in known if variable in env]:
        names = [name.strip() for name in env[given[0]].split(",")]
        # CUDA stops reading at the first entry that names no device.
        names = names[: next((place for place, name in enumerate(names) if name[:1] in ("", "-")), None)]
        if world and not names:
            raise StepFailure("GPUs", f"the lane has a GPU, but {given[0]}={env[given[0]]!r} hides them all")
        variables = given[:1] if given == [_ROCR] else [variable for variable in given if variable != _ROCR]
    else:
        # A GPU that two APIs reach, such as CUDA and Vulkan, is listed twice but is one card.
        names = [str(number) for number in range(max((device.count for device in local), default=0))]
        variables = [variable for variable in known if variable != _ROCR]
    return GpuPool(names, variables, share) if names else None


def may_choose_gpus(world: World | None) -> bool:
    """Whether a step could have several GPUs to share out, so that its tests' needs matter."""
    if world is None:
        return any("," in os.environ.get(variable, "") for variable in _VARIABLES[ANY_GPU])
    return any(not device.remote and device.kind in _VARIABLES for device in world.gpus)


def gpu_counts(suite: Suite) -> dict[str, int | None]:
    """How many GPUs each case and test needs, by id, or None if that is unknown."""
    counts: dict[str, int | None] = {}
    for test in suite.tests:
        cases = [(case.id, _count(case)) for case in test.cases]
        counts.update((case_id, count) for case_id, count in cases if case_id)
        known = [count for _, count in cases if count]
        counts[test.id] = max(known) if known and len(known) == len(cases) else None
    return counts


def _count(case: Case) -> int | None:
    used = [device for behaviour in case.behaviours.values() for device in behaviour.uses]
    counts = [device.count for device in (*case.devices, *used) if device.kind != "cpu"]
    return None if case.need is Need.UNKNOWN else max([1, *counts])
