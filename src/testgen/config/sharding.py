"""The `sharding` table."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ShardingSettings:
    pass


@dataclass(frozen=True)
class LaneSharding:
    """The keys of a lane that say how it is split."""

    shards: int | None = None
