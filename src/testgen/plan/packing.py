"""Packs pieces into shards of equal length, with few cuts.

The longest piece goes to the lightest shard. A shard that overflows sheds whatever is cheapest to cut, and that joins
the queue. What it sheds is always shorter than what it took, so the queue empties.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from testgen.plan.pieces import Cut, Piece, cut, leaves

_FULL = 1.01
"""A shard sheds when it is longer than this, over the best possible."""
TOLERATED = 1.018
_LEVEL = 0.995
"""It does not shed to below this, over the mean, unless small pieces are waiting to fill the hole."""
_FAR_OVER = 1.1
_SHEDS_PER_SHARD = 40
_SWAPPED_LEAVES = 60


def best_possible(sizes: Iterable[int], fixed: Sequence[int]) -> int:
    """A length that the longest shard must reach, given its leaves and each shard's pinned work."""
    sums = [0, *itertools.accumulate(sorted(sizes, reverse=True))]
    count = len(fixed)
    # Of the k * count + 1 longest leaves, some shard has k + 1.
    crowded = (sums[end] - sums[end - k - 1] for k, end in enumerate(range(1, len(sums), count)))
    return max(-(-(sums[-1] + sum(fixed)) // count), *fixed, *crowded, 1)


class _Shed(NamedTuple):
    cost: float
    position: int
    gone: Piece
    kept: Piece | None


class Packing:
    def __init__(self, fixed: Sequence[int], settled: Sequence[Sequence[Piece]], waiting: Sequence[Piece], best: int):
        """`fixed` is each shard's pinned work, and `settled` what an earlier plan gave it."""
        self._fixed, self._best = fixed, best
        self._pieces = [list(pieces) for pieces in settled]
        self.loads = [own + sum(piece.micros for piece in pieces) for own, pieces in zip(fixed, settled, strict=True)]
        self._mean = (sum(self.loads) + sum(piece.micros for piece in waiting)) // len(fixed)
        self._full = int(best * _FULL)
        self._settled_cases = sum(piece.cases for pieces in settled for piece in pieces)
        self._sheds_left = _SHEDS_PER_SHARD * len(fixed)
        self._homes: dict[str, set[int]] = {}
        """The shards that have, or had, part of each file."""
        for shard, pieces in enumerate(settled):
            for piece in pieces:
                self._homes.setdefault(piece.path, set()).add(shard)
        self._order = itertools.count()
        self._queue = sorted((-piece.micros, next(self._order), piece) for piece in waiting)

    def add_waiting(self) -> list[list[Piece]]:
        """Place the waiting pieces whole, and move nothing. The result is each shard's leaves."""
        while self._queue:
            self._place(heapq.heappop(self._queue)[2], int(self._best * TOLERATED))
        return self._leaves()

    def balance(self) -> list[list[Piece]]:
        for shard, load in enumerate(self.loads):
            self._relieve(shard, load + 1)
        while self._queue:
            piece = heapq.heappop(self._queue)[2]
            self._relieve(self._place(piece, self._full), piece.micros)
        shards = self._leaves()
        for _ in range(_SHEDS_PER_SHARD * len(shards)):
            if max(self.loads) <= self._best * TOLERATED or not self._swap(shards):
                break
        return shards

    def _leaves(self) -> list[list[Piece]]:
        return [[found for piece in pieces for found in leaves(piece)] for pieces in self._pieces]

    def _place(self, piece: Piece, full: int) -> int:
        loads, homes = self.loads, self._homes.setdefault(piece.path, set())
        roomy = [shard for shard in sorted(homes) if loads[shard] + piece.micros <= full]
        shard = min(roomy, key=loads.__getitem__) if roomy else loads.index(min(loads))
        # What is better not cut goes where other pieces can give way to it.
        size = piece.micros if piece.setup and piece.micros <= full else piece.longest
        if loads[shard] + size > full and size > self._best // 50:
            by_load = sorted(range(len(loads)), key=loads.__getitem__)
            shard = next((other for other in by_load if self._rigid(other, size) + size <= full), shard)
        self._pieces[shard].append(piece)
        loads[shard] += piece.micros
        homes.add(shard)
        return shard

    def _rigid(self, shard: int, size: int) -> int:
        """What a shard cannot, or should not, shed in favour of something of this size."""
        whole = ([piece] if piece.setup else leaves(piece, size) for piece in self._pieces[shard])
        return self._fixed[shard] + sum(piece.micros for pieces in whole for piece in pieces if piece.micros >= size)

    def _relieve(self, shard: int, below: int) -> None:
        """Shed pieces that are shorter than `below` until the shard is not too full."""
        while self.loads[shard] > self._full and self._sheds_left:
            sheds = sorted(self._sheds(shard, below), key=lambda shed: shed.cost)
            if not sheds:
                return
            self._sheds_left -= 1
            pieces: list[Piece | None] = list(self._pieces[shard])
            for shed in sheds:
                # Weighing every piece again after each shed would take minutes where most of a shard must go.
                far_over = self.loads[shard] - shed.gone.micros > self._best * _FAR_OVER
                if shed is sheds[0] or (far_over and not shed.kept and pieces[shed.position] is shed.gone):
                    pieces[shed.position] = shed.kept
                    self.loads[shard] -= shed.gone.micros
                    heapq.heappush(self._queue, (-shed.gone.micros, next(self._order), shed.gone))
            self._pieces[shard] = [piece for piece in pieces if piece]

    def _sheds(self, shard: int, below: int) -> Iterator[_Shed]:
        load = self.loads[shard]
        filling = sum(piece.micros for *_, piece in self._queue if piece.micros <= self._mean // 4) // len(self.loads)
        least = load - self._full
        most = min(load - int(self._mean * _LEVEL) + filling, below - 1)
        for position, piece in enumerate(self._pieces[shard]):
            size = piece.micros
            if size < below:
                yield _Shed(self._cost(piece, 0, least, most), position, piece, None)
            if not piece.parts:
                continue
            # The long parts either stay, which leaves the rest easy to place, or go, which moves few cases.
            if (made := cut(piece, size - most, size - least, size - least)) and made.rest.micros < below:
                yield _Shed(self._cost(made.rest, self._harm(made), least, most), position, made.rest, made.taken)
            if (size > 2 * least or size >= below) and (made := cut(piece, least, least, most)):
                yield _Shed(self._cost(made.taken, self._harm(made), least, most), position, made.taken, made.rest)

    def _harm(self, made: Cut) -> float:
        """A cut costs one more import of a file. Setting up 1% of a shard again counts as much."""
        return 1 + (made.depth - 1) / 2 + bool(made.setup) + 100 * made.setup / self._best

    def _cost(self, gone: Piece, harm: float, least: int, most: int) -> float:
        """In cuts, for each overflow relieved. A long leaf is hard to place, and a hole takes a cut to fill."""
        moved = 2000 * gone.cases / self._settled_cases if self._settled_cases else 0
        hole = 2 + 10 * (gone.micros - most) / self._best if gone.micros > most else 0
        return (0.1 + harm + moved + hole + gone.longest / self._best) * max(least / gone.micros, 1)

    def _swap(self, shards: list[list[Piece]]) -> bool:
        """Shorten the longest shard by trading a leaf for a shorter one, where leaves are too long for shedding."""
        loads = self.loads
        top = loads.index(max(loads))
        tops = heapq.nlargest(_SWAPPED_LEAVES, shards[top], key=lambda piece: piece.micros)
        for other in sorted(range(len(loads)), key=loads.__getitem__):
            gap = loads[top] - loads[other]
            others = [None, *heapq.nlargest(_SWAPPED_LEAVES, shards[other], key=lambda piece: piece.micros)]
            trades = ((give.micros - (take.micros if take else 0), give, take) for give in tops for take in others)
            change, give, take = min(trades, key=lambda trade: abs(gap - 2 * trade[0]), default=(0, None, None))
            if give and min(change, gap - change) > self._best // 500:
                for piece, source, target in ((give, top, other), (take, other, top)):
                    if piece:
                        shards[source] = [kept for kept in shards[source] if kept is not piece]
                        shards[target].append(piece)
                loads[top] -= change
                loads[other] += change
                return True
        return False
