from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import describe, name_lanes
from testgen.lint.rule import rule
from testgen.model import Outcome

_FATES = {Outcome.SKIPS: "skips", Outcome.RETURNS: "returns early", Outcome.RUNS: "returns early"}


@rule(Severity.ERROR, active=lambda context: context.split)
def gpu_test_never_runs(context: Context) -> Iterator[Finding]:
    """A test needs a GPU that some lane has, but no such lane selects it, and the others skip it or may.

    It has a guard, so CI stays green and never runs it. The finding says whether it lacks a selecting mark, or which
    path or option leaves it out. The rule needs lanes or `--gpu-select`.

    ```toml
    [lanes.cpu]
    select = "not gpu"

    [lanes.gpu]
    select = "gpu"
    gpus = 1
    ```

    Bad:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_sum():
        assert torch.ones(2, device="cuda").sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    @pytest.mark.gpu
    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_sum():
        assert torch.ones(2, device="cuda").sum() == 2
    ```
    """
    for test, placements in context.placed(lambda placement: placement.stranded):
        first = placements[0]
        steps = list(first.others)
        seen = first.others[steps[0]]
        fate = _FATES.get(seen.outcome, "may skip")
        message = (
            f"needs {describe(first.case.devices)} and runs nowhere: it {fate} in {name_lanes(steps)}, "
            f"and {context.conventions.absence(test, first)}"
        )
        evidence = dict.fromkeys([*seen.evidence[:1], *first.case.evidence])
        cases = [placement.case for placement in placements]
        yield about(test, message, cases, evidence, context.conventions.advice(test, first))
