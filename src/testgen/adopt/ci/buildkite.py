"""Buildkite's pipelines: command steps, groups, matrices, block steps and the Docker plugins.

Large projects generate their pipeline from files of steps with further keys. The usual ones are read too.
"""

from __future__ import annotations

import itertools
import math
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from testgen.adopt.ci import conditions, documents
from testgen.adopt.ci.documents import items, origin_of, spelled, table
from testgen.adopt.jobs import UNKNOWN, Checkout, Job, unreadable
from testgen.adopt.shell.builtins import mentions_pytest
from testgen.adopt.shell.commands import Shell
from testgen.config.lane_tables import MAX_MATRIX

Table = Mapping[str, Any]

_FILES = [f"{stem}.{suffix}" for stem in (".buildkite/**/*", "buildkite*") for suffix in ("yml", "yaml", "json")]
_MAX_STEPS = 10_000
_SET_BY_BUILDKITE = re.compile(r"BUILDKITE_\w+")
_NOT_FOR_CHANGES = re.compile("nightly|release|schedule|weekly|post.?merge")
_MACHINE_KEYS = ("agents", "device", "gpu", "agent_pool", "instance_type", "queue")
_COUNT_KEYS = ("num_devices", "num_gpus")
_AT_UPLOAD = re.compile(
    r"\$\$|\\\$|\$(?P<bare>[A-Za-z_]\w*)|\$\{(?P<name>\w+)(?P<operator>:?[-?])?(?P<default>[^}]*)\}"
)
_TOPIC = "a-topic-branch"
_PLAIN_CHANGE = {
    **dict.fromkeys(["build.branch", "build.pull_request.head_branch"], _TOPIC),
    **dict.fromkeys(["build.message", "build.pull_request.labels", "build.pull_request.draft"], ""),
    "build.source": "webhook",
    "build.tag": None,
    "build.pull_request.id": "1",
    "pipeline.default_branch": "main",
}
"""What conditions see of a pull request that asks for nothing special."""


class _Scope(NamedTuple):
    checkout: Checkout
    path: str
    env: dict[str, str]
    agents: object
    gating: bool
    counter: Iterator[int]
    """Of the file's steps, which YAML's aliases can multiply."""


def jobs(checkout: Checkout) -> Iterator[Job]:
    """Which files are uploaded is set on the server, so each file of steps is taken to be."""
    for path in checkout.glob(*_FILES):
        try:
            pipeline = documents.load(checkout.read(path), path, list_key="steps")
            if "steps" not in pipeline:  # then it counts among the files that only mention scripts
                checkout.followed.discard(path)
            env = _variables(pipeline, {})
            gating = not _NOT_FOR_CHANGES.search(path)
            scope = _Scope(checkout, path, env, pipeline.get("agents"), gating, itertools.count())
            yield from _steps(items(pipeline.get("steps")), scope, set())
        except (ValueError, RecursionError) as error:
            if any(mentions_pytest(checkout.peek(path))):
                yield Job(posixpath.basename(path).partition(".")[0], path, (unreadable(path, error),))


def _steps(steps: list[Any], scope: _Scope, held: set[str]) -> Iterator[Job]:
    """`held` has the keys of the steps that do not run unasked, and so hold back those that depend on them."""
    blocked = False
    for written in steps:
        if next(scope.counter) > _MAX_STEPS:
            raise ValueError(f"has more than {_MAX_STEPS:,} steps, the limit")
        step = table(written, "command") or table(written)
        if step.get("skip"):
            continue
        needs = {spelled(table(entry).get("step", entry)) for entry in items(step.get("depends_on"))}
        gating = scope.gating and _for_changes(step, scope.env) and not needs & held
        gating = gating and not (blocked and "depends_on" not in step) and step.get("optional") is not True
        if written == "block" or step.keys() & {"block", "input"}:
            blocked |= _for_changes(step, scope.env) and "input" not in step
            held.add(spelled(step.get("key")))
        elif "steps" in step:
            yield from _steps(items(step["steps"]), scope._replace(gating=gating), held)
        else:
            for variant, changes in {"": {}, **table(step, "mirror")}.items():
                keys = {**step, **table(changes)}
                own = scope._replace(gating=gating and keys.get("optional") is not True)
                yield from (_job(keys, spelled(variant), matrix, own) for matrix in _combinations(keys))


def _for_changes(step: Table, env: Mapping[str, str]) -> bool:
    def lookup(name: str) -> str | None:
        variable = re.fullmatch(r"""build\.env\(["'](\w+)["']\)""", name)
        if variable and not _SET_BY_BUILDKITE.fullmatch(variable[1]):
            return env.get(variable[1])
        return _PLAIN_CHANGE.get(name, UNKNOWN)

    patterns = " ".join(map(spelled, items(step.get("branches")))).split()
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    return any(fnmatchcase(_TOPIC, p) for p in wanted) and conditions.holds(step.get("if"), lookup) is not False


