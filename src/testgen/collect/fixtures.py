"""Which fixtures a node can see, and which a test uses."""

from __future__ import annotations

from collections.abc import Iterator

from testgen.collect.marks import FixtureValue, definition_of, marks_named, named
from testgen.collect.nodes import Definition, Node
from testgen.collect.pytest_api import DRAWN, Drawn
from testgen.index.outlines import defines_fixtures
from testgen.interpret.classes import Class, Instance
from testgen.interpret.core import Machine, Module, Value
from testgen.interpret.functions import Bound, layers
from testgen.interpret.library.functional import Partial
from testgen.interpret.library.mocks import INJECTED
from testgen.interpret.modules import exports, stars_of
from testgen.interpret.references import External
from testgen.interpret.values import OneOf, sure

_SCOPES = ("session", "package", "module", "class", "function")
OWNER = "<owner>"
"""A note on a fixture that a class or a plugin object defines: what it is a method of."""


def argument_names(m: Machine, function: Value, bound: bool) -> list[str]:
    """The arguments that pytest fills with fixtures."""
    defined = definition_of(function)
    if defined is None:
        return []
    parameters = defined.code.parameters
    names = [p.name for p in parameters if p.kind in ("normal", "keyword-only") and p.default is None]
    if (bound or isinstance(function, Bound)) and parameters and parameters[0].kind == "normal":
        names = names[1:]
    innermost = layers(function.options[0] if isinstance(function, OneOf) else function)
    injected = m.find(innermost[0], INJECTED)
    names = names[injected if type(injected) is int else 0 :]
    if isinstance(partial := innermost[-1], Partial):
        names = [name for name in names[len(partial.args) :] if name not in partial.keywords]
    if isinstance(drawn := m.find(innermost[0], DRAWN), Drawn):
        names = [name for name in names[: len(names) - drawn.positional] if name not in drawn.names]
    return names


def _globals(m: Machine, module: Module) -> dict[str, Value]:
    """Its names, with those looked up that come from product code which defines fixtures."""

    def has_fixtures(value: Value) -> bool:
        return isinstance(value, External) and bool(value.home and defines_fixtures(m.project, value.home))

    found: dict[str, Value] = {}
    for star in filter(has_fixtures, stars_of(m, module)):
        if isinstance(source := m.demand(star), Module):
            found.update((name, value) for name, value in source.data.items() if exports(m, source, name))
    return found | {name: m.demand(value) if has_fixtures(value) else value for name, value in module.data.items()}


def register(m: Machine, node: Node, holder: Module | Class | Instance) -> None:
    """Add the fixtures of a module, class or plugin object to those that the node sees."""
    cls = holder.cls if isinstance(holder, Instance) else holder
    namespaces = (
        [base.data for base in reversed(cls.mro(m)) if isinstance(base, Class)]
        if isinstance(cls, Class)
        else [_globals(m, cls)]
    )
    members = {name: sure(value) for namespace in namespaces for name, value in namespace.items()}
    found = {name: value for name, value in members.items() if isinstance(value, FixtureValue | OneOf)}
    node.fixtures, node.autouse = dict(node.fixtures), list(node.autouse)
    for attribute, value in sorted(found.items()):
        options = [o for o in getattr(value, "options", [value]) if isinstance(o, FixtureValue)]
        for fixture in options[:1]:
            name = fixture.name if type(fixture.name) is str else attribute
            node.fixtures[name] = [*node.fixtures.get(name, ()), fixture]
            node.autouse += [name] * fixture.autouse
            if isinstance(cls, Class):
                m.heap.edit(fixture)[OWNER] = holder


def requested(m: Machine, fixture: FixtureValue) -> list[str]:
    return argument_names(m, fixture.function, bound=OWNER in fixture.data)


def closure(m: Machine, definition: Definition) -> list[str]:
    """Depth first, as pytest 9 does, then the wider scopes first."""
    used = [name for mark in marks_named(definition.marks(), "usefixtures") for name in mark.args if type(name) is str]
    if named(definition.marks(), "anyio") and definition.function and definition.function.code.coroutine:
        used.append("anyio_backend")
    depth: dict[str, int] = {}

    def width(name: str) -> int:
        stack = None if name in definition.direct else definition.fixtures.get(name)
        return _SCOPES.index(stack[-1].scope if stack and stack[-1].scope in _SCOPES else "function")

    initial = [*m.project.settings.pytest.usefixtures, *definition.autouse, *used, *definition.arguments]
    return sorted((found for name in initial for found in _visit(m, definition, name, depth)), key=width)


def _visit(m: Machine, definition: Definition, name: str, depth: dict[str, int]) -> Iterator[str]:
    """`depth` has each name that was met, with how many of the fixtures of that name are being visited."""
    if depth.get(name) == 0:
        return
    if name not in depth:
        yield name
    level = depth.setdefault(name, 0)
    stack = [] if name in definition.direct else definition.fixtures.get(name, [])
    if level < len(stack):
        depth[name] = level + 1
        for dependency in requested(m, stack[-1 - level]):
            yield from _visit(m, definition, dependency, depth)
        depth[name] = level
