"""GitLab's `.gitlab-ci.yml`, with local includes, `extends`, `!reference` and `parallel:matrix`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from string import Template
from typing import Any

from testgen.adopt.ci import documents
from testgen.adopt.ci.documents import Reference, items, origin_of, spelled, table
from testgen.adopt.jobs import UNKNOWN, Checkout, Job, unreadable
from testgen.adopt.shell.commands import Shell
from testgen.config.lane_tables import MAX_MATRIX

Table = Mapping[str, Any]

FILE = ".gitlab-ci.yml"
_MAX_NESTING = 11
_MAX_LINES = 10_000
_AFTER_MERGE = re.compile(r"""schedule|\$CI_COMMIT_TAG|== *["']?(\$CI_DEFAULT_BRANCH|main|master|web)""")


def jobs(checkout: Checkout) -> Iterator[Job]:
    if not checkout.relative(".", FILE):
        return
    try:
        pipeline = _load(checkout, FILE)
        for name in pipeline:
            job = {**table(pipeline, "default"), **_extended(pipeline, name, 0)}
            if "script" in job and not spelled(name).startswith(".") and job.get("when") != "never":
                for matrix in _combinations(job):
                    yield _job(checkout, pipeline, spelled(name), job, matrix)
    except ValueError as error:
        yield Job("gitlab", FILE, (unreadable(FILE, error),))


def _load(checkout: Checkout, path: str) -> Table:
    own = documents.load(checkout.read(path), path)
    pipeline: Table = {}
    for entry in items(own.get("include")):
        local = spelled(table(entry).get("local") if isinstance(entry, Mapping) else entry).lstrip("/")
        for included in checkout.glob(re.sub(r"\*\*(?!/)", "**/*", local)) if local and "://" not in local else ():
            if included not in checkout.followed:
                pipeline = _merged(pipeline, _load(checkout, included))
    return _merged(pipeline, own)


def _merged(base: Table, changes: Table) -> Table:
    both = {key for key in changes if isinstance(changes[key], Mapping) and isinstance(base.get(key), Mapping)}
    return {**base, **changes, **{key: _merged(base[key], changes[key]) for key in both}}


def _extended(pipeline: Table, name: str, depth: int) -> Table:
    if depth > _MAX_NESTING:
        raise ValueError("has jobs that extend each other in a circle")
    job: Table = {}
    for parent in items(table(pipeline, name).get("extends")):
        job = _merged(job, _extended(pipeline, spelled(parent), depth + 1))
    return _merged(job, table(pipeline, name))


def _combinations(job: Table) -> list[dict[str, str]]:
    rows = (
        dict(zip(map(spelled, entry), map(spelled, values), strict=True))
        for entry in map(table, items(table(job, "parallel").get("matrix")))
        for values in itertools.product(*map(items, entry.values()))
    )
    if len(found := list(itertools.islice(rows, MAX_MATRIX + 1))) > MAX_MATRIX:
        raise ValueError(f"has a matrix of more than {MAX_MATRIX} jobs")
    return found or [{}]


def _job(checkout: Checkout, pipeline: Table, name: str, job: Table, matrix: dict[str, str]) -> Job:
    env = {"CI": "true", "GITLAB_CI": "true", "CI_PROJECT_DIR": checkout.top.as_posix(), **matrix}
    for key, value in {**table(pipeline, "variables"), **table(job, "variables"), **matrix}.items():
        env[spelled(key)] = _substituted(table(value).get("value", value), env)
    scripts = [job.get("before_script", pipeline.get("before_script")), job["script"]]
    lines = list(itertools.islice(_lines(pipeline, scripts, 0), _MAX_LINES))
    shell = Shell(checkout)
    shell.run([(origin_of(line, FILE), line) for line in lines], env)
    image = job.get("image", pipeline.get("image"))
    python = re.search(r"python:(\S+)", _substituted(table(image).get("name", image), env))
    tags = " ".join(_substituted(tag, env) for tag in items(job.get("tags")))
    return Job(name, FILE, tuple(shell.calls), matrix, tags, python[1] if python else "", _gates(job))


def _substituted(value: object, env: Mapping[str, str]) -> str:
    return re.sub(r"\$\{?\w+\}?", UNKNOWN, Template(spelled(value)).safe_substitute(env))


def _lines(pipeline: Table, script: object, depth: int) -> Iterator[str]:
    if isinstance(script, Reference) and script:
        script = table(_extended(pipeline, script[0], 0), *script[1:-1]).get(script[-1])
    if isinstance(script, list) and depth < _MAX_NESTING:
        for entry in script:
            yield from _lines(pipeline, entry, depth + 1)
    else:
        yield script if isinstance(script, str) else ""


def _gates(job: Table) -> bool:
    """Whether it runs unasked before a merge. A rule that is not understood is taken to let it."""
    if job.get("when") == "manual":
        return False
    if isinstance(job.get("only"), list):
        return bool({"merge_requests", "branches", "pushes"} & set(map(spelled, job["only"])))
    return any(
        rule.get("when") not in ("never", "manual")
        and ("merge_request" in spelled(rule.get("if")) or not _AFTER_MERGE.search(spelled(rule.get("if"))))
        for rule in map(table, items(job.get("rules", {})))
    )
