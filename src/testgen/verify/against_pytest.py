"""Decides which pytest calls to make, and compares the analysis and a manifest with each."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Lane, Step
from testgen.config.settings import Settings
from testgen.plan.description import default_lane
from testgen.runtime.manifest import Manifest
from testgen.verify.collection import Collection, collect
from testgen.verify.findings import Discrepancy, Verification
from testgen.verify.manifest_view import lane_differences
from testgen.verify.static_view import compare


class Request(NamedTuple):
    python: str
    paths: tuple[str, ...] = ()
    """Relative to the rootdir. They replace a lane's own."""
    lanes: tuple[Lane, ...] = ()
    manifest: Manifest | None = None
    ignored_marks: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()


def verify_collection(settings: Settings, request: Request) -> Verification:
    found: list[Discrepancy] = []
    summary = Counter({"collected": 0, "confirmed": 0, "unknown": 0})
    collections: dict[Step, Collection] = {}
    undecided: set[str] = set()
    for step in [step for lane in request.lanes or [default_lane(settings)] for step in lane.steps]:
        call = Selection(settings, _unselective(settings, step, request))
        world = call.step.world
        suite = analyse(settings, call.filters.paths if call.step.paths else (), [world], needs=False)
        real = collections[step] = collect(settings, request.python, call)
        result = compare([file for file in suite.files if call.reaches(file.path)], world, real, request.ignored_marks)
        found += [entry._replace(lane=step.label if request.lanes else "") for entry in result.found]
        summary.update(collected=len(real.items), confirmed=result.confirmed, unknown=result.unknown)
        undecided |= result.undecided
    if request.manifest:
        lanes = request.lanes or [*settings.lanes] or [default_lane(settings)]
        found += _manifest_differences(settings, request.manifest, lanes, collections, undecided)
    return Verification(found, dict(summary))


def _unselective(settings: Settings, step: Step, request: Request) -> Step:
    """The step as a call that collects everything in its paths, so that what it deselects is compared too."""
    here = settings.relative(".")
    paths = request.paths or step.paths
    if not paths and here != ".":
        paths = Selection(settings, step).filters.paths if request.lanes else (here,)
    args = (*step.args, *request.pytest_args)
    world = step.world._replace(args=(*step.world.args, *request.pytest_args))
    return dataclasses.replace(step, paths=paths, select="", keyword="", args=args, world=world)


def _manifest_differences(
    settings: Settings, manifest: Manifest, lanes: Sequence[Lane], made: dict[Step, Collection], undecided: set[str]
) -> Iterator[Discrepancy]:
    """A plain collection serves every lane that has no variables or arguments of its own."""
    plain = made.get(default_lane(settings).steps[0])
    for lane in lanes:
        steps = [
            (Selection(settings, step), real)
            for step in lane.steps
            if (real := made.get(step) or (None if step.env or step.args else plain))
        ]
        if lane.name not in manifest.lanes:
            yield Discrepancy("lane-differs", "", "the manifest has no such lane", lane=lane.name)
        elif any(step.needs for step in lane.steps):
            yield Discrepancy("not-compared", "", "it selects by need, which pytest does not know", False, lane.name)
        elif len(steps) < len(lane.steps):
            message = "it has variables or arguments of its own; to compare it with the manifest, give --lane"
            yield Discrepancy("not-compared", "", message, False, lane.name)
        else:
            yield from lane_differences(manifest, steps, undecided, settings.rootdir)
