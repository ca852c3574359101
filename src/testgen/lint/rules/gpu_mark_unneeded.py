from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import name_lanes, with_many_gpus
from testgen.lint.rule import rule
from testgen.model import Case, Need, Outcome, Test


@rule(Severity.WARNING, default=False)
def gpu_mark_unneeded(context: Context) -> Iterator[Finding]:
    """A test is guarded or selected as a GPU test, and uses no device even where there is one.

    It waits for a GPU job, or skips, for nothing. Many such marks are policy, or cover a use in code that is not
    followed, so the rule is off by default.

    Bad:

    ```python
    import pytest
    import torch

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    def test_sum():
        assert torch.ones(2).sum() == 2
    ```

    Good:

    ```python
    import torch

    def test_sum():
        assert torch.ones(2).sum() == 2
    ```
    """
    for test in context.tests:
        if test.complete and all(_uses_nothing(context, case) for case in test.cases):
            reasons = [(case, reason) for case in test.cases if (reason := _marked(context, test, case))]
            if reasons:
                message = f"uses no device, but {reasons[0][1]}"
                yield about(test, message, [case for case, _ in reasons], help="remove its GPU mark")


def _uses_nothing(context: Context, case: Case) -> bool:
    seen = case.behaviours.get(with_many_gpus(context.suite.base))
    if seen is None or seen.outcome is not Outcome.RUNS or case.need in (Need.UNKNOWN, Need.OPTIONAL):
        return False
    return not any(behaviour.uses for behaviour in case.behaviours.values())


def _marked(context: Context, test: Test, case: Case) -> str:
    """What its mark does to it, if it has one."""
    base = case.behaviours.get(context.suite.base)
    if base and base.outcome is Outcome.SKIPS:
        return "skips without a GPU"
    steps = [selection.step for selection in context.selections if selection.selects(test, case) is not False]
    marked = base and any(mark.name in context.conventions.selecting for mark in base.marks)
    if marked and steps and all(step.world.gpus for step in steps):
        return f"runs only in {name_lanes(steps)}"
    return ""
