"""The `sharding` table, and the keys of a lane that say how it is split."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from testgen.runtime.ids import clean_id
from testgen.runtime.limits import MAX_SHARDS


@dataclass(frozen=True)
class LaneSharding:
    shards: int | None = None
    shard_seconds: float | None = None
    pins: Mapping[str, int] = field(default_factory=dict)
    keep_together: tuple[str | tuple[str, ...], ...] = ()
    slow: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.shards is not None and self.shard_seconds is not None:
            raise ValueError("give either 'shards' or 'shard-seconds'")
        if self.shards is not None and not 1 <= self.shards <= MAX_SHARDS:
            raise ValueError(f"'shards' must be from 1 to {MAX_SHARDS}, not {self.shards}")
        if self.shard_seconds is not None and not 0 < self.shard_seconds < float("inf"):
            raise ValueError(f"'shard-seconds' must be above 0, not {self.shard_seconds}")
        for prefix, shard in self.pins.items():
            if shard < 0:
                raise ValueError(f"pins: {prefix!r} is pinned to shard {shard}, but shards count from 0")
        groups = [[group] if isinstance(group, str) else group for group in self.keep_together]
        object.__setattr__(self, "pins", {_prefix("pins", prefix): shard for prefix, shard in self.pins.items()})
        object.__setattr__(self, "keep_together", tuple(tuple(_prefix("keep-together", p) for p in g) for g in groups))
        object.__setattr__(self, "slow", tuple(_prefix("slow", test) for test in self.slow))


@dataclass(frozen=True)
class ShardingSettings(LaneSharding):
    """What a lane's own keys add to, or for the count replace, and what all lanes share."""

    manifest: str | None = None
    durations: str | None = None
    method: Literal["balanced", "md5"] = "balanced"
    count_variable: str = ""
    index_variable: str = ""
    index_base: int = 0
    ci_service: Literal["gitlab", "circleci", "buildkite"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.count_variable) != bool(self.index_variable):
            raise ValueError("give both 'count-variable' and 'index-variable', or neither")
        if self.ci_service and self.count_variable:
            raise ValueError("give either 'ci-service' or your own variables")
        if self.index_base not in (0, 1):
            raise ValueError(f"'index-base' must be 0 or 1, not {self.index_base}")


def _prefix(key: str, text: str) -> str:
    if not text.strip():
        raise ValueError(f"{key}: an entry is empty")
    return clean_id(text)
