from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.WARNING)
def leftover_breakpoint(context: Context) -> Iterator[Finding]:
    """A test can reach `breakpoint()` or `set_trace()`.

    In CI it fails, or waits for input until the job times out. One behind `debug=False` is silent unless a caller
    passes true.

    Bad:

    ```python
    def check(value, debug=False):
        if debug:
            breakpoint()
        assert value

    def test_check():
        check(1, debug=True)
    ```

    Good:

    ```python
    def check(value, debug=False):
        if debug:
            breakpoint()
        assert value

    def test_check():
        check(1)
    ```
    """
    return context.sightings(Sighting.BREAKPOINT, "remove it")
