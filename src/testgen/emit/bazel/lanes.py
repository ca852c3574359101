"""The lanes of each `testgen_test`: what they select, their hardware, and their size and shards."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from testgen.analysis.file_dependencies import FileDependencies
from testgen.analysis.verdicts import Selection
from testgen.config.filters import contains, split_arguments
from testgen.config.lanes import Lane, Step
from testgen.config.settings import Settings
from testgen.emit.bazel.needs import Share, split_by_need
from testgen.emit.bazel.starlark import Call
from testgen.emit.bazel.stored_needs import needs_arguments
from testgen.model import ANY_GPU, Device, Suite, TestFile, World
from testgen.plan import workload
from testgen.plan.description import default_lane
from testgen.plan.durations import Durations
from testgen.plan.estimates import Timings
from testgen.plan.groups import group_rules, test_groups
from testgen.plan.placement import place, shards_for
from testgen.runtime.ids import file_of

_MAX_SHARD_COUNT = 50
_SIZES = (("small", "short", 60), ("medium", "moderate", 300), ("large", "long", 900), ("enormous", "eternal", 3600))
_SLOWDOWN, _START_SECONDS = 3, 20
"""A timeout allows for a machine this many times slower than the one timed, and for starting up."""


class TestLanes:
    def __init__(self, settings: Settings, suite: Suite, lanes: Sequence[Lane], durations: Durations) -> None:
        """`lanes` are the configured ones, or else the assumed CPU and GPU lanes."""
        self._settings, self._lanes = settings, lanes
        # Stored needs can expire, so each target is made and sized for every case that it may have to run.
        self._selections = {step: Selection(settings, step, by_need=False) for lane in lanes for step in lane.steps}
        self._rules = group_rules(settings, settings.lanes or [default_lane(settings)], 1)
        self._groups = test_groups(settings, suite)
        # Estimates come from a file's own timings alone, so that new timings change no other file's targets.
        self._durations: defaultdict[str, dict[str, dict[str, float]]] = defaultdict(dict)
        for label, timings in durations.items():
            for node_id, seconds in timings.items():
                self._durations[file_of(node_id)].setdefault(label, {})[node_id] = seconds

    def arguments(self, file: TestFile, files: Mapping[str, FileDependencies]) -> dict[str, object]:
        """Those of its `testgen_test` that say what runs where. There are none if no lane selects a case."""
        lanes = {}
        for lane, step, share in self._shares(file):
            timings = Timings(self._durations[file.path], step.label)
            atoms = workload.find_workload([share.file], [workload.Call(self._selections[step], timings)]).atoms
            if atoms or not file.complete:
                devices = step.world.gpus if self._settings.lanes else _needed(share.file, step)
                arguments = self._selection(step, share) | self._hardware(lane, devices)
                if self._settings.lanes:  # a target fails without the devices that its lane declares
                    local = World(tuple(device for device in devices if not device.remote)).gpus
                    arguments["devices"] = {d.kind: sum(o.count for o in local if o.kind == d.kind) for d in local}
                arguments |= needs_arguments(self._settings, step, file, files)
                if atoms and timings.cases:
                    arguments |= self._schedule(atoms, bool(devices))
                lanes[step.label] = Call("testgen_lane", arguments)
        return {"lanes": lanes, "keep_together": self._kept_in(file.path)} if lanes else {}

    def notes(self) -> Iterator[str]:
        for group in self._groups:
            if len(paths := sorted(set(map(file_of, group)))) > 1:
                yield f"tests in {', '.join(paths)} are in one group, but Bazel runs each file by itself"

    def _shares(self, file: TestFile) -> Iterator[tuple[Lane, Step, Share]]:
        if not self._settings.lanes:
            shares = split_by_need(file, self._settings.base, self._groups)
            yield from ((lane, lane.steps[0], share) for lane, share in zip(self._lanes, shares, strict=True))
            return
        for lane in self._lanes:
            for step in lane.steps:
                selection = self._selections[step]
                if selection.reaches(file.path):
                    only = tuple(node for node in selection.filters.paths if node.startswith(f"{file.path}::"))
                    whole = any(contains(path, file.path) for path in selection.filters.paths)
                    ignore = tuple(node for node in selection.filters.ignore_ids if file_of(node) == file.path)
                    yield lane, step, Share(file, () if whole else only, ignore)

    def _selection(self, step: Step, share: Share) -> dict[str, object]:
        # An assumed lane's arguments only cancel a `-m` in addopts.
        needed = self._settings.lanes or split_arguments(self._settings.pytest.addopts)[0].select
        return {
            "select": step.select,
            "keyword": step.keyword,
            "only": sorted(map(_name, share.only)),
            "ignore": sorted(map(_name, share.ignore)),
            "args": step.args if needed else (),
            "env": {name: value.replace("$", "$$") for name, value in step.world.env},
        }

    def _hardware(self, lane: Lane, devices: Sequence[Device]) -> dict[str, object]:
        options = self._settings.options.bazel
        count = World(tuple(device for device in devices if not device.remote)).count_of(ANY_GPU)
        wanted = [
            (ANY_GPU, bool(devices)),
            *((device.kind, True) for device in devices),
            ("multi-gpu", count > 1),
            ("non-gating", not lane.gating),
            (f"lane-{lane.name}", True),
        ]
        tags = [tag for tag, applies in wanted if applies]  # the more specific come later, and so win
        properties = {key: value for tag in tags for key, value in options.exec_properties.get(tag, {}).items()}
        return {
            "tags": {*tags, *([f"resources:gpu:{count}"] if count and options.gpu_resources else [])},
            "exec_properties": {key: value.replace("{gpus}", str(count)) for key, value in properties.items()},
        }

    def _schedule(self, atoms: Sequence[workload.Atom], on_gpu: bool) -> dict[str, object]:
        count = min(shards_for(atoms, self._rules, self._settings.options.bazel.shard_seconds), _MAX_SHARD_COUNT)
        placement = place(atoms, dataclasses.replace(self._rules, shards=count))
        allowed = max(placement.seconds) * _SLOWDOWN + _START_SECONDS
        sizes = _SIZES[on_gpu:]  # GPU tests may have been timed where they skip
        size, timeout, _ = next((each for each in sizes if allowed <= each[2]), sizes[-1])
        used = sorted(set(placement.units.values()))  # the planner leaves a shard empty if that costs no time
        plan = {_name(unit): used.index(shard) for unit, shard in placement.units.items()}
        return {"size": size, "timeout": timeout} | ({"shard_count": len(used), "plan": plan} if used[1:] else {})

    def _kept_in(self, path: str) -> list[list[str]]:
        """The configured groups, as prefixes of the names in one file."""
        start = f"{path}::"
        groups = (
            {prefix[len(start) :] for prefix in group if start.startswith(prefix) or prefix.startswith(start)}
            for group in self._rules.keep_together
        )
        return sorted(sorted(group) for group in groups if group)


def _needed(file: TestFile, step: Step) -> list[Device]:
    """Where no lane says what a machine has: the most that any case needs, of the one kind that they agree on."""
    if not step.world.gpus:
        return []
    devices = World(tuple(d for test in file.tests for case in test.cases for d in case.devices)).gpus
    kinds = {device.kind for device in devices} - {ANY_GPU}
    return [Device(kinds.pop() if len(kinds) == 1 else ANY_GPU, max((device.count for device in devices), default=1))]


def _name(node_id: str) -> str:
    return node_id.partition("::")[2]
