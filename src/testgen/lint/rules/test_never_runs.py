from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePosixPath

from testgen.analysis.absences import Absence, absences
from testgen.analysis.verdicts import OUTSIDE, Selection, Status, Verdict
from testgen.config.filters import contains
from testgen.config.lanes import Step
from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity, about
from testgen.lint.placement import describe, name_lanes
from testgen.lint.rule import rule

_VERBS = {Status.SKIPS: "skips", Status.RETURNS: "returns early"}


@rule(Severity.WARNING, active=lambda context: context.configured)
def test_never_runs(context: Context) -> Iterator[Finding]:
    """A test has a case that no configured lane runs.

    Each lane leaves the case out, skips it, or has it return before it does anything, so CI is green whatever the case
    would find. The rule looks at every test in the repository, in a lane's paths or not. It is silent about a case that
    is skipped on every machine, and about one that some lane may run. Record what is deliberate, such as hardware that
    CI lacks, in the `never-runs` table.

    ```toml
    [lanes.linux]
    select = "not slow"
    ```

    Bad:

    ```python
    import sys

    import pytest

    @pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")
    def test_home():
        assert sys.prefix.startswith("/")
    ```

    Good:

    ```python
    import sys

    import pytest

    @pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX paths")
    def test_home():
        assert sys.prefix.startswith("/")
    ```
    """
    unintended = (
        found for found in absences(context.settings, context.suite, context.selections) if not found.deliberate
    )
    for _, of_test in groupby(unintended, lambda absence: absence.test.id):
        found = list(of_test)
        reported = context.faulty_cases(found[0].test)
        if found := [absence for absence in found if absence.case not in reported]:
            yield _finding(found, context.selections)


def _finding(found: Sequence[Absence], selections: Sequence[Selection]) -> Finding:
    first = found[0]
    accounts = list(dict.fromkeys(_account(absence, selections) for absence in found))
    message = f"runs in no lane: {accounts[0]}" + (" (some of its cases have other reasons)" if accounts[1:] else "")
    guards = (verdict.behaviour for verdict in first.verdicts if verdict.status in _VERBS)
    evidence = dict.fromkeys(step for behaviour in guards if behaviour for step in behaviour.evidence[:1])
    group, key = _cause(first, selections)
    advice = f"make a lane run it or, if this is deliberate, add to `{key}` in the never-runs table"
    return about(first.test, message, [absence.case for absence in found], evidence, advice, group)


def _account(absence: Absence, selections: Sequence[Selection]) -> str:
    """Each lane's reason. A step that never looks at the case is mentioned only if its whole lane does not."""
    reasons = [_reason(verdict) for verdict in absence.verdicts]
    looking = {selection.step.lane for selection, reason in zip(selections, reasons, strict=True) if reason != OUTSIDE}
    steps: dict[str, list[Step]] = {}
    for selection, reason in zip(selections, reasons, strict=True):
        if reason != OUTSIDE:
            steps.setdefault(reason, []).append(selection.step)
    if blind := [Step(selection.step.lane) for selection in selections if selection.step.lane not in looking]:
        steps[OUTSIDE] = blind
    return "; ".join(f"{name_lanes(own)}: {reason}" for reason, own in steps.items())


def _reason(verdict: Verdict) -> str:
    if verdict.status not in _VERBS:
        return verdict.reason
    return f"{_VERBS[verdict.status]} ({' '.join(verdict.reason.split())})".removesuffix(" ()")


def _cause(absence: Absence, selections: Sequence[Selection]) -> tuple[str, str]:
    """The reason that it may share with many tests, and the key of the `never-runs` table that would excuse them."""
    if absence.lacking:
        return f"no lane has {describe(absence.lacking)}", "devices"
    if skips := sorted({_reason(verdict) for verdict in absence.verdicts if verdict.status in _VERBS}):
        return f"every lane that selects them {' or '.join(skips)}", "reasons"
    if refusals := sorted({verdict.reason for verdict in absence.verdicts} - {OUTSIDE}):
        return f"in every lane that reaches them, {' or '.join(refusals)}", "select" if " -m " in refusals[
            0
        ] else "paths"
    named = [path for selection in selections for path in selection.filters.paths]
    for folder in reversed(PurePosixPath(absence.test.path).parents):
        if not any(contains(str(folder), path) or contains(path, str(folder)) for path in named):
            return f"no lane's paths include {folder}/", "paths"
    return f"no lane's paths include this part of {folder}/", "paths"
