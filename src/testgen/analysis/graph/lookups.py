"""The edges for lookups whose receiver or name is not known. They err toward depending."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase

from testgen.analysis.graph.edges import ANY_INSTANCE, ANY_MEMBER, ANY_MODULE, attribute, instance
from testgen.analysis.graph.link import Linker
from testgen.analysis.graph.names import OUTSIDE, Names, is_special, name_of, owner_of, path_of
from testgen.index.indexer import MAIN
from testgen.index.tables import LOADS, SELF, SUBCLASSES, SUPER

_CALLER_LEVELS = 2
# What Python and its standard library call on any object that has it: files, mappings, generators, locks, importers.
_PROTOCOLS = re.compile(
    r"write|writelines|flush|read|read1|readinto|readlines?|seek|tell|truncate|fileno|isatty|a?close|closed|encoding"
    r"|readable|writable|seekable|keys|items|a?send|a?throw|acquire|release|find_spec|create_module|exec_module"
    r"|invalidate_caches|_repr_\w+_|_asdict|_fields"
)


def link_searches(linker: Linker) -> None:
    """Code that searches or loads what it is given reaches all of the modules that it or its callers name."""
    names = linker.names
    searchers = {user for name, users in linker.asked.items() if "*" in name for user in users}
    for user in _with_callers(linker, searchers):
        linker.open(user, _modules_near(linker, user, linker.handed))
    loaders = {node for node in (*names.definitions, *names.modules) if LOADS in names.code(node).uses.traits}
    callers = {caller for loader in loaders for caller in _callers(linker, loader)}
    for user in _with_callers(linker, loaders):
        modules, code = _modules_near(linker, user, linker.named), names.code(user)
        linker.open(user, [*modules, *filter(None, (linker.sources.submodule(each, MAIN) for each in modules))])
        # A helper is told the name by its callers. A module that loads by name would tie every test to everything.
        excused = path_of(user) not in linker.test_code and (code.parameters or user in names.modules)
        if not (modules or excused) and (user in loaders or (user in callers and not code.uses.words)):
            linker.edges.add(user, [ANY_MODULE], "may import")
    for user in _with_callers(linker, linker.asked.get(SUBCLASSES, set())):
        classes = [node for node in (*linker.edges.of[user], owner_of(user)) if names.kind(node) == "class"]
        linker.depend(user, [subclass for node in classes for subclass in names.subclasses(node)], "may list")


def _with_callers(linker: Linker, users: set[str]) -> list[str]:
    kind = linker.names.kind
    found = level = set(filter(kind, users))
    for _ in range(_CALLER_LEVELS):
        classes = {owner_of(node) for node in level if kind(owner_of(node)) == "class"}
        level = {caller for node in level | classes for caller in _callers(linker, node)}
        found = found | level
    return sorted(found)


def _callers(linker: Linker, node: str) -> list[str]:
    """Those that can give it arguments, which those of a `__getattr__` cannot."""
    return [] if name_of(node) == "__getattr__" else list(filter(linker.names.kind, linker.readers.get(node, ())))


def _modules_near(linker: Linker, user: str, modules: Mapping[str, set[str]]) -> list[str]:
    """The modules that a symbol, its constants and the fixtures that it asks for have in `modules`."""
    names, path = linker.names, path_of(user)
    near = [user, *(node for node in linker.edges.of[user] if names.kind(node) == "constant")]
    if path in linker.test_code:
        for scope in (owner_of(user), path, *linker.sources.plugins.get(path, ())):
            near += filter(None, map(names.members.get(scope, {}).get, names.code(user).parameters))
    return sorted({module for node in near for module in modules.get(node, ())})


def link_attributes(linker: Linker) -> None:
    """A name on an unknown receiver means that member of each class that the test can have an instance of."""
    candidates = _candidates(linker)
    for name, users in sorted(linker.asked.items()):
        for user in users if "*" in name else ():
            linker.edges.add(user, [ANY_MEMBER], "may look up in")
        if is_special(name) or not name.strip("_*"):
            continue
        matching = [each for each in candidates if fnmatchcase(each, name)] if "*" in name else [name]
        found = [node for each in matching for node in candidates.get(each, ())]
        for node in found:
            if owner_of(node) == path_of(node):
                linker.depend(attribute(name), [node], "may be")
            elif node not in linker.transparent:
                linker.readers[node].add(attribute(name))
                linker.edges.add(attribute(name), [node], "may be", instance(owner_of(node)))
                linker.edges.add(ANY_INSTANCE, [node], "may have", attribute(name))
        for user in sorted(users) if found else ():
            linker.edges.add(user, [attribute(name)], "uses")


def _candidates(linker: Linker) -> dict[str, list[str]]:
    """By name: the members of every class, and the symbols of the modules that are passed around as values."""
    names, sources = linker.names, linker.sources
    candidates: defaultdict[str, list[str]] = defaultdict(list)
    for node in names.classes:
        for name, member in names.members.get(node, {}).items():
            candidates[name].append(member)
    passed = sorted(linker.namespaces.union(*linker.handed.values()))
    for module in passed:
        stems = (sources.folder_of(each) or each.removesuffix(".py") for each in sources.submodules(module))
        for name in (*names.namespace(module), *(stem.rpartition("/")[2] for stem in stems)):
            for node in names.lookup(module, name) if name in linker.asked else ():
                if node in names.definitions:
                    candidates[name].append(node)
                elif node in names.modules and node not in passed:
                    passed.append(node)
    return candidates


def link_classes(linker: Linker) -> None:
    """Whoever has a class may cause calls that no code of theirs spells out."""
    names = linker.names
    own_names = {node: _own_names(names, node) for node in names.classes}
    for node in names.classes:
        lineage = names.lineage(node)
        linker.edges.add(node, [instance(node)], "makes")
        linker.edges.add(instance(node), [instance(each) for each in lineage[1:] if each != OUTSIDE], "is also")
        for ancestor in lineage[1:]:  # an inherited method calls the override, or the method of a mixin
            if ancestor != OUTSIDE:
                others = [each for each in lineage if each not in names.lineage(ancestor)]
                overrides = [member for name in own_names[ancestor] for member in names.inherited(others, name)]
                linker.depend(instance(node), overrides, "has")
        if OUTSIDE in lineage and node not in linker.tests:
            linker.depend(node, [each for each in names.inherited(lineage, "*") if each not in linker.tests], "has")
        for member in names.members.get(node, {}).values():
            if member in linker.tests or names.definitions[member].fixture:
                continue
            if _goes_with_class(linker, member):
                linker.depend(node, [member], "has")
            elif member not in linker.transparent:
                linker.edges.add(node, [member], "may look up", ANY_MEMBER)


def _goes_with_class(linker: Linker, member: str) -> bool:
    names, name, owner = linker.names, name_of(member), owner_of(member)
    is_field = names.definitions[owner].decorated and owner not in linker.tests and names.kind(member) == "constant"
    return is_special(name) or is_field or bool(_PROTOCOLS.fullmatch(name))


def _own_names(names: Names, node: str) -> list[str]:
    """The names that a class's methods look up on `self` or `super()`."""
    uses = [names.definitions[member].uses for member in names.members.get(node, {}).values()]
    chains = [found.names for each in uses for found in each.references if found.origin in (SELF, SUPER)]
    return sorted({chain[0] for chain in chains if chain} - {"*"})
