"""The `never-runs` table: which absences from CI are deliberate."""

from __future__ import annotations

from dataclasses import dataclass

from testgen.config.expressions import parse


@dataclass(frozen=True)
class NeverRunsSettings:
    devices: tuple[str, ...] = ()
    """Kinds of device that CI lacks, or has too few of."""
    paths: tuple[str, ...] = ()
    select: str = ""
    """A `-m` expression."""
    reasons: tuple[str, ...] = ()
    """Parts of the reasons that skips give."""

    def __post_init__(self) -> None:
        parse(self.select)
        if not all(entry.strip() for entry in (*self.devices, *self.paths, *self.reasons)):
            raise ValueError("has an empty entry")
