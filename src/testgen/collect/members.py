"""Which members of a module or class pytest takes for tests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Protocol

from testgen.collect import fixtures
from testgen.collect.generated_methods import UNLISTED, Expansion, Generated
from testgen.collect.marks import UNITTEST_SKIP, FixtureValue, class_marks, definition_of, named, own_marks
from testgen.collect.nodes import Definition, Node
from testgen.collect.unittest_api import TEST_CASE
from testgen.interpret.classes import DECORATORS, Class, Descriptor, has_abstract_methods
from testgen.interpret.core import Machine, Module, Value
from testgen.interpret.events import Defined
from testgen.interpret.facts import names_in
from testgen.interpret.functions import Function, Wrapper, layers
from testgen.interpret.modules import stars_of
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import MISSING, MORE, Maybe, OneOf, Unknown, facts_of, sure

_GENERATES_TESTS = re.compile(r"param|expand|combinations|ddt|instantiate|matrix|foreach", re.IGNORECASE)
"""In the name of a decorator that is not followed, a sign that the test will have other ids."""


class Collection(Protocol):
    complete: bool
    """Is set to False on a sign of tests that cannot be listed."""


def takes_outside_tests(m: Machine, module: Module) -> bool:
    """Whether the module star-imports a test module from outside the repository."""
    stars = stars_of(m, module)
    from_outside = any(
        isinstance(star, External) and "test" in star.name.rpartition(".")[2] and not star.home for star in stars
    )
    return from_outside and not any(
        star.name.startswith(("unittest", "numpy", "pytest")) for star in stars if isinstance(star, External)
    )


def has_name(patterns: Sequence[str], name: str) -> bool:
    return any(name.startswith(each) or (re.search(r"[*?[]", each) and fnmatchcase(name, each)) for each in patterns)


def _namespace(m: Machine, obj: Module | Class) -> dict[str, Value]:
    """In pytest's order: a base's members first, and an override where its own class has it."""
    members: dict[str, Value] = {}
    for holder in reversed(obj.mro(m)) if isinstance(obj, Class) else [obj]:
        for name, value in list(getattr(holder, "data", {}).items()):
            expansion = sure(value)
            made = expansion.methods(m, name) if isinstance(expansion, Expansion) else [(name, value)]
            for generated, member in made:
                members.pop(generated, None)
                members[generated] = Maybe(member, value.facts) if type(value) is Maybe else member
    return members


def is_test_case(m: Machine, cls: Class, resolve: bool = True) -> bool:
    return any(
        isinstance(b, External) and m.library.inherited(b.name, "") == f"{TEST_CASE}." for b in cls.mro(m, resolve)
    )


def definitions_in(m: Machine, collection: Collection, node: Node) -> Iterator[Definition]:
    settings = m.project.settings.pytest
    is_unittest = isinstance(node.obj, Class) and is_test_case(m, node.obj)
    members = _namespace(m, node.obj if isinstance(node.obj, Class) else node.module)
    collection.complete &= MORE not in members
    names = [name for name in members if not name.startswith(("<", "*", "__"))]
    if is_unittest:
        names = sorted(name for name in names if name.startswith("test")) or ["runTest"] * ("runTest" in members)
    firsts: dict[int, Definition] = {}  # of the methods that were generated from each function, which can be thousands
    for name in names:
        value = members[name]
        source = id(value.wrapped) if is_unittest and type(value) is Generated and value.is_plain else None
        if source in firsts:
            yield firsts[source].sibling(m, name, value)
            continue
        value = sure(value)
        as_function = is_unittest or has_name(settings.python_functions, name)
        as_class = has_name(settings.python_classes, name)
        if isinstance(value, External | Deferred) and (as_function or "Test" in name):
            value = m.demand(value)
        if isinstance(value, OneOf):
            value = next((option for option in value.options if isinstance(option, Class)), value)
        function = None if isinstance(value, Class | FixtureValue) else definition_of(value)
        origin = value if isinstance(value, Class) else function
        if origin and not settings.collect_imported_tests and node.parent is None and origin.module is not node.module:
            continue
        if isinstance(value, Class):
            if (
                not is_unittest
                and value not in (each.obj for each in node.chain())
                and _is_collected(m, value, as_class)
            ):
                yield from _class_members(m, collection, node, name, value, type(members[name]) is Maybe)
        elif function is not None:
            wanted = m.find(value, "__test__")
            if (as_function or wanted is True) and wanted is not False and not _is_property(value):
                definition = _define(m, collection, node, name, value, type(members[name]) is Maybe, is_unittest)
                if source is not None:
                    firsts[source] = definition
                yield definition
        elif (as_function and name.startswith("test_") and isinstance(value, Unknown) and _was_defined(node, name)) or (
            as_class and isinstance(value, External) and "test" in value.name.rpartition(".")[0] and name != "TestCase"
        ):
            collection.complete = False


def _is_property(value: Value) -> bool:
    return isinstance(value, Descriptor) and value.kind == "property"


def _was_defined(node: Node, name: str) -> bool:
    return any(note.event.name == name for note in node.module.trace.notes_of(Defined))


def _is_collected(m: Machine, cls: Class, has_test_name: bool) -> bool:
    if not has_test_name and cls.own(m, "__test__", resolve=False) is not True:
        has_tests = any(
            name.startswith("test") or name == "runTest" for b in cls.mro(m, False) for name in getattr(b, "data", ())
        )
        if not ((has_tests or "Test" in cls.name) and is_test_case(m, cls)):
            return False
    if (wanted := cls.own(m, "__test__")) is not MISSING and m.truth(wanted) is False:
        return False
    return (is_test_case(m, cls) or not _has_constructor(m, cls)) and not has_abstract_methods(m, cls)


def _has_constructor(m: Machine, cls: Class) -> bool:
    built_in = any(base.startswith("builtins.") and base != "builtins.object" for base in cls.base_names(m))
    return built_in or any(cls.own(m, name) is not MISSING for name in ("__init__", "__new__"))


def _class_members(
    m: Machine, collection: Collection, parent: Node, name: str, cls: Class, doubtful: bool
) -> Iterator[Definition]:
    marks = class_marks(m, cls)
    if not is_test_case(m, cls):  # pytest honours unittest's skip only on a TestCase
        marks = [mark for mark in marks if getattr(sure(mark), "name", "") != UNITTEST_SKIP]
    node = Node(m, parent, name, cls, marks)
    fixtures.register(m, node, cls)
    bases = cls.mro(m)
    labels = [
        label for base in bases if isinstance(base, Class) for label in m.elements(sure(base.data.get(DECORATORS, ())))
    ]
    generated = any(type(label) is str and _GENERATES_TESTS.search(label.rpartition(".")[2]) for label in labels)
    node.data += [Unknown(frozenset((label,))) for label in labels if type(label) is str]
    inherits_tests = any(isinstance(b, Unknown) or (isinstance(b, External) and _may_hold_tests(b.name)) for b in bases)
    metaclass = any(isinstance(getattr(base, "metaclass", None), Class) for base in bases)
    collection.complete &= not (generated or inherits_tests or metaclass)
    for definition in definitions_in(m, collection, node):
        definition.complete &= not (generated or doubtful)
        yield definition


def _may_hold_tests(base: str) -> bool:
    """A `TestCase` from outside is taken to have none, and a mixin from another suite to have some."""
    return "test" in base.lower() and not base.endswith(("TestCase", "TestCasePlus"))


def _define(
    m: Machine, collection: Collection, parent: Node, name: str, value: Value, doubtful: bool, is_unittest: bool
) -> Definition:
    marks = own_marks(m, value)
    wrappers = [
        layer for option in getattr(value, "options", [value]) for layer in layers(option) if isinstance(layer, Wrapper)
    ]
    labels = [layer.by for layer in wrappers if layer.by]
    definition = Definition(m, parent, name, value, [*marks, *(Unknown(frozenset((label,))) for label in labels)])
    definition.function = function = definition_of(value)
    definition.unittest = is_unittest
    lines = [
        each.line
        for each in (function, *(node.obj for node in parent.chain()))
        if isinstance(each, Function | Class) and each.module is parent.module
    ]
    definition.line = lines[0] if lines else 1
    static = isinstance(value, Descriptor) and value.kind == "staticmethod"
    definition.arguments = (
        [] if is_unittest else fixtures.argument_names(m, value, parent.parent is not None and not static)
    )
    unlisted = any(UNLISTED in layer.data for layer in wrappers)
    generated = unlisted or any(_GENERATES_TESTS.search(label.rpartition(".")[2]) for label in labels)
    collection.complete &= not (generated and (is_unittest or unlisted))
    hidden = any(
        isinstance(mark, Unknown)
        and type(mark) is not Maybe
        and _GENERATES_TESTS.search(" ".join(names_in(facts_of(mark))))
        for mark in definition.marks()
    )
    definition.complete = not (generated or doubtful or hidden or named(definition.marks(), "repeat"))
    return definition
