from __future__ import annotations

from collections.abc import Iterator

from testgen.errors import did_you_mean
from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.rule import rule, rule_names
from testgen.lint.suppressions import Suppression


@rule(Severity.WARNING)
def unused_suppression(context: Context) -> Iterator[Finding]:
    """A `# testgen:` comment hides no finding, names no rule, or is not understood.

    Left in place, it would hide the next real mistake. A comment for a rule that is off in this run is not reported.

    Bad:

    ```python
    def test_add():  # testgen: ignore[unmarked-gpu-test] only the nightly job names this file
        assert 1 + 1 == 2
    ```

    Good:

    ```python
    import torch

    def test_add():  # testgen: ignore[unmarked-gpu-test] only the nightly job names this file
        assert torch.ones(1, device="cuda") + 1 == 2
    ```
    """
    judged = {rule.name for rule in context.active_rules} - {"unused-suppression"}
    partial = {path.partition("::")[0] for path in context.scope if "::" in path}
    for file in context.suite.files:
        if not file.comments:
            continue
        # Not all of such a file's findings are in sight.
        provable = judged if file.complete and file.path not in partial else set()
        for found in context.suppressions[file.path]:
            for message, help in _complaints(found, provable):
                yield Finding(file.path, found.comment.line, message, help=help, column=found.comment.column)


def _complaints(found: Suppression, judged: set[str]) -> Iterator[tuple[str, str]]:
    if not found.rules:
        yield f"the comment {found.comment.text!r} is not understood", "write `# testgen: ignore[rule] reason`"
    for name in found.rules:
        if name not in rule_names():
            yield f"there is no rule {name!r}{did_you_mean(name, rule_names())}", ""
        elif name in judged and name not in found.used:
            yield f"this comment hides no {name} finding", "remove it"
