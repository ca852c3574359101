"""Lanes: what each kind of CI job selects, and what hardware it has."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from testgen.config.arguments import reconfiguring_option, split_paths
from testgen.config.expressions import parse
from testgen.config.filters import normalise, split_arguments
from testgen.config.lane_tables import flatten_facts as flatten_facts
from testgen.config.lane_tables import override, plain_tables
from testgen.config.pytest_config import PytestConfig, added_paths, find_argument
from testgen.config.runner import LaneRun
from testgen.config.sharding import LaneSharding
from testgen.config.tables import Place, Table, check_keys, convert, keys_of, load
from testgen.errors import UserError
from testgen.model import ANY_GPU, MANY, Device, Need, World

MANY_GPUS = (Device(ANY_GPU, MANY),)

_KIND_ALIASES = {"mps": "metal"}
_PLATFORMS = ("linux", "darwin", "win32")
_VERSION = re.compile(r"\d+(\.\d+)*")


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
    guess: str = ""
    """Why the step may select more than CI's call does, if it may."""
    needs: tuple[Need, ...] = ()
    """If there are any, it selects only the cases that have one of them, or whose need is unknown."""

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


class Surroundings(NamedTuple):
    """What every step of a project shares."""

    base: World
    """It has the project's variables and facts."""
    overrides: Mapping[str, str]
    """The variables of `--env`."""
    rootdir: Path
    pytest: PytestConfig


@dataclass(frozen=True)
class _DeviceKeys:
    kind: str = ANY_GPU
    count: int = 1
    capability: str | int | float | None = None
    remote: bool = False

    def __post_init__(self) -> None:
        if self.count < 0:
            raise ValueError(f"count must not be negative, as {self.count} is")
        if self.capability is not None and not _VERSION.fullmatch(str(self.capability)):
            raise ValueError(f'capability must be a version such as "7.5", not {self.capability!r}')

    def device(self) -> Device:
        capability = None if self.capability is None else str(self.capability)
        return Device(device_kind(self.kind), self.count, capability, self.remote)


@dataclass(frozen=True)
class _StepKeys:
    paths: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    select: str = ""
    keyword: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    devices: tuple[_DeviceKeys, ...] = ()
    gpus: int = 0
    facts: Mapping[str, Any] = field(default_factory=dict)
    guess: str = ""
    needs: tuple[Literal["required", "optional", "none", "unknown"], ...] = ()

    def __post_init__(self) -> None:
        if self.gpus < 0:
            raise ValueError(f"gpus must not be negative, as {self.gpus} is")
        if self.gpus and self.devices:
            raise ValueError("has both gpus and devices; keep one")
        if not all(path.strip() for path in (*self.paths, *self.ignore)):
            raise ValueError('has an empty path; "." is the rootdir')
        given, _ = split_arguments(self.args)
        for key, flag, own, other in (
            ("select", "-m", self.select, given.select),
            ("keyword", "-k", self.keyword, given.keyword),
        ):
            if own and other is not None:
                raise ValueError(f"has both {key} and {flag} in args; keep one")
            try:
                parse(own or other or "", keywords=key == "keyword")
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        _check_facts(flatten_facts(self.facts))


@dataclass(frozen=True)
class _JobKeys:
    gating: bool = True
    when_changed: tuple[str, ...] = ()


_RECORDS = (_StepKeys, _JobKeys, LaneSharding, LaneRun)


def device_kind(name: str) -> str:
    kind = name.strip().lower()
    return _KIND_ALIASES.get(kind, kind)


def load_lanes(tables: Table, around: Surroundings, place: Place) -> tuple[Lane, ...]:
    valid = [*(key for record in _RECORDS for key in keys_of(record)), "steps", "matrix", "extends"]
    for name, table in tables.items():
        check_keys(table, valid, place / name)
    lanes: dict[str, Lane] = {}
    for name, table, here in plain_tables(tables, place):
        _check_name(name, "lane", lanes, here)
        shared, job, sharding, run = ({k: table[k] for k in keys_of(record) if k in table} for record in _RECORDS)
        load(_StepKeys, shared, here)  # so that a fault in the lane's own keys is not blamed on a step
        steps = tuple(
            _step(name, step, load(_StepKeys, override(shared, changes), there), around)
            for step, (changes, there) in _step_tables(table.get("steps"), here).items()
        )
        when = load(_JobKeys, job, here)
        lanes[name] = Lane(
            name, steps, when.gating, when.when_changed, load(LaneSharding, sharding, here), load(LaneRun, run, here)
        )
    return tuple(lanes.values())


