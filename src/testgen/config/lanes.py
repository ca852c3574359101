"""Lanes: what each kind of CI job selects, and what hardware it has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from testgen.config.runner import LaneRun
from testgen.config.sharding import LaneSharding
from testgen.config.tables import Place, Table, check_keys, keys_of, load
from testgen.model import ANY_GPU, Device, Fact, World

MANY_GPUS = (Device(ANY_GPU, 8),)


@dataclass(frozen=True)
class Step:
    """One pytest call. A lane that lists no steps has one, whose `name` is empty."""

    lane: str
    name: str = ""
    paths: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    select: str = ""
    keyword: str = ""
    env: tuple[tuple[str, str], ...] = ()
    """The step's own variables. `world.env` also has the project's and the command line's."""
    args: tuple[str, ...] = ()
    world: World = field(default_factory=World)

    @property
    def label(self) -> str:
        return f"{self.lane}/{self.name}" if self.name else self.lane


@dataclass(frozen=True)
class Lane:
    name: str
    steps: tuple[Step, ...]
    gating: bool = True
    when_changed: tuple[str, ...] = ()
    sharding: LaneSharding = field(default_factory=LaneSharding)
    run: LaneRun = field(default_factory=LaneRun)


@dataclass(frozen=True)
class _StepKeys:
    paths: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    select: str = ""
    keyword: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    gpus: int = 0
    facts: Mapping[str, Any] = field(default_factory=dict)


def flatten_facts(table: Table, prefix: str = "") -> dict[str, Fact]:
    """TOML reads an unquoted `a.b = 1` as nested tables; a fact's key is the dotted name."""
    facts: dict[str, Fact] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            facts.update(flatten_facts(value, f"{prefix}{key}."))
        else:
            facts[prefix + key] = tuple(value) if isinstance(value, list) else value
    return facts


def load_lanes(tables: Table, base: World, overrides: Mapping[str, str], place: Place) -> tuple[Lane, ...]:
    """The configured lanes. `base` has the project's variables and facts, and `overrides` those of `--env`."""
    lanes = []
    for name, table in tables.items():
        here = place / name
        check_keys(table, [*keys_of(_StepKeys), *keys_of(LaneSharding), *keys_of(LaneRun)], here)
        parts = [{k: v for k, v in table.items() if k in keys_of(r)} for r in (_StepKeys, LaneSharding, LaneRun)]
        keys = load(_StepKeys, parts[0], here)
        world = World(
            devices=(Device(ANY_GPU, keys.gpus),) if keys.gpus else (),
            env=tuple(sorted({**dict(base.env), **keys.env, **overrides}.items())),
            facts=tuple(sorted({**dict(base.facts), **flatten_facts(keys.facts)}.items())),
            args=keys.args,
        )
        env = tuple(sorted(keys.env.items()))
        step = Step(name, "", keys.paths, keys.ignore, keys.select, keys.keyword, env, keys.args, world)
        lanes.append(
            Lane(name, (step,), sharding=load(LaneSharding, parts[1], here), run=load(LaneRun, parts[2], here))
        )
    return tuple(lanes)


def assumed_lanes(base: World, gpu_select: str | None = None, cpu_select: str | None = None) -> tuple[Lane, Lane]:
    """The two lanes that lint assumes when none is configured: one without a GPU, and one with many."""
    if cpu_select is None:
        cpu_select = f"not ({gpu_select})" if gpu_select else ""
    return (
        Lane("cpu", (Step("cpu", select=cpu_select, world=base),)),
        Lane("gpu", (Step("gpu", select=gpu_select or "", world=base._replace(devices=MANY_GPUS)),)),
    )
