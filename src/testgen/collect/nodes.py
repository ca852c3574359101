"""The collection tree, as hooks and fixtures see it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from typing import cast

from testgen.collect.events import ExpectedToFail, ReachesFar, ReadsItem, ReadsMarks
from testgen.collect.grids import Axis, CallSpec
from testgen.collect.marks import FixtureValue, MarkValue, Site, as_marks, marks_named, named, placed, site
from testgen.collect.pytest_api import Record
from testgen.interpret.classes import Class
from testgen.interpret.containers import Dict, List, Set
from testgen.interpret.core import Attributes, Machine, Module, Mutable, Thing, Value
from testgen.interpret.functions import Function
from testgen.interpret.library.paths import make_path
from testgen.interpret.modules import ROOT
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, Maybe, expect, join, sure

SAME_IN_A_CLASS = frozenset(
    {"add_marker", "get_closest_marker", "iter_markers", "own_markers", "module", "cls", "parent", "path", "fspath"}
    | {"config", "session", "keywords"}
)
"""The attributes of an item that depend only on its marks, and on the class or file that it is in."""
SAME_IN_A_TEST = SAME_IN_A_CLASS | {"function", "obj", "originalname", "fixturenames", "_fixtureinfo"}
Fixtures = dict[str, list[FixtureValue]]
"""By name, with the one that overrides the others last."""


@dataclass
class ItemReads:
    """What an evaluation has found out about items."""

    attributes: list[tuple[int, str]] = field(default_factory=list)
    """Each that was taken or set, after its item's `id`."""
    words: set[str] = field(default_factory=set)
    """Those that were looked for among an item's keywords, and are not its own."""
    fragments: set[str] = field(default_factory=set)
    """Those that were looked for in an item's name or id, and are not in it."""
    only_searched: frozenset[tuple[int, str]] = frozenset()
    """The attributes, each after its item's `id`, that the current code is known to use only on the right of `in`."""


class Node(Mutable[list[Value]]):
    """A module or class. `data` lists its own marks."""

    __slots__ = ("autouse", "config", "fixtures", "module", "name", "nodeid", "obj", "parent")
    lineage: tuple[str, ...] = ("Node", "Collector")

    def __init__(self, m: Machine, parent: Node | None, name: str, obj: Value, marks: list[Value]) -> None:
        super().__init__(m.heap, marks)
        self.parent, self.name, self.obj = parent, name, obj
        self.nodeid: str = f"{parent.nodeid}::{name}" if parent else name
        self.module: Module = parent.module if parent else expect(obj, Module)
        self.config: Value = parent.config if parent else None
        self.fixtures: Fixtures = parent.fixtures if parent else {}
        self.autouse: list[str] = parent.autouse if parent else []

    def chain(self) -> Iterator[Node]:
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def marks(self) -> list[Value]:
        """Closest first."""
        return self.data + self.parent.marks() if self.parent else list(self.data)

    @property
    def cls(self) -> Class | None:
        return self.obj if isinstance(self.obj, Class) else self.parent.cls if self.parent else None

    def attr(self, m: Machine, name: str) -> Value:
        if m.in_body and name in ("iter_markers", "get_closest_marker", "own_markers", "keywords"):
            m.note(ReadsMarks())
        elif m.in_body and (name == "module" or (name in ("obj", "cls") and type(self) is not Item)):
            m.note(ReachesFar())
        if name in ("name", "nodeid", "obj", "module", "config", "parent", "cls"):
            held: Value = getattr(self, name)
            return held
        if name in ("iter_markers", "get_closest_marker", "add_marker"):
            return Builtin(getattr(self, f"_{name}"))
        if name == "own_markers":
            return _OwnMarkers(m, self)
        if name in ("path", "fspath"):
            return make_path(m, ROOT, self.module.path)
        if name == "keywords":
            return self.keywords(m)
        return Record(config=self.config) if name == "session" else UNKNOWN

    def keywords(self, m: Machine) -> Set:
        words = Set(m)
        words.data.update({word: True for node in self.chain() for word in node.own_words()})
        for entry in named(self.marks(), None):
            word = m.attr(sure(entry), "name")
            words.set_item(m, word, Maybe(True, entry.facts) if type(entry) is Maybe else True)
        return words

    def own_words(self) -> list[str]:
        """Its keywords, besides those of its marks and of the nodes above it."""
        return self.name.split("/")

    def _iter_markers(self, m: Machine, name: Value = None) -> List:
        return List(m, named(self.marks(), name))

    def _get_closest_marker(self, m: Machine, name: Value, default: Value = None) -> Value:
        closest, *others = [*named(self.marks(), name), default]
        return join([closest.value, *map(sure, others[:1])], closest.facts) if type(closest) is Maybe else closest

    def _add_marker(self, m: Machine, marker: Value, append: Value = True) -> None:
        given: list[Value] = [MarkValue(marker, (), {}, site(m))] if type(marker) is str else as_marks(m, marker)
        marks = [placed(m, mark) if isinstance(mark, MarkValue) else mark for mark in given]
        if m.in_body and any(mark.args[:1] != (False,) for mark in marks_named(marks, "xfail")):
            m.note(ExpectedToFail(), "it is marked xfail while it runs")
        position = len(self.data) if append else 0
        m.heap.edit(self)[position:position] = marks


