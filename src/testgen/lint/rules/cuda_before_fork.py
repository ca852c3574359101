from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, remarked
from testgen.lint.rule import rule


@rule(Severity.WARNING)
def cuda_before_fork(context: Context) -> Iterator[Finding]:
    """An import starts CUDA in pytest's own process, and a GPU test runs in a fork of that process.

    A forked child cannot use CUDA once its parent has. A test forks if it has the mark `forked`, if pytest is given
    `--forked`, or if it asks for the start method `fork`. The rule then follows every import and import-time call of
    the suite, into the product too, and looks for calls that make a context, such as `get_device_capability()`.

    `torch.cuda.is_available()` is not reported. Set `PYTORCH_NVML_BASED_CUDA_CHECK=1`, or it too spoils a fork.

    Bad:

    ```python
    import pytest
    import torch

    IS_HOPPER = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)

    @pytest.mark.forked
    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_sum():
        assert torch.ones(2, device="cuda").sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    def is_hopper():
        return torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)

    @pytest.mark.forked
    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_sum():
        assert torch.ones(2, device="cuda").sum() == 2
    ```
    """
    arguments = [*context.settings.pytest.addopts, *(word for s in context.selections for word in s.step.args)]
    for remark, victim in context.survey.cuda_before_forks(all_fork="--forked" in arguments):
        yield remarked(remark)._replace(
            message=f"importing {remark.path} starts CUDA with {remark.name}, so a forked test cannot use it",
            evidence=(*remark.evidence, victim),
            help="ask inside the test, or start its process with `spawn`",
        )
