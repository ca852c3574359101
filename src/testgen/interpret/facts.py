"""What an unknown value depends on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Marker:
    """A source of doubt that no lane can answer. Each layer has its own subclasses."""


@dataclass(frozen=True)
class Unstable(Marker):
    """A clock or a random source."""


@dataclass(frozen=True)
class AnyMachine(Marker):
    """A variable or a fact, in an evaluation that must hold for every machine."""


Term = tuple[Any, ...]
"""An operator and its operands. `terms` makes and reads them."""


@dataclass(frozen=True)
class Holds(Marker):
    """The branch is taken only if a term has this truth. It stands in doubts, and never in a value's facts."""

    term: Term
    truth: bool
    order: int = field(default=0, compare=False)
    """How many unknown conditions are around it."""


Facts = frozenset[str | Marker]
"""A string is a name that a lane's `facts` could answer."""

NO_FACTS: Facts = frozenset()


def facts(*sources: str | Marker) -> Facts:
    return frozenset(sources)


def names_in(found: Facts | None) -> list[str]:
    """Those that a lane could answer, sorted."""
    return sorted(fact for fact in found or () if isinstance(fact, str))
