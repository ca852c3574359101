"""Variables, imports, and the resolution of references."""

from __future__ import annotations

import builtins
import re
import sys
from typing import TYPE_CHECKING

from testgen.interpret.functions import Frame, Scope, store
from testgen.interpret.modules import STARS, Module, load, reference
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import MISSING, MORE, UNKNOWN, Maybe, Value, sure
from testgen.syntax import ir

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

BUILTINS: dict[str, Value] = {name: External(f"builtins.{name}") for name in dir(builtins)}
_ALIASES = {
    "mock": "unittest.mock",
    "unittest.mock.mock": "unittest.mock",
    "unittest.case": "unittest",
    "typing_extensions": "typing",
    "py.test": "pytest",
    "posixpath": "os.path",
    "_pytest.outcomes": "pytest",
}
_MAX_HOPS = 60
_TESTING_NAME = re.compile(r"test|fixture")


def lookup(m: Machine, node: ir.Name, frame: Frame) -> Value:
    name = node.id
    scope: Scope | None = frame.scope
    while scope is not None:
        if name in scope.data:
            value = scope.data[name]
            if m.answerable and scope.parent is None and m.is_answered(f"{frame.module.name}.{name}"):
                return External(f"{frame.module.name}.{name}")
            return value.value if type(value) is Maybe else value
        scope = scope.parent
    if name in BUILTINS:
        return BUILTINS[name]
    found = frame.module.find(m, name)
    if found is not MISSING:
        return found
    stars = sure(frame.module.data.get(STARS, ()))
    outside = [star for star in stars if isinstance(star, External) and not star.home] if type(stars) is tuple else []
    return m.external(f"{outside[-1].name}.{name}") if outside else UNKNOWN


def bind(m: Machine, name: str, value: Value, frame: Frame) -> None:
    scope = frame.scope
    if frame.function is not None:
        code = frame.function.code
        if code.globals and name in code.globals:
            scope = frame.module
        elif code.nonlocals and name in code.nonlocals:
            while scope.parent is not None and (scope is frame.scope or name not in scope.data):
                scope = scope.parent
    if scope.layer == m.heap.layer and value is not MISSING:
        scope.data[name] = value
    else:
        store(m, scope, name, value)


def external(m: Machine, name: str, home: str | None = None, attrs: tuple[str, ...] = ()) -> Value:
    """The value of a dotted name, as far as it is known without looking into the repository."""
    if name in m.patches.data:
        return sure(m.patches.data[name])
    if constant := m.constant(name):
        answer = m.fact(name)
        return constant(m) if answer is MISSING else answer
    if home and attrs and _TESTING_NAME.search(attrs[-1]):
        location: str | None = home
        for attr in attrs:
            location = location and m.project.imports.submodule(location, attr)
        if location:
            return reference(m, name, location)
    return External(_ALIASES.get(name, name), home, attrs)


def import_module(m: Machine, name: str, importer: str) -> Value:
    if name.partition(".")[0] in m.missing_packages() or sure(m.patches.data.get(f"<module>{name}", True)) is None:
        m.throw("ModuleNotFoundError", f"No module named {name!r}")
    first = name.partition(".")[0]
    location = None if first in sys.stdlib_module_names else m.project.imports.locate(name, importer)
    if location is None and first not in sys.stdlib_module_names and (top := m.project.imports.locate(first, importer)):
        return m.external(name, top, tuple(name.split(".")[1:]))  # compiled, generated, or made at import time
    return _imported(m, reference(m, name, location))


def _imported(m: Machine, module: Value) -> Value:
    """A support module that skips or fails takes its importer with it."""
    if isinstance(module, Module) and module.path not in m.loader.active:
        m.trace.possible += [entry for entry in module.trace.possible if entry[0].precedence]
        m.trace.notes += [note for note in module.trace.notes if note.kind in ("use at import", "importorskip")]
        if module.raised is not None and module.raised.precedence:
            raise module.raised
    return module


def run_import(m: Machine, node: ir.Import, frame: Frame) -> None:
    module = import_module(m, node.module, frame.module.path)
    first = node.module.partition(".")[0]
    if not node.alias and first != node.module:
        module = import_module(m, first, frame.module.path)
    bind(m, node.alias or first, module, frame)


def run_import_from(m: Machine, node: ir.ImportFrom, frame: Frame) -> None:
    imports = m.project.imports
    if not node.level:
        source = import_module(m, node.module, frame.module.path)
    elif location := imports.locate_relative(node.module, node.level, frame.module.path):
        source = _imported(m, reference(m, imports.name_of(location), location))
    else:
        package = frame.module.data["__package__"].rsplit(".", node.level - 1)[0]
        source = m.external(f"{package}.{node.module}")
    for name, alias in node.names:
        value = _imported(m, m.attr(source, name))
        if isinstance(value, External) and not isinstance(source, Module):
            value.imported = True
        bind(m, alias, value, frame)
    if node.names:
        return
    stars = [source]
    if isinstance(source, Module):
        stars = list(m.elements(sure(source.data.get(STARS, ()))))
        for name, value in list(source.data.items()):
            if name == MORE or (source.exports(m, name) and not name.startswith("<")):
                store(m, frame.module, name, value)
    store(m, frame.module, STARS, (*m.elements(sure(frame.module.data.get(STARS, ()))), *stars))


def demand(m: Machine, value: Value) -> Value:
    """The value behind a reference or a deferred call. A name outside the repository stays as it is."""
    if type(value) is not External and type(value) is not Deferred:
        return value
    for _ in range(_MAX_HOPS):
        if type(value) is Deferred:
            value = value.value(m)
        elif type(value) is not External:
            return value
        elif m.answerable and (answer := m.fact(value.name)) is not MISSING:
            return answer
        elif (resolved := step(m, value)) is value:
            return value
        else:
            value = resolved
    return UNKNOWN


def step(m: Machine, target: External) -> Value:
    """Follow a reference through one module, or return it if it cannot be followed."""
    if target.home is None or m.model(target.name) or m.observer.is_opaque(target.name):
        return target
    m.spend(1)
    value: Value = load(m, target.home)
    for name in target.attrs:
        found = m.attr(value, name)
        if (
            isinstance(value, Module)
            and isinstance(found, External)
            and (found.home, found.attrs[:1]) == (value.path, (name,))
        ):
            location = m.project.imports.submodule(value.path, name)  # `from . import name` in the package itself
            found = reference(m, f"{value.name}.{name}", location)
        value = found
    return value
