"""Gives every node id one shard, whether or not the plan has heard of it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from testgen.runtime.ids import enclosing_ids, file_of, without_parameters


def hashed_shard(text: str, shards: int) -> int:
    return int(hashlib.md5(text.encode("utf-8", "backslashreplace"), usedforsecurity=False).hexdigest(), 16) % shards


@dataclass(frozen=True)
class Assignment:
    shards: int
    units: Mapping[str, int] = field(default_factory=dict)
    """Files, classes, tests and cases. The most specific one decides."""
    pins: Mapping[str, int] = field(default_factory=dict)
    """Prefixes. The first that matches decides."""
    keep_together: tuple[tuple[str, ...], ...] = ()
    """The prefixes of each configured group."""
    groups: Mapping[str, int] = field(default_factory=dict)
    """The shards of groups that have a name, for the members that they gain after planning."""
    left_out: frozenset[str] = frozenset()
    """The tests that a change cannot reach, in a plan for that change."""
    md5: bool = False
    """The compatibility mode: pins, then the place in `slow`, then a hash of the whole id."""
    slow: tuple[str, ...] = ()

    def shard_of(self, node_id: str) -> int:
        return self.ranked_shard(node_id)[1]

    def ranked_shard(self, node_id: str) -> tuple[int, int]:
        """How specific the deciding unit is, with 0 for the hash, and the shard."""
        if (pin := self.pin_of(node_id)) is not None:
            return len(node_id), pin
        if self.md5:
            place = self._slow_places.get(node_id)
            return 0, hashed_shard(node_id, self.shards) if place is None else place % self.shards
        for unit in enclosing_ids(node_id):
            if unit in self.units:
                return len(unit), self.units[unit]
        # Parameters can differ from one process to the next, and a case would then run twice or not at all.
        return 0, hashed_shard(without_parameters(node_id), self.shards)

    def pin_of(self, node_id: str) -> int | None:
        return next((shard for prefix, shard in self.pins.items() if node_id.startswith(prefix)), None)

    def leaves_out(self, node_id: str) -> bool:
        return node_id in self.left_out or without_parameters(node_id) in self.left_out

    def importers(self, path: str) -> frozenset[int]:
        """The shards that a present or future test of this file can belong to."""
        pinned: set[int] = set()
        for prefix, shard in self.pins.items():
            if f"{path}::".startswith(prefix):
                return frozenset({*pinned, shard})
            if prefix.startswith(f"{path}::"):
                pinned.add(shard)
        if self.md5 or path not in self.units:
            return frozenset(range(self.shards))
        return frozenset(pinned | self._shards_by_file[path])

    @cached_property
    def _slow_places(self) -> dict[str, int]:
        return {node_id: place for place, node_id in enumerate(self.slow)}

    @cached_property
    def _shards_by_file(self) -> dict[str, set[int]]:
        shards: dict[str, set[int]] = {}
        for unit, shard in self.units.items():
            shards.setdefault(file_of(unit), set()).add(shard)
        for prefixes in self.keep_together:
            if (home := self.groups.get(kept_group_name(prefixes))) is not None:
                for path, own in shards.items():
                    if any(f"{path}::".startswith(prefix) or prefix.startswith(f"{path}::") for prefix in prefixes):
                        own.add(home)
        return shards


def kept_group_name(prefixes: tuple[str, ...]) -> str:
    return f"keep-together {min(prefixes, default='')}"
