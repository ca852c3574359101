"""Reads the shard from a CI service's variables, or from the project's own."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

import pytest


class ShardVariables(NamedTuple):
    total: str
    position: str
    base: int


CI_VARIABLES = {
    "gitlab": ShardVariables("CI_NODE_TOTAL", "CI_NODE_INDEX", 1),
    "circleci": ShardVariables("CIRCLE_NODE_TOTAL", "CIRCLE_NODE_INDEX", 0),
    "buildkite": ShardVariables("BUILDKITE_PARALLEL_JOB_COUNT", "BUILDKITE_PARALLEL_JOB", 0),
}


def shard_from_variables(variables: ShardVariables) -> tuple[int, int] | None:
    """The index, from 0, and the count; or None in a job that is not sharded."""
    total, position = (os.environ.get(name, "").strip() for name in variables[:2])
    is_gitlab = variables[:2] == CI_VARIABLES["gitlab"][:2]
    # GitLab gives a job that is not parallel a total of 1 and no index.
    if not position and (not total or (total == "1" and is_gitlab)):
        return None
    # It numbers the jobs of a `parallel:matrix` too, named `test: [jax]`, and each of those must run everything.
    if is_gitlab and re.search(r": \[.*\]$", os.environ.get("CI_JOB_NAME", "")):
        return None
    if not position or not total:
        given, missing = variables[:2] if total else variables[1::-1]
        raise pytest.UsageError(f"testgen: {given} is set but {missing} is not; sharding needs both")
    if not total.isdecimal() or not int(total):
        raise pytest.UsageError(f"testgen: {variables.total} must be a whole number above 0, not {total!r}")
    last = variables.base + int(total) - 1
    if not position.isdecimal() or not variables.base <= int(position) <= last:
        raise pytest.UsageError(
            f"testgen: {variables.position} must be from {variables.base} to {last}, not {position!r}"
        )
    return int(position) - variables.base, int(total)
