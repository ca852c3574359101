"""Gives a lane's atoms their shards, starting from the previous plan."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from testgen.errors import UserError
from testgen.plan.packer import Packer
from testgen.plan.packing import TOLERATED, best_possible
from testgen.plan.pieces import Piece, leaf, total_micros
from testgen.plan.setups import setup_costs
from testgen.plan.units import fewest_units
from testgen.plan.workload import MICROS, Atom, divided
from testgen.runtime.assignment import Assignment
from testgen.runtime.groups import Member, find_groups
from testgen.runtime.ids import enclosing_ids, file_of, without_parameters
from testgen.runtime.manifest import LanePlan

_WORTH_MOVING = 1.10
"""After a small edit, 1% of the cases or more move only to mend a balance worse than this."""
_DEFEATED = 1.2
"""A group is named if it takes this many even shares."""


class Placement(NamedTuple):
    units: dict[str, int]
    groups: dict[str, int]
    seconds: list[float]
    obstacle: str = ""
    """The group that keeps the plan from being even, if one does."""


def place(atoms: Sequence[Atom], rules: Assignment, previous: LanePlan | None = None) -> Placement:
    """`rules` has the count of shards, the pins and the configured groups."""
    count = rules.shards
    share = sum(atom.micros for atom in atoms) // count
    atoms = _fine_enough(atoms, rules, share, previous.assignment.units if previous else ())
    found, names = _leaves(atoms, rules)
    pinned, free = _set_aside(found, rules, any(atom.slow is not None for atom in atoms))
    fixed = [total_micros(pieces) for pieces in pinned]
    best = best_possible((piece.micros for piece in free), fixed)
    packer = Packer(pinned, best, setup_costs(atoms))
    settled, waiting = _by_previous_shard(free, previous, count)
    if previous is None or not any(settled):
        plan = packer.balanced(settled, waiting)
    else:
        plan = packer.extended(settled, waiting)
        longest = max(plan.loads)
        if longest > best * TOLERATED and not _is_unchanged(previous, rules, names, plan.loads):
            mended = packer.balanced(settled, waiting)
            bearable = longest <= best * _WORTH_MOVING and _is_small_edit(atoms, plan.loads, previous)
            if max(mended.loads) < longest and not (bearable and _moves_many(settled, mended.shards)):
                plan = mended

    placed = {atom.id: n for n in range(count) for piece in (*pinned[n], *plan.shards[n]) for atom in piece.atoms}
    groups = {name: placed[atom_id] for name, atom_id in sorted(names.items())}
    return Placement(fewest_units(placed), groups, _rounded(plan.loads), _obstacle(found, names, share))


def _obstacle(found: Sequence[Piece], names: Mapping[str, str], share: int) -> str:
    longest = max(found, key=lambda piece: piece.micros, default=None)
    if longest is None or len(longest.atoms) < 2 or longest.micros <= share * _DEFEATED:
        return ""
    ids = {atom.id for atom in longest.atoms}
    name = " and ".join(name for name, member in sorted(names.items()) if member in ids)
    seconds = longest.micros / MICROS
    return f"{name or f'the group of {longest.atoms[0].id}'} keeps {longest.cases} cases ({seconds:.1f} s) in one shard"


def place_by_md5(atoms: Sequence[Atom], rules: Assignment) -> Placement:
    loads = [0] * rules.shards
    for atom in divided(atoms, 0):
        loads[rules.shard_of(atom.id)] += atom.micros
    return Placement({}, {}, _rounded(loads))


def shards_for(atoms: Sequence[Atom], rules: Assignment, seconds: float) -> int:
    """How many shards keep each within this time, or within the longest leaf where that is longer."""
    limit = max(round(seconds * MICROS), 1)
    sizes = [piece.micros for piece in _leaves(_fine_enough(atoms, rules, limit), rules)[0]]
    count = max(math.ceil(sum(min(size, limit) for size in sizes) / limit), 1)
    short = [size for size in sizes if size <= limit]
    while short and best_possible(short, [0] * max(count - (len(sizes) - len(short)), 1)) > limit:
        count += 1 + count // 50
    return count


def _fine_enough(atoms: Sequence[Atom], rules: Assignment, shard_micros: int, units: Iterable[str] = ()) -> list[Atom]:
    """No balance needs a test cut that is a five-hundredth of a shard."""
    return divided(atoms, shard_micros // 500, itertools.chain(units, rules.pins, *rules.keep_together))


def _leaves(atoms: Sequence[Atom], rules: Assignment) -> tuple[list[Piece], dict[str, str]]:
    """A leaf for each group and each other atom, and a member of each group that has a name."""
    grouping = rules.pins or rules.keep_together or any(atom.marks or atom.needs_its_file for atom in atoms)
    groups = (
        find_groups([Member(atom.id, atom.marks, atom.needs_its_file) for atom in atoms], rules) if grouping else []
    )
    grouped = {position for group in groups for position in group.members}
    found = [leaf([atoms[position] for position in group.members]) for group in groups]
    found += [
        Piece(atom.micros, atom.cases, atom.micros, file_of(atom.id), (atom,))
        for position, atom in enumerate(atoms)
        if position not in grouped
    ]
    return found, {name: atoms[group.members[0]].id for group in groups for name in group.names}


def _set_aside(found: list[Piece], rules: Assignment, any_slow: bool) -> tuple[list[list[Piece]], list[Piece]]:
    """Each shard's pinned leaves and its turn of the slow ones, whose time is only a guess; and the other leaves."""
    pinned: list[list[Piece]] = [[] for _ in range(rules.shards)]
    free, slow = [], []
    for piece in found:
        if rules.pins and (shard := _pin(piece, rules)) is not None:
            pinned[shard].append(piece)
        elif any_slow and (places := [atom.slow for atom in piece.atoms if atom.slow is not None]):
            slow.append((min(places), piece))
        else:
            free.append(piece)
    for turn, (_, piece) in enumerate(sorted(slow, key=lambda entry: entry[0])):
        pinned[turn % rules.shards].append(piece)
    return pinned, free


