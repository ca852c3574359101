"""Packs a lane's leaves so that the shards are even once the set-up that each repeats is counted."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from testgen.plan.packing import Packing, best_possible
from testgen.plan.pieces import Piece, leaf, nest, total_micros
from testgen.plan.setups import Setup, SetupCost, repeated_micros, setups_of

_NOTICEABLE = 0.02
"""A set-up is counted if it takes this share of a shard. A smaller one is lost in the noise of timings."""
_ROUNDS = 3
"""Evening out the repeated set-ups can cause more of them, and so is done this often."""


class Packed(NamedTuple):
    shards: list[list[Piece]]
    """Each one's leaves, without the pinned ones."""
    loads: list[int]
    """With the set-up that each repeats."""


class Packer:
    """Packing knows only the timings, which hold each set-up once. This adds what a cut makes a shard repeat."""

    def __init__(self, pinned: list[list[Piece]], best: int, costs: Mapping[Setup, SetupCost]) -> None:
        self._pinned, self._best = pinned, best
        self._micros = {setup: cost.micros for setup, cost in costs.items()}
        self._costs = {setup: cost for setup, cost in costs.items() if cost.micros > best * _NOTICEABLE}

    def extended(self, settled: list[list[Piece]], waiting: list[Piece]) -> Packed:
        return self._measured(self._packing(settled, waiting).add_waiting())

    def balanced(self, settled: list[list[Piece]], waiting: list[Piece]) -> Packed:
        """The shortest of the plans that cut between a set-up's users, and that keep them whole where they fit."""
        plans = [self._measured(self._packing(settled, waiting).balance())]
        if not any(self._repeats(plans[0].shards)):
            return plans[0]
        whole = self._sharers_joined([*itertools.chain(*settled), *waiting], max(plans[0].loads))
        plans.append(self._measured(self._packing([[] for _ in settled], whole).balance()))
        for plan in list(plans):
            for _ in range(_ROUNDS):
                plan = self._measured(self._packing(plan.shards, []).balance())
                plans.append(plan)
        return min(plans, key=lambda plan: max(plan.loads))

    def _packing(self, settled: list[list[Piece]], waiting: list[Piece]) -> Packing:
        repeats = self._repeats(settled)
        fixed = [total_micros(pinned) + repeated for pinned, repeated in zip(self._pinned, repeats, strict=True)]
        best = self._best
        if any(repeats):
            best = best_possible((piece.micros for piece in itertools.chain(*settled, waiting)), fixed)
        return Packing(fixed, [nest(pieces, self._micros) for pieces in settled], nest(waiting, self._micros), best)

    def _repeats(self, shards: list[list[Piece]]) -> list[int]:
        both = (pinned + free if self._costs else [] for pinned, free in zip(self._pinned, shards, strict=True))
        return [repeated_micros([atom for piece in pieces for atom in piece.atoms], self._costs) for pieces in both]

    def _measured(self, shards: list[list[Piece]]) -> Packed:
        parts = zip(self._pinned, shards, self._repeats(shards), strict=True)
        return Packed(
            shards, [total_micros(pinned) + total_micros(free) + repeated for pinned, free, repeated in parts]
        )

    def _sharers_joined(self, pieces: list[Piece], limit: int) -> list[Piece]:
        """With one leaf for the users of each costly set-up, where that is shorter than the limit."""
        sharers: dict[Setup | None, list[Piece]] = {}
        for piece in pieces:
            setups = [setup for atom in piece.atoms for setup in setups_of(atom) if setup in self._costs]
            costliest = max(setups, key=lambda setup: (self._micros[setup], setup), default=None)
            sharers.setdefault(costliest, []).append(piece)
        found = []
        for setup, users in sharers.items():
            fits = setup is not None and total_micros(users) < limit
            found += [leaf([atom for piece in users for atom in piece.atoms])] if fits else users
        return found
