"""The configuration as the plain data that the runtime reads, and that every manifest starts from."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from testgen.config.filters import split_arguments
from testgen.config.lanes import Lane, Step
from testgen.config.settings import Settings
from testgen.config.sharding import LaneSharding
from testgen.runtime.manifest import DEFAULT_LANE, MANIFEST_VERSION

DEFAULT_MANIFEST = "testgen-manifest.json"


def manifest_path(settings: Settings) -> Path:
    return settings.rootdir / _manifest_name(settings)


def default_lane(settings: Settings) -> Lane:
    return Lane(DEFAULT_LANE, (Step(DEFAULT_LANE, world=settings.base),))


def sharding_of(settings: Settings, lane: Lane) -> LaneSharding:
    """A lane's own keys, together with those of the `sharding` table. Pins are in the order in which they match."""
    shared, own = settings.options.sharding, lane.sharding
    count = own if own.shards or own.shard_seconds else shared
    pins = {**shared.pins, **own.pins}
    if shared.method != "md5":
        pins = {prefix: pins[prefix] for prefix in sorted(pins, key=lambda prefix: (-len(prefix), prefix))}
    kept = (*shared.keep_together, *own.keep_together)
    return LaneSharding(count.shards, count.shard_seconds, pins, kept, (*shared.slow, *own.slow))


def describe(settings: Settings) -> dict[str, Any]:
    """Under `manifest` is one with every lane and no plan, so that its shards come from the hash."""
    sharding = settings.options.sharding
    lanes = {lane.name: describe_lane(settings, lane) for lane in (default_lane(settings), *settings.lanes)}
    variables = [sharding.count_variable, sharding.index_variable, sharding.index_base]
    return {
        "manifest-path": _manifest_name(settings),
        "manifest-required": sharding.manifest is not None,
        "variables": variables if sharding.count_variable else None,
        "ci": sharding.ci_service,
        "manifest": {"version": MANIFEST_VERSION, "lanes": lanes},
    }


def describe_lane(settings: Settings, lane: Lane) -> dict[str, Any]:
    sharding, md5 = sharding_of(settings, lane), settings.options.sharding.method == "md5"
    devices = [[device._asdict() for device in step.world.devices] for step in lane.steps]
    facts = [dict(step.world.facts) for step in lane.steps]
    others = {
        "shards": sharding.shards,
        "shard-seconds": sharding.shard_seconds,
        "slow": () if md5 else sharding.slow,
        "gating": None if lane.gating else False,
        "when-changed": lane.when_changed,
        "devices": devices if any(devices) else None,
        "facts": facts if any(facts) else None,
    }
    description = {
        "shards": max(sharding.shards or 1, max(sharding.pins.values(), default=0) + 1),
        "method": "md5" if md5 else None,
        "steps": [_describe_step(step) for step in lane.steps],
        "settings": filled(others),
        "pins": [{"prefix": prefix, "shard": shard} for prefix, shard in sharding.pins.items()],
        "keep-together": [{"prefixes": prefixes} for prefixes in sharding.keep_together],
        "slow": sharding.slow if md5 else (),
    }
    return {**json.loads(json.dumps(filled(description), default=str)), "units": {}}


def _describe_step(step: Step) -> dict[str, Any]:
    given, others = split_arguments(step.args)
    return filled(
        {
            "name": step.name,
            "paths": step.paths,
            "ignore": step.ignore,
            "ignore-glob": given.ignore_glob,
            "select": step.select or given.select,
            "keyword": step.keyword or given.keyword,
            "needs": [need.value for need in step.needs],
            "env": dict(step.env),
            "args": [
                *others,
                *(f"--ignore={path}" for path in given.ignore),
                *(f"--deselect={prefix}" for prefix in given.deselect),
            ],
        }
    )


def filled(table: dict[str, Any]) -> dict[str, Any]:
    """Without the entries that are empty, which a reader takes as their default."""
    return {key: value for key, value in table.items() if value or value is False}


def _manifest_name(settings: Settings) -> str:
    return (settings.options.sharding.manifest or DEFAULT_MANIFEST).replace("\\", "/")
