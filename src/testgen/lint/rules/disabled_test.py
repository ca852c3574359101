from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.WARNING, default=False)
def disabled_test(context: Context) -> Iterator[Finding]:
    """A function is named `_test_…`, and nothing calls it.

    The underscore hides it from pytest, so no report counts it as skipped. The rule is off by default.

    Bad:

    ```python
    def _test_overflow():
        assert 2**63 < 0

    def test_add():
        assert 1 + 1 == 2
    ```

    Good:

    ```python
    import pytest

    @pytest.mark.skip(reason="Python's integers do not overflow")
    def test_overflow():
        assert 2**63 < 0

    def test_add():
        assert 1 + 1 == 2
    ```
    """
    return context.sightings(Sighting.DISABLED_TEST, "delete it, or restore its name and skip it with a reason")
