"""Plans every lane of a suite into a manifest."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from testgen.analysis.changes import changes_since
from testgen.analysis.lane_paths import check_lane_paths, repository_paths
from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection
from testgen.collect.discovery import default_paths, discover
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.model import Suite, TestFile
from testgen.plan.change import Narrowed, fewer_shards, narrow_since
from testgen.plan.counts import place_lane
from testgen.plan.description import default_lane, describe_lane, filled, sharding_of
from testgen.plan.durations import Durations, stored_durations
from testgen.plan.estimates import Timings
from testgen.plan.manifests import ids_by_file
from testgen.plan.needs import stored_needs
from testgen.plan.proof.prover import Prover
from testgen.plan.timing_files import read_timings, updated
from testgen.plan.workload import Call, Workload, find_workload, unselected_ids
from testgen.project.files import Files
from testgen.project.garbage import uncollected
from testgen.records.runs import Run
from testgen.runtime.assignment import hashed_shard
from testgen.runtime.ids import file_of, holds_id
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
    runs: Sequence[Run] = ()
    each_shard_plans: bool = False
    """Every shard makes this plan in its own checkout, and all must agree, whatever has been left there."""


class _Change(NamedTuple):
    whole: Narrowed
    unplaced: frozenset[str]
    """The tests that the shards are not balanced for. One that runs all the same goes with its file."""


class Planned(NamedTuple):
    document: dict[str, Any]
    manifest: Manifest
    durations: Durations
    """What is worth keeping of the stored and the new timings."""
    notes: list[str]
    distances: Mapping[str, int]
    """In a plan for a change, how far each test is from it in the graph."""


def plan_manifest(settings: Settings, request: Request) -> Planned:
    steps = [step for lane in settings.lanes for step in lane.steps]
    paths = _paths(settings, request)
    # A manifest is the whole project's, from whichever folder it is planned.
    whole, files = dataclasses.replace(settings, cwd=settings.rootdir), Files(settings.rootdir, settings.drafts)
    suite = analyse(whole, paths, [step.world for step in steps], any(step.needs for step in steps), files)
    if not any("::" in path for path in paths):
        check_lane_paths(settings, steps, suite)
    return plan_suite(settings, suite, request, stored_needs(settings, suite, files))


def _paths(settings: Settings, request: Request) -> Sequence[str]:
    if request.paths or settings.lanes:
        return request.paths or repository_paths(settings)
    return default_paths(dataclasses.replace(settings, cwd=settings.rootdir))


@uncollected()
def plan_suite(settings: Settings, suite: Suite, request: Request, needs: dict[str, Any] | None = None) -> Planned:
    notes: list[str] = []
    fresh = read_timings(settings, suite, request.timing_files, notes.append, request.runs)
    durations = stored_durations(settings, request.output)
    if fresh:
        durations = updated(durations, fresh, settings, suite, not any("::" in path for path in request.paths))
    changes = _changes(settings, suite, request, notes) if request.since else {}
    every_lane = settings.lanes or [default_lane(settings)]
    prover = None
    if any(_may_be_sharded(settings, lane, request) for lane in every_lane):
        prover = Prover(settings, [*suite.files, *_files_without_tests(settings, suite, request)])
        if durations:
            suite = suite._replace(files=tuple(map(prover.with_setups, suite.files)))
    files = [*suite.files, *_files_that_were_only_timed(settings, suite, request, durations)]
    lanes = {}
    listed: set[str] = set()
    for lane in every_lane:
        workload = _workload(settings, files, lane, durations, prover)
        if not workload.atoms:
            notes.append(f"warning: lane {lane.name!r} selects no test that is known, and fails if it has none")
        listed.update(workload.running, workload.skipped)
        if workload.timed < _FEW_TIMED and (request.timing_files or request.runs or workload.timed):
            notes.append(
                f"warning: only {workload.timed:.0%} of the tests of lane {lane.name!r} have a timing, so the rest are"
                f" estimated; were the timings taken with another rootdir than {settings.rootdir}?"
            )
        lanes[lane.name] = _plan_lane(settings, lane, workload, request, changes.get(lane.name), notes)
    if settings.options.sharding.method == "md5":
        notes.append("warning: the md5 method is not balanced, ignores groups, and loses cases whose ids change")
    head = {"version": MANIFEST_VERSION, "paths": sorted(request.paths), "since": request.since, "lanes": lanes}
    head["needs"] = needs
    proofs = prover and prover.manifest_entry(unit for lane in lanes.values() for unit in lane["units"])
    document = filled({**head, "unselected": ids_by_file(unselected_ids(suite.tests, listed)), "proofs": proofs})
    distances = next((change.whole.distances for change in changes.values()), {})
    return Planned(document, parse_manifest(document, "the new plan"), durations, notes, distances)


def _changes(settings: Settings, suite: Suite, request: Request, notes: list[str]) -> dict[str, _Change]:
    """By lane."""
    ref = request.since or ""
    whole = narrow_since(settings, suite, ref, notes.append, request.runs)
    placed = whole
    if request.each_shard_plans:
        # Only what is committed is surely the same for all. With nothing, the whole lane's plan is as good as any.
        committed = changes_since(settings, ref, committed=True)
        if not committed:
            return {lane: _Change(whole[lane], frozenset()) for lane in whole}
        if committed != changes_since(settings, ref):
            placed = narrow_since(settings, suite, ref, lambda note: None, request.runs, committed=True)
    return {lane: _Change(whole[lane], placed[lane].left_out) for lane in whole}


def _may_be_sharded(settings: Settings, lane: Lane, request: Request) -> bool:
    sharding = sharding_of(settings, lane)
    previous = request.previous.lanes.get(lane.name) if request.previous else None
    count = request.shards or sharding.shards or (previous.assignment.shards if previous else 1)
    timed = bool(request.shard_seconds or (sharding.shard_seconds and not request.shards))
    return (count > 1 or timed) and settings.options.sharding.method != "md5"


def _files_without_tests(settings: Settings, suite: Suite, request: Request) -> list[TestFile]:
    """pytest collects them too, and a shard would take one with no proof for a new file."""
    candidates = discover(settings, Files(settings.rootdir, settings.drafts), _paths(settings, request))
    known = {file.path for file in suite.files}
    return [TestFile(candidate.path) for candidate in candidates if candidate.path not in known]


def _files_that_were_only_timed(
    settings: Settings, suite: Suite, request: Request, durations: Durations
) -> list[TestFile]:
    """Those of doctests, notebooks and excluded tests, which take time like any other."""
    timed = {file_of(node_id) for timings in durations.values() for node_id in timings}
    unknown = sorted(timed - {file.path for file in suite.files})
    asked = (path for path in unknown if any(holds_id(outer, path) for outer in request.paths or ["."]))
    return [TestFile(path, complete=False) for path in asked if (settings.rootdir / path).is_file()]


def _workload(
    settings: Settings,
    files: Sequence[TestFile],
    lane: Lane,
    durations: Durations,
    prover: Prover | None,
    sparse: bool = False,
) -> Workload:
    slow = sharding_of(settings, lane).slow
    calls = [
        Call(Selection(settings, step) if settings.lanes else None, Timings(durations, step.label, slow, sparse))
        for step in lane.steps
    ]
    workload = find_workload(files, calls, prover)
    if 0 < workload.timed < _MOSTLY_TIMED and not sparse:
        return _workload(settings, files, lane, durations, prover, sparse=True)
    return workload


def _plan_lane(
    settings: Settings, lane: Lane, workload: Workload, request: Request, narrowed: _Change | None, notes: list[str]
) -> dict[str, Any]:
    sharding = sharding_of(settings, lane)
    if request.shards or request.shard_seconds:
        sharding = dataclasses.replace(sharding, shards=request.shards, shard_seconds=request.shard_seconds)
    previous = request.previous.lanes.get(lane.name) if request.previous else None
    rules, placement = place_lane(settings, lane.name, sharding, workload.atoms, previous)
    if placement.obstacle:
        notes.append(f"warning: the shards of lane {lane.name!r} are uneven, since {placement.obstacle}")
    change: dict[str, Any] = {}
    if narrowed is not None:
        kept = [atom for atom in workload.atoms if not (atom.test and atom.test.id in narrowed.unplaced)]
        tests = {atom.test.id if atom.test else atom.id for atom in workload.atoms}
        dropped = narrowed.whole.left_out & tests
        whole = rules
        fewer = fewer_shards(whole, sharding.slow, workload.atoms, kept)
        rules, placement = place_lane(settings, lane.name, fewer, kept, None)
        change = {
            "spare-shards": whole.shards - rules.shards,
            "skip": not (tests - dropped or narrowed.whole.unlisted) or None,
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