class _OwnMarkers(List):
    __slots__ = ("node",)

    def __init__(self, m: Machine, node: Node) -> None:
        super().__init__(m, named(node.data, None))
        self.node = node

    def attr(self, m: Machine, name: str) -> Value:
        return self.node.attr(m, "add_marker") if name in ("append", "extend") else super().attr(m, name)


class Definition(Node):
    """A test function, before it is parametrized."""

    __slots__ = (
        "arguments",
        "axes",
        "closure",
        "columns",
        "complete",
        "direct",
        "function",
        "is_sibling",
        "line",
        "sites",
        "unittest",
        "unstable",
        "written",
    )
    lineage = ("Node", "Item", "Function")

    def __init__(self, m: Machine, parent: Node, name: str, obj: Value, marks: list[Value]) -> None:
        super().__init__(m, parent, name, obj, marks)
        self.written = tuple(marks)
        """The function's own marks. Those that `pytest_generate_tests` adds do not reach the items."""
        self.function: Function | None = None
        self.line = 1
        self.unittest = False
        self.arguments: list[str] = []
        self.closure: list[str] = []
        """Every fixture that it uses, in the order of their set-up."""
        self.axes: list[Axis] = []
        self.columns: dict[str, list[tuple[Value, Value]]] = {}
        """Each parameter's values, each after the part of the id that it gives."""
        self.direct: set[str] = set()
        """The arguments that take their parameter as it is, not through a fixture."""
        self.sites: dict[str, Site] = {}
        self.complete = True
        self.unstable: tuple[Site, str] | None = None
        self.is_sibling = False
        """It has taken its fixtures from another definition."""

    def sibling(self, m: Machine, name: str, obj: Value) -> Definition:
        """Another method of this one's `TestCase`, which was generated from the same function."""
        assert self.parent is not None
        made = Definition(m, self.parent, name, obj, list(self.written))
        made.function, made.line, made.closure, made.complete = self.function, self.line, self.closure, self.complete
        made.unittest = made.is_sibling = True
        return made

    def used_fixtures(self) -> Fixtures:
        return {name: self.fixtures[name] for name in self.closure if name in self.fixtures and name not in self.direct}

    def attr(self, m: Machine, name: str) -> Value:
        if name == "fixturenames":
            return List(m, self.closure)
        if name == "_fixtureinfo":
            definitions = Dict(m, [(key, tuple(stack)) for key, stack in self.used_fixtures().items()])
            return Record(
                name2fixturedefs=definitions, argnames=tuple(self.arguments), names_closure=List(m, self.closure)
            )
        if name == "location":
            return self.module.path, self.line - 1, self.name
        return {"function": self.obj, "originalname": self.name}.get(name) or super().attr(m, name)


