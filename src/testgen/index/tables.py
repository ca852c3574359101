"""The records that make up the index of one module."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

# Where a reference starts. Any other origin is a module's name, with leading dots if it is relative.
GLOBAL = "<global>"
SELF = "<self>"
SUPER = "<super>"
UNKNOWN = "<unknown>"
PARAMETER = "<parameter>"
TEXT = "<text>"
"""Like `PARAMETER`, only in the value of an `Argument`: a string that may be the name of a module."""

# What is done with it.
READ = "read"
CALL = "call"
FORWARD = "forward"
"""A call that passes on one of the caller's own parameters."""
TOUCH = "touch"
"""A use that takes nothing out of a container, such as `in` or an assignment to an item."""
STORE = "store"
"""A touch that puts a local value in."""

# What else a piece of code does.
LOADS = "loads"
"""It imports by a name that is not known, or starts another Python."""
READS_DOCS = "reads docstrings"
READS_ANNOTATIONS = "reads annotations"
READS_ENTRY_POINTS = "reads entry points"
EXTENDS_PATH = "extends sys.path"
RUNS_TEXT = "runs text"
PICKLES = "pickles"
UNPICKLES = "unpickles"
KNOWS_ITS_FOLDER = "knows its folder"
CALLS_ARGUMENT = "calls an argument"
READS_SOURCE = "reads source"
"""It hands code to a compiler, which reads that and does not call it."""
CACHES_IN_INSTANCE = "caches in its instance"
USES_CACHE = "uses a cache"
"""It calls, or is decorated with, something that has the name of one."""

TREE = "**"
"""The name that stands for everything in a package and under it."""
SUBCLASSES = "__subclasses__"
EXPORTED = "*"
"""Ends the digest of a definition that is in `__all__`."""
_KINDS = ("module", "class", "function", "constant", "import")


class Reference(NamedTuple):
    """A chain of attributes. A name, or a module's, has `*` for each part that is computed."""

    origin: str
    names: tuple[str, ...] = ()
    use: str = READ


class Argument(NamedTuple):
    """A value that is passed in a call. A class or function stands both for itself and for what it returns."""

    callee: Reference
    value: Reference


class Uses(NamedTuple):
    references: tuple[Reference, ...] = ()
    imports: tuple[Reference, ...] = ()
    """What its import statements name."""
    words: tuple[str, ...] = ()
    """Strings that could name a module or something in one."""
    paths: tuple[str, ...] = ()
    """Strings and globs that could name a file or a folder."""
    fixtures: tuple[str, ...] = ()
    """Those that it asks for by a string, or `*`."""
    traits: tuple[str, ...] = ()
    arguments: tuple[Argument, ...] = ()
    annotations: tuple[Reference, ...] = ()
    programs: tuple[str, ...] = ()
    """The words of the commands that it may start, or `*`."""
    generated: tuple[str, ...] = ()
    """The modules that are imported by programs in its strings."""
    written: tuple[str, ...] = ()
    """Like `paths`, for the files that it only writes."""

    def merged(self, other: Uses) -> Uses:
        return Uses(*(tuple(dict.fromkeys((*a, *b))) for a, b in zip(self, other, strict=True)))  # type: ignore[arg-type]


class Definition(NamedTuple):
    """Every statement that binds one name of a module or a class."""

    kind: str
    """One of `_KINDS`: the first that applies, where a name is bound more than once."""
    line: int
    digest: str
    """Of the code, without positions, comments, docstrings or, for a class, members."""
    docs: str = ""
    """A digest of the docstrings."""
    uses: Uses = Uses()
    aliases: tuple[Reference, ...] = ()
    """What an import binds it to."""
    bases: tuple[Reference, ...] = ()
    parameters: tuple[str, ...] = ()
    decorated: bool = False
    fixture: str | None = None
    """The name under which it is a fixture."""
    autouse: bool = False
    header: str = ""
    """For a function, a digest of all but its body."""
    closures: tuple[tuple[str, str], ...] = ()
    """Its `closure_digests`, if the name is bound once."""

    def merged(self, other: Definition) -> Definition:
        """One definition that does what either does."""
        return Definition(
            min(self.kind, other.kind, key=_KINDS.index),
            other.line,
            self.digest + other.digest,
            self.docs + other.docs,
            self.uses.merged(other.uses),
            self.aliases + other.aliases,
            self.bases + other.bases,
            self.parameters + other.parameters,
            self.decorated or other.decorated,
            other.fixture or self.fixture,
            self.autouse or other.autouse,
            self.header + other.header,
        )


