"""Works out which lane, step and shard a pytest call was asked to run."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from testgen.runtime.assignment import Assignment
from testgen.runtime.limits import MAX_SHARDS
from testgen.runtime.manifest import (
    DEFAULT_LANE,
    LanePlan,
    Manifest,
    StepPlan,
    load_manifest,
    parse_manifest,
)
from testgen.runtime.proofs import Proofs
from testgen.runtime.properties import JobProperties
from testgen.runtime.stored_needs import StoredNeeds
from testgen.runtime.variables import CI_VARIABLES, ShardVariables, shard_from_variables


@dataclasses.dataclass(frozen=True)
class Job:
    root: Path
    lane: str
    step: StepPlan
    assignment: Assignment
    shard: int | None
    manifest: str
    """The manifest's digest. It is empty where shards come from the hash alone."""
    proofs: Proofs
    devices: Mapping[str, int]
    """How many accelerators of each kind the step declares on this machine."""
    needs: StoredNeeds

    @property
    def label(self) -> str:
        return f"{self.lane}/{self.step.name}" if self.step.name else self.lane

    @property
    def properties(self) -> JobProperties:
        shards = None if self.shard is None else self.assignment.shards
        return JobProperties(self.lane, self.step.name, self.shard, shards, self.manifest)


def find_job(config: pytest.Config, root: Path, project: Mapping[str, Any]) -> Job | None:
    """`project` is the configuration as plain data: its lanes, its manifest's path and its variables."""
    option = config.option
    shard, count = _requested_shard(config, project)
    if shard is None and option.testgen_lane is None and option.testgen_manifest is None:
        return None
    configured = parse_manifest(project["manifest"], "the configuration")
    manifest = _find_manifest(config, root, project) if shard is not None or option.testgen_manifest else None

    lanes = {**configured.lanes, **manifest.lanes} if manifest else configured.lanes
    label = option.testgen_lane
    if label is None:
        planned = list(manifest.lanes) if manifest else [DEFAULT_LANE]
        # A lane that nobody named must not narrow a job that only CI's variables made a shard.
        if planned != [DEFAULT_LANE] and (len(planned) > 1 or option.testgen_manifest is None):
            raise pytest.UsageError(f"testgen: choose a lane with --testgen-lane: {', '.join(planned)}")
        label = planned[0]
    name = label if label in lanes or "/" not in label else label.rpartition("/")[0]
    if name not in lanes:
        choices = ", ".join(lane for lane in lanes if lane != DEFAULT_LANE) or DEFAULT_LANE
        raise pytest.UsageError(f"testgen: there is no lane {name!r}; choose from: {choices}")
    if manifest and name not in manifest.lanes:
        raise pytest.UsageError(f"testgen: the manifest has no lane {name!r}; run `testgen emit-manifest`")
    # The configuration says what a lane selects, however stale the manifest is.
    declared = configured.lanes.get(name, lanes[name])
    step = _find_step(name, label[len(name) + 1 :], declared)
    assignment = lanes[name].assignment
    if shard is not None:
        if manifest is None:
            assignment = _hashed_assignment(lanes[name], count)
        total = assignment.shards + lanes[name].spare_shards
        if count not in (None, assignment.shards, total):
            raise pytest.UsageError(f"testgen: this job is one of {count} shards, but the manifest has {total}")
        if not 0 <= shard < total:
            raise pytest.UsageError(f"testgen: there is no shard {shard}; lane {name!r} has shards 0 to {total - 1}")
    digest, proofs = (manifest.digest, manifest.proofs) if manifest else ("", Proofs())
    needs = manifest.needs if manifest else StoredNeeds()
    return Job(root, name, step, assignment, shard, digest, proofs, _local_devices(declared, step), needs)


def _local_devices(lane: LanePlan, step: StepPlan) -> dict[str, int]:
    counts: dict[str, int] = {}
    by_step = lane.settings.get("devices")
    for device in by_step[lane.steps.index(step)] if by_step else ():
        if device["kind"] != "cpu" and device["count"] and not device["remote"]:
            counts[device["kind"]] = counts.get(device["kind"], 0) + device["count"]
    return counts


def _requested_shard(config: pytest.Config, project: Mapping[str, Any]) -> tuple[int | None, int | None]:
    option = config.option
    if option.testgen_shard is not None:
        return option.testgen_shard, option.testgen_shards
    if option.testgen_shards is not None:
        raise pytest.UsageError("testgen: --testgen-shards needs --testgen-shard")
    variables = CI_VARIABLES.get(option.testgen_ci)
    if variables is None and os.environ.get("CI"):
        own = project["variables"]
        variables = ShardVariables(*own) if own else CI_VARIABLES.get(project["ci"])
    return (variables and shard_from_variables(variables)) or (None, None)


def _find_manifest(config: pytest.Config, root: Path, project: Mapping[str, Any]) -> Manifest | None:
    if config.option.testgen_manifest is not None:
        return load_manifest(config.invocation_params.dir / config.option.testgen_manifest)
    path = root / project["manifest-path"]
    return load_manifest(path) if project["manifest-required"] or path.exists() else None


def _find_step(lane: str, name: str, plan: LanePlan) -> StepPlan:
    for step in plan.steps:
        if step.name == name or (not name and len(plan.steps) == 1):
            return step
    labels = ", ".join(f"{lane}/{step.name}" if step.name else lane for step in plan.steps)
    problem = f"has no step {name!r}" if name else "has several steps"
    raise pytest.UsageError(f"testgen: lane {lane!r} {problem}; choose from: {labels}")


def _hashed_assignment(plan: LanePlan, count: int | None) -> Assignment:
    count = plan.settings.get("shards") if count is None else count
    if count is None:
        raise pytest.UsageError("testgen: a shard needs --testgen-manifest, or a count from --testgen-shards")
    if not 1 <= count <= MAX_SHARDS:
        raise pytest.UsageError(f"testgen: there can be from 1 to {MAX_SHARDS} shards, not {count}")
    for prefix, shard in plan.assignment.pins.items():
        if shard >= count:
            raise pytest.UsageError(f"testgen: {prefix!r} is pinned to shard {shard}, but there are {count} shards")
    return dataclasses.replace(plan.assignment, shards=count)
