"""GitHub workflows, with their matrices, and the repository's own reusable workflows and composite actions."""

from __future__ import annotations

import itertools
import math
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from testgen.adopt.ci import documents
from testgen.adopt.ci.documents import items, spelled, table
from testgen.adopt.ci.github_expressions import Partial, holds, render
from testgen.adopt.ci.github_runner import MAX_NESTING, Place, Runner
from testgen.adopt.ci.github_triggers import Trigger, input_defaults, triggers
from testgen.adopt.jobs import UNKNOWN, WORKSPACE, Checkout, Job, unreadable
from testgen.config.lane_tables import MAX_MATRIX

Table = Mapping[str, Any]


class _Workflow(NamedTuple):
    """A workflow's file, as one event starts it or another workflow calls it."""

    checkout: Checkout
    path: str
    keys: Table
    trigger: Trigger
    depth: int = 0

    def context(self, plain: bool = False) -> dict[str, Any]:
        return {"github": Partial(self.trigger.context(plain), workspace=WORKSPACE), "inputs": self.trigger.inputs}

    def skipped(self, plain: bool) -> set[str]:
        """A job is skipped with any job that it needs, unless its condition asks about their status."""
        jobs = {spelled(name): table(job) for name, job in table(self.keys, "jobs").items()}
        skipped = {name for name, job in jobs.items() if holds(job.get("if"), self.context(plain)) is False}
        followers = {
            name: set(map(spelled, items(job.get("needs"))))
            for name, job in jobs.items()
            if not any(f"{word}()" in spelled(job.get("if")) for word in ("always", "cancelled", "failure"))
        }
        while more := {name for name, needs in followers.items() if needs & skipped} - skipped:
            skipped |= more
        return skipped


def jobs(checkout: Checkout) -> Iterator[Job]:
    """Each workflow is followed once for each event that starts it."""
    for path in checkout.glob(".github/workflows/*.yml", ".github/workflows/*.yaml"):
        try:
            keys = documents.load(checkout.read(path), path)
            for trigger in triggers(keys):
                for job in _workflow_jobs(_Workflow(checkout, path, keys, trigger)):
                    yield replace(job, file=path, when_changed=trigger.when_changed)
        except ValueError as error:
            yield Job(posixpath.basename(path).partition(".")[0], path, (unreadable(path, error),))


def _workflow_jobs(workflow: _Workflow) -> Iterator[Job]:
    checkout, context = workflow.checkout, workflow.context()
    never, unless_asked = workflow.skipped(plain=False), workflow.skipped(plain=True)
    for name in map(spelled, table(workflow.keys, "jobs")):
        if name in never:
            continue
        job, gates = table(workflow.keys, "jobs", name), workflow.trigger.gating and name not in unless_asked
        called = checkout.relative(".", spelled(job.get("uses"))) if workflow.depth < MAX_NESTING else None
        keys = documents.load(checkout.read(called), called) if called else {}
        for matrix in _combinations(table(job, "strategy").get("matrix"), context):
            scope, axes = {**context, "matrix": matrix}, _axes(matrix)
            if called:
                given = {key: render(value, scope) for key, value in table(job, "with").items()}
                inputs = {**input_defaults(table(keys, "on", "workflow_call")), **given}
                trigger = workflow.trigger._replace(gating=gates, inputs=inputs)
                for found in _workflow_jobs(_Workflow(checkout, called, keys, trigger, workflow.depth + 1)):
                    yield replace(found, name=name, matrix={**axes, **found.matrix})
                continue
            runner = Runner(checkout, workflow.path, workflow.keys, job, scope)
            plain = workflow.context(plain=True)["github"] if gates else None
            defaults = {**table(workflow.keys, "defaults", "run"), **table(job, "defaults", "run")}
            runner.steps(items(job.get("steps", job)), Place(runner.context, plain, defaults, {}, workflow.depth))
            for gating, calls in runner.calls.items():
                yield Job(name, workflow.path, tuple(calls), axes, runner.machine(name), runner.python, gating)


def _combinations(written: object, context: Table) -> list[Table]:
    matrix = render(written, context)
    if not isinstance(matrix, Mapping):
        return [Partial() if matrix else {}]
    lists = {key: [render(item, context) for item in items(render(value, context))] for key, value in matrix.items()}
    included, excluded = lists.pop("include", []), lists.pop("exclude", [])
    if math.prod(map(len, lists.values())) > MAX_MATRIX**2:
        raise ValueError("has a matrix that is too large")
    product = [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values()) if values]
    kept = [row for row in product if not any(_has(row, _rendered(entry, context)) for entry in excluded)]
    added: list[Table] = []
    for entry in included:
        keys = _rendered(entry, context) if isinstance(entry, Mapping) else Partial()
        fitting = [row for row in kept if keys and _has(row, {key: keys[key] for key in keys if key in lists})]
        for row in fitting:
            row.update(keys)
        added += [] if fitting else [keys]
    if len(kept) + len(added) > MAX_MATRIX:
        raise ValueError(f"has a matrix of more than {MAX_MATRIX} jobs")
    return [*kept, *added] or [Partial()]


def _rendered(entry: object, context: Table) -> Any:
    return {key: render(value, context) for key, value in entry.items()} if isinstance(entry, Mapping) else entry


def _has(row: object, entry: object) -> bool:
    if isinstance(entry, Mapping):
        return all(_has(table(row).get(key), value) for key, value in entry.items())
    return row == entry and UNKNOWN not in spelled(entry)


def _axes(matrix: Table) -> dict[str, str]:
    pairs = (pair for key, value in matrix.items() for pair in (table(value) or {key: value}).items())
    return {spelled(key): spelled(value) for key, value in pairs if UNKNOWN not in spelled(value)}
