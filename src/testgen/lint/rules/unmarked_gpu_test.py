from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import describe, name_lanes
from testgen.lint.rule import rule


@rule(Severity.ERROR)
def unmarked_gpu_test(context: Context) -> Iterator[Finding]:
    """A test needs a GPU, and a lane without one would run it.

    That job fails. A GPU mark has two roles: it guards (skips without the device) and it selects (puts the test in
    the GPU job). The finding says which is missing. With no lanes and no `--gpu-select`, every job is taken to select
    every test, so only a guard is asked for. With no lanes, a variable such as `RUN_SLOW` that switches a test on is no
    guard, unless its name is about GPUs. With lanes, their `env` decides.

    Naming a device is not using one. A use that is mocked, caught, expected by `pytest.raises` or `xfail`, or inside
    a branch on an unknown condition is not reported.

    Bad:

    ```python
    import torch

    def test_sum():
        assert torch.ones(2, device="cuda").sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_sum():
        assert torch.ones(2, device="cuda").sum() == 2
    ```
    """
    for test, placements in context.placed(lambda placement: placement.without_gpu):
        first = placements[0]
        steps = first.without_gpu
        seen = first.others[steps[0]]
        remedy = context.conventions.remedy(test, first)
        missing = "no guard and no selecting mark" if remedy and remedy.marks else "no guard"
        runners = f"{name_lanes(steps)} would run it" if context.split else "runs without one"
        if first.case.switch and not context.configured:
            runners += f" when {first.case.switch.variable} is set"
        message = f"needs {describe(seen.uses or first.case.devices)}, but {runners}: it has {missing}"
        cases = [placement.case for placement in placements]
        yield about(test, message, cases, seen.evidence, context.conventions.advice(test, first))
