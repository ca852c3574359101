"""The edges that code spells out, and a record of the lookups that it leaves open."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from testgen.analysis.graph import edges
from testgen.analysis.graph.edges import ANY_FIXTURE, ANY_MODULE, MAY_READ, Edges
from testgen.analysis.graph.names import OUTSIDE, Meaning, Names, name_of, owner_of, path_of
from testgen.analysis.graph.registries import Keeping, Registries
from testgen.index.tables import (
    CALL,
    CALLS_ARGUMENT,
    FORWARD,
    GLOBAL,
    KNOWS_ITS_FOLDER,
    READ,
    SELF,
    STORE,
    SUPER,
    TOUCH,
    Handover,
    Reference,
    Uses,
    part_name,
)
from testgen.project.imports import parent

# Built-in functions that call a function that they are given.
_CALLERS = frozenset({"map", "filter", "sorted", "min", "max", "reduce"})


class Linker:
    """`tests` are the definitions of tests and of their classes. Imports become nodes only if they are `changed`."""

    def __init__(self, names: Names, tests: Collection[str], changed: Collection[str]) -> None:
        self.names, self.sources, self.tests = names, names.sources, tests
        self.transparent = {node for node, each in names.definitions.items() if each.kind == "import"} - {*changed}
        self.edges = Edges()
        self.test_code = {path for path in names.modules if self.sources.is_test_code(path)}
        self.support = {path for path in names.modules if self.sources.is_test_support(path)}
        self.fixture_code = self.support.union(*self.sources.plugins.values())
        """The files that may have fixtures and hooks."""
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

    def link(self) -> None:
        names, registries = self.names, Registries(self.names)
        for path, index in names.modules.items():
            self.edges.add(path, self.sources.packages_above(path)[:1], "imports")
            self.use(path, index.body.uses)
            self.imports(path, index.body.uses.imports)
            for handover in index.handovers:
                self.hand_over(path, handover, registries)
            if index.problem:
                self.edges.add(path, [ANY_MODULE], "may use")
        for node, definition in names.definitions.items():
            if definition.kind != "import":
                self.use(node, definition.uses)
                self.edges.add(node, [owner_of(node)] if owner_of(node) in names.modules else [], "is defined in")
            if definition.kind != "function" and definition.uses.arguments:
                self.call_back(node, definition.uses)
        self.fill_containers()

    def finish(self) -> None:
        """Called last: gives containers their readers, and namespaces their members."""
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
        if user in self.names.modules:  # what a changed import does to a module's own is for a rehearsal to say
            kept = [symbol for symbol in kept if self.names.kind(symbol) != "import"]
        self.edges.add(user, kept, kind)
        if reads:
            for symbol in kept:
                self.readers[symbol].add(user)

    def open(self, user: str, modules: Collection[str], gate: str | None = None) -> None:
        self.namespaces.update(modules)
        self.edges.add(user, map(edges.namespace, modules), "looks in", gate)

    def refer(self, user: str, references: Sequence[Reference], place: str, kind: str = "uses") -> None:
        """Link references that are written in the symbol or module `place`."""
        names, read, touched = self.names, list[str](), list[str]()
        at_import = user in names.modules
        factories = dict(names.modules[user].factories) if at_import else {}
        for reference, meaning in zip(references, names.meanings(references, place), strict=True):
            use = reference.use
            touches = use in (TOUCH, STORE)
            symbols: Sequence[str] = meaning.symbols
            if at_import and use != READ:
                symbols = self._run_at_import(meaning, touches, factories.get(reference, 0))
            (touched if touches else read).extend(symbols)
            if meaning.namespaces and not touches:
                self.open(user, meaning.namespaces)
            for name in meaning.attributes:
                if not (touches and "*" in name):
                    self.asked[name].add(user)
            for value in meaning.values if use == READ else ():
                if value in names.modules:
                    self.handed[user].add(value)
                    self.depend(user, names.inherited([value], "__getattr__"))
        if references:
            self.depend(user, read, kind)
        if touched:
            self.depend(user, touched, kind, reads=False)

    def _run_at_import(self, meaning: Meaning, called: bool, calls: int = 0) -> list[str]:
        """An import makes an instance or, with so many `calls`, a closure; those who use it do the rest."""
        classes = [value for value in meaning.values if self.names.kind(value) == "class"]
        made = [member for each in classes for member in self.names.constructors(each, called)]
        # An instance that is only assigned to a name is had by those who use the name.
        is_loose = calls != 1 or any(map(self._may_pass_on, made))
        instances = [edges.instance(each) for each in classes if is_loose]
        parts = {value: part_name(value, calls) for value in meaning.values}
        run = [part if (part := parts.get(symbol)) in self.names.definitions else symbol for symbol in meaning.symbols]
        return [symbol for symbol in run if symbol and symbol not in classes] + made + instances

    def _may_pass_on(self, constructor: str) -> bool:
        """Whether it may give the new instance to other code."""
        references = self.names.code(constructor).uses.references
        own = (each.use in (CALL, FORWARD) for each in references if each.origin == SELF)
        others = (each.use in (STORE, FORWARD) for each in references if each.origin not in (SELF, SUPER))
        return any(own) or any(others)

    def _calls_argument(self, callee: Reference, place: str, calls: int) -> bool:
        """Whether something that the import calls runs a function that it is given."""
        run = self._run_at_import(self.names.meaning(callee, place), called=calls > 1, calls=calls)
        return any(CALLS_ARGUMENT in self.names.code(node).uses.traits for node in run if self.names.kind(node))

    def call_back(self, node: str, uses: Uses) -> None:
        """`TABLE = build(make_row)` runs `make_row` on import."""
        path = path_of(node)
        for callee, value in uses.arguments:
            is_built_in = callee.origin == GLOBAL and callee.names[-1] in _CALLERS
            if value.origin == GLOBAL and (is_built_in or self._calls_argument(callee, node, calls=1)):
                self.refer(path, [value._replace(use=CALL)], path)

    def fixtures_named(self, name: str, user: str) -> list[str]:
        """The definitions that a parameter of a test or fixture may be the value of."""
        path = path_of(user)
        scopes = (owner_of(user), path, *self.sources.plugins.get(path, ())) if path in self.fixture_code else ()
        found = (self.names.members.get(scope, {}).get(name) for scope in scopes)
        return [node for node in found if node and self.names.definitions[node].fixture]

    def use(self, user: str, uses: Uses) -> None:
        path = path_of(user)
        self.refer(user, uses.references, user)
        if user != path and uses.imports:
            self.imports(user, uses.imports)
        for word, _ in self.sources.spelled(uses.words, path):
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
        if KNOWS_ITS_FOLDER in uses.traits and not uses.paths:
            self.guess_files(user)
        if "*" in uses.fixtures:
            self.edges.add(user, [ANY_FIXTURE], "may request")

    def guess_files(self, user: str) -> None:
        """Code that has `__file__` and spells no path may compute that of any data file below it."""
        folder = parent(path_of(user))
        node = edges.contents(f"{folder}/")
        if node not in self.edges.of:
            files = self.sources.listing.under(folder)
            self.edges.add(node, [file for file in files if not file.endswith(".py")], MAY_READ)
        if self.names.kind(user) == "constant":
            self.folders.setdefault(user, [])
            user = edges.contents(user)
        self.edges.add(user, [node], "looks in")

    def read(self, user: str, files: list[str]) -> None:
        self.edges.add(user, [file for file in files if not file.endswith(".py")], "reads")
        self.open(user, [file for file in files if file in self.names.modules and file != path_of(user)])

    def imports(self, user: str, imports: Iterable[Reference]) -> None:
        self.edges.add(user, self.names.imported_modules(imports, path_of(user)), "imports")

    def hand_over(self, path: str, handover: Handover, registries: Registries) -> None:
        keeping = Keeping() if self._marks_a_test(handover, path) else registries.keeping(handover, path)
        for container in keeping.containers:
            self.held[container] += [(value, path) for value in handover.values]
            self.registrars[container] |= keeping.registrars
        if handover.how == "decorator":
            factories = dict(self.names.modules[path].factories)
            if any(self._calls_argument(each, path, factories.get(each, 0)) for each in handover.receivers):
                self.refer(path, [value._replace(use=CALL) for value in handover.values], path)
        if handover.how == "base":
            bases = [base for meaning in self.names.meanings(handover.receivers, path) for base in meaning.values]
            hooks = [hook for base in bases for hook in registries.subclass_hooks(base)]
            self.depend(path, [*hooks, *sorted(keeping.registrars)], reads=False)
        elif not keeping.containers:
            # Nothing in the repository keeps the values, so they are run now or by code that is not followed.
            registers = any("regist" in name.lower() for receiver in handover.receivers for name in receiver.names)
            if handover.how != "decorator" or registers:
                self.refer(path, handover.values, path)

    def _marks_a_test(self, handover: Handover, path: str) -> bool:
        """With `needs_gpu = Feature(...)`, what is registered is the feature, and not the tests that it decorates."""
        if handover.how != "decorator" or "::".join((path, *handover.values[0].names)) not in self.tests:
            return False
        meanings = self.names.meanings(handover.receivers, path)
        return any(self.names.kind(node) == "constant" for meaning in meanings for node in meaning.symbols)

    def fill_containers(self) -> None:
        for container, values in sorted(self.held.items()):
            for value, path in dict.fromkeys(values):
                self.refer(edges.contents(container), [value], path, "holds")
