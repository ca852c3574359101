"""Mistakes in how a module defines its tests: shadowed ones, disabled ones, and marks that pytest ignores."""

from __future__ import annotations

from collections.abc import Iterator

from testgen.collect.collector import Collection
from testgen.collect.marks import UNITTEST_SKIP, FixtureValue, Marked, Unreached, definition_of
from testgen.collect.members import has_name
from testgen.interpret.classes import Class
from testgen.interpret.core import Machine, Module, Value
from testgen.interpret.events import Defined
from testgen.interpret.functions import Function
from testgen.interpret.values import sure
from testgen.model import Evidence, Observation, Sighting
from testgen.syntax import ir


def oddities(m: Machine, collection: Collection, module: Module) -> Iterator[Observation]:
    certain = [note.event for note in module.trace.notes_of(Defined) if note.doubt is None]
    defined = [each for each in certain if "<locals>" not in each.made.name and each.made.module is module]
    mentioned: set[str] | None = None

    def is_mentioned(name: str) -> bool:
        nonlocal mentioned
        if mentioned is None:
            nodes = ir.walk(m.project.syntax(module.path).body)
            mentioned = {
                node[-1]
                for node in nodes
                if isinstance(node, ir.Name | ir.Attr | ir.Const) and isinstance(node[-1], str)
            }
        return name in mentioned

    collected = {each for d in collection.definitions for each in (d.function, *(node.obj for node in d.chain()))}
    latest: dict[tuple[Value, str], Function | Class] = {}
    for each in defined:
        scope, name, made, previous = each.scope, each.name, each.made, each.previous
        earlier, latest[scope, name] = latest.get((scope, name)), made
        test = f"{module.path}::{made.name.replace('.', '::')}"
        if (
            earlier
            and previous is not None
            and earlier.line != made.line
            and earlier not in collected
            and _is_test(m, earlier, previous)
        ):
            kept = isinstance(made, Class) and earlier in made.mro(m, resolve=False)
            if not kept and (made in collected or "." not in made.name or _owner_is_collected(collection, made)):
                evidence = (Evidence(module.path, made.line, f"{name} is defined again"),)
                message = f"is replaced by the definition on line {made.line}, and never runs"
                yield Observation(Sighting.SHADOWED_TEST, module.path, earlier.line, message, test, evidence)
        if name.startswith("_test") and isinstance(made, Function) and not is_mentioned(name):
            yield Observation(
                Sighting.DISABLED_TEST, module.path, made.line, "is not collected, and nothing calls it", test
            )
    fixtures = {definition_of(each.decorated.function) for each in defined if isinstance(each.decorated, FixtureValue)}
    reaching = {sure(mark) for definition in collection.definitions for mark in definition.marks()}
    reported = set()
    for note in module.trace.notes_of(Marked):
        target, mark = note.event.target, note.event.mark
        function = definition_of(
            getattr(target, "function", target) if isinstance(target, FixtureValue | Unreached) else target
        )
        if (
            function is None
            or mark in reaching
            or mark.name == UNITTEST_SKIP
            or function in reported
            or function.module is not module
        ):
            continue
        name = function.code.name
        if function in fixtures:
            where = "a fixture"
        elif isinstance(target, Unreached):
            where = "absl's decorator, not under it"
        elif (
            not has_name(m.project.settings.pytest.python_functions, name)
            and function not in collected
            and is_mentioned(name)
        ):
            where = "a helper"
        else:
            continue
        reported.add(function)
        message = f"the mark {mark.name!r} of {name}() is on {where}, where pytest ignores it"
        yield Observation(Sighting.INEFFECTIVE_MARK, mark.site.path, mark.site.line, message)


def _is_test(m: Machine, made: Function | Class, bound: Value) -> bool:
    settings, name = m.project.settings.pytest, made.name.rpartition(".")[2]
    if isinstance(made, Class):
        named = has_name(settings.python_classes, name) or any(
            "TestCase" in base for base in made.base_names(m, resolve=False)
        )
        return named and any(has_name(settings.python_functions, member) for member in made.data)
    return (
        has_name(settings.python_functions, name)
        and definition_of(bound) is not None
        and not isinstance(bound, FixtureValue)
    )


def _owner_is_collected(collection: Collection, made: Function | Class) -> bool:
    owner = made.name.rpartition(".")[0]
    return any(d.function and d.function.name.rpartition(".")[0] == owner for d in collection.definitions)


def listed_ids(m: Machine, plugin: Module) -> Iterator[Evidence]:
    """The entries of literal lists of node ids in a plugin that edits the collected items."""
    if "pytest_collection_modifyitems" not in plugin.data:
        return
    for statement in m.project.syntax(plugin.path).body:
        if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Display | ir.DictDisplay):
            entries = [entry[0] if type(entry) is tuple else entry for entry in statement.value.items]
            for entry in entries:
                if isinstance(entry, ir.Const) and isinstance(entry.value, str) and ".py::" in entry.value:
                    yield Evidence(plugin.path, statement.line, entry.value)
