"""The file in which timings are kept between plans."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.plan.description import manifest_path
from testgen.records.runs import Ending, Run
from testgen.runtime.ids import clean_id, without_parameters

DURATIONS_VERSION = 1
EVERY_LANE = "*"
_LONGEST = 1e7

Durations = Mapping[str, Mapping[str, float]]
"""Seconds by node id, under the label of a step, the name of a lane, or `EVERY_LANE`."""


def durations_path(settings: Settings, manifest: Path | None = None) -> Path:
    """The configured file, or else the one beside the manifest."""
    if configured := settings.options.sharding.durations:
        return settings.rootdir / configured.replace("\\", "/")
    manifest = manifest or manifest_path(settings)
    return manifest.with_name(f"{manifest.stem}.durations.json")


def stored_durations(settings: Settings, manifest: Path | None = None) -> Durations:
    """What is kept for this manifest, or failing that for the project's."""
    for path in (durations_path(settings, manifest), durations_path(settings)):
        if path.exists():
            return read_durations(path)
    return {}


def recorded_durations(runs: Iterable[Run]) -> Durations:
    """Each case's latest time."""
    durations: dict[str, dict[str, float]] = {}
    for run in runs:
        durations.setdefault(run.label or EVERY_LANE, {}).update(timed_cases(run))
    return durations


def timed_cases(run: Run) -> dict[str, float]:
    return {case.id: case.seconds for case in run.cases if "::" in case.id and case.outcome is not Ending.NOT_RUN}


def merged(old: Durations, new: Durations) -> Durations:
    return {label: {**old.get(label, {}), **new.get(label, {})} for label in {**old, **new}}


def read_durations(path: Path) -> Durations:
    """Read testgen's own format, or pytest-split's: an object or, in its early releases, a list of pairs."""
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: is neither JUnit XML nor valid JSON: {error}") from None
    try:
        if not (isinstance(document, dict) and "version" in document):
            return {EVERY_LANE: _checked(dict(document), path)}
        if document["version"] != DURATIONS_VERSION:
            raise UserError(f"{path}: has version {document['version']!r}, which this testgen cannot read; upgrade it")
        return {label: _checked(_flattened(files), path) for label, files in document["durations"].items()}
    except (TypeError, ValueError, KeyError, AttributeError):
        raise UserError(f"{path}: holds no durations; expected an object of node ids and seconds") from None


def _flattened(files: Any) -> dict[str, Any]:
    return {
        f"{path}::{name}{parameters}": seconds
        for path, tests in files.items()
        for name, cases in tests.items()
        for parameters, seconds in (cases.items() if isinstance(cases, dict) else [("", cases)])
    }


def _checked(timings: dict[str, Any], path: Path) -> dict[str, float]:
    for node_id, seconds in timings.items():
        if type(seconds) not in (float, int) or not -_LONGEST < seconds < _LONGEST:
            raise UserError(f"{path}: {node_id!r} has {seconds!r:.40}, which is not a number of seconds")
    ids = "\n".join(timings)
    if "\\" in ids or "./" in ids or not ids.isascii() or min(timings.values(), default=0) < 0:
        return {clean_id(node_id): max(seconds, 0.0) for node_id, seconds in timings.items()}
    return timings


def durations_text(durations: Durations) -> str:
    """One line a test file, with no name repeated."""
    sections = []
    for label in sorted(label for label in durations if durations[label]):
        files: dict[str, dict[str, dict[str, float]]] = {}
        timings = durations[label]
        for test, ids in itertools.groupby(sorted(timings), without_parameters):
            path, _, name = test.partition("::")
            files.setdefault(path, {}).setdefault(name, {}).update({i[len(test) :]: timings[i] for i in ids})
        lines = (f"  {_compact(path)}: {_compact(_unnested(tests))}" for path, tests in files.items())
        sections.append(f" {_compact(label)}: {{\n" + ",\n".join(lines) + "\n }")
    return f'{{"version": {DURATIONS_VERSION}, "durations": {{\n' + ",\n".join(sections) + "\n}}\n"


def _unnested(tests: dict[str, dict[str, float]]) -> dict[str, object]:
    return {name: cases[""] if list(cases) == [""] else cases for name, cases in tests.items()}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
