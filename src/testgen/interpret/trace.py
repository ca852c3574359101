"""What one evaluation of a module or a case came across."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from testgen.interpret.values import Facts, Raised, Value
from testgen.model import Evidence


class EarlyReturn(NamedTuple):
    function: Value
    evidence: Evidence
    doubt: Facts | None
    """None if it is sure to be taken."""
    checks: int
    calls: int


class Note(NamedTuple):
    """Left by a model, for the layer that supplied the model."""

    kind: str
    value: Value
    evidence: tuple[Evidence, ...]
    doubt: Facts | None


@dataclass(slots=True)
class Trace:
    possible: list[tuple[Raised, Facts]] = field(default_factory=list)
    """Exceptions that only some paths raise."""
    returns: list[EarlyReturn] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    cleanups: list[Callable[[], Value]] = field(default_factory=list)
    """What a test has asked to be called after it."""
    wanted: tuple[Value, ...] = ()
    """The test's own functions, which are always evaluated."""
    entered: set[Value] = field(default_factory=set)
    """The functions that were called."""
    setting_up: bool = False
    """Hooks and fixtures are under evaluation, and not yet the test."""
    ambient: bool = False
    """What is under evaluation is an autouse fixture from another file."""
    checks: int = 0
    """How many assertions were made."""
    product_steps: int = 0
    writes: int = 0
    """How many attributes and globals were set."""
    calls: int = 0
    """How many calls were not followed."""
    probed: list[tuple[Value, int]] = field(default_factory=list)
    """The frames, with their lines, when the world was last asked about its devices."""
