"""Works out which containers keep the values that import-time code hands over."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from testgen.analysis.graph.names import OUTSIDE, Names, is_special, name_of
from testgen.index.tables import FORWARD, SELF, STORE, UNKNOWN, Handover, Reference

_METACLASSES = (("type",), ("ABCMeta",))
_MOST_FORWARDS = 4


class Keeping(NamedTuple):
    containers: frozenset[str] = frozenset()
    registrars: frozenset[str] = frozenset()
    """The functions that put values in them."""
    in_argument: bool = False
    """Something is kept in an argument, too."""


class Registries:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._kept: dict[tuple[str, ...], Keeping] = {}

    def keeping(self, handover: Handover, path: str) -> Keeping:
        names = self.names
        holders, callees = self._resolved(handover.receivers, path)
        if handover.how == "assignment":
            return Keeping(frozenset({*holders, *callees}))
        if handover.how == "base":
            return self._kept_by(tuple(hook for base in callees for hook in self.subclass_hooks(base)))
        arguments = self._resolved(handover.arguments if handover.how == "decorator" else handover.values, path)[1]
        # A constant that is called is an alias, a partial, a closure or an instance, made from what it names.
        for constant in [callee for callee in callees if names.kind(callee) == "constant"]:
            more, parts = self._resolved(names.definitions[constant].uses.references, constant)
            makers = [part for part in parts if names.kind(part) != "constant"]
            holders += more + ([constant] if self._kept_by(tuple(makers)).in_argument else [])
            callees += makers
            arguments += parts
        keeping = self._kept_by(tuple(callees))
        if keeping.in_argument:
            holders += [argument for argument in arguments if names.kind(argument) == "constant"]
        return keeping._replace(containers=keeping.containers.union(holders))

    def _resolved(self, references: Iterable[Reference], user: str) -> tuple[list[str], list[str]]:
        """The symbols on which unknown attributes are looked up, and those that are named outright."""
        meanings = self.names.meanings(references, user)
        values = [value for meaning in meanings for value in meaning.values if value in self.names.definitions]
        return [holder for meaning in meanings for holder in meaning.holders], values

    def subclass_hooks(self, base: str) -> list[str]:
        """What runs when a class is derived from `base`, or has it as its metaclass."""
        names = self.names
        lineage = [each for each in names.lineage(base) if each != OUTSIDE] if names.kind(base) == "class" else []
        roots = [each for each in lineage if any(b.names[-1:] in _METACLASSES for b in names.definitions[each].bases)]
        metaclasses = [each for each in lineage if set(names.lineage(each)) & set(roots)]
        made = [hook for name in ("__new__", "__init__") for hook in names.inherited(metaclasses, name)]
        return names.inherited(lineage, "__init_subclass__") + made

    def _kept_by(self, callees: tuple[str, ...]) -> Keeping:
        """Follows arguments from call to call, to the globals and class attributes that they are stored in."""
        if callees in self._kept:
            return self._kept[callees]
        names = self.names
        containers: set[str] = set()
        registrars: set[str] = set()
        in_argument = False
        level, seen = set(callees), set(callees)
        for _ in range(_MOST_FORWARDS):
            following: set[str] = set()
            for node in level:
                if names.kind(node) == "class":
                    following.update(names.constructors(node))
                    continue
                references = names.definitions[node].uses.references
                stores = [each for each in references if each.use == STORE]
                holders, values = self._resolved(stores, node)
                if stored := {*holders, *(value for value in values if names.kind(value) == "constant")}:
                    containers |= stored
                    registrars.add(node)
                in_argument |= any(_is_in_argument(each) for each in stores)
                forwards = self._resolved((each for each in references if each.use == FORWARD), node)[1]
                following.update(forwards, (value for value in values if not is_special(name_of(value))))
            level = following - seen
            seen |= following
        self._kept[callees] = Keeping(frozenset(containers), frozenset(registrars), in_argument)
        return self._kept[callees]


def _is_in_argument(store: Reference) -> bool:
    """`table[key] = f` or `self.items.append(f)`, but not `wrapper.__doc__ = doc`."""
    return store.origin in (UNKNOWN, SELF) and not any(map(is_special, store.names))
