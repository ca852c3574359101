from __future__ import annotations

from collections.abc import Iterator

from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Step
from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import describe, surely_fails
from testgen.lint.rule import rule


@rule(Severity.WARNING, active=lambda context: context.split)
def unguarded_gpu_test(context: Context) -> Iterator[Finding]:
    """A GPU test is selected correctly, but fails under plain `pytest` on a machine with no GPU.

    CI is right, and a contributor's laptop is not. The rule is silent if pytest's own `addopts` or `testpaths` leave
    the test out, or if it has a skip whose condition is unknown.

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

    @pytest.mark.gpu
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
    base = context.suite.base
    plain = Selection(context.settings, Step("pytest", world=base))
    for test, placements in context.placed(lambda placement: surely_fails(placement.case.behaviours.get(base))):
        exposed = [found for found in placements if not found.without_gpu and plain.selects(test, found.case)]
        if exposed:
            seen = exposed[0].case.behaviours[base]
            message = f"needs {describe(seen.uses)} and has no guard, so plain pytest fails without one"
            cases = [placement.case for placement in exposed]
            yield about(test, message, cases, seen.evidence, context.conventions.advice(test, exposed[0]))
