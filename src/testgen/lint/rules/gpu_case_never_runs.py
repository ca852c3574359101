from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import describe, surely_adapts
from testgen.lint.rule import rule


@rule(Severity.WARNING, active=lambda context: context.split)
def gpu_case_never_runs(context: Context) -> Iterator[Finding]:
    """A test adapts to the hardware or loops over targets, and no lane with a GPU selects it.

    It passes on the CPU, and its GPU path is never taken. Marking the whole test takes it out of a lane that selects
    `not gpu`, so prefer a parameter for each device, and mark the GPU one. If the CPU run is all that you want, say so
    with a suppression. The rule needs lanes or `--gpu-select`.

    ```toml
    [lanes.cpu]
    select = "not gpu"

    [lanes.gpu]
    select = "gpu"
    gpus = 1
    ```

    Bad:

    ```python
    import torch

    def test_sum():
        device = "cuda" if torch.cuda.is_available() else "cpu"
        assert torch.ones(2, device=device).sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

    @pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])])
    def test_sum(device):
        assert torch.ones(2, device=device).sum() == 2
    ```
    """
    for test, placements in context.placed(
        lambda found: found.missed and surely_adapts(found.case, context.suite.base)
    ):
        if any(selection.selects(test, case) for case in test.cases for selection in context.selections):
            first = placements[0]
            message = (
                f"uses {describe(first.case.devices)} when there is one, but {context.conventions.absence(test, first)}"
            )
            cases = [placement.case for placement in placements]
            yield about(test, message, cases, first.case.evidence, context.conventions.advice(test, first))
