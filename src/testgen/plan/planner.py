"""Plans every lane of a suite into a manifest."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from testgen.analysis.lane_paths import check_lane_paths, repository_paths
from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.model import Suite
from testgen.plan.change import Narrowed, fewer_shards, narrow_since
from testgen.plan.counts import place_lane
from testgen.plan.description import default_lane, describe_lane, filled, sharding_of
from testgen.plan.durations import Durations, stored_durations
from testgen.plan.estimates import Timings
from testgen.plan.manifests import ids_by_file
from testgen.plan.timing_files import read_timings, updated
from testgen.plan.workload import Call, Workload, find_workload, unselected_ids
from testgen.project.garbage import uncollected
from testgen.runtime.assignment import hashed_shard
from testgen.runtime.manifest import MANIFEST_VERSION, Manifest, parse_manifest

_FEW_TIMED = 0.5
_MOSTLY_TIMED = 0.9


class Request(NamedTuple):
    paths: Sequence[str] = ()
    """Relative to the rootdir."""
    shards: int | None = None
    shard_seconds: float | None = None
    timing_files: Sequence[str] = ()
    since: str | None = None
    previous: Manifest | None = None
    output: Path | None = None
    """Where the manifest will be, and so where its durations are."""


class Planned(NamedTuple):
    document: dict[str, Any]
    manifest: Manifest
    durations: Durations
    """What is worth keeping of the stored and the new timings."""
    notes: list[str]


def plan_manifest(settings: Settings, request: Request) -> Planned:
    steps = [step for lane in settings.lanes for step in lane.steps]
    paths = request.paths or (repository_paths(settings) if steps else ())
    # A manifest is the whole project's, from whichever folder it is planned.
    suite = analyse(dataclasses.replace(settings, cwd=settings.rootdir), paths, [s.world for s in steps], needs=False)
    if not any("::" in path for path in paths):
        check_lane_paths(settings, steps, suite)
    return plan_suite(settings, suite, request)


@uncollected()
def plan_suite(settings: Settings, suite: Suite, request: Request) -> Planned:
    notes: list[str] = []
    fresh = read_timings(settings, suite, request.timing_files, notes.append)
    durations = stored_durations(settings, request.output)
    if fresh:
        durations = updated(durations, fresh, settings, suite, not any("::" in path for path in request.paths))
    narrowed = narrow_since(settings, suite, request.since, notes.append) if request.since else {}
    lanes = {}
    listed: set[str] = set()
    for lane in settings.lanes or [default_lane(settings)]:
        workload = _workload(settings, suite, lane, durations)
        listed.update(workload.running, workload.skipped)
        if workload.timed < _FEW_TIMED and (request.timing_files or workload.timed):
            notes.append(
                f"warning: only {workload.timed:.0%} of the tests of lane {lane.name!r} have a timing, so the rest are"
                f" estimated; were the timings taken with another rootdir than {settings.rootdir}?"
            )
        lanes[lane.name] = _plan_lane(settings, lane, workload, request, narrowed.get(lane.name))
    if settings.options.sharding.method == "md5":
        notes.append("warning: the md5 method is not balanced, ignores groups, and loses cases whose ids change")
    head = {"version": MANIFEST_VERSION, "paths": sorted(request.paths), "since": request.since, "lanes": lanes}
    document = filled({**head, "unselected": ids_by_file(unselected_ids(suite.tests, listed))})
    return Planned(document, parse_manifest(document, "the new plan"), durations, notes)


def _workload(settings: Settings, suite: Suite, lane: Lane, durations: Durations, sparse: bool = False) -> Workload:
    slow = sharding_of(settings, lane).slow
    calls = [
        Call(Selection(settings, step) if settings.lanes else None, Timings(durations, step.label, slow, sparse))
        for step in lane.steps
    ]
    workload = find_workload(suite.files, calls)
    if 0 < workload.timed < _MOSTLY_TIMED and not sparse:
        return _workload(settings, suite, lane, durations, sparse=True)
    return workload


def _plan_lane(
    settings: Settings, lane: Lane, workload: Workload, request: Request, narrowed: Narrowed | None
) -> dict[str, Any]:
    sharding = sharding_of(settings, lane)
    if request.shards or request.shard_seconds:
        sharding = dataclasses.replace(sharding, shards=request.shards, shard_seconds=request.shard_seconds)
    previous = request.previous.lanes.get(lane.name) if request.previous else None
    rules, placement = place_lane(settings, lane.name, sharding, workload.atoms, previous)
    change: dict[str, Any] = {}
    if narrowed is not None:
        left_out = narrowed.left_out
        kept = [atom for atom in workload.atoms if not (atom.test and atom.test.id in left_out)]
        dropped = left_out.intersection(atom.test.id for atom in workload.atoms if atom.test)
        whole = rules
        fewer = fewer_shards(whole, sharding.slow, workload.atoms, kept)
        rules, placement = place_lane(settings, lane.name, fewer, kept, None)
        change = {
            "spare-shards": whole.shards - rules.shards,
            "skip": not (kept or narrowed.unlisted) or None,
            "left-out": ids_by_file(dropped),
        }
    # One shard imports a file with nothing to run, for the tests that it gains or that the analysis missed.
    idle = {} if rules.md5 else {path: hashed_shard(path, rules.shards) for path in workload.paths}
    plan = {
        **describe_lane(settings, lane),
        "shards": rules.shards,
        "pins": [{"prefix": prefix, "shard": shard} for prefix, shard in rules.pins.items()],
        "groups": placement.groups,
        "seconds": placement.seconds,
        **change,
    }
    listed = {"tests": ids_by_file(workload.running), "skipped": ids_by_file(workload.skipped)}
    del plan["units"]
    return {**filled(plan), "units": dict(sorted({**idle, **placement.units}.items())), **filled(listed)}
