"""Resolves references to symbols, through imports, star imports and inheritance.

A symbol's id is `path::name` or `path::Class::name`, and a module's is its path. Order of execution is ignored: a
name means everything that it is ever bound to.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from testgen.analysis.graph.sources import Sources
from testgen.index.tables import GLOBAL, SELF, SUBCLASSES, SUPER, TREE, UNKNOWN, Definition, Reference

OUTSIDE = "<outside>"
"""Anything that is not in the repository."""

# Base classes that call no method of a subclass but the special ones.
_PASSIVE_BASES = ("object", "ABC", "ABCMeta", "Generic", "Protocol")


class Meaning(NamedTuple):
    symbols: tuple[str, ...] = ()
    """Every symbol on the way, imports included."""
    values: tuple[str, ...] = ()
    """The symbols and modules that the whole chain can be."""
    holders: tuple[str, ...] = ()
    """The symbols at which it went on into something that is not known."""
    attributes: tuple[str, ...] = ()
    """The names that were then looked up on an unknown receiver."""
    namespaces: tuple[str, ...] = ()
    """The modules in which any name may be looked up."""


def path_of(node: str) -> str:
    return node.partition("::")[0]


def name_of(node: str) -> str:
    return node.rpartition("::")[2]


def owner_of(node: str) -> str:
    """The class or module that a symbol is defined in."""
    return node.rpartition("::")[0]


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class Names:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.modules = sources.indexes
        self.definitions: dict[str, Definition] = {}
        self.members: dict[str, dict[str, str]] = {}
        """By class or module."""
        for path, index in self.modules.items():
            for name, definition in index.definitions.items():
                self.definitions[node := f"{path}::{name}"] = definition
                self.members.setdefault(owner_of(node), {})[name_of(node)] = node
            self.definitions.update((f"{path}::{name}", part) for name, part in index.parts.items())
        self._kinds = dict.fromkeys(self.modules, "module") | {n: each.kind for n, each in self.definitions.items()}
        self.classes = [node for node, definition in self.definitions.items() if definition.kind == "class"]
        self._found: dict[tuple[str, str], tuple[str, ...]] = {}
        self._lazily: dict[tuple[str, str], list[str]] = {}
        self._meanings: dict[tuple[str, str, tuple[str, ...]], Meaning] = {}
        self._onward: dict[tuple[tuple[str, ...], tuple[str, ...]], Meaning] = {}
        self._lineages: dict[str, tuple[str, ...]] = {}

    def kind(self, node: str) -> str:
        return self._kinds.get(node, "")

    def code(self, node: str) -> Definition:
        """A symbol's definition, or what a module runs."""
        return self.definitions.get(node) or self.modules[node].body

    def meaning(self, reference: Reference, user: str) -> Meaning:
        """What a reference in the symbol or module `user` leads to."""
        return self.meanings([reference], user)[0]

    def meanings(self, references: Iterable[Reference], user: str) -> list[Meaning]:
        path, owner, found = path_of(user), owner_of(user), []
        for origin, names, _ in references:
            key = "" if origin == UNKNOWN else owner if origin in (SELF, SUPER) else path, origin, names
            meaning = self._meanings.get(key)
            if meaning is None:
                meaning = self._meanings[key] = self._meaning(*key)
            found.append(meaning)
        return found

    def lookup(self, module: str, name: str) -> tuple[str, ...]:
        """What an attribute of a module, or a class's own member, can be, with the imports that lead there."""
        if (module, name) not in self._found:
            found: dict[str, None] = {}
            pending, seen = [(module, name)], {(module, name)}
            while pending:
                for step in self._step(*pending.pop()):
                    if isinstance(step, str):
                        found[step] = None
                    elif step not in seen:
                        seen.add(step)
                        pending.append(step)
            self._found[module, name] = tuple(found)
        return self._found[module, name]

    def namespace(self, module: str) -> list[str]:
        """The names in a module, star imports included."""
        names: dict[str, None] = {}
        pending = [module]
        for current in pending:
            names.update(dict.fromkeys(self.members.get(current, ())))
            stars = [found for star in self.modules[current].stars for found in self.locate(star, current)]
            pending.extend(found for found in dict.fromkeys(stars) if found not in pending)
        return list(names)

    def lineage(self, node: str) -> tuple[str, ...]:
        """A class and its ancestors, with `OUTSIDE` if one that may call its methods is not known."""
        if node not in self._lineages:
            self._lineages[node] = (node,)  # `class A(A)` extends an earlier binding of its own name
            found = [node]
            for base in self.definitions[node].bases:
                siblings = self.members[owner_of(node)] if base.origin == GLOBAL and len(base.names) == 1 else {}
                values = [*self.meaning(base, node).values, *filter(None, [siblings.get("".join(base.names))])]
                classes = [value for value in values if self.kind(value) == "class" and value != node]
                found += [ancestor for value in classes for ancestor in self.lineage(value)]
                if (not classes or OUTSIDE in values) and not set(base.names[-1:]) & set(_PASSIVE_BASES):
                    found.append(OUTSIDE)
            self._lineages[node] = tuple(dict.fromkeys(found))
        return self._lineages[node]

    def inherited(self, classes: Iterable[str], name: str) -> list[str]:
        """The members of these classes that a name or pattern means."""
        tables = [self.members[each] for each in classes if each in self.members]
        if "*" in name:
            return [node for table in tables for member, node in table.items() if fnmatchcase(member, name)]
        return [table[name] for table in tables if name in table]

    def constructors(self, node: str, called: bool = True) -> list[str]:
        """What runs when a class makes an instance, which may then be `called`, as a decorator is."""
        names = ("__new__", "__init__", "__post_init__", "__set_name__", *(["__call__"] if called else []))
        return [member for name in names for member in self.inherited(self.lineage(node), name)]

    def subclasses(self, node: str) -> list[str]:
        return [each for each in self.classes if node in self.lineage(each)[1:]]

    def locate(self, name: str, importer: str) -> list[str]:
        return [module for module in self.sources.locate(name, importer) if module in self.modules]

    def imported_modules(self, imports: Iterable[Reference], importer: str) -> Iterator[str]:
        for origin, imported, _ in imports:
            for module in self.locate(origin, importer):
                yield module
                yield from filter(None, (self.sources.submodule(module, name) for name in imported))

    def outside_name(self, reference: Reference, user: str) -> str | None:
        """The dotted name of what a reference means, if that is imported from outside the repository."""
        origin, names, _ = reference
        if origin != GLOBAL:
            is_outside = origin[:1].isidentifier() and not self.locate(origin, path_of(user))
            return ".".join((origin, *names)) if is_outside else None
        for node in self.lookup(path_of(user), names[0]) if names else ():
            for alias in self.definitions[node].aliases if node in self.definitions else ():
                if found := self.outside_name(alias._replace(names=alias.names + names[1:]), node):
                    return found
        return None

    def _step(self, module: str, name: str) -> Iterator[str | tuple[str, str]]:
        if node := self.members.get(module, {}).get(name):
            yield node
            for origin, names, _ in self.definitions[node].aliases:
                targets = self.locate(origin, path_of(module))
                yield from ((target, names[0]) if names else target for target in targets)
                if not targets:
                    yield OUTSIDE
                for target in targets if names else ():
                    if names[0] not in self.members.get(target, ()) and not self.sources.submodule(target, names[0]):
                        yield from self._lazy(target, names[0])
        if module not in self.modules:
            return
        if submodule := self.sources.submodule(module, name):
            yield submodule
        for star in self.modules[module].stars:
            for target in self.locate(star, module):
                exports = self.modules[target].exports
                if exports is None or name in exports:
                    yield target, name

    def _through_imports(self, members: list[str]) -> tuple[str, ...]:
        found = (node for member in members for node in self.lookup(owner_of(member), name_of(member)))
        return tuple(node for node in found if node in self.definitions)

    def _lazy(self, module: str, name: str) -> list[str]:
        """What a module may give for a name that it does not bind."""
        if "__getattr__" not in self.members.get(module, ()) or is_special(name):
            return []
        if (module, name) not in self._lazily:
            self._lazily[module, name] = []  # a module inside may import the name from this one
            inside = self.sources.tree(module)[1:]
            self._lazily[module, name] = list(dict.fromkeys(n for each in inside for n in self.lookup(each, name)))
        return self._lazily[module, name]

    def _meaning(self, where: str, origin: str, names: tuple[str, ...]) -> Meaning:
        if origin == UNKNOWN:
            return Meaning(attributes=names)
        if origin in (SELF, SUPER):
            if self.kind(where) != "class" or not names:
                return Meaning(attributes=names)
            members = self._through_imports(self.inherited(self.lineage(where)[origin == SUPER :], names[0]))
            if names[0] == SUBCLASSES or "*" in names[0]:  # the instance may be of any subclass
                return Meaning(members, attributes=("*" if "*" in names[0] else names[0], *names[1:]))
            return Meaning(members, () if names[1:] else members, members if names[1:] else (), names[1:])
        start = [where] if origin == GLOBAL else self.locate(origin, where)
        if "*" in origin:
            return Meaning(namespaces=tuple(start))
        return self._follow(tuple(start), names, bare=origin == GLOBAL)

    def _follow(self, values: tuple[str, ...], names: tuple[str, ...], bare: bool = False) -> Meaning:
        """Takes the first name. Where the rest lead from there is the same for every file that spells them."""
        if not names:
            if any(map(self.definitions.__contains__, values)):  # `from .f import f` hides the module `f`
                values = tuple(value for value in values if value not in self.modules)
            return Meaning((), values)
        name, rest = names[0], names[1:]
        found: list[str] = []
        symbols: tuple[str, ...] = ()
        holders: tuple[str, ...] = ()
        attributes: tuple[str, ...] = ()
        namespaces: tuple[str, ...] = ()
        for value in values:
            kind = self.kind(value)
            if kind == "module" and "*" not in name:
                found += (known := self.lookup(value, name))
                attributes += () if known else rest
                if not (bare or known):
                    found += self._lazy(value, name)
                    # It was deleted, or is assigned from elsewhere.
                    symbols += (*self.inherited([value], "__getattr__"), f"{value}::{name}")
            elif kind == "module" and name == TREE:
                namespaces += tuple(self.sources.tree(value))
            elif kind == "module" and name == "*":
                namespaces += (value,)
                found += self.sources.submodules(value) if rest else ()
            elif kind == "module":
                matching = [each for each in self.namespace(value) if fnmatchcase(each, name)]
                found += [node for each in matching for node in self.lookup(value, each)]
            elif kind == "class" and name == SUBCLASSES:
                found += self.subclasses(value)
            elif kind == "class" and (members := self.inherited(self.lineage(value), name)):
                found += self._through_imports(members)
            elif kind:
                holders += (value,)
                attributes += names
        key = tuple(found), rest
        onward = self._onward.get(key)
        if onward is None:
            onward = self._follow(tuple(node for node in dict.fromkeys(found) if self.kind(node) != "import"), rest)
            passed = tuple(filter(self.definitions.__contains__, found))
            onward = self._onward[key] = Meaning(passed + onward.symbols, *onward[1:])
        if not (symbols or holders or attributes or namespaces):
            return onward
        return Meaning(
            symbols + onward.symbols,
            onward.values,
            holders + onward.holders,
            attributes + onward.attributes,
            namespaces + onward.namespaces,
        )