def assumed_lanes(base: World, gpu_select: str | None = None, cpu_select: str | None = None) -> tuple[Lane, Lane]:
    """The two lanes that lint assumes when none is configured: one without a GPU, and one with many.

    A `-m` in pytest's `addopts` says what a plain run leaves out, so it binds only the first, and only by default.
    """
    if cpu_select is None and gpu_select:
        cpu_select = f"not ({gpu_select})"

    def lane(name: str, select: str | None, world: World) -> Lane:
        args = ("-m", "") if select == "" else ()
        return Lane(name, (Step(name, paths=(".",), select=select or "", args=args, world=world),))

    return lane("cpu", cpu_select, base), lane("gpu", gpu_select or "", base._replace(devices=MANY_GPUS))


def _step_tables(steps: object, lane: Place) -> dict[str, tuple[Table, Place]]:
    """Steps are a list, in which a step with no `name` goes by its number, or a table by name."""
    if not steps:
        return {"": ({}, lane)}
    place = lane / "steps"
    if isinstance(steps, Mapping):
        steps = [{"name": name, **table} for name, table in convert(Mapping[str, Table], steps, place).items()]
    found: dict[str, tuple[Table, Place]] = {}
    for number, table in enumerate(convert(tuple[Table, ...], steps, place), 1):
        name = convert(str, table.pop("name", str(number)), place / "name")
        _check_name(name, "step", found, place)
        found[name] = table, place / name
    return found


def _step(lane: str, name: str, keys: _StepKeys, around: Surroundings) -> Step:
    devices = (Device(ANY_GPU, keys.gpus), *(device.device() for device in keys.devices))
    env = {**dict(around.base.env), **keys.env, **around.overrides}
    try:
        words = [*shlex.split(env.get("PYTEST_ADDOPTS", "")), *keys.args]
    except ValueError as error:
        raise UserError(f"PYTEST_ADDOPTS: {error}") from None
    find = partial(find_argument, around.rootdir, around.pytest, words)
    args = tuple(split_paths(keys.args, find)[1])
    world = World(
        devices=tuple(device for device in devices if device.count),
        env=tuple(sorted(env.items())),
        facts=tuple(sorted({**dict(around.base.facts), **flatten_facts(keys.facts)}.items())),
        args=args,
    )
    # pytest collects every path that it is given: in `addopts`, in `PYTEST_ADDOPTS` and among the arguments.
    given = [*split_paths(words, find)[0], *keys.paths]
    added = added_paths(around.rootdir, around.pytest) if given else ()
    paths, ignore = tuple(dict.fromkeys(map(normalise, (*added, *given)))), tuple(map(normalise, keys.ignore))
    select, keyword = (re.sub(r"\s*\n\s*", " ", text.strip()) for text in (keys.select, keys.keyword))
    option = reconfiguring_option(words)
    guess = keys.guess or (f"{option} changes pytest's configuration, which is not followed" if option else "")
    own_env, needs = tuple(sorted(keys.env.items())), tuple(map(Need, keys.needs))
    return Step(lane, name, paths, ignore, select, keyword, own_env, args, world, guess, needs)


def _check_name(name: str, what: str, taken: Mapping[str, object], place: Place) -> None:
    if not name.strip() or "/" in name:
        raise place.error(f"a {what}'s name must not be empty or hold a '/', as {name!r} does")
    if name in taken:
        raise place.error(f"there are two {what}s named {name!r}")


def _check_facts(facts: Table) -> None:
    if facts.get("platform", "linux") not in _PLATFORMS:
        raise ValueError(f"the fact platform must be one of {', '.join(_PLATFORMS)}, not {facts['platform']!r}")
    if not isinstance(python := facts.get("python", "3"), str) or not _VERSION.fullmatch(python):
        raise ValueError(f'the fact python must be a version in quotes, such as "3.12", not {python!r}')
    missing = facts.get("missing-packages", ())
    if not isinstance(missing, tuple) or not all(isinstance(name, str) for name in missing):
        raise ValueError(f"the fact missing-packages must be a list of names, not {missing!r}")
