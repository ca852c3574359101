"""The edges between the symbols of Python files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from testgen.analysis.graph import edges
from testgen.analysis.graph.edges import ANY_FIXTURE, ANY_MEMBER, ANY_MODULE, Edges
from testgen.analysis.graph.names import OUTSIDE, Names, is_special, name_of, owner_of, path_of
from testgen.analysis.graph.records import LOADS, READ, SELF, STORE, SUBCLASSES, SUPER, TOUCH, Handover, Reference, Uses
from testgen.analysis.graph.registries import Registries
from testgen.analysis.graph.summary import MAIN

_CALLER_LEVELS = 2


class Linker:
    """`tests` are the definitions of tests and of their classes. Imports become nodes only if they are `changed`."""

    def __init__(self, names: Names, tests: Collection[str], changed: Collection[str]) -> None:
        self.names, self.sources, self.tests = names, names.sources, tests
        self.transparent = {node for node, each in names.definitions.items() if each.kind == "import"} - {*changed}
        self.edges = Edges()
        self.test_code = {path for path in names.modules if self.sources.is_test_code(path)}
        self.support = {path for path in names.modules if self.sources.is_test_support(path)}
        self.readers: defaultdict[str, set[str]] = defaultdict(set)
        """For each symbol, those that could take something out of it."""
        self.held: defaultdict[str, list[tuple[Reference, str]]] = defaultdict(list)
        self.folders: dict[str, list[str]] = {}
        self.registrars: defaultdict[str, set[str]] = defaultdict(set)
        self.asked: defaultdict[str, set[str]] = defaultdict(set)
        """For each attribute name, the code that looks it up on an unknown receiver."""
        self.handed: defaultdict[str, set[str]] = defaultdict(set)
        """For each symbol, the modules that it treats as values."""
        self.named: defaultdict[str, set[str]] = defaultdict(set)
        """For each symbol, the modules that its strings name."""
        self.namespaces: set[str] = set()
        self._own_names: dict[str, list[str]] = {}

    def link(self) -> Edges:
        names, registries = self.names, Registries(self.names)
        for path, summary in names.modules.items():
            self.edges.add(path, self.sources.packages_above(path)[:1], "imports")
            self.use(path, summary.body.uses)
            self.imports(path, summary.body.uses.imports)
            for handover in summary.handovers:
                self.hand_over(path, handover, registries)
            if summary.problem:
                self.edges.add(path, [ANY_MODULE], "may use")
        for node, definition in names.definitions.items():
            if definition.kind != "import":
                self.use(node, definition.uses)
                self.edges.add(node, [owner_of(node)] if owner_of(node) in names.modules else [], "is defined in")
        self.fill_containers()
        self.widen_lookups()
        self.link_attributes()
        for node in names.classes:
            self.link_class(node)
        return self.edges

    def finish(self) -> None:
        """Called once the tests have their edges: gives containers their readers, and namespaces their members."""
        names = self.names
        for container in sorted({*self.held, *self.folders}):
            for reader in sorted(self.readers[container] - self.registrars[container]):
                # What `__reduce__` alone names looks up the very object that was pickled.
                users = self.readers.get(reader)
                if not (users and all(name_of(user).startswith("__reduce") for user in users)):
                    self.edges.add(reader, [edges.contents(container)], "looks in")
        if any(ANY_MODULE in targets for targets in self.edges.of.values()):
            self.open(ANY_MODULE, [module for module in names.modules if module not in self.test_code])
        for module in sorted(self.namespaces):
            found = [node for name in names.namespace(module) for node in names.lookup(module, name)]
            found += [edges.contents(node) for node in found if node in self.held or node in self.folders]
            kept = [node for node in found if node != OUTSIDE]
            self.depend(edges.namespace(module), [module, *kept], "holds", reads=False)

    def depend(self, user: str, symbols: Iterable[str], kind: str = "uses", reads: bool = True) -> None:
        kept = [symbol for symbol in symbols if symbol not in self.transparent]
        self.edges.add(user, kept, kind)
        if reads:
            for symbol in kept:
                self.readers[symbol].add(user)

    def open(self, user: str, modules: Collection[str]) -> None:
        self.namespaces.update(modules)
        self.edges.add(user, map(edges.namespace, modules), "looks in")

    def refer(self, user: str, reference: Reference, place: str, kind: str = "uses") -> None:
        """Link a reference that is written in the symbol or module `place`."""
        meaning = self.names.meaning(reference, place)
        touches = reference.use in (TOUCH, STORE)
        symbols = list(meaning.symbols)
        for value in meaning.values if user in self.names.modules and reference.use != READ else ():
            if self.names.kind(value) == "class":  # an import makes the instance; those who use it do the rest
                symbols = [symbol for symbol in symbols if symbol != value]
                symbols += self.names.constructors(value, called=touches)
        self.depend(user, symbols, kind, reads=not touches)
        if meaning.namespaces and not touches:
            self.open(user, meaning.namespaces)
        for name in meaning.attributes:
            if not (touches and "*" in name):
                self.asked[name].add(user)
        if reference.use == READ:
            for value in meaning.values:
                if value in self.names.modules:
                    self.handed[user].add(value)
                    self.depend(user, self.names.inherited([value], "__getattr__"))

    def use(self, user: str, uses: Uses) -> None:
        path = path_of(user)
        for reference in uses.references:
            self.refer(user, reference, user)
        if user != path:
            self.imports(user, uses.imports)
        for word in uses.words:
            if self.sources.spelled(word, path):
                first, *rest = word.split(".")
                meaning = self.names.meaning(Reference(first, tuple(rest)), path)
                self.depend(user, [node for node in meaning.symbols if node in self.names.definitions], "names")
                self.named[user].update(value for value in meaning.values if value in self.names.modules)
        for pattern in uses.paths:
            files = self.sources.listing.match(pattern, path)
            if path not in self.support or path.endswith("conftest.py"):  # here a script's name is seldom run
                self.named[user].update(file for file in files if file in self.names.modules and file != path)
                files = [file for file in files if not file.endswith(".py")]
            if self.names.kind(user) == "constant" and files and "." not in pattern:
                self.folders.setdefault(user, []).extend(files)
                self.read(edges.contents(user), files)
            else:
                self.read(user, files)
        if "*" in uses.fixtures:
            self.edges.add(user, [ANY_FIXTURE], "may request")

    def read(self, user: str, files: list[str]) -> None:
        self.edges.add(user, [file for file in files if not file.endswith(".py")], "reads")
        self.open(user, [file for file in files if file in self.names.modules and file != path_of(user)])

    def imports(self, user: str, imports: Iterable[Reference]) -> None:
        path, names = path_of(user), self.names
        for origin, imported, _ in imports:
            for module in names.locate(origin, path):
                submodules = filter(None, (self.sources.submodule(module, name) for name in imported))
                self.edges.add(user, [module, *submodules], "imports")

    def hand_over(self, path: str, handover: Handover, registries: Registries) -> None:
        keeping = registries.keeping(handover, path)
        for container in keeping.containers:
            self.held[container] += [(value, path) for value in handover.values]
            self.registrars[container] |= keeping.registrars
        if handover.how == "base":
            self.depend(path, sorted(keeping.registrars), reads=False)
        elif not keeping.containers:
            # Nothing in the repository keeps the values, so they are run now or by code that is not followed.
            registers = any("regist" in name.lower() for receiver in handover.receivers for name in receiver.names)
            for value in handover.values if handover.how != "decorator" or registers else ():
                self.refer(path, value, path)

    def fill_containers(self) -> None:
        for container, values in sorted(self.held.items()):
            for value, path in dict.fromkeys(values):
                self.refer(edges.contents(container), value, path, "holds")

    def widen_lookups(self) -> None:
        """Code that searches a value that it is given reaches all of the modules that it or its callers name."""
        names = self.names
        loaders = {node for node in (*names.definitions, *names.modules) if LOADS in names.code(node).uses.traits}
        searchers = {user for name, users in self.asked.items() if "*" in name for user in users}
        for user in sorted(self.with_callers(searchers)):
            self.open(user, self.modules_near(user, self.handed))
        callers = {caller for loader in loaders for caller in self.callers(loader)}
        for user in sorted(self.with_callers(loaders)):
            modules = self.modules_near(user, self.named)
            self.open(user, [*modules, *filter(None, (self.sources.submodule(each, MAIN) for each in modules))])
            definition = names.code(user)
            told = bool(definition.parameters) and path_of(user) not in self.test_code
            # A module that loads by name as it is imported would make every test depend on everything.
            told |= user in names.modules and user not in self.test_code
            if not (modules or told) and (user in loaders or (user in callers and not definition.uses.words)):
                self.edges.add(user, [ANY_MODULE], "may import")
        for user in sorted(self.with_callers(self.asked.get(SUBCLASSES, set()))):
            classes = [node for node in (*self.edges.of[user], owner_of(user)) if names.kind(node) == "class"]
            self.depend(user, [subclass for node in classes for subclass in names.subclasses(node)], "may list")

    def with_callers(self, users: set[str]) -> set[str]:
        found = level = {user for user in users if self.names.kind(user)}
        for _ in range(_CALLER_LEVELS):
            level |= {owner_of(node) for node in level if self.names.kind(owner_of(node)) == "class"}
            level = {caller for node in level for caller in self.callers(node)}
            found = found | level
        return found

    def callers(self, node: str) -> list[str]:
        """Those that can give it arguments, which those of a `__getattr__` cannot."""
        readers = () if name_of(node) == "__getattr__" else self.readers.get(node, ())
        return [reader for reader in readers if self.names.kind(reader)]

    def modules_near(self, user: str, modules: Mapping[str, set[str]]) -> list[str]:
        """The modules that a symbol, its constants and the fixtures that it asks for have in `modules`."""
        names, path = self.names, path_of(user)
        definition = names.code(user)
        near = [user, *(node for node in self.edges.of[user] if names.kind(node) == "constant")]
        for scope in (owner_of(user), path, *self.sources.plugins.get(path, ())) if path in self.test_code else ():
            near += filter(None, map(names.members.get(scope, {}).get, definition.parameters))
        return sorted({module for node in near for module in modules.get(node, ())})

    def link_attributes(self) -> None:
        """A name on an unknown receiver means each member of that name, and each such name in a module that is
        passed around. A class in a test file is only ever given to other files by code that names it."""
        names = self.names
        candidates: defaultdict[str, list[str]] = defaultdict(list)
        for node in names.classes:
            for name, member in names.members.get(node, {}).items():
                candidates[name].append(member)
        passed = sorted(self.namespaces.union(*self.handed.values()))
        for module in passed:
            for name in (*names.namespace(module), *(self.last_word(m) for m in self.sources.submodules(module))):
                for node in names.lookup(module, name) if name in self.asked else ():
                    if node in names.definitions:
                        candidates[name].append(node)
                    elif node in names.modules and node not in passed:
                        passed.append(node)
        for name, users in sorted(self.asked.items()):
            if "*" in name:
                for user in users:
                    self.edges.add(user, [ANY_MEMBER], "may look up in")
            if is_special(name) or name.strip("_*") == "":
                continue
            found = (
                [n for each in candidates if fnmatchcase(each, name) for n in candidates[each]]
                if "*" in name
                else candidates.get(name, [])
            )
            shared = [node for node in found if path_of(node) not in self.support or owner_of(node) == path_of(node)]
            self.depend(edges.attribute(name), shared, "may be") if shared else None
            for user in sorted(users) if found else ():
                self.edges.add(user, [edges.attribute(name)] if shared else [], "uses")
                if path_of(user) in self.support:
                    self.depend(user, [node for node in found if path_of(node) == path_of(user)])

    def last_word(self, module: str) -> str:
        return (self.sources.folder_of(module) or module.removesuffix(".py")).rpartition("/")[2]

    def link_class(self, node: str) -> None:
        """Whoever has a class may cause calls that no code of theirs spells out."""
        names = self.names
        lineage, members = names.lineage(node), names.members.get(node, {})
        collected = node in self.tests
        for ancestor in lineage[1:]:  # an inherited method calls the override, or the method of a mixin
            if ancestor != OUTSIDE:
                others = [each for each in lineage if each not in names.lineage(ancestor)]
                self.depend(
                    node, [m for name in self.own_names(ancestor) for m in names.inherited(others, name)], "has"
                )
        if OUTSIDE in lineage and not collected:
            self.depend(node, [m for m in names.inherited(lineage, "*") if m not in self.tests], "has")
        decorated, private = names.definitions[node].decorated and not collected, path_of(node) in self.support
        for name, member in members.items():
            if member in self.tests or names.definitions[member].fixture:
                continue
            elsewhere = private and any(path_of(user) != path_of(node) for user in self.asked.get(name, ()))
            if is_special(name) or elsewhere or (decorated and names.kind(member) == "constant"):
                self.depend(node, [member], "has")
            elif member not in self.transparent:
                self.edges.add(node, [member], edges.MAY_USE)

    def own_names(self, node: str) -> list[str]:
        """The names that a class's methods look up on `self` or `super()`."""
        if node not in self._own_names:
            uses = [self.names.definitions[member].uses for member in self.names.members.get(node, {}).values()]
            chains = [r.names for each in uses for r in each.references if r.origin in (SELF, SUPER) and r.names]
            self._own_names[node] = sorted({chain[0] for chain in chains if chain[0] != "*"})
        return self._own_names[node]
