"""What the page shows, as plain data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from testgen.analysis.absences import absences
from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.model import Case, Device, Evidence, Need, Suite, Test
from testgen.plan.description import default_lane, sharding_of
from testgen.plan.durations import Durations
from testgen.plan.estimates import Timings
from testgen.runtime.manifest import Manifest

_TAKES_TIME = (Status.RUNS, Status.FAILS, Status.UNDECIDED)


class Notice(NamedTuple):
    """A lint finding."""

    rule: str
    severity: str
    path: str
    line: int
    message: str
    help: str
    evidence: tuple[Evidence, ...]


class _Timed(NamedTuple):
    test: Test
    case: Case
    seconds: float
    measured: bool


def matrix_data(settings: Settings, suite: Suite, selections: Sequence[Selection]) -> dict[str, Any]:
    """A test is `[id, need, cases]`, and a case `[parameters, absence, requires, verdict in each step…]`.

    A verdict is a position in `verdicts`. An absence is 1 for a case that runs nowhere, 2 if that is deliberate.
    """
    absent = {id(each.case): 1 + each.deliberate for each in absences(settings, suite, selections)}
    verdicts: dict[tuple[str, str], int] = {}
    tests = []
    for test in suite.tests:
        cases = []
        for case in test.cases:
            found = (selection.verdict(test, case) for selection in selections)
            cells = [verdicts.setdefault((each.status.value, each.reason), len(verdicts)) for each in found]
            parameters = case.id[len(test.id) :] if case.id else "[?]"
            cases.append([parameters, absent.get(id(case), 0), _requires(case), *cells])
        tests.append([test.id, test.need.value, cases])
    return {"steps": [selection.step.label for selection in selections], "verdicts": list(verdicts), "tests": tests}


def _requires(case: Case) -> str:
    """Such as "4 cuda, capability 8.9", or nothing for a case that can do without a GPU."""
    devices = (case.devices or (Device(),)) if case.need is Need.REQUIRED else ()
    return " and ".join(
        f"{device.count} {device.kind}" + (f", capability {device.capability}" if device.capability else "")
        for device in devices
    )


def timing_data(
    settings: Settings, suite: Suite, selections: Sequence[Selection], manifest: Manifest, durations: Durations
) -> dict[str, Any]:
    """Each shard's seconds by file, and in each step with a GPU, the seconds of the files' cases that need none."""
    lanes = {lane.name: lane for lane in (default_lane(settings), *settings.lanes)}
    timelines = []
    for name in filter(lanes.__contains__, manifest.lanes):
        assignment = manifest.lanes[name].assignment
        shards: list[dict[str, float]] = [defaultdict(float) for _ in range(assignment.shards)]
        timed = [
            each
            for step in lanes[name].steps
            for each in _timed(settings, suite, lanes[name], Selection(settings, step), durations)
            if not assignment.leaves_out(each.test.id)
        ]
        for test, case, seconds, _ in timed:
            shards[assignment.shard_of(case.id or test.id)][test.path] += seconds
        timelines.append({"lane": name, "measured": _measured(timed), "shards": list(map(_rounded, shards))})
    gpu_time = []
    for selection in selections:
        if any(not device.remote for device in selection.step.world.gpus):
            lane = lanes.get(selection.step.lane) or default_lane(settings)
            timed = list(_timed(settings, suite, lane, selection, durations))
            idle: dict[str, float] = defaultdict(float)
            for each in timed:
                if each.case.need is Need.NONE:
                    idle[each.test.path] += each.seconds
            total = round(sum(each.seconds for each in timed), 3)
            step = selection.step.label
            gpu_time.append({"step": step, "measured": _measured(timed), "seconds": total, "idle": _rounded(idle)})
    return {"timelines": timelines, "gpuTime": gpu_time}


def _timed(
    settings: Settings, suite: Suite, lane: Lane, selection: Selection, durations: Durations
) -> Iterator[_Timed]:
    timings = Timings(durations, selection.step.label, sharding_of(settings, lane).slow)
    for test in suite.tests:
        for case in test.cases:
            measured = (node := case.id or test.id) in timings.cases
            status = selection.verdict(test, case).status
            if status in _TAKES_TIME or (measured and status in (Status.SKIPS, Status.RETURNS)):
                yield _Timed(test, case, timings.seconds(node), measured)


def _measured(timed: list[_Timed]) -> float:
    return round(sum(each.measured for each in timed) / len(timed), 3) if timed else 1


def _rounded(seconds: dict[str, float]) -> list[tuple[str, float]]:
    return [(path, round(total, 3)) for path, total in seconds.items()]
