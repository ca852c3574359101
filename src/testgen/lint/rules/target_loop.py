from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.WARNING)
def target_loop(context: Context) -> Iterator[Finding]:
    """A test loops over targets where it could be parametrized.

    A loop is one case: its targets cannot be marked, selected, skipped or reported one by one, and the first failure
    hides the rest. `--fix` rewrites the loop where that keeps the test's meaning.

    Bad:

    ```python
    import torch

    def test_sum():
        for device in ["cpu", "cuda"]:
            if device == "cuda" and not torch.cuda.is_available():
                continue
            assert torch.ones(2, device=device).sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

    @pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
    def test_sum(device):
        assert torch.ones(2, device=device).sum() == 2
    ```
    """
    return context.sightings(Sighting.TARGET_LOOP, "make each target a case, with pytest.mark.parametrize")