def _pin(piece: Piece, rules: Assignment) -> int | None:
    pins = {shard: atom.id for atom in piece.atoms if (shard := rules.pin_of(atom.id)) is not None}
    if len(pins) > 1:
        tests = " and ".join(f"{node_id} (shard {shard})" for shard, node_id in pins.items())
        raise UserError(f"{tests} are in one group, but are pinned to different shards")
    return next(iter(pins), None)


def _by_previous_shard(
    free: list[Piece], previous: LanePlan | None, count: int
) -> tuple[list[list[Piece]], list[Piece]]:
    settled: list[list[Piece]] = [[] for _ in range(count)]
    if previous is None:
        return settled, free
    units, known = previous.assignment.units, _listed_tests(previous)
    waiting: list[Piece] = []
    for piece in free:
        old = (atom.id for atom in piece.atoms if atom.test is None or without_parameters(atom.id) in known)
        shard = next((units[unit] for node_id in old for unit in enclosing_ids(node_id) if unit in units), count)
        (settled[shard] if shard < count else waiting).append(piece)
    return settled, waiting


def _listed_tests(plan: LanePlan) -> set[str]:
    return set(map(without_parameters, (*plan.tests, *plan.skipped)))


def _is_unchanged(previous: LanePlan, rules: Assignment, groups: Iterable[str], loads: list[int]) -> bool:
    """If so, an imbalance is one that the previous plan chose to bear."""
    old = previous.assignment
    same_rules = (old.pins, old.keep_together, set(old.groups)) == (rules.pins, rules.keep_together, set(groups))
    return same_rules and _rounded(loads) == list(previous.seconds)


def _is_small_edit(atoms: Sequence[Atom], loads: list[int], previous: LanePlan) -> bool:
    """Whether few tests came or went, or only one shard changed at all."""
    if len(loads) != len(previous.seconds):
        return False
    tests = {without_parameters(atom.test.id) for atom in atoms if atom.test}
    changed = sum(now != before for now, before in zip(_rounded(loads), previous.seconds, strict=True))
    return changed == 1 or 0 < len(tests ^ _listed_tests(previous)) <= max(len(tests) // 100, 2)


def _moves_many(before: list[list[Piece]], after: list[list[Piece]]) -> bool:
    total = stayed = 0
    for old, new in zip(before, after, strict=True):
        kept = {atom.id for piece in new for atom in piece.atoms}
        total += sum(piece.cases for piece in old)
        stayed += sum(piece.cases for piece in old if piece.atoms[0].id in kept)
    return 100 * (total - stayed) >= total


def _rounded(loads: Iterable[int]) -> list[float]:
    return [round(load / MICROS, 2) for load in loads]
