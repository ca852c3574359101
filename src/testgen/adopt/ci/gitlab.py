"""The jobs of GitLab's `.gitlab-ci.yml`, and of the child pipelines that it starts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from testgen.adopt.ci.documents import items, origin_of, spelled, table
from testgen.adopt.ci.gitlab_files import MAX_NESTING, Configuration
from testgen.adopt.ci.gitlab_rules import PIPELINES, Pipeline, starts
from testgen.adopt.jobs import UNKNOWN, Call, Checkout, Job, unreadable
from testgen.adopt.shell.commands import Shell
from testgen.adopt.shell.programs import is_about_tests
from testgen.adopt.shell.words import MAX_LENGTH
from testgen.config.lane_tables import MAX_MATRIX

Table = Mapping[str, Any]

FILE = ".gitlab-ci.yml"
_MAX_GENERATIONS = 2
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "spec"}
_VARIABLE = re.compile(r"\$\$|\$(\w+)|\$\{(\w+)\}")
_SET_BY_GITLAB = re.compile(
    r"GITLAB_\w+|CI_(COMMIT|MERGE_REQUEST|PIPELINE|PROJECT|JOB|RUNNER|DEFAULT|SERVER|REGISTRY|OPEN|ENVIRONMENT|NODE)_\w+"
)


class _Run(NamedTuple):
    """A pipeline in which a job runs, with the variables that it has there."""

    pipeline: Pipeline
    env: dict[str, str]
    gating: bool


def jobs(checkout: Checkout) -> Iterator[Job]:
    if checkout.relative(".", FILE):
        try:
            yield from _jobs(checkout, FILE, [_Run(pipeline, {}, pipeline.gating) for pipeline in PIPELINES], 0)
        except ValueError as error:
            yield Job("gitlab", FILE, (unreadable(FILE, error),))


def _jobs(checkout: Checkout, includes: object, parents: Sequence[_Run], generation: int) -> Iterator[Job]:
    configuration = Configuration(checkout, includes)
    yield Job("include", FILE, tuple(configuration.unread))
    legacy = {key: configuration.table[key] for key in ("image", "before_script") if key in configuration.table}
    defaults = {**legacy, **configuration.job("default")}
    for name in map(spelled, configuration.table):
        if name.startswith(".") or name in _NOT_JOBS or not (own := configuration.job(name)):
            continue
        job = {**_inherited(defaults, own, "default"), **own}
        for matrix in _combinations(job):
            runs = [run for parent in parents for run in _runs(configuration, job, matrix, parent)]
            included = table(job, "trigger").get("include")
            if included and generation < _MAX_GENERATIONS and not any("artifact" in table(e) for e in items(included)):
                children = [run._replace(pipeline=run.pipeline._replace(source="parent_pipeline")) for run in runs]
                yield from _jobs(checkout, included, children, generation + 1)
            elif "script" in job:
                yield from (_job(checkout, name, job, matrix, run) for run in _distinct(runs))
            elif included or (configuration.lacks_parent(name) and is_about_tests(name)):
                origin = origin_of(next(key for key in configuration.table if key == name), FILE)
                call = Call(origin, name, (".",), doubt="what this job runs is not in the repository")
                yield from (Job(name, FILE, (call,), gating=run.gating) for run in runs[:1])


def _inherited(shared: Table, job: Table, key: str) -> Table:
    wanted = table(job, "inherit").get(key, True)
    return {name: value for name, value in shared.items() if wanted is True or name in items(wanted)}


def _runs(configuration: Configuration, job: Table, matrix: Mapping[str, str], parent: _Run) -> Iterator[_Run]:
    """The variables of a parent pipeline's trigger job come before all others."""
    pipeline, shared = parent.pipeline, configuration.job("variables")
    for workflow in starts(configuration.job("workflow"), pipeline, _spelled({**shared, **parent.env})):
        written = {**_inherited({**shared, **workflow.variables}, job, "variables"), **table(job, "variables")}
        for start in starts(job, pipeline, _spelled({**written, **matrix, **parent.env})):
            env = _spelled({**written, **start.variables, **matrix, **parent.env})
            yield _Run(pipeline, env, parent.gating and start.unasked)


def _distinct(runs: Sequence[_Run]) -> list[_Run]:
    """One for each set of variables, and a gating one if there is one."""
    found: dict[str, _Run] = {}
    for run in sorted(runs, key=lambda run: not run.gating):
        found.setdefault(repr(run.env), run)
    return list(found.values())


def _spelled(variables: Table) -> dict[str, str]:
    return {spelled(name): spelled(table(value).get("value", value)) for name, value in variables.items()}


def _combinations(job: Table) -> list[dict[str, str]]:
    parallel = job.get("parallel")
    if spelled(parallel).isdecimal():
        count = min(int(spelled(parallel)), MAX_MATRIX)
        return [{"CI_NODE_INDEX": str(index + 1), "CI_NODE_TOTAL": str(count)} for index in range(count)]
    rows = (
        dict(zip(map(spelled, entry), map(spelled, values), strict=True))
        for entry in map(table, items(table(parallel).get("matrix")))
        for values in itertools.product(*map(items, entry.values()))
    )
    if len(found := list(itertools.islice(rows, MAX_MATRIX + 1))) > MAX_MATRIX:
        raise ValueError(f"has a matrix of more than {MAX_MATRIX} jobs")
    return found or [{}]


def _job(checkout: Checkout, name: str, job: Table, matrix: dict[str, str], run: _Run) -> Job:
    given = {"CI": "true", "GITLAB_CI": "true", "CI_PROJECT_DIR": checkout.top.as_posix(), "CI_JOB_NAME": name}
    written = {**given, **run.env}
    env = {key: _substituted(value, written) for key, value in written.items()}
    shell = Shell(checkout, outside=_SET_BY_GITLAB)
    for keys in (("before_script", "script"), ("after_script",)):  # the second has a shell of its own
        lines = [line for key in keys for line in items(job.get(key)) if isinstance(line, str)]
        shell.run([(origin_of(line, FILE), line) for line in lines], env)
    image = job.get("image")
    python = re.search(r"python:(\S+)", _substituted(table(image).get("name", image), env))
    tags = " ".join(_substituted(tag, env) for tag in items(job.get("tags")))
    return Job(name, FILE, tuple(shell.calls), matrix, tags, python[1] if python else "", run.gating)


def _substituted(value: object, env: Mapping[str, str]) -> str:
    """A variable may name any other, whatever their order."""
    text = spelled(value)
    for _ in range(MAX_NESTING):
        if len(text) > MAX_LENGTH:
            return UNKNOWN
        text = _VARIABLE.sub(lambda found: env.get(found[1] or found[2], UNKNOWN) if found.lastindex else "$$", text)
    return _VARIABLE.sub(lambda found: UNKNOWN if found.lastindex else "$", text)
