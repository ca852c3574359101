"""Gathers timings from the files that CI runs leave."""

from __future__ import annotations

import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.errors import UserError, did_you_mean
from testgen.model import Suite
from testgen.plan.durations import EVERY_LANE, Durations, read_durations
from testgen.plan.junit import NodeIds, read_junit, without_xdist_group
from testgen.runtime.ids import file_of, without_parameters
from testgen.runtime.manifest import DEFAULT_LANE


class _Sample(NamedTuple):
    label: str
    seconds: dict[str, float]
    skipped: set[str]


def read_timings(
    settings: Settings, suite: Suite, sources: Sequence[str], warn: Callable[[str], None] = lambda _: None
) -> Durations:
    """Merge `FILE` and `LANE=FILE` arguments. A case gets the median of the runs in which it was not skipped."""
    labels = [label for lane in settings.lanes for label in (lane.name, *(step.label for step in lane.steps))]
    names = NodeIds(node for file in suite.files for node in (file.path, *(test.id for test in file.tests)))
    samples: dict[str, list[_Sample]] = {}
    for source in sources:
        given, path = parse_source(source, settings.cwd, labels or [DEFAULT_LANE])
        for sample in _read(path, names):
            label = given or sample.label
            if not labels or (label == DEFAULT_LANE and label not in labels):
                label = EVERY_LANE
            if label in (*labels, EVERY_LANE):
                samples.setdefault(label, []).append(sample)
            else:
                warn(f"{source} has timings of lane {label!r}, which is not configured; to use them, give LANE=FILE")
    return {label: _medians(runs) for label, runs in samples.items()}


def pruned(durations: Durations, settings: Settings, suite: Suite, whole_files: bool) -> Durations:
    """Without the timings of files that are gone, and of tests that a fully analysed file no longer has."""
    tests = {without_parameters(test.id) for test in suite.tests}
    complete = {file.path for file in suite.files if file.complete and whole_files}
    is_open = cache(lambda path: path not in complete and os.path.isfile(settings.rootdir / path))
    return {
        label: {
            node_id: seconds
            for node_id, seconds in timings.items()
            if without_parameters(node_id) in tests or ("::" in node_id and is_open(file_of(node_id)))
        }
        for label, timings in durations.items()
    }


def parse_source(source: str, cwd: Path, labels: list[str]) -> tuple[str, Path]:
    label, equals, name = source.partition("=")
    if not equals or (cwd / source).exists():
        return "", cwd / source
    if label not in labels:
        raise UserError(f"{source}: there is no such file, and no lane {label!r}{did_you_mean(label, labels)}")
    return label, cwd / name


def _read(path: Path, names: NodeIds) -> Iterator[_Sample]:
    with path.open("rb") as stream:
        is_xml = stream.read(1024).lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"<")
    if not is_xml:
        for label, timings in read_durations(path).items():
            yield _Sample(label, {without_xdist_group(node): seconds for node, seconds in timings.items()}, set())
        return
    for run in read_junit(path):
        sample = _Sample(run.job.label or EVERY_LANE, {}, set())
        for result in run.results:
            for node_id in names.find_all(result.classname, result.name):
                sample.seconds[node_id] = result.seconds
                if result.outcome == "skipped":
                    sample.skipped.add(node_id)
        yield sample


def _medians(samples: list[_Sample]) -> dict[str, float]:
    """To a tenth of a millisecond, as they are stored."""
    medians = samples[0].seconds
    if samples[1:]:
        ran: dict[str, list[float]] = {}
        skipped: dict[str, list[float]] = {}
        for sample in samples:
            for node_id, seconds in sample.seconds.items():
                (skipped if node_id in sample.skipped else ran).setdefault(node_id, []).append(seconds)
        medians = {node_id: statistics.median(times) for node_id, times in {**skipped, **ran}.items()}
    return {node_id: round(seconds * 10_000) / 10_000 for node_id, seconds in medians.items()}
