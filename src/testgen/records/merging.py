"""Joins what several processes recorded of one run."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from testgen.records.runs import Ending, RecordedCase, Run, Used


def with_traces(run: Run, parts: Sequence[Run]) -> Run:
    """`run` has the outcomes, and `parts` what its workers or children used. One that died left no part."""
    if not parts:
        return run
    tries: dict[str, list[RecordedCase]] = {}
    loading: dict[str, list[Used]] = {}
    env: dict[str, str] = {}
    for part in (*parts, run):
        env.update(part.invocation.env)
        for path, used in part.loading.items():
            loading.setdefault(path, []).append(used)
    for case in (case for part in parts for case in part.cases if case.outcome is not Ending.NOT_RUN):
        tries.setdefault(case.id, []).append(case)
    return dataclasses.replace(
        run,
        invocation=dataclasses.replace(run.invocation, env=dict(sorted(env.items()))),
        cases=tuple(_traced(case, tries.get(case.id, [])) for case in run.cases),
        loading={path: _union(used) for path, used in loading.items()},
        session=_union(part.session for part in (run, *parts)),
        compiled=_union(part.compiled or () for part in (run, *parts)),
    )


def _traced(case: RecordedCase, tries: list[RecordedCase]) -> RecordedCase:
    # A try that ended otherwise is not the one that counts, whose process must then have died.
    traced = all(each.traced for each in tries) and any(each.outcome is case.outcome for each in tries)
    used = tries[0].used if len(tries) == 1 else _union(each.used for each in tries)
    return dataclasses.replace(case, used=used, traced=traced)


def _union(parts: Iterable[Used]) -> Used:
    return tuple(sorted({name for used in parts for name in used}))
