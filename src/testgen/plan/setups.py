"""The set-up that tests share, and that each shard with some of them must repeat."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from testgen.model import Fixture, Symbol, Test, TestFile
from testgen.plan.proof.modules import Function, Modules
from testgen.plan.workload import Atom

Setup = tuple[Symbol, str]
"""A fixture that outlives a test, and the class or file that shares one instance of it."""

_OF_CLASSES = ("setup_class", "setUpClass", "setUpTestData")
_OF_MODULES = ("setup_module", "setUpModule")


class SetupCost(NamedTuple):
    micros: int
    billed_to: str
    """The id of the atom whose timing includes it."""


def with_xunit_setups(file: TestFile, modules: Modules) -> TestFile:
    """With `setup_class` and its like among the tests' fixtures, which is what pytest makes of them."""
    module = modules[file.path]
    of_module = [
        Fixture(name, "module", Symbol(file.path, name, node.lineno))
        for name in _OF_MODULES
        for node in module.definitions.get(name, ())
    ]
    classes = {symbol for test in file.tests for symbol in test.classes[-1:]}
    of_class = {symbol: list(_class_setups(symbol, modules))[:1] for symbol in classes}

    def completed(test: Test) -> Test:
        own = of_class[test.classes[-1]] if test.classes else []
        return test._replace(fixtures=(*test.fixtures, *of_module, *own))

    return file._replace(tests=tuple(map(completed, file.tests)))


def _class_setups(symbol: Symbol, modules: Modules) -> Iterator[Fixture]:
    module = modules[symbol.path]
    if start := module.class_at(symbol.line):
        for owner, node in modules.lineage(module, start)[0]:
            for member in node.body:
                if isinstance(member, Function) and member.name in _OF_CLASSES:
                    yield Fixture(member.name, "class", Symbol(owner.path, member.name, member.lineno))


def setups_of(atom: Atom) -> list[Setup]:
    if atom.test is None or not atom.test.fixtures:
        return []
    owners = {"class": atom.test.id.rpartition("::")[0], "module": atom.test.path}
    return [(f.definition, owners.get(f.scope, "")) for f in atom.test.fixtures if f.scope != "function"]


def setup_costs(atoms: Iterable[Atom]) -> dict[Setup, SetupCost]:
    """pytest bills a shared fixture to its first user, so its cost is about what that one takes over the others."""
    users: dict[Setup, list[Atom]] = {}
    for atom in atoms:
        for setup in setups_of(atom):
            users.setdefault(setup, []).append(atom)
    costs = {}
    for setup, (first, *others) in users.items():
        if others:
            usual = statistics.median_low(atom.micros // atom.cases for atom in others) * first.cases
            costs[setup] = SetupCost(max(first.micros - usual, 1), first.id)
    return costs


def repeated_micros(atoms: Sequence[Atom], costs: Mapping[Setup, SetupCost]) -> int:
    """What a shard of these atoms spends on set-up that was billed to a test of another shard."""
    ids = {atom.id for atom in atoms}
    unpaid: dict[str, int] = {}
    for setup in {setup for atom in atoms for setup in setups_of(atom)} & costs.keys():
        micros, billed_to = costs[setup]
        if billed_to not in ids:  # the set-ups of one test share its excess
            unpaid[billed_to] = max(unpaid.get(billed_to, 0), micros)
    return sum(unpaid.values())