class Handover(NamedTuple):
    """Import-time code that gives values to something that may keep them."""

    how: str
    """`call`, `assignment`, `decorator` or `base`."""
    receivers: tuple[Reference, ...]
    values: tuple[Reference, ...]
    arguments: tuple[Reference, ...] = ()
    """A decorator's own."""


class LoadStep(NamedTuple):
    """A statement, or the header of one, that importing a module runs."""

    binds: tuple[str, ...] = ()
    reads: tuple[Reference, ...] = ()
    may_fail: bool = False
    """It does more than read and bind names."""
    digest: str = ""
    """Of what is evaluated, if it may fail or has bases."""
    conditional: bool = False
    imports: tuple[Reference, ...] = ()
    targets: tuple[Reference, ...] = ()
    """What an import binds each of `binds` to. `import *` has none."""
    bases: tuple[Reference, ...] = ()
    declares: bool = False
    """It is a class with fields that a base may check."""
    deletes: tuple[str, ...] = ()


def part_name(function: str, calls: int) -> str:
    """The name of what `f()` runs, or `f()()`, where `f` leaves a closure for later."""
    return f"{function}::<{'()' * calls}>"


class ModuleIndex(NamedTuple):
    definitions: Mapping[str, Definition]
    """By name; a member's is `Class::name`."""
    body: Definition
    """What importing the module runs."""
    stars: tuple[str, ...] = ()
    exports: tuple[str, ...] | None = None
    """`__all__`, where it is known."""
    handovers: tuple[Handover, ...] = ()
    required: tuple[str, ...] = ()
    """The modules without which importing it fails."""
    effects: bool = False
    """It has statements that do more than bind names."""
    problem: str | None = None
    links: str = ""
    """A digest of all that the graph's edges come from."""
    outline: str = ""
    """The same, without what the bodies of functions use."""
    steps: tuple[LoadStep, ...] = ()
    parts: Mapping[str, Definition] = {}
    """By `part_name`."""
    factories: tuple[tuple[Reference, int], ...] = ()
    """What the import calls only to keep the result, each with the number of calls in a row."""

    def by_node(self, path: str) -> dict[str, Definition]:
        """The module's import and all its symbols, by their ids."""
        symbols = {**self.definitions, **self.parts}
        return {path: self.body} | {f"{path}::{name}": each for name, each in symbols.items()}

    def relocated(self, newer: ModuleIndex) -> ModuleIndex:
        """This version, at the positions of a newer one with the same outline."""
        moved = {name: each._replace(line=newer.definitions[name].line) for name, each in self.definitions.items()}
        return self._replace(definitions=moved)

    def merged(self, newer: ModuleIndex) -> ModuleIndex:
        """Two versions of a file as one, so that what was removed can still be reached."""
        return newer._replace(
            definitions=_merged(self.definitions, newer.definitions),
            parts=_merged(self.parts, newer.parts),
            body=self.body.merged(newer.body),
            stars=tuple(dict.fromkeys(self.stars + newer.stars)),
            exports=None if self.exports is None or newer.exports is None else self.exports + newer.exports,
            handovers=self.handovers + newer.handovers,
            links=f"{self.links}+{newer.links}",
        )


def _merged(older: Mapping[str, Definition], newer: Mapping[str, Definition]) -> dict[str, Definition]:
    return {**older, **{name: older[name].merged(each) if name in older else each for name, each in newer.items()}}


EMPTY = ModuleIndex({}, Definition("module", 1, ""))


def all_uses(index: ModuleIndex) -> Iterator[Uses]:
    yield index.body.uses
    yield from (definition.uses for definition in index.definitions.values())


def all_imports(index: ModuleIndex) -> set[Reference]:
    aliases = {alias for definition in index.definitions.values() for alias in definition.aliases}
    return aliases.union(*(uses.imports for uses in all_uses(index)))
