"""A file's work as a tree of classes, tests and cases, and the ways to cut it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from testgen.plan.setups import Setup, setups_of
from testgen.plan.workload import Atom
from testgen.runtime.ids import file_of, without_parameters

_by_size = attrgetter("micros")


class Piece(NamedTuple):
    """A leaf has `atoms`, which must stay together. Any other piece has `parts`, longest first."""

    micros: int
    cases: int
    longest: int
    """Its longest leaf."""
    path: str
    atoms: tuple[Atom, ...] = ()
    parts: tuple[Piece, ...] = ()
    setup: int = 0
    """What its parts share, and so what each side of a cut would have to set up."""


class Cut(NamedTuple):
    taken: Piece
    rest: Piece
    depth: int
    """How many levels it divides: a file, a class in it, a test in that."""
    setup: int


def leaf(atoms: Sequence[Atom]) -> Piece:
    micros = sum(atom.micros for atom in atoms)
    return Piece(micros, sum(atom.cases for atom in atoms), micros, file_of(atoms[0].id), tuple(atoms))


def total_micros(pieces: Iterable[Piece]) -> int:
    return sum(piece.micros for piece in pieces)


def leaves(piece: Piece, least: int = 0) -> Iterator[Piece]:
    if piece.atoms and piece.micros >= least:
        yield piece
    for part in piece.parts:
        if part.longest >= least:
            yield from (part,) if part.atoms else leaves(part, least)


def nest(found: Iterable[Piece], costs: Mapping[Setup, int]) -> list[Piece]:
    """One piece for each file that these leaves are in."""
    tests: dict[str, list[Piece]] = {}
    for piece in found:
        first = piece.atoms[0]
        tests.setdefault(first.test.id if first.test else first.id, []).append(piece)
    branches = []
    for test_id, cases in tests.items():
        setups = frozenset(setup for atom in cases[0].atoms for setup in setups_of(atom) if setup in costs)
        piece = _joined(cases, sum(costs[setup] for setup in setups))
        branches.append(_Branch(without_parameters(test_id).split("::"), piece, setups))
    return [branch.piece for branch in _level(branches, 0, costs)]


def cut(piece: Piece, least: int, aim: int, most: int) -> Cut | None:
    """Take about `aim` and no more than `most`, longest parts first. Divide a part only to reach `least`."""
    if most <= 0:
        return None
    taken: list[Piece] = []
    rest: list[Piece] = []
    total, depth, setup = 0, 1, piece.setup
    for position, part in enumerate(piece.parts):
        if total >= aim:
            rest += piece.parts[position:]
            break
        if total + part.micros <= most:
            taken.append(part)
            total += part.micros
        else:
            rest.append(part)
    if total < least or not taken:
        room = most - total
        divisible = sorted((part for part in rest if part.parts), key=lambda p: (p.setup, p.longest > room, p.micros))
        for part in divisible[:3]:
            if inner := cut(part, least - total, aim - total, room):
                taken.append(inner.taken)
                rest = [inner.rest if other is part else other for other in rest]
                depth, setup = inner.depth + 1, max(setup, inner.setup)
                break
    return Cut(_joined(taken, piece.setup), _joined(rest, piece.setup), depth, setup) if taken and rest else None


class _Branch(NamedTuple):
    names: list[str]
    piece: Piece
    setups: frozenset[Setup]


def _level(branches: list[_Branch], depth: int, costs: Mapping[Setup, int]) -> list[_Branch]:
    """Join the branches that have the same name at this depth."""
    named: dict[tuple[str, ...], list[_Branch]] = {}
    for branch in branches:
        named.setdefault(tuple(branch.names[depth : depth + 1]), []).append(branch)
    return [
        _merged(_clustered(_level(same, depth + 1, costs) if name else same, costs), costs) if same[1:] else same[0]
        for name, same in named.items()
    ]


def _clustered(branches: list[_Branch], costs: Mapping[Setup, int]) -> list[_Branch]:
    """Join the siblings that share their costliest fixture, so that a cut falls between such sets first."""
    common = frozenset.intersection(*(branch.setups for branch in branches))
    clusters: dict[Setup | int, list[_Branch]] = {}
    for position, branch in enumerate(branches):
        own = branch.setups - common
        clusters.setdefault(max(own, key=lambda setup: (costs[setup], setup)) if own else position, []).append(branch)
    return [_merged(cluster, costs) for cluster in clusters.values()]


def _merged(branches: list[_Branch], costs: Mapping[Setup, int]) -> _Branch:
    if len(branches) == 1:
        return branches[0]
    setups = [branch.setups for branch in branches]
    shared = sum(costs[setup] for setup in frozenset.intersection(*setups))
    return _Branch(branches[0].names, _joined([b.piece for b in branches], shared), frozenset.union(*setups))


def _joined(parts: list[Piece], setup: int) -> Piece:
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=_by_size, reverse=True)
    micros, cases = sum(map(_by_size, parts)), sum(map(attrgetter("cases"), parts))
    return Piece(micros, cases, max(map(attrgetter("longest"), parts)), parts[0].path, (), tuple(parts), setup)
