from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, remarked
from testgen.lint.rule import rule
from testgen.lint.survey.records import Kind


@rule(Severity.WARNING)
def string_skip_condition(context: Context) -> Iterator[Finding]:
    """The condition of a `skipif` or `xfail` mark is a string by accident.

    pytest evaluates a string condition as Python code. A version such as `"6.2.4"`, or a variable that is `"true"`,
    makes the test an error on just the machines where it should skip, and a variable that is `"0"` does not skip it.
    The rule knows environment variables, `shutil.which`, PyTorch's build versions, and a reason that is given without
    `reason=`.

    Bad:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(torch.version.hip, reason="fails on ROCm")
    def test_sum():
        assert torch.ones(2).sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(torch.version.hip is not None, reason="fails on ROCm")
    def test_sum():
        assert torch.ones(2).sum() == 2
    ```
    """
    return map(remarked, context.survey.of(Kind.STRING_CONDITION))
