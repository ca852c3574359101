"""The `lint` table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class FixSettings:
    """The decorators that `--fix` adds, in place of those that it would learn."""

    guard: str = ""
    mark: str = ""
    imports: tuple[str, ...] = ()


@dataclass(frozen=True)
class LintSettings:
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_path_ignore: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    severity: Mapping[str, Literal["error", "warning"]] = field(default_factory=dict)
    baseline: str = ""
    strict: bool = False
    fix: FixSettings = field(default_factory=FixSettings)
