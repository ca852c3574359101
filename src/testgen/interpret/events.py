"""The events that evaluating Python itself leaves in a trace."""

from __future__ import annotations

from dataclasses import dataclass

from testgen.interpret.classes import Class
from testgen.interpret.core import Scope, Thing, Value
from testgen.interpret.functions import Function
from testgen.interpret.trace import Event


@dataclass(slots=True)
class ReturnsEarly(Event):
    """A function gives None before its last statement."""

    function: Thing
    checks: int
    """`Trace.checks` at that moment."""
    calls: int


@dataclass(slots=True)
class Defined(Event):
    """A `def` or `class` statement ran while support code was imported."""

    scope: Scope
    name: str
    made: Function | Class
    """The function or class, before its decorators."""
    decorated: Value
    previous: Value
    """What the name was bound to before, or None."""


@dataclass(slots=True)
class FileRead(Event):
    path: str


class Breakpoint(Event):
    """The debugger starts."""


class KeepsStateOffHeap(Event):
    """A model has made an object that can change, and whose changes no layer of the heap undoes."""
