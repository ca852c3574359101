"""Reads and checks a manifest. Keys that it does not know are for later releases, and are ignored."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from testgen.runtime.assignment import Assignment
from testgen.runtime.ids import clean_id, file_of
from testgen.runtime.limits import MAX_SHARDS
from testgen.runtime.proofs import Proofs
from testgen.runtime.stored_needs import StoredNeeds

MANIFEST_VERSION = 1
DEFAULT_LANE = "all"
"""The lane that holds every test, where none is configured."""


class ManifestError(Exception):
    """A manifest cannot be used. The message names the file and the cause."""


class NewerManifestError(ManifestError):
    pass


@dataclass(frozen=True)
class StepPlan:
    """One pytest call. Paths are POSIX, relative to the rootdir, and may be globs or node ids."""

    name: str = ""
    paths: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_glob: tuple[str, ...] = ()
    select: str = ""
    keyword: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class LanePlan:
    steps: tuple[StepPlan, ...]
    assignment: Assignment
    spare_shards: int = 0
    """How many more shards the whole lane has than this plan for a change. They are valid, and empty."""
    skip: bool = False
    """In a plan for a change: the lane selects no affected test."""
    seconds: tuple[float, ...] = ()
    tests: tuple[str, ...] = ()
    """What the lane runs, for review only: a test's id or, where only some of its cases belong, theirs."""
    skipped: tuple[str, ...] = ()
    """Likewise, what it selects and a mark skips."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The rest of the configuration that it was planned from."""


@dataclass(frozen=True)
class Manifest:
    lanes: Mapping[str, LanePlan]
    digest: str
    paths: tuple[str, ...] = ()
    """What was planned, if not everything."""
    since: str = ""
    unselected: tuple[str, ...] = ()
    proofs: Proofs = field(default_factory=Proofs)
    needs: StoredNeeds = field(default_factory=StoredNeeds)


def load_manifest(path: Path) -> Manifest:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise ManifestError(f"{path}: {error.strerror}; `testgen emit-manifest` writes a manifest") from None
    except (ValueError, RecursionError) as error:
        raise ManifestError(f"{path}: the manifest is damaged, and not valid JSON: {error}") from None
    return parse_manifest(document, str(path))


def parse_manifest(document: Any, source: str) -> Manifest:
    try:
        version = _entry(document, "version", int)
        if version > MANIFEST_VERSION:
            raise NewerManifestError(
                f"{source}: the manifest has version {version}, and this testgen reads version {MANIFEST_VERSION};"
                " upgrade testgen, and run `testgen emit-conftest` again if the project uses it"
            )
        lanes = {name: _lane_plan(lane) for name, lane in _entry(document, "lanes", dict).items()}
        if version < 1 or not lanes:
            raise ValueError("it has no lanes" if version > 0 else f"there is no version {version}")
        digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]
        since = _entry(document, "since", str, "")
        paths, unselected = _entries(document, "paths", str), _listed_ids(document, "unselected")
        proofs, needs = _proofs(_entry(document, "proofs", dict, {})), _needs(_entry(document, "needs", dict, {}))
        return Manifest(lanes, digest, paths, since, unselected, proofs, needs)
    except ValueError as error:
        raise ManifestError(f"{source}: the manifest is damaged: {error}") from None


def _lane_plan(lane: Any) -> LanePlan:
    shards, spare = _entry(lane, "shards", int), _entry(lane, "spare-shards", int, 0)
    if not 1 <= shards <= shards + spare <= MAX_SHARDS:
        raise ValueError(f"a lane has from 1 to {MAX_SHARDS} shards")
    method = _entry(lane, "method", str, "balanced")
    if method not in ("balanced", "md5"):
        raise ValueError(f"there is no method {method!r}")
    pins = {_forward(_entry(pin, "prefix", str)): _entry(pin, "shard", int) for pin in _entries(lane, "pins", dict)}
    units = {_forward(unit): shard for unit, shard in _entry(lane, "units", dict).items()}
    groups = _entry(lane, "groups", dict, {})
    for placed in (pins, units, groups):
        for name, shard in placed.items():
            if type(shard) is not int or not 0 <= shard < shards:
                raise ValueError(f"{name!r} is in shard {shard!r}, but its lane has shards 0 to {shards - 1}")
    kept = tuple(_entries(group, "prefixes", str) for group in _entries(lane, "keep-together", dict))
    left_out = frozenset(_listed_ids(lane, "left-out"))
    return LanePlan(
        steps=tuple(map(_step_plan, _entries(lane, "steps", dict))) or (StepPlan(),),
        assignment=Assignment(
            shards, units, pins, kept, groups, left_out, method == "md5", _entries(lane, "slow", str)
        ),
        spare_shards=spare,
        skip=_entry(lane, "skip", bool, False),
        seconds=_entries(lane, "seconds", float, int),
        tests=_listed_ids(lane, "tests"),
        skipped=_listed_ids(lane, "skipped"),
        settings=_entry(lane, "settings", dict, {}),
    )


def _step_plan(step: Any) -> StepPlan:
    env = _entry(step, "env", dict, {})
    return StepPlan(
        name=_entry(step, "name", str, ""),
        paths=_entries(step, "paths", str),
        ignore=_entries(step, "ignore", str),
        ignore_glob=_entries(step, "ignore-glob", str),
        select=_entry(step, "select", str, ""),
        keyword=_entry(step, "keyword", str, ""),
        env={name: _entry(env, name, str) for name in env},
        args=_entries(step, "args", str),
        needs=_entries(step, "needs", str),
    )


def _proofs(table: Any) -> Proofs:
    digests, reads = _entry(table, "digests", dict, {}), _entry(table, "reads", dict, {})
    return Proofs(
        digests={path: _entry(digests, path, str) for path in digests},
        reads={path: _entries(reads, path, str) for path in reads},
        folders=_entries(table, "folders", str),
        gathering=frozenset(_entries(table, "gathering", str)),
        ordered=frozenset(_listed_ids(table, "ordered")),
    )


def _needs(needs: Any) -> StoredNeeds:
    unwanted = _entry(needs, "unwanted", dict, {})
    inputs = _entries(needs, "folders", str), _entries(needs, "files", str)
    return StoredNeeds(
        _entry(needs, "digest", str, ""), *inputs, {step: _listed_ids(unwanted, step) for step in unwanted}
    )


def _listed_ids(table: Any, key: str) -> tuple[str, ...]:
    """Ids are listed by file, with an empty name for the file itself."""
    files = _entry(table, key, dict, {})
    names = {_forward(path): _entries(files, path, str) for path in files}
    return tuple(f"{path}::{name}" if name else path for path in names for name in names[path])


def _forward(node_id: str) -> str:
    """With forward slashes in its path, however a manifest was edited."""
    return clean_id(node_id) if "\\" in file_of(node_id) else node_id


def _entry(table: Any, key: str, kind: type, default: Any = None) -> Any:
    if not isinstance(table, dict) or (default is None and key not in table):
        raise ValueError(f"{key!r} is missing")
    if type(value := table.get(key, default)) is not kind:
        raise ValueError(f"{key!r} cannot be {value!r:.60}")
    return value


def _entries(table: Any, key: str, *kinds: type) -> tuple[Any, ...]:
    values = tuple(_entry(table, key, list, []))
    for value in values:
        if type(value) not in kinds:
            raise ValueError(f"{key!r} cannot hold {value!r:.60}")
    return values
