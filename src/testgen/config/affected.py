"""The `affected` table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class AffectedSettings:
    ignore: tuple[str, ...] = ()
    """Patterns of files whose changes affect no test."""
    map: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a pattern of files, the folders, files or node ids that a change to one affects."""
    always: tuple[str, ...] = ("always_run",)
    """Marks that make a test run whatever changed."""
