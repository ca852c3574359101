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

    def __post_init__(self) -> None:
        for key, text in (("guard", self.guard), ("mark", self.mark)):
            if text:
                _check(key, text, f"@{text.strip().removeprefix('@')}\ndef test(): pass", "a decorator")
        for statement in self.imports:
            _check("imports", statement, statement if "import " in statement else "?", "an import statement")


def _check(key: str, text: str, source: str, what: str) -> None:
    try:
        compile(source, key, "exec")
    except (SyntaxError, ValueError):
        raise ValueError(f"{key}: {text!r} is not {what}") from None


@dataclass(frozen=True)
class LintSettings:
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_path_ignore: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    severity: Mapping[str, Literal["error", "warning"]] = field(default_factory=dict)
    baseline: str = ""
    strict: bool = False
    fix: FixSettings = field(default_factory=FixSettings)
