from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, remarked
from testgen.lint.rule import rule


@rule(Severity.WARNING)
def import_sets_devices(context: Context) -> Iterator[Finding]:
    """Importing a test module changes the default device, or the visible ones, for the whole run.

    pytest imports every file before it runs any test, so the tests of other files get the change too, even if this
    file's own are skipped. They then behave in one way alone, and in another in the whole suite or in a shard. The
    rule is silent if every test file asks for the change, as through the top `conftest.py`.

    The example is beside a `test_other.py`.

    Bad:

    ```python
    import os

    os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def test_on_the_cpu():
        pass
    ```

    Good:

    ```python
    import os
    import subprocess

    def test_on_the_cpu():
        subprocess.run(["python", "train.py"], env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}, check=True)
    ```
    """
    for remark, victim in context.survey.device_settings():
        yield remarked(remark)._replace(
            message=f"importing {remark.path} sets {remark.name} for the tests of every other file too",
            evidence=(*remark.evidence, victim),
            help="set it in a fixture that undoes it, in a subprocess, or for all tests in the top conftest.py",
        )
