"""What a job records of itself in JUnit XML, as properties of the `<testsuite>`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pytest


class JobProperties(NamedTuple):
    lane: str = ""
    step: str = ""
    shard: int | None = None
    shards: int | None = None
    manifest: str = ""
    """The manifest's digest."""

    @property
    def label(self) -> str:
        return f"{self.lane}/{self.step}" if self.step else self.lane

    def to_junit(self) -> dict[str, str]:
        return {f"testgen.{name}": str(value) for name, value in self._asdict().items() if value not in ("", None)}

    @classmethod
    def from_junit(cls, properties: Mapping[str, str]) -> JobProperties:
        lane, step, shard, shards, manifest = (properties.get(f"testgen.{name}", "") for name in cls._fields)
        index, count = (int(number) if number.isdecimal() else None for number in (shard, shards))
        return cls(lane, step, index, count, manifest)


def record_properties(config: pytest.Config, properties: Mapping[str, str]) -> None:
    """pytest's `record_testsuite_property` is a fixture, and works neither under xdist nor in an empty shard."""
    for _, plugin in config.pluginmanager.list_name_plugin():
        if add := getattr(type(plugin), "add_global_property", None):
            for name, value in properties.items():
                add(plugin, name, value)
