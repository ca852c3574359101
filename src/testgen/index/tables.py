"""The records that make up the index of one module."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

# Where a reference starts. Any other origin is a module's name, with leading dots if it is relative.
GLOBAL = "<global>"
SELF = "<self>"
SUPER = "<super>"
UNKNOWN = "<unknown>"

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
EXTENDS_PATH = "extends sys.path"

TREE = "**"
"""The name that stands for everything in a package and under it."""
SUBCLASSES = "__subclasses__"
_KINDS = ("module", "class", "function", "constant", "import")


class Reference(NamedTuple):
    """A chain of attributes. A name, or a module's, has `*` for each part that is computed."""

    origin: str
    names: tuple[str, ...] = ()
    use: str = READ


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
        )


class Handover(NamedTuple):
    """Import-time code that gives values to something that may keep them."""

    how: str
    """`call`, `assignment`, `decorator` or `base`."""
    receivers: tuple[Reference, ...]
    values: tuple[Reference, ...]
    arguments: tuple[Reference, ...] = ()
    """A decorator's own."""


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

    def relocated(self, newer: ModuleIndex) -> ModuleIndex:
        """This version, at the positions of a newer one with the same outline."""
        moved = {name: each._replace(line=newer.definitions[name].line) for name, each in self.definitions.items()}
        return self._replace(definitions=moved)

    def merged(self, newer: ModuleIndex) -> ModuleIndex:
        """Two versions of a file as one, so that what was removed can still be reached."""
        definitions = dict(self.definitions)
        for name, definition in newer.definitions.items():
            definitions[name] = definitions[name].merged(definition) if name in definitions else definition
        return newer._replace(
            definitions=definitions,
            body=self.body.merged(newer.body),
            stars=tuple(dict.fromkeys(self.stars + newer.stars)),
            exports=None if self.exports is None or newer.exports is None else self.exports + newer.exports,
            handovers=self.handovers + newer.handovers,
            links=f"{self.links}+{newer.links}",
        )


EMPTY = ModuleIndex({}, Definition("module", 1, ""))


def all_uses(index: ModuleIndex) -> Iterator[Uses]:
    yield index.body.uses
    yield from (definition.uses for definition in index.definitions.values())


def all_imports(index: ModuleIndex) -> set[Reference]:
    aliases = {alias for definition in index.definitions.values() for alias in definition.aliases}
    return aliases.union(*(uses.imports for uses in all_uses(index)))