def _combinations(step: Table) -> list[dict[str, str]]:
    """A matrix that is a plain list has one axis, with no name."""
    written = step.get("matrix")
    setup = _by_axis(table(written).get("setup", written) or {})
    count = int(parallelism) if (parallelism := spelled(step.get("parallelism"))).isdecimal() else 0
    if math.prod(len(items(values)) for values in setup.values()) * (count or 1) > MAX_MATRIX**2:
        raise ValueError("has a matrix that is too large")
    rows = [dict(zip(setup, map(spelled, row), strict=True)) for row in itertools.product(*map(items, setup.values()))]
    for adjustment in map(table, items(table(written).get("adjustments"))):
        row = {axis: spelled(items(value)[0]) for axis, value in _by_axis(adjustment.get("with")).items() if value}
        rows = [other for other in rows if other != row] + ([] if adjustment.get("skip") else [row])
    parts = [{"BUILDKITE_PARALLEL_JOB": str(n), "BUILDKITE_PARALLEL_JOB_COUNT": str(count)} for n in range(count)]
    return [row | part for row in rows for part in parts[:MAX_MATRIX] or [{}]]


def _by_axis(value: object) -> dict[str, Any]:
    return {spelled(axis): item for axis, item in value.items()} if isinstance(value, Mapping) else {"matrix": value}


def _job(step: Table, variant: str, matrix: dict[str, str], scope: _Scope) -> Job:
    def filled(value: object) -> str:
        text = _uploaded(value, scope.env)
        return re.sub(r"\{\{\s*matrix\.?([\w-]*)\s*\}\}", lambda found: matrix.get(found[1] or "matrix", UNKNOWN), text)

    env = {"CI": "true", "BUILDKITE": "true", "BUILDKITE_BUILD_CHECKOUT_PATH": scope.checkout.top.as_posix()}
    env |= {name: value for name, value in matrix.items() if _SET_BY_BUILDKITE.fullmatch(name)}
    env |= scope.env | {spelled(name): filled(value) for name, value in table(step, "env").items()}
    commands = [command for key in ("command", "commands") for command in items(step.get(key))]
    texts = [(origin_of(command, scope.path), filled(command)) for command in commands]
    machine = [step.get(key) for key in _MACHINE_KEYS] + [None if "agents" in step else scope.agents]
    shell, folder = Shell(scope.checkout, outside=_SET_BY_BUILDKITE), step.get("working_dir", ".")
    if docker := _docker_plugin(step):
        given = [filled(entry).partition("=") for key in ("environment", "env") for entry in items(docker.get(key))]
        inside = {name: value if equals else env.get(name, UNKNOWN) for name, equals, value in given}
        env = {**env, **inside} if docker.get("propagate-environment") else inside
        if words := items(docker.get("command")):
            texts.append((origin_of(words[0], scope.path), shlex.join(map(filled, words))))
        folder = docker.get("workdir", ".")
        machine.append("gpu" if docker.get("gpus") or docker.get("runtime") == "nvidia" else None)
    shell.run(texts, env, shell.enter(filled(folder)))
    counts = [f"{spelled(step[key])}gpu" for key in _COUNT_KEYS if key in step][:1]
    labels = "" if step.get("no_gpu") else " ".join(["self-hosted", *counts, *map(filled, _labels(machine))])
    label = re.sub(r":[\w+-]+:|\{\{.*?\}\}|%[nNt]", "", spelled(step.get("label") or step.get("name"))).strip().lower()
    name = spelled(step.get("key")) or label or posixpath.basename(scope.path).partition(".")[0]
    python = re.search(r"python:(\S+)", filled(docker.get("image") or step.get("image")))
    version = python[1] if python else ""
    return Job(f"{name} {variant}", scope.path, tuple(shell.calls), matrix, labels, version, scope.gating)


def _labels(values: list[Any]) -> Iterator[str]:
    """Agent tags are a list of `key=value`, or a table."""
    for value in values:
        pairs = [f"{key}={spelled(item)}" for key, item in table(value).items()] or map(spelled, items(value))
        yield from (pair for pair in pairs if not re.search("=(false|none|0)$", pair))


def _docker_plugin(step: Table) -> Table:
    plugins = (pair for entry in items(step.get("plugins")) for pair in table(entry).items())
    return next((table(keys) for name, keys in plugins if re.search(r"(^|/)docker(-compose)?(#|$)", name)), {})


def _variables(scope: Table, env: Mapping[str, str]) -> dict[str, str]:
    return {spelled(name): _uploaded(value, env) for name, value in table(scope, "env").items()}


def _uploaded(value: object, env: Mapping[str, str]) -> str:
    """The agent fills in `$NAME` when it uploads a file, when no step's own variables exist. `$$` is the shell's."""

    def replacement(found: re.Match[str]) -> str:
        name, operator = found["bare"] or found["name"], found["operator"] or ""
        if not name:
            return "$"
        if name in ("PWD", "BUILDKITE_BUILD_CHECKOUT_PATH"):
            return f"${{{name}}}"
        if found["default"] and not operator:
            return UNKNOWN
        has_default = operator.endswith("-") and not _SET_BY_BUILDKITE.fullmatch(name)
        return env.get(name) or (found["default"] if has_default else env.get(name, UNKNOWN))

    return _AT_UPLOAD.sub(replacement, spelled(value))
