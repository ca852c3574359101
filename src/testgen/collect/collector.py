"""The stages of collecting one test file. Each replaces the fields that it changes, since other worlds share them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from testgen import limits
from testgen.collect import fixtures
from testgen.collect.discovery import Candidate
from testgen.collect.grids import NO_PARAMETERS, UNKNOWN_AXIS, Folding, size_of
from testgen.collect.item_loops import Items, Loops
from testgen.collect.marking import Marking, MarkReader
from testgen.collect.marks import definition_of, own_marks
from testgen.collect.members import definitions_in, takes_outside_tests
from testgen.collect.nodes import Definition, Item, Node
from testgen.collect.parametrize import Metafunc, parametrized_names
from testgen.collect.plugins import Plugins, hook_of, priority
from testgen.collect.pytest_api import Record
from testgen.interpret.classes import Instance
from testgen.interpret.core import Machine, Module, OutOfSteps, Raised, Thing, Value
from testgen.interpret.heap import Changes
from testgen.interpret.modules import load
from testgen.interpret.values import MISSING, MORE, expect, sure
from testgen.syntax import ir


@dataclass(eq=False)
class Collection:
    plugins: Plugins
    module: Module | None = None
    """None if pytest ignores the file."""
    definitions: list[Definition] = field(default_factory=list)
    items: dict[Definition, list[Item]] = field(default_factory=dict)
    markings: dict[Item, Marking] = field(default_factory=dict)
    complete: bool = True
    open_marks: bool = False
    """A hook that may add marks did not finish."""
    changes: Changes = field(default_factory=dict)
    """What collection wrote over the frozen modules. A case is evaluated on top of it."""
    item_marks: dict[Item, list[Value]] = field(default_factory=dict)
    """The own marks of the items that hooks have marked. They are many, and a case needs only its own on the heap."""
    is_stopped: bool = False
    """No later stage is to run."""
    listing: object = None
    """Is the same for collections that have the very same items, and differ only in the marks that hooks gave them."""


def load_module(m: Machine, collection: Collection, candidate: Candidate) -> None:
    if collection.plugins.ignores(m, candidate):
        collection.is_stopped = True
        return
    module = collection.module = load(m, candidate.path)
    plugins = collection.plugins
    collection.complete = (
        not any(each.raised for each in plugins.conftests)
        and MORE not in module.data
        and not takes_outside_tests(m, module)
        and not any(_makes_items(hook) for hook in plugins.hooks(m, "pytest_pycollect_makeitem"))
    )
    collection.is_stopped = bool(
        any(each.raised for each in (*plugins.conftests, *plugins.packages, module))
        or module.problem
        or m.truth(sure(module.data.get("__test__", True))) is False
    )
    if not collection.is_stopped:
        plugins.add_listed(m, module)


def list_tests(m: Machine, collection: Collection) -> None:
    plugins, module = collection.plugins, expect(collection.module, Module)
    collection.definitions = []
    root = Node(m, None, module.path, module, own_marks(m, module))
    root.config = plugins.config
    for holder in (*sorted(plugins.all, key=plugins.conftests.__contains__), module):
        fixtures.register(m, root, holder)
    issued: dict[int, list[Value]] = {}
    for definition in definitions_in(m, collection, root):
        m.steps = limits.MODULE_STEPS.most
        m.trace.steps_in_calls = 0
        try:
            if not definition.is_sibling:
                _parametrize(m, plugins, definition, issued)
        except (OutOfSteps, Raised):
            definition.complete = False
        collection.definitions.append(definition)


def list_items(m: Machine, collection: Collection, folding: Folding, loops: Loops) -> None:
    plugins = collection.plugins
    may_fold = not plugins.hooks(m, "pytest_itemcollected") and all(
        map(loops.only_goes_through_items, plugins.hooks(m, "pytest_collection_modifyitems"))
    )
    collection.items = {}
    for definition in collection.definitions:
        calls = folding.calls(definition.nodeid, definition.axes, may_fold) if definition.axes else [NO_PARAMETERS]
        known = definition.complete or any(None in call.ids for call in calls)
        collection.items[definition] = [Item(m, definition, call, known) for call in calls]


def read_marks(m: Machine, collection: Collection) -> None:
    reader = MarkReader(m)
    items = (item for listed in collection.items.values() for item in listed)
    collection.markings = {item: reader.read(item, collection.item_marks.get(item, item.data)) for item in items}


def _makes_items(hook: Value) -> bool:
    function = definition_of(hook)
    nodes = ir.walk(function.code.body) if function else ()
    return any(isinstance(node, ir.Attr) and node.name in ("from_parent", "_genfunctions") for node in nodes)


def _parametrize(m: Machine, plugins: Plugins, definition: Definition, issued: dict[int, list[Value]]) -> None:
    if not definition.unittest:
        definition.direct = parametrized_names(m, definition, direct_only=True)
    definition.closure = fixtures.closure(m, definition)
    if definition.unittest:
        return
    id_hooks = [partial(_id_from_hook, m, plugins, hook) for hook in plugins.hooks(m, "pytest_make_parametrize_id")]
    metafunc = Metafunc(definition, id_hooks, issued)
    name = "pytest_generate_tests"
    holders: list[Value] = [*([Instance(m, definition.cls)] if definition.cls else []), definition.module]
    order: list[Value | Callable[[Machine], None]] = [
        *filter(None, (hook_of(m, holder, name) for holder in holders)),
        *plugins.hooks(m, name, plugins.all[plugins.initial :]),
        metafunc.apply_fixtures,
        *plugins.hooks(m, name, plugins.all[: plugins.initial]),
        metafunc.apply_marks,
    ]
    from_anyio = "anyio_backend" in set(definition.closure) - definition.fixtures.keys() - definition.direct
    understood = definition.complete and not from_anyio
    for hook in sorted(order, key=lambda hook: priority(m, hook) if isinstance(hook, Thing) else 0):
        if isinstance(hook, Thing):
            understood &= plugins.run(m, hook, metafunc=metafunc) is not MISSING
        elif callable(hook):
            hook(m)
    if not understood:
        definition.complete = False
        definition.axes.append(UNKNOWN_AXIS)


def _id_from_hook(m: Machine, plugins: Plugins, hook: Value, value: Value, name: str) -> Value:
    return plugins.run(m, hook, val=value, argname=name)


def modify_items(m: Machine, collection: Collection, loops: Loops) -> None:
    plugins = collection.plugins
    items = Items(m, [item for listed in collection.items.values() for item in listed], loops)
    count, per_item = len(items.data), limits.HOOK_STEPS_PER_ITEM.most
    for hook in plugins.hooks(m, "pytest_itemcollected"):
        if any(plugins.run(m, hook, per_item, item=item) is MISSING for item in items.data):
            collection.open_marks = True
    for hook in plugins.hooks(m, "pytest_collection_modifyitems"):
        session = Record(config=plugins.config, items=items)
        steps = limits.HOOK_STEPS.most + per_item * sum(size_of(definition.axes) for definition in collection.items)
        if plugins.run(m, hook, steps, items=items, session=session) is MISSING:
            collection.open_marks = True
    kept = set(map(sure, items.data))
    if len(kept) < count and all(isinstance(item, Item) for item in kept):
        collection.items = {key: [item for item in listed if item in kept] for key, listed in collection.items.items()}
    if any(item.is_renamed for item in kept if type(item) is Item):
        collection.items = {
            key: [item.without_id(m) if item.is_renamed else item for item in listed]
            for key, listed in collection.items.items()
        }
