"""Local scopes. Only at the end of one is it known which of the names in it were local."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from testgen.index.tables import GLOBAL, PARAMETER, SELF, STORE, UNKNOWN, Argument, Reference


@dataclass
class Scope:
    """Until it is closed, every bare name in `found` and `arguments` has the origin `GLOBAL`."""

    parameters: frozenset[str] = frozenset()
    receiver: str | None = None
    bound: set[str] = field(default_factory=set)
    imported: dict[str, list[Reference]] = field(default_factory=dict)
    found: set[Reference] = field(default_factory=set)
    arguments: set[Argument] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    """The bound names that may hold something other than a built-in string or container."""
    made_by: dict[str, list[Reference]] = field(default_factory=dict)
    """For a name, the classes and functions whose results are assigned to it."""

    def close_into(self, outer: Scope) -> None:
        for reference in self.found:
            origin, names, use = reference
            first = names[0] if origin == GLOBAL and names else ""
            outer.found.update(self._imports_behind(reference))
            if first not in self.bound:
                if first not in self.imported:
                    outer.found.add(reference)
            elif use == STORE or (names[1:] and (first in self.objects or first in self.parameters)):
                outer.found.add(Reference(SELF if first == self.receiver else UNKNOWN, names[1:], use))
        for callee, value in self.arguments:
            callees = [each for each in self._sources(callee) if each.origin not in (SELF, PARAMETER)]
            outer.arguments.update(Argument(each, source) for each in callees for source in self._sources(value))

    def _imports_behind(self, reference: Reference) -> Iterator[Reference]:
        origin, names, use = reference
        for target in self.imported.get(names[0], ()) if origin == GLOBAL and names else ():
            yield Reference(target.origin, target.names + names[1:], use)

    def _sources(self, reference: Reference, follow: bool = True) -> Iterator[Reference]:
        """Where the value of a chain may come from, as seen from outside this scope."""
        first = reference.names[0] if reference.origin == GLOBAL else ""
        if first in self.imported:
            yield from self._imports_behind(reference)
        elif first not in self.bound:
            yield reference
        elif first in self.parameters:
            if len(reference.names) == 1:
                yield Reference(SELF) if first == self.receiver else Reference(PARAMETER, (first,))
        elif follow:
            for maker in self.made_by.get(first, ()):
                yield from self._sources(maker, follow=False)
