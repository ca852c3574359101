"""Whether an edit changes what importing a module does, or may make it fail.

The import is rehearsed on the old files and on the new, binding names in Python's order. Whatever is not shown to
succeed is a *doubt*: a call, a name that is not bound yet, something in a library. The old files are taken to work, so
only a doubt that is new counts.
"""

from __future__ import annotations

import builtins
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import networkx as nx

from testgen.analysis.graph import standard
from testgen.analysis.graph.names import OUTSIDE, Names
from testgen.analysis.graph.registries import Registries
from testgen.index.tables import EMPTY, LoadStep, ModuleIndex, Reference

_ALWAYS_BOUND = frozenset({*dir(builtins), "__file__", "__path__", "__annotations__", "__module__", "__qualname__"})
_MOST_ENTRIES = 100
"""Each module in an import cycle is tried as its start. With more than this, the import counts as changed."""


class Bound(NamedTuple):
    """What a name holds: a `module` by its path, a `symbol` by its id, or something `outside` by its dotted name."""

    kind: str
    name: str


class Doubt(NamedTuple):
    where: str
    """A module, or nothing if it is the same doubt in any."""
    what: str


class _Rehearsal:
    """Imports one module in a fresh interpreter."""

    def __init__(self, names: Names, index_of: Callable[[str], ModuleIndex | None], entry: str) -> None:
        self.names, self.sources, self.index_of = names, names.sources, index_of
        self.modules: dict[str, dict[str, Bound]] = {}
        self.imports: list[tuple[str, str]] = []
        self.libraries: set[str] = set()
        self.doubts: set[Doubt] = set()
        self.overcome: set[Doubt] = set()
        """The doubts that every import meets, as opposed to those under a condition."""
        self._unconditional = True
        self.load(entry)

    def doubt(self, where: str, what: str) -> None:
        self.doubts.add(Doubt(where, what))
        if self._unconditional:
            self.overcome.add(Doubt(where, what))

    def load(self, module: str) -> None:
        if module not in self.modules:
            for package in self.sources.packages_above(module)[:1]:
                self.load(package)
        if module in self.modules:
            return
        bound = self.modules[module] = {}
        index = self.index_of(module)
        if index is None or index.problem:
            self.doubt(module, "cannot be read")
            return
        unconditional = self._unconditional
        for step in index.steps:
            self._unconditional = unconditional and not step.conditional
            self.run(step, module, bound)
        self._unconditional = unconditional
        for name in index.exports or ():
            if name not in bound and not self.sources.submodule(module, name):
                self.doubt(module, f"exports {name}")

    def run(self, step: LoadStep, module: str, bound: dict[str, Bound]) -> None:
        if step.imports:
            self.run_import(step, module, bound)
            return
        for reference in step.reads:
            self.read(reference, module)
        if step.may_fail:
            self.doubt(module, step.digest)
        if step.bases:
            self.derive(step, module)
        bound.update((name, Bound("symbol", f"{module}::{name}")) for name in step.binds)
        for name in step.deletes:
            bound.pop(name, None)

    def run_import(self, step: LoadStep, module: str, bound: dict[str, Bound]) -> None:
        source = self.import_module(step.imports[0].origin, module)
        if step.binds:
            for name, target in zip(step.binds, step.targets, strict=True):
                origin = self.import_module(target.origin, module)
                bound[name] = self.attribute(origin, target.names[0], module, load=True) if target.names else origin
        elif source.kind == "module":
            exports = (self.index_of(source.name) or EMPTY).exports
            public = [name for name in self.modules[source.name] if not name.startswith("_")]
            for name in public if exports is None else exports:
                bound[name] = self.attribute(source, name, module, load=True)
        else:
            self.doubt(module, f"takes all of {source.name}")

    def import_module(self, name: str, importer: str) -> Bound:
        for module in self.names.locate(name, importer):
            self.imports.append((importer, module))
            self.load(module)
            return Bound("module", module)
        first = name.partition(".")[0]
        if first not in sys.stdlib_module_names:
            self.libraries.add(name)
        if not standard.has(name):
            self.doubt("" if first else importer, f"imports {name}")
        return Bound("outside", name)

    def attribute(self, owner: Bound, name: str, reader: str, load: bool = False) -> Bound:
        if owner.kind == "module":
            if name in self.modules[owner.name]:
                return self.modules[owner.name][name]
            submodule = self.sources.submodule(owner.name, name)
            if submodule and (load or submodule in self.modules):
                self.imports.append((reader, submodule))
                self.load(submodule)
                return Bound("module", submodule)
        elif owner.kind == "outside":
            dotted = f"{owner.name}.{name}"
            if not standard.has(dotted):
                self.doubt("", f"reads {dotted}")
            return Bound("outside", dotted)
        else:
            path, _, symbol = owner.name.partition("::")
            if f"{symbol}::{name}" in (self.index_of(path) or EMPTY).definitions:
                return Bound("symbol", f"{owner.name}::{name}")
        self.doubt(reader, f"reads {name} of {owner.name}")
        return Bound("symbol", f"{owner.name}::{name}")

    def read(self, reference: Reference, module: str) -> Bound:
        first, *rest = reference.names
        value = self.modules[module].get(first) or Bound("outside", f"builtins.{first}")
        if first not in self.modules[module] and first not in _ALWAYS_BOUND:
            self.doubt(module, f"reads {first}")
        for name in rest:
            value = self.attribute(value, name, module)
        return value

    def derive(self, step: LoadStep, module: str) -> None:
        """Bases that one class has been derived from serve for another, unless they look at it."""
        bases = [self.read(base, module) for base in step.bases]
        own = [base.name for base in bases if self.names.kind(base.name) == "class"]
        hooked = any(Registries(self.names).subclass_hooks(base) for base in own)
        is_standard = bases[0].kind == "outside" and standard.is_open_class(bases[0].name)
        lenient = [base for base in bases if base.kind == "outside" and standard.ignores_fields(base.name)]
        foreign = len(own) + len(lenient) < len(bases) or any(OUTSIDE in self.names.lineage(base) for base in own)
        if hooked or (step.declares and foreign):
            self.doubt(module, step.digest)
        elif len(bases) > 1 or not (own or is_standard):
            self.doubt("", f"derives from {bases}")