class Item(Node):
    """One case. `id` is None if it cannot be known."""

    __slots__ = ("call_spec", "definition", "id", "replaced")
    lineage = Definition.lineage

    def __init__(self, m: Machine, definition: Definition, call: CallSpec, known: bool) -> None:
        assert definition.parent is not None
        is_named = None not in call.ids
        parts = cast("tuple[str, ...]", call.ids) if is_named else [part or "" for part in call.ids]
        name = f"{definition.name}[{'-'.join(parts)}]" if parts else definition.name
        super().__init__(m, definition.parent, name, definition.obj, [*definition.written, *call.marks])
        self.definition, self.call_spec = definition, call
        self.id = self.nodeid if known and is_named else None
        self.replaced: Attributes | None = None
        """The attributes that a hook has replaced. Few items have any, so the table is made on demand."""

    @property
    def is_renamed(self) -> bool:
        return self.replaced is not None and "_nodeid" in self.replaced.data

    def without_id(self, m: Machine) -> Item:
        """A copy, since the hooks of another world may leave the id alone."""
        copy = Item(m, self.definition, self.call_spec, known=False)
        copy.data, copy.replaced = list(self.data), self.replaced
        return copy

    def own_words(self) -> list[str]:
        """The id of its parameters is one, so `"gpu" in item.keywords` holds for `test_sum[gpu]`."""
        ids = ["-".join(map(str, self.call_spec.ids))] if self.id and self.call_spec.ids else []
        return [*self.name.split("/"), *ids]

    def has_any_word(self, words: AbstractSet[str]) -> bool:
        """Whether one is a keyword of its own."""
        if self.call_spec.fold:
            self.call_spec.fold.unfold_if_ids_hold(words)
        return not words.isdisjoint(self.own_words())

    def has_any_fragment(self, fragments: AbstractSet[str]) -> bool:
        if self.call_spec.fold:
            self.call_spec.fold.unfold_if_ids_hold(fragments)
        return any(map(self.nodeid.__contains__, fragments))

    def unfold(self, names: Iterable[str] | None = None) -> None:
        """Its test's cases are to be told apart by these parameters, or by all."""
        if self.call_spec.fold:
            self.call_spec.fold.unfold(names)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.trace.state(ItemReads).attributes.append((id(self), f"{name}="))
        if name == "add_marker" or (name == "_nodeid" and not m.in_body):
            if self.replaced is None:
                self.replaced = Attributes(m.heap, {})
                self.replaced.layer = 0  # so that each write is undone with its layer, which the item outlives
            m.store(self.replaced, name, value)

    def attr(self, m: Machine, name: str) -> Value:
        reads = m.trace.state(ItemReads)
        if (id(self), name) in reads.only_searched:
            return _SearchedText(self, name)
        reads.attributes.append((id(self), name))
        if self.replaced is not None and name in self.replaced.data:
            return sure(self.replaced.data[name])
        if m.in_body and name in ("callspec", "name", "nodeid"):
            m.note(ReadsItem())
        if name == "keywords":
            return _Keywords(self)
        if name == "callspec":
            call = self.call_spec
            identifier = "-".join(map(str, call.ids)) if self.id else UNKNOWN
            return Record(params=Dict(m, call.params.items()), id=identifier) if call.params else MISSING
        if name in ("fixturenames", "_fixtureinfo", "location", "function", "originalname"):
            return self.definition.attr(m, name)
        return super().attr(m, name)


class _SearchedText(Thing):
    """`item.nodeid` or `item.name`. Looking for a fragment in it tells apart only the items that have this fragment."""

    __slots__ = ("_attribute", "_item")

    def __init__(self, item: Item, attribute: str) -> None:
        self._item, self._attribute = item, attribute

    def contains(self, m: Machine, value: Value) -> Value:
        reads = m.trace.state(ItemReads)
        if type(value) is str and not self._item.has_any_fragment({value}):
            reads.fragments.add(value)
            return False
        reads.attributes.append((id(self._item), self._attribute))
        return m.compare("in", value, getattr(self._item, self._attribute))


class _Keywords(Thing):
    """`item.keywords`. Looking for a word in it tells apart only the items that have this word of their own."""

    __slots__ = ("_item",)
    lineage = Dict.lineage

    def __init__(self, item: Item) -> None:
        self._item = item

    def _read(self, m: Machine, word: Value = None) -> Set:
        reads = m.trace.state(ItemReads)
        if type(word) is str and not self._item.has_any_word({word}):
            reads.words.add(word)
        else:
            reads.attributes.append((id(self._item), "name"))
            m.note(ReadsItem())
        m.note(ReadsMarks())
        return self._item.keywords(m)

    def contains(self, m: Machine, value: Value) -> Value:
        return self._read(m, value).contains(m, value)

    def attr(self, m: Machine, name: str) -> Value:
        if name == "get":
            return Builtin(lambda m, word, default=None: self._read(m, word).lookup(m, word, default))
        return self._read(m).attr(m, name)

    def item(self, m: Machine, key: Value) -> Value:
        return self._read(m, key).item(m, key)

    def elements(self, m: Machine) -> list[Value]:
        return self._read(m).elements(m)
