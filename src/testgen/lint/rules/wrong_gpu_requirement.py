from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import Placement, describe, surely_fails, with_many_gpus, with_one_gpu
from testgen.lint.rule import rule
from testgen.model import Behaviour, Outcome, World


@rule(Severity.ERROR)
def wrong_gpu_requirement(context: Context) -> Iterator[Finding]:
    """A test guards for another kind of device, or for fewer than it uses.

    The guard lets it start on a machine where it then fails. Guards are tried on a machine with one GPU, on one with
    many, and on each lane's own.

    Bad:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_copy():
        torch.ones(2, device="cuda:0").to("cuda:1")
    ```

    Good:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs 2 CUDA devices")
    def test_copy():
        torch.ones(2, device="cuda:0").to("cuda:1")
    ```
    """
    base = context.suite.base
    for test, placements in context.placed(lambda placement: _mismatch(placement, base)):
        if mismatch := _mismatch(placements[0], base):
            seen, why = mismatch
            uses = describe(seen.uses or placements[0].case.devices)
            cases = [placement.case for placement in placements]
            yield about(test, f"uses {uses}, but {why}", cases, seen.evidence, f"skip it unless there {_are(uses)}")


def _mismatch(placement: Placement, base: World) -> tuple[Behaviour, str] | None:
    if placement.without_gpu:
        return None
    for step in placement.failing:
        if surely_fails(seen := placement.others[step]) and step.world != with_many_gpus(base):
            return seen, f"lane {step.label!r} would run it with {describe(step.world.gpus)}"
    behaviours = placement.case.behaviours
    if base in behaviours and behaviours[base].outcome is Outcome.FAILS:
        return None
    for world, why in ((with_many_gpus(base), "another kind"), (with_one_gpu(base), "only one")):
        if surely_fails(behaviours.get(world)):
            return behaviours[world], f"its guard asks for {why}"
    return None


def _are(devices: str) -> str:
    return f"are {devices}" if devices[0].isdigit() else f"is {devices}"
