"""Gathers timings from the files that CI runs leave."""

from __future__ import annotations

import glob
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.errors import UserError, did_you_mean
from testgen.model import Suite
from testgen.plan.durations import EVERY_LANE, Durations, merged, read_durations, timed_cases
from testgen.plan.junit import NodeIds, read_junit
from testgen.records.runs import Ending, Run
from testgen.runtime.ids import file_of, without_parameters, without_xdist_group
from testgen.runtime.manifest import DEFAULT_LANE


class _Sample(NamedTuple):
    label: str
    seconds: dict[str, float]
    skipped: set[str]


def read_timings(
    settings: Settings,
    suite: Suite,
    sources: Sequence[str],
    warn: Callable[[str], None] = lambda _: None,
    runs: Sequence[Run] = (),
) -> Durations:
    """Merge `FILE` and `LANE=FILE` arguments, and recorded runs.

    A case gets the median of the runs in which it was not skipped.
    """
    labels = [label for lane in settings.lanes for label in (lane.name, *(step.label for step in lane.steps))]
    names = NodeIds(node for file in suite.files for node in (file.path, *(test.id for test in file.tests)))
    found = [("a record", _recorded(run)) for run in runs]
    for source in sources:
        given, path = parse_source(source, settings.cwd, labels or [DEFAULT_LANE])
        # A shell does not expand `LANE=*.xml`.
        files = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True))) or [path]
        for sample in (sample for file in files for sample in _read(file, names)):
            found.append((source, sample._replace(label=given or sample.label)))
    unstable = {test.id for test in suite.tests if not test.stable}
    samples: dict[str, list[_Sample]] = {}
    for source, sample in found:
        label = sample.label
        if not labels or (label == DEFAULT_LANE and label not in labels):
            label = EVERY_LANE
        if label in (*labels, EVERY_LANE):
            samples.setdefault(label, []).append(_summed(sample, unstable))
        else:
            hint = "; to use them, give LANE=FILE" if source in sources else ""
            warn(f"{source} has timings of lane {label!r}, which is not configured{hint}")
    return {label: _medians(runs) for label, runs in samples.items()}


def updated(stored: Durations, fresh: Durations, settings: Settings, suite: Suite, whole_files: bool) -> Durations:
    """Both merged, without the timings of files, tests and cases that are gone.

    `whole_files` is false if node ids narrowed the analysis, which then proves no test gone.
    """
    tests = {without_parameters(test.id) for test in suite.tests}
    complete = {file.path for file in suite.files if file.complete and whole_files}
    is_open = cache(lambda path: path not in complete and os.path.isfile(settings.rootdir / path))
    cases = {case.id for test in suite.tests for case in test.cases} if stored else set()
    current = {}
    for label, timings in stored.items():
        rerun = set(map(without_parameters, fresh.get(label, ()))) & tests if whole_files else set()
        current[label] = {i: time for i, time in timings.items() if i in cases or without_parameters(i) not in rerun}
    return {
        label: {
            node_id: seconds
            for node_id, seconds in timings.items()
            if without_parameters(node_id) in tests or ("::" in node_id and is_open(file_of(node_id)))
        }
        for label, timings in merged(current, fresh).items()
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


def _recorded(run: Run) -> _Sample:
    skipped = {case.id for case in run.cases if case.outcome is Ending.SKIPPED}
    return _Sample(run.label or EVERY_LANE, timed_cases(run), skipped)


def _summed(sample: _Sample, unstable: set[str]) -> _Sample:
    """A test whose ids change gets one timing, or each run would add to its cases."""
    if not unstable:
        return sample
    seconds: dict[str, float] = {}
    for node_id, own in sample.seconds.items():
        key = test if (test := without_parameters(node_id)) in unstable else node_id
        seconds[key] = seconds.get(key, 0.0) + own
    return sample._replace(seconds=seconds)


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
