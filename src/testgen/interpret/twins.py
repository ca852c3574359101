"""Tells when two worlds differ only in what no evaluated code has come to see.

A package often reads its variables once, as a module of settings is imported. Two lanes that spell one setting in two
ways, or that differ in one which no test reads, then lead to the same results.
"""

from __future__ import annotations

from collections.abc import Set
from functools import partial
from typing import Any

from testgen.interpret.classes import EVERY_NAME
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Machine, Module
from testgen.interpret.functions import Function
from testgen.interpret.modules import load
from testgen.interpret.values import MISSING, same
from testgen.interpret.world import answer, asks_about_devices, is_about_devices
from testgen.model import World
from testgen.project.files import Question, Reads

_DEEPEST = 50
"""Data that nests deeper most likely holds itself."""


class Twins:
    """Each file asks about the same few modules and worlds, so what was found of those is kept."""

    def __init__(self, m: Machine) -> None:
        self.m = m
        self._differences: dict[tuple[World, World], dict[Question, bool]] = {}
        self._origins: dict[tuple[Module, World], bool] = {}
        self._comparisons: dict[tuple[Module, World, frozenset[str]], tuple[bool, Reads]] = {}

    def holds(self, reads: Reads, done: World, other: World) -> bool:
        """Whether what was found in the world that is `done`, with these reads, also holds in the other."""
        if done.devices != other.devices:
            return False
        differs = self._differences.setdefault((done, other), {})
        for each in reads.facts.keys() - differs.keys():
            differs[each] = not is_about_devices(each) and answer(done, each) != answer(other, each)
        differing = {each for each in reads.facts if differs[each]}
        if not differing.isdisjoint(reads.direct):
            return False
        askers = [each for each in self.m.loader.askers if not differing.isdisjoint(each.questions)]
        return all(self._looks_the_same(module, other, reads) for module in askers if self._is_of(module, done))

    def _is_of(self, module: Module, world: World) -> bool:
        if (module, world) not in self._origins:
            facts = module.reads.facts.items()
            self._origins[module, world] = all(is_about_devices(q) or answer(world, q) == given for q, given in facts)
        return self._origins[module, world]

    def _looks_the_same(self, ours: Module, world: World, asker: Reads) -> bool:
        files = self.m.project.files
        names = frozenset(name for module, name in asker.names if module is ours)
        key = ours, world, names
        if key not in self._comparisons:
            with files.recording() as reads:
                self._comparisons[key] = _is_alike_in(self.m, ours, world, names), reads
        is_same, reads = self._comparisons[key]
        files.reads.parts.add(reads)  # for the files that it read; its answers are another world's
        return is_same


def _is_alike_in(m: Machine, ours: Module, world: World, names: Set[str]) -> bool:
    if EVERY_NAME in names or asks_about_devices(ours.reads) or ours.path in ours.imports:
        return False
    m.oracle.enter(world)
    with m.heap.overlay():
        theirs = load(m, ours.path)
    if ours.raised or theirs.raised or asks_about_devices(theirs.reads) or ours.effects.keys() != theirs.effects.keys():
        return False
    pairs = [(written, theirs.effects[target]) for target, written in ours.effects.items()]
    pairs += [(ours.data.get(name, MISSING), theirs.data.get(name, MISSING)) for name in names]
    return all(are_alike(left, right, with_functions=True) for left, right in pairs)


def are_alike(left: Any, right: Any, with_functions: bool = False, depth: int = 0) -> bool:
    """Only for plain data or, if asked, for a module's own functions, whose reads of its names are noted apart."""
    if left is right:
        return True
    if type(left) is not type(right) or depth > _DEEPEST:
        return False
    alike = partial(are_alike, with_functions=with_functions, depth=depth + 1)
    if with_functions and isinstance(left, Function):
        is_own = left.closure is left.module and left.code is right.code
        return is_own and alike(left.defaults, right.defaults) and alike(left.data, right.data)
    if isinstance(left, List | Dict):
        return alike(left.data, right.data)
    if isinstance(left, dict):
        return alike(list(left), list(right)) and alike(list(left.values()), list(right.values()))
    if isinstance(left, list | tuple):
        return len(left) == len(right) and all(map(alike, left, right))
    return same(left, right)
