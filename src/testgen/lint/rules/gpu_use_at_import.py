from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.ERROR)
def gpu_use_at_import(context: Context) -> Iterator[Finding]:
    """A module touches a device while pytest collects it.

    No mark helps: pytest imports a file before it selects or skips anything, so every job without a GPU stops with a
    collection error. Move the use into a fixture, or put a module-level skip before it.

    Bad:

    ```python
    import pytest
    import torch

    pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    ONES = torch.ones(2, device="cuda")

    def test_sum():
        assert ONES.sum() == 2
    ```

    Good:

    ```python
    import pytest
    import torch

    pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

    @pytest.fixture
    def ones():
        return torch.ones(2, device="cuda")

    def test_sum(ones):
        assert ones.sum() == 2
    ```
    """
    return context.sightings(Sighting.GPU_USE_AT_IMPORT, "move the use into a fixture, or skip the module before it")