class ImportComparer:
    def __init__(self, names: Names, added: frozenset[str]) -> None:
        self.names, self.sources, self.added = names, names.sources, added
        self._rehearsed: dict[tuple[str, bool], _Rehearsal] = {}

    def is_same(self, module: str) -> bool:
        """Whether importing an edited module is shown to do what it did, but for the names that it binds."""
        before, now = self.sources.before[module], self.sources.now.get(module, EMPTY)
        if (before.steps, before.exports) == (now.steps, now.exports):
            return True
        if _is_reordered(before, now):
            return False
        try:
            entries = self._entries(module)
            return len(entries) <= _MOST_ENTRIES and all(map(self._loads_alike, entries))
        except RecursionError:  # a chain of imports too long for Python itself
            return False

    def newly_loaded(self, module: str) -> set[str]:
        """After `is_same` has said yes."""
        if (module, True) not in self._rehearsed:
            return set()
        return self._rehearsed[module, True].modules.keys() - self._rehearsed[module, False].modules.keys()

    def _loads_alike(self, entry: str) -> bool:
        if entry in self.added:  # it has no earlier import to compare with, and its own importers are judged apart
            return True
        old, new = self._rehearse(entry, now=False), self._rehearse(entry, now=True)
        is_kept = old.modules.keys() <= new.modules.keys() and old.libraries <= new.libraries
        return is_kept and new.overcome <= old.overcome and new.doubts <= old.doubts

    def _entries(self, module: str) -> list[str]:
        """The module, and those in a cycle with it: which of them is imported first decides what the others see."""
        graph: nx.DiGraph[str] = nx.DiGraph(self._rehearse(module, now=True).imports)
        entries = {module: None}
        for other in sorted(nx.ancestors(graph, module)) if module in graph else ():
            outermost = self.sources.packages_above(other)[-1:]
            is_preloaded = outermost and other in self._rehearse(outermost[0], now=True).modules
            entries[outermost[0] if is_preloaded else other] = None
        return list(entries)

    def _rehearse(self, entry: str, now: bool) -> _Rehearsal:
        if (entry, now) not in self._rehearsed:
            self._rehearsed[entry, now] = _Rehearsal(self.names, self._new if now else self._old, entry)
        return self._rehearsed[entry, now]

    def _new(self, module: str) -> ModuleIndex | None:
        return self.sources.now.get(module) if module.endswith(".py") else EMPTY

    def _old(self, module: str) -> ModuleIndex | None:
        return None if module in self.added else self.sources.before.get(module) or self._new(module)


def compiles(source: bytes) -> bool:
    """Only for a source that has been parsed, which rules out those that can crash Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_reordered(before: ModuleIndex, now: ModuleIndex) -> bool:
    """Whether statements whose order can matter have changed places."""
    old, new = list(_ordered(before)), list(_ordered(now))
    common = set(old) & set(new)
    return [step for step in old if step in common] != [step for step in new if step in common]


def _ordered(index: ModuleIndex) -> Iterator[object]:
    counts: dict[str, int] = {}
    for name in (name for step in index.steps for name in step.binds):
        counts[name] = counts.get(name, 0) + 1
    imported: set[str] = set()
    for step in index.steps:
        origin = step.imports[0].origin if step.imports else ""
        if origin and origin not in imported and origin.partition(".")[0] not in sys.stdlib_module_names:
            imported.add(origin)
            yield origin
        if step.may_fail or _touches(step, counts):
            yield step


def _touches(step: LoadStep, counts: Mapping[str, int]) -> bool:
    """Whether it binds or reads a name that is bound more than once."""
    return any(counts.get(name, 0) > 1 for name in (*step.binds, *(each.names[0] for each in step.reads)))
