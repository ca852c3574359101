"""What one evaluation of a module or a case came across."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from testgen.interpret.facts import Facts, Term
from testgen.model import Evidence


class Event:
    """Something worth noting. Each layer defines the events that its models leave."""

    __slots__ = ()
    reaches_importer: ClassVar[bool] = False
    """Whether a module that imports the one in which it happened takes the note over."""


E = TypeVar("E", bound=Event, covariant=True)
State = TypeVar("State")


@dataclass(slots=True)
class Note(Generic[E]):
    event: E
    evidence: tuple[Evidence, ...]
    doubt: Facts | None
    """The unknown conditions on which it happens, or None if it surely does."""


@dataclass(slots=True)
class Trace:
    notes: dict[type[Event], list[Note[Any]]] = field(default_factory=dict)
    entered: set[object] = field(default_factory=set)
    """The functions that were called."""
    taken: set[tuple[Any, str]] = field(default_factory=set)
    """Each name that it took from a module, after that module."""
    checks: int = 0
    """How many assertions were made."""
    calls: int = 0
    """How many calls were not followed."""
    blind_calls: int = 0
    """How many of those are of code that nothing describes, and so may have raised anything."""
    steps_in_calls: int = 0
    """Those taken by calls that had a budget of their own, since the current top-level statement began."""
    answers: dict[Term, bool] = field(default_factory=dict)
    """What the evaluation is told of the inputs that it leaves open."""
    states: dict[type, Any] = field(default_factory=dict)

    def add(self, note: Note[Event]) -> None:
        self.notes.setdefault(type(note.event), []).append(note)

    def become(self, other: Trace) -> None:
        """Take over all but its answers. Neither sees what is added to the other later."""
        self.notes = {kind: list(notes) for kind, notes in other.notes.items()}
        self.entered, self.taken = set(other.entered), set(other.taken)
        self.checks, self.calls, self.blind_calls = other.checks, other.calls, other.blind_calls
        self.steps_in_calls = other.steps_in_calls
        self.states = {kind: _copied(state) for kind, state in other.states.items()}

    def notes_of(self, kind: type[E]) -> list[Note[E]]:
        """In the order in which they were made."""
        return self.notes.get(kind, [])

    def state(self, kind: type[State]) -> State:
        """What a layer above keeps during this evaluation. It is made on first use."""
        found: State | None = self.states.get(kind)
        if found is None:
            found = self.states[kind] = kind()
        return found


def _copied(state: State) -> State:
    copy = object.__new__(type(state))
    vars(copy).update(
        {name: each.copy() if type(each) in (list, set, dict) else each for name, each in vars(state).items()}
    )
    return copy
