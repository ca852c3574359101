"""What evaluation raises, notes and keeps about devices."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from testgen.devices.vocabulary import GPU_WORD
from testgen.interpret.branching import MayRaise
from testgen.interpret.core import Expectation, Frame, Raised, Value
from testgen.interpret.facts import Facts, Marker
from testgen.interpret.trace import Event, Trace
from testgen.interpret.values import UNKNOWN
from testgen.model import Device, Evidence

Line = tuple[str, int]
_NARROW_ERRORS = (
    "KeyError", "IndexError", "ImportError", "ModuleNotFoundError", "StopIteration", "KeyboardInterrupt", "TypeError",
    "ValueError", "NameError", "OSError", "FileNotFoundError", "SkipTest", "OutOfMemoryError", "skip.Exception",
)  # fmt: skip
_ABOUT_ABSENCE = re.compile(r"device|driver|compiled|enabled|available|backend|found|support", re.IGNORECASE)
"""Words of the messages that frameworks give for a missing GPU."""


class Place(NamedTuple):
    """A GPU that a value names: its kinds, how many there must be for its index to exist, and how it was spelled."""

    kinds: str
    least: int
    label: str
    origin: Evidence | None = None
    capability: str | None = None
    """The least compute capability that will do."""


class DeviceMissing(Raised):
    """Frameworks raise many types for this, so any handler catches it unless it is plainly about something else."""

    precedence = 2

    def __init__(self, device: Device, evidence: tuple[Evidence, ...], incidental: bool = False) -> None:
        super().__init__((), UNKNOWN, evidence[-1].message, evidence)
        self.device = device
        self.incidental = incidental
        """It only goes where other data already is, so it cannot be the first use."""
        self.blind_calls = 0
        """`Trace.blind_calls` when it was raised."""

    def matches(self, name: str) -> bool:
        return not name.endswith(_NARROW_ERRORS)

    def satisfies(self, expectation: Expectation) -> bool:
        if self.blind_calls > expectation.blind_calls:
            return True  # a call that was not followed may have raised the expected error first
        if not any(map(self.matches, expectation.classes)):
            return False
        pattern = expectation.pattern
        if type(pattern) is not str or not re.search("[a-z]{3}", pattern, re.IGNORECASE):
            return True
        return GPU_WORD.search(pattern) is not None or _ABOUT_ABSENCE.search(pattern) is not None


class ShownRisky(Exception):
    """Ends the evaluation for a summary, since nothing that follows could change the verdict."""


@dataclass(frozen=True)
class BuildSupport(Marker):
    """What a library was built with."""


@dataclass(frozen=True)
class Placement(Marker):
    """Which device an unknown object is on."""


@dataclass(frozen=True)
class DataPlacement(Marker):
    """The same, for an object that is known to be data. It is on a GPU only if something has used one."""


@dataclass(frozen=True)
class Omitted(Marker):
    """What the quiet end of a function would have given or changed, had it been evaluated."""

    path: str
    function: str


@dataclass(slots=True)
class Use(Event):
    """A GPU that the world has is used."""

    device: Device
    housekeeping: bool = False
    is_shown: bool = True
    """False if product code makes it on an unknown condition, which the test's data may well rule out."""


class UseAtImport(Event):
    """A GPU that the world lacks is used while a module is imported."""

    reaches_importer = True


class SharedAtImport(Event):
    """While a module is imported, a GPU is named where product code can find it."""

    reaches_importer = True


@dataclass(slots=True)
class Suspicion(Event):
    """A GPU may be used here."""

    facts: Facts


@dataclass(slots=True)
class Depends(Event):
    """What is used here depends on these facts."""

    facts: Facts
    numbers_only: bool = False
    """It does so only if the value is a number, and so an index."""


@dataclass(slots=True)
class Adapts(Event):
    """Code that was not followed may use a GPU where there is one, or the case goes through the machine's targets."""

    over_targets: bool = False


@dataclass(slots=True)
class Failed(Event):
    """An assertion is false, or a call into product code raises. The evaluator may be mistaken about either."""

    is_assertion: bool
    after_refusal: bool = False
    """That very statement asked for a device, and was told that there is none."""


@dataclass
class DeviceState:
    """What one evaluation has learned so far."""

    thorough: bool = False
    """Safe calls and long loops are followed too, because the case is in doubt without their values."""
    used: dict[str, int] = field(default_factory=dict)
    """How many devices of each kind it has surely used."""
    handed: Sequence[Place] = ()
    """The GPUs that the case's own parameters name. Once one may have been used, it counts as used."""
    knows_machine: bool = False
    """Its data may differ from what it would be with other devices."""
    asks_vaguely: bool = False
    """It asked for devices of an unknown kind. A caller that names one would learn about the machine."""
    checks_before: int = 0
    """What `checks_in` gave when that became so."""
    assertions: int = 0
    reads_index: bool = False
    """Code has looked at the index of a GPU's handle, and not only used that GPU."""
    may_be_cut: bool = False
    is_cut: bool = False
    """The quiet tail of the test, or of a helper, was left out."""
    raises_so_far: list[int] = field(default_factory=list)
    """After each statement of the test's own function, how many possible exceptions had been noted."""
    statements_wanted: int | None = None
    """The evaluation ends after so many of them."""
    may_omit: bool = False
    """A tail may be left out though more code follows, which then finds `Omitted` values."""
    kept_whole: frozenset[Omitted] = frozenset()
    """The tails that may not."""
    lent: dict[Omitted, tuple[Value, ...]] = field(default_factory=dict)
    """Those that were, with the objects that each could reach."""
    escaped: bool = False
    """A GPU's name has been handed over, so an unknown value may now be that name."""
    shared: bool = False
    """A GPU's name is in a global or a variable, where any product code can find it."""
    refused_at: tuple[Frame, int] | None = None
    """The last statement to be told that there is no such device."""
    passed: set[Line] = field(default_factory=set)
    """The assertions that were made, and did not fail."""
    objects: list[Value] = field(default_factory=list)
    """The instances that were made of classes with risky methods."""
    left_factories: dict[str | Omitted, str] = field(default_factory=dict)
    """The calls that were left alone, with their locations, in packages that are past the limit on factories."""
    tried: set[object] = field(default_factory=set)
    """The code that was evaluated in case something unfollowed calls it."""
    summarised: Sequence[Value] = ()
    """The function that is being summarised, under each of its decorators."""
    subject: Value = None
    """The `self` of the method that is being summarised."""

    def has_used(self, places: Iterable[Place]) -> bool:
        """Whether a GPU is surely used, and each of these is among those that are."""
        used = self.used
        return bool(used) and all(
            any(used.get(kind, 0) >= place.least for kind in (*place.kinds.split("|"), "gpu"))
            or (place.kinds == "gpu" and max(used.values()) >= place.least)
            for place in places
        )


def checks_in(trace: Trace) -> int:
    """How many assertions and possible errors an evaluation has come to so far."""
    return trace.state(DeviceState).assertions + len(trace.notes_of(MayRaise)) + len(trace.notes_of(Failed))
