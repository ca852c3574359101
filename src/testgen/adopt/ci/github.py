"""GitHub workflows, with their matrices, and the repository's own reusable workflows and composite actions."""

from __future__ import annotations

import itertools
import math
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from testgen.adopt.ci import documents
from testgen.adopt.ci.documents import items, origin_of, spelled, table
from testgen.adopt.ci.github_expressions import Partial, holds, render
from testgen.adopt.hardware import device_keys, platform_of
from testgen.adopt.jobs import UNKNOWN, Checkout, Job, unreadable
from testgen.adopt.shell.commands import Shell
from testgen.config.lane_tables import MAX_MATRIX

Table = Mapping[str, Any]

_MAX_NESTING = 5
_ENV_FILE = "/github/env"
_SCRIPT_INPUTS = ("script", "run", "command", "commands")
"""The inputs in which other repositories' actions and workflows take shell text."""
_PLAIN_CHANGE = Partial(pull_request=Partial(labels=[], draft=False))
_RUNNER_OS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


def jobs(checkout: Checkout) -> Iterator[Job]:
    for path in checkout.glob(".github/workflows/*.yml", ".github/workflows/*.yaml"):
        try:
            workflow = documents.load(checkout.read(path), path)
            events = table(workflow, "on") or dict.fromkeys(map(spelled, items(workflow.get("on"))))
            if set(events) != {"workflow_call"}:
                event = _gating_event(events)
                patterns = tuple(map(spelled, items(table(events, event).get("paths"))))
                when = () if any(pattern.startswith("!") for pattern in patterns) else patterns
                for job in _workflow_jobs(checkout, path, workflow, Partial(), event, 0):
                    yield replace(job, file=path, when_changed=when)
        except ValueError as error:
            yield Job(posixpath.basename(path).partition(".")[0], path, (unreadable(path, error),))


def _gating_event(events: Table) -> str:
    """The event, if there is one, that starts the workflow for every change before it is merged."""
    for name in ("pull_request", "pull_request_target"):
        if name in events and _lists(table(events, name).get("types", "opened"), "opened", "synchronize"):
            return name
    push = table(events, "push")
    if "push" in events and _lists(push.get("branches", [] if "tags" in push else "**"), "*", "**"):
        return "push"
    return "merge_group" if "merge_group" in events else ""


def _lists(value: object, *words: str) -> bool:
    return any(item in words for item in items(value))


def _workflow_jobs(
    checkout: Checkout, path: str, workflow: Table, inputs: Table, event: str, depth: int
) -> Iterator[Job]:
    github = Partial(workspace=checkout.top.as_posix())
    for name, job in table(workflow, "jobs").items():
        job, context = table(job), {"github": github, "inputs": inputs}
        if holds(job.get("if"), context) is False:
            continue
        gates = holds(job.get("if"), {**context, "github": Partial(event_name=event, event=_PLAIN_CHANGE)}) is not False
        for matrix in _combinations(table(job, "strategy").get("matrix"), context):
            scope = {**context, "matrix": matrix}
            given = {key: render(value, scope) for key, value in table(job, "with").items()}
            axes = _axes(matrix)
            called = checkout.relative(".", spelled(job.get("uses"))) if depth < _MAX_NESTING else None
            if called:
                inner = documents.load(checkout.read(called), called)
                given = {**_defaults(table(inner, "on", "workflow_call")), **given}
                for found in _workflow_jobs(checkout, called, inner, given, event if gates else "", depth + 1):
                    yield replace(found, name=spelled(name), matrix={**axes, **found.matrix})
            else:
                runner = _Runner(checkout, path, workflow, job, scope)
                runner.steps(items(job.get("steps", job)), runner.context, depth)
                calls = tuple(runner.shell.calls)
                yield Job(spelled(name), path, calls, axes, runner.machine(name), runner.python, bool(event) and gates)


def _defaults(declaration: Table) -> dict[str, Any]:
    return {name: table(keys).get("default", "") for name, keys in table(declaration, "inputs").items()}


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


class _Runner:
    """Follows the steps of one job."""

    def __init__(self, checkout: Checkout, path: str, workflow: Table, job: Table, context: Table) -> None:
        self.shell = Shell(checkout)
        self.path = path
        self.python = ""
        runs_on = job.get("runs-on")
        given = [value for key, value in table(job, "with").items() if re.match("runner|runs.on|gpu.arch.type", key)]
        labels = [*items(table(runs_on).get("labels", runs_on)), table(runs_on).get("group"), *given]
        labels.append(table(job, "container").get("options"))
        self.labels = " ".join(spelled(label) for value in labels for label in items(render(value, context)))
        system = UNKNOWN if UNKNOWN in self.labels else _RUNNER_OS[platform_of(self.labels)]
        self.context = {**context, "runner": Partial(os=system)}
        self.env = {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": checkout.top.as_posix()}
        self.env |= {"GITHUB_ENV": _ENV_FILE, "RUNNER_OS": system}
        for scope in (workflow, table(job, "container"), job):
            self.env |= self._variables(scope, self.context)
        self.defaults = {**table(workflow, "defaults", "run"), **table(job, "defaults", "run")}

    def machine(self, name: str) -> str:
        """A job's name, such as `multi-gpu`, hints at hardware only if its runner may have some."""
        equipped = "self-hosted" in self.labels or device_keys(self.labels)
        return f"{self.labels} {name}" if equipped else self.labels

    def steps(self, steps: list[Any], context: Table, depth: int, inherited: Mapping[str, str] | None = None) -> None:
        for step in map(table, steps):
            env = {**self.env, **(inherited or {})}
            env |= self._variables(step, {**context, "env": Partial(env)})
            scope = {**context, "env": Partial(env)}
            if (runs := holds(step.get("if"), scope)) is False:
                continue
            given = {key: render(value, scope) for key, value in table(step, "with").items()}
            self.python = spelled(given.get("python-version")) or self.python
            if action := self._composite(spelled(step.get("uses")), depth):
                inner = {**context, "inputs": {**_defaults(action), **{k: spelled(v) for k, v in given.items()}}}
                self.steps(items(table(action, "runs").get("steps")), inner, depth + 1, self._variables(step, scope))
                continue
            cwd = spelled(render({**self.defaults, **step}.get("working-directory", "."), scope))
            if spelled(step.get("uses")).startswith("pypa/cibuildwheel"):
                self._run("cibuildwheel", step["uses"], env, cwd, runs)
            for script in (step.get("run"), *map(table(step, "with").get, _SCRIPT_INPUTS)):
                if isinstance(script, str):
                    self._run(spelled(render(script, scope)), script, env, cwd, runs)

    def _run(self, text: str, written: str, env: Mapping[str, str], cwd: str, runs: bool | None) -> None:
        if platform_of(self.labels) == "win32":
            text = re.sub(r"\\(?=\w)", "/", re.sub(r"[`^]\n", "\\\\\n", text))
        self.shell.run([(origin_of(written, self.path), text)], env, cwd)
        for line in self.shell.appended.pop(_ENV_FILE, ()):
            name, _, value = line.partition("=")
            self.env[name] = value if runs else UNKNOWN

    def _composite(self, uses: str, depth: int) -> Table:
        checkout = self.shell.checkout
        path = checkout.relative(uses, "action.yml") or checkout.relative(uses, "action.yaml")
        local = uses.startswith("./") and depth < _MAX_NESTING
        return documents.load(checkout.read(path), path) if path and local else {}

    def _variables(self, scope: Table, context: Table) -> dict[str, str]:
        return {spelled(name): spelled(render(value, context)) for name, value in table(scope, "env").items()}
