from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.ERROR)
def shadowed_test(context: Context) -> Iterator[Finding]:
    """A test is replaced by a later definition of its name.

    pytest collects only the last one, and says nothing of the first.

    Bad:

    ```python
    def test_add():
        assert 1 + 1 == 2

    def test_add():
        assert 1.5 + 1.5 == 3
    ```

    Good:

    ```python
    def test_add_integers():
        assert 1 + 1 == 2

    def test_add_floats():
        assert 1.5 + 1.5 == 3
    ```
    """
    return context.sightings(Sighting.SHADOWED_TEST, "rename or delete one of them")
