"""What each framework's API means for devices. Each TOML file here is one `Profile`, and users add their own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class ArgumentRule:
    """An argument that asks for a GPU, such as `accelerator="gpu"` or `load_in_8bit=True`."""

    calls: tuple[str, ...]
    keyword: str
    position: int | None = None
    values: Mapping[str, str] = field(default_factory=dict)
    """The kind that each string asks for."""
    kind: str = ""
    """The kind that any true value asks for. A number, or a list of indices, also says how many."""
    count: str = ""
    """Another keyword that says how many."""
    optional: bool = False
    """Without the device, the call falls back to the CPU."""


@dataclass(frozen=True)
class ObjectType:
    """A class of objects that code tells apart before it moves them, such as tensors."""

    name: str
    made_by: tuple[str, ...] = ()
    """The calls that give one. A class among them is a subclass."""
    kept_by: tuple[str, ...] = ()
    """Its methods that give another, with `operators` for arithmetic and `[]` for subscripts."""
    tested_by: tuple[str, ...] = ()
    """Functions that say whether their argument is one."""


@dataclass(frozen=True)
class Profile:
    """Names are dotted, and may have `*`. A kind may be several, as in `cuda|rocm`, and end in a count, as in `cuda:2`.

    docs/profiles.md describes each key.
    """

    spellings: Mapping[str, str] = field(default_factory=dict)
    available: Mapping[str, str] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)
    in_use: Mapping[str, str] = field(default_factory=dict)
    counts: Mapping[str, str] = field(default_factory=dict)
    capabilities: Mapping[str, str] = field(default_factory=dict)
    capability_texts: Mapping[str, str] = field(default_factory=dict)
    device_lists: Mapping[str, str] = field(default_factory=dict)
    best_device: Mapping[str, str] = field(default_factory=dict)
    best_device_calls: Mapping[str, str] = field(default_factory=dict)
    builds: Mapping[str, str] = field(default_factory=dict)
    build_versions: Mapping[str, str] = field(default_factory=dict)
    build_tables: tuple[str, ...] = ()
    build_flags: Mapping[str, str] = field(default_factory=dict)
    handles: Mapping[str, str] = field(default_factory=dict)
    live_handles: bool = False
    targets: tuple[str, ...] = ()
    target_lists: tuple[str, ...] = ()
    uses: Mapping[str, str] = field(default_factory=dict)
    housekeeping: Mapping[str, str] = field(default_factory=dict)
    result_uses: Mapping[str, str] = field(default_factory=dict)
    least_capabilities: Mapping[str, str] = field(default_factory=dict)
    raising: Mapping[str, str] = field(default_factory=dict)
    device_modules: Mapping[str, str] = field(default_factory=dict)
    soft_placement: tuple[str, ...] = ()
    virtual_cpus: Mapping[str, str] = field(default_factory=dict)
    launchers: Mapping[str, str] = field(default_factory=dict)
    simulator_variables: Mapping[str, str] = field(default_factory=dict)
    namespaces: tuple[str, ...] = ()
    sequences: tuple[str, ...] = ()
    types: tuple[ObjectType, ...] = ()
    harmless: tuple[str, ...] = ()
    placing: tuple[str, ...] = ()
    device_keywords: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    device_indices: Mapping[str, str] = field(default_factory=dict)
    placements: tuple[str, ...] = ()
    default_device: tuple[str, ...] = ()
    creators: tuple[str, ...] = ()
    simulators: tuple[str, ...] = ()
    methods: Mapping[str, str] = field(default_factory=dict)
    arguments: tuple[ArgumentRule, ...] = ()
    guards: Mapping[str, str] = field(default_factory=dict)
    transparent: tuple[str, ...] = ()
    callers: tuple[str, ...] = ()
    expect_errors: tuple[str, ...] = ()
    dispatch: tuple[str, ...] = ()
    class_dispatch: Mapping[str, str] = field(default_factory=dict)
    opaque: tuple[str, ...] = ()
    test_cases: tuple[str, ...] = ()
    named: tuple[str, ...] = ()
    nameless: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    returns: Mapping[str, Any] = field(default_factory=dict)
    presumed: Mapping[str, str] = field(default_factory=dict)
    device_packages: Mapping[str, str] = field(default_factory=dict)
    random: Mapping[str, int] = field(default_factory=dict)
    seeds: tuple[str, ...] = ()
