"""What an unknown value depends on."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Marker:
    """A source of doubt that no lane can answer. Each layer has its own subclasses."""


@dataclass(frozen=True)
class Unstable(Marker):
    """A clock or a random source."""


@dataclass(frozen=True)
class AnyMachine(Marker):
    """A variable or a fact, in an evaluation that must hold for every machine."""


Facts = frozenset[str | Marker]
"""A string is a name that a lane's `facts` could answer."""

NO_FACTS: Facts = frozenset()


def facts(*sources: str | Marker) -> Facts:
    return frozenset(sources)


def names_in(found: Facts | None) -> list[str]:
    """Those that a lane could answer, sorted."""
    return sorted(fact for fact in found or () if isinstance(fact, str))
