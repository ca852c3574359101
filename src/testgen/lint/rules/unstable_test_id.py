from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.WARNING)
def unstable_test_id(context: Context) -> Iterator[Finding]:
    """A test takes its parameters from a set, a clock or a random source, or its ids hold a memory address.

    Its ids, or their order, differ from one process to the next. pytest-xdist refuses to run such a suite, and `--lf`
    and recorded durations lose track of the cases.

    Bad:

    ```python
    import pytest

    @pytest.mark.parametrize("dtype", {"int8", "float32"})
    def test_cast(dtype):
        pass
    ```

    Good:

    ```python
    import pytest

    @pytest.mark.parametrize("dtype", sorted({"int8", "float32"}))
    def test_cast(dtype):
        pass
    ```
    """
    return context.sightings(Sighting.UNSTABLE_ID, "sort the values, or give the cases fixed ids")
