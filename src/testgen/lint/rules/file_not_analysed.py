from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.ERROR)
def file_not_analysed(context: Context) -> Iterator[Finding]:
    """A file does not parse, or is past a limit.

    Its tests count as unknown, and the other files are still analysed. Leave out a file that is broken on purpose with
    the `exclude` setting.

    Bad:

    ```python
    def test_add(:
        assert 1 + 1 == 2
    ```

    Good:

    ```python
    def test_add():
        assert 1 + 1 == 2
    ```
    """
    return context.sightings(Sighting.NOT_ANALYSED, "correct the file, or list it in the `exclude` setting")
