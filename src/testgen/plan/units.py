"""Says where every atom is in few entries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from testgen.runtime.ids import without_parameters


def fewest_units(placed: Mapping[str, int]) -> dict[str, int]:
    """Each test, class and file takes the shard of most of its parts, and only the others are listed."""
    parts: dict[str, dict[str, int]] = {}
    for node_id, shard in placed.items():
        parts.setdefault(without_parameters(node_id), {})[node_id] = shard
    units: dict[str, int] = {}
    for depth in range(max((unit.count("::") for unit in parts), default=0), -1, -1):
        for unit in [unit for unit in parts if unit.count("::") == depth]:
            shards = parts.pop(unit)
            own = shards[unit] if unit in shards else _commonest(list(shards.values()))
            units.update({part: shard for part, shard in shards.items() if shard != own})
            outer = parts.setdefault(unit.rpartition("::")[0], {}) if depth else units
            outer[unit] = own
    return dict(sorted(units.items()))


def _commonest(shards: list[int]) -> int:
    if min(shards) == max(shards):
        return shards[0]
    counts = Counter(shards)
    return min(counts, key=lambda shard: (-counts[shard], shard))
