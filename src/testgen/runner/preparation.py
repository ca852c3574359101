"""All that is worked out, and all that can be refused, before a device is set up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from testgen.config.filters import split_arguments
from testgen.config.runner import Isolation
from testgen.errors import UserError
from testgen.plan.description import manifest_path
from testgen.plan.durations import Durations, merged, recorded_durations, stored_durations
from testgen.runner.batches import isolation_by_id
from testgen.runner.gpus import gpu_counts, may_choose_gpus
from testgen.runner.progress import say
from testgen.runner.request import Request
from testgen.runtime.ids import file_of
from testgen.runtime.manifest import DEFAULT_LANE


class Prepared(NamedTuple):
    request: Request
    isolation_of: Callable[[str], Isolation]
    durations: Durations | None
    """Read only where the order matters."""
    gpu_counts: Mapping[str, int | None]
    skip: bool
    """The change affects no test of the lane."""
    distances: Mapping[str, int]
    """How far each test is from the change."""


def prepare(request: Request, scratch: Path) -> Prepared:
    for step in request.steps:
        request.paths_of(step)
    isolation_of = isolation_by_id(request.settings, request.keys)
    skip = False
    distances: Mapping[str, int] = {}
    if request.since is not None:
        request = replace(request, manifest=scratch / "manifest.json")
        skip, distances = _plan_for_change(request, scratch / "manifest.json")
    if skip or (request.keys.jobs or 1) == 1:
        return Prepared(request, isolation_of, None, {}, skip, distances)
    durations = merged(stored_durations(request.settings), recorded_durations(request.runs))
    return Prepared(request, isolation_of, durations, _gpu_counts(request), skip, distances)


def _plan_for_change(request: Request, manifest: Path) -> tuple[bool, Mapping[str, int]]:
    """Writes a manifest of the affected tests. The first result says whether the lane can be skipped."""
    from testgen.plan import planner
    from testgen.plan.manifests import manifest_text, read_manifest

    whole = manifest_path(request.settings)
    change = planner.Request(
        shards=request.shards,
        since=request.since,
        previous=read_manifest(whole) if whole.is_file() else None,  # it may be all that has the count of shards
        runs=request.runs,
        each_shard_plans=request.shard is not None,
    )
    # An option such as --doctest-modules adds tests, which the lane must not be skipped without.
    config = request.settings.pytest
    config = replace(config, addopts=(*config.addopts, *split_arguments(request.pytest_args)[1]))
    planned = planner.plan_manifest(replace(request.settings, pytest=config), change)
    for note in planned.notes:
        say(note)
    manifest.write_text(manifest_text(planned.document), encoding="utf-8")
    return planned.manifest.lanes[request.lane.name if request.lane else DEFAULT_LANE].skip, planned.distances


def _gpu_counts(request: Request) -> dict[str, int | None]:
    steps = [step for step in request.steps if may_choose_gpus(step.world if request.lane else None)]
    if not steps:
        return {}
    from testgen.analysis.suite import analyse

    paths = [file_of(path) for step in steps for path in request.paths_of(step) or ()]
    try:
        return gpu_counts(analyse(request.settings, list(dict.fromkeys(paths)), [step.world for step in steps]))
    except UserError as error:  # real collection may find tests where analysis finds none, such as doctests
        say(f"each test gets one GPU, since its need is not known: {error}")
        return {}
