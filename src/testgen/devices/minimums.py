"""The fewest devices, and the oldest, on which a case gets through. Guards are not read: machines are tried."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from testgen.devices.preparation import CaseKey
from testgen.model import Evidence

Refusals = dict[CaseKey, tuple[Evidence, ...]]
"""The cases that do not get through on some machine, each with the guard that stops it, if one does."""


class Scale(NamedTuple):
    values: Sequence[str]
    """In rising order."""
    usual: frozenset[str]
    """These are tried first, from below, so that a guard for exactly one of them is understood too."""


class Minimum(NamedTuple):
    value: str
    evidence: tuple[Evidence, ...]
    """Why the value below will not do."""


COUNTS = Scale([str(count) for count in range(1, 17)], frozenset({"1", "2", "4", "8", "16"}))
CAPABILITIES = Scale(
    "3.0 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0 10.0 10.3 11.0 12.0 12.1".split(),  # noqa: SIM905
    frozenset({"3.0", "7.0", "8.0", "8.9", "9.0", "10.0", "12.0", "12.1"}),
)


def search(
    scale: Scale, keys: set[CaseKey], refused: Callable[[str, set[CaseKey]], Refusals]
) -> dict[CaseKey, Minimum]:
    """Climb the usual values until a case gets through, then bisect. One that never does is left out."""
    found: dict[CaseKey, Minimum] = {}
    reasons: Refusals = defaultdict(tuple)

    def split(position: int, keys: set[CaseKey]) -> tuple[set[CaseKey], set[CaseKey]]:
        refusals = refused(scale.values[position], keys) if keys else {}
        reasons.update(refusals)
        return keys - refusals.keys(), set(refusals)

    def bisect(too_low: int, enough: int, keys: set[CaseKey]) -> None:
        waiting = [(too_low, enough, keys)]
        while waiting:
            too_low, enough, keys = waiting.pop()
            if enough - too_low == 1:
                found.update((key, Minimum(scale.values[enough], reasons[key])) for key in keys)
            elif keys:
                middle = (too_low + enough) // 2
                through, stopped = split(middle, keys)
                waiting += [(middle, enough, stopped), (too_low, middle, through)]

    below = -1
    for position, value in enumerate(scale.values):
        if value in scale.usual:
            through, keys = split(position, keys)
            bisect(below, position, through)
            below = position
    return found
