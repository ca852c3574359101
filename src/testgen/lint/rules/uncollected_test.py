from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, remarked
from testgen.lint.rule import rule


@rule(Severity.WARNING)
def uncollected_test(context: Context) -> Iterator[Finding]:
    """A test is written, but pytest never collects it or never calls it.

    No report counts it, or one counts it as passed. The rule finds:

    - a file of tests, among the others, whose name does not match `python_files`;
    - a test that is defined inside another, and is not called there;
    - a class of tests that has a constructor, or whose name does not match `python_classes`;
    - a function that makes a guard, used without its call: `@needs_gpus` for `@needs_gpus()`;
    - an `async` or generator test in a plain `unittest.TestCase`.

    It is silent about a file or class that anything else in the repository imports or names, about one whose name
    starts with an underscore, and about files under a conftest that chooses which to collect.

    Bad:

    ```python
    def test_add():
        assert 1 + 1 == 2

        def test_subtract():
            assert 1 - 1 == 0
    ```

    Good:

    ```python
    def test_add():
        assert 1 + 1 == 2

    def test_subtract():
        assert 1 - 1 == 0
    ```
    """
    for remark in context.survey.uncollected():
        yield remarked(remark)._replace(test=f"{remark.path}::{remark.name}" if remark.name else None)
