from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, remarked
from testgen.lint.rule import rule
from testgen.model import Sighting


@rule(Severity.WARNING)
def ineffective_mark(context: Context) -> Iterator[Finding]:
    """A mark is where pytest ignores it, such as on a helper or a fixture.

    pytest reads the marks of tests, classes, modules and parameters only. A skip mark on a helper skips nothing,
    and nor does `pytestmark` in a `conftest.py` or an `__init__.py`, or under a misspelt name.

    Bad:

    ```python
    import pytest

    @pytest.mark.skip(reason="too slow")
    def check_all():
        pass

    def test_all():
        check_all()
    ```

    Good:

    ```python
    import pytest

    def check_all():
        pass

    @pytest.mark.skip(reason="too slow")
    def test_all():
        check_all()
    ```
    """
    yield from map(remarked, context.survey.ignored_marks())
    yield from context.sightings(
        Sighting.INEFFECTIVE_MARK, "put the mark on the tests, or call pytest.skip() in the body"
    )
