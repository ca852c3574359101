"""The `affected` table."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class AffectedSettings:
    pass
