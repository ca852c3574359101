"""Variables, imports, and the resolution of references."""

from __future__ import annotations

import builtins
import sys

from testgen import limits
from testgen.interpret.branching import MayRaise
from testgen.interpret.core import Frame, Machine, Module, Raised, Scope, Value
from testgen.interpret.modules import STARS, exports, find_global, load, package_of, reference, stars_of
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import MISSING, MORE, UNKNOWN, Maybe, sure
from testgen.syntax import ir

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
_NO_MODULE = Raised(
    ("builtins.ModuleNotFoundError", "builtins.ImportError", "builtins.Exception", "builtins.BaseException"),
    UNKNOWN,
    "",
    (),
)


def lookup(m: Machine, node: ir.Name, frame: Frame) -> Value:
    name = node.id
    value = frame.scope.data.get(name, MISSING)
    is_local = value is not MISSING and type(value) is not Maybe and type(frame.scope) is Scope
    return value if is_local else variable(m, name, frame)


def variable(m: Machine, name: str, frame: Frame) -> Value:
    scope: Scope | None = frame.scope
    while scope is not None:
        if name in scope.data:
            value = scope.data[name]
            if type(scope) is Module:
                scope.note_read(name)
                if name in m.oracle.last_names and m.fact(f"{scope.name}.{name}") is not MISSING:
                    return External(f"{scope.name}.{name}")
            return value.value if type(value) is Maybe else value
        scope = scope.parent
    if name in BUILTINS:
        return BUILTINS[name]
    found = find_global(m, frame.module, name)
    if found is not MISSING:
        return found
    outside = [star for star in stars_of(m, frame.module) if isinstance(star, External) and not star.home]
    return m.external(f"{outside[-1].name}.{name}") if outside else UNKNOWN


def bind(m: Machine, name: str, value: Value, frame: Frame) -> None:
    scope = frame.scope
    code = frame.code
    if code is not None:
        if code.globals and name in code.globals:
            scope = frame.module
            m.policy.stored(scope, value)
        elif code.nonlocals and name in code.nonlocals:
            while scope.parent is not None and (scope is frame.scope or name not in scope.data):
                scope = scope.parent
    if scope.layer == m.heap.layer and value is not MISSING:
        scope.data[name] = value
    else:
        m.store(scope, name, value)


def external(m: Machine, name: str, home: str | None = None, attrs: tuple[str, ...] = ()) -> Value:
    """The value of a dotted name, as far as it is known without looking into the repository."""
    if name in m.patches.data:
        return sure(m.patches.data[name])
    if constant := m.constant(name):
        answer = m.fact(name)
        return constant(m) if answer is MISSING else answer
    if home and attrs and m.policy.may_be_support(attrs[-1]):
        location: str | None = home
        for attr in attrs:
            location = location and m.project.imports.submodule(location, attr)
        if location:
            return reference(m, name, location)
    return External(_ALIASES.get(name, name), home, attrs)


def missing_packages(m: Machine) -> tuple[Value, ...]:
    listed = m.fact("missing-packages")
    return () if listed is MISSING else listed if isinstance(listed, tuple) else (listed,)


def import_module(m: Machine, name: str, importer: str) -> Value:
    first, imports = name.partition(".")[0], m.project.imports
    if first in missing_packages(m) or sure(m.patches.data.get(f"<module>{name}", True)) is None:
        m.throw("ModuleNotFoundError", f"No module named {name!r}")
    if m.catchers and m.would_catch(_NO_MODULE) and m.library.is_absent(first):
        m.throw("ModuleNotFoundError", f"No module named {name!r}")
    if first in sys.stdlib_module_names:
        return reference(m, name, None)
    location = imports.locate_own(name, importer)
    if location is None and m.in_body and f"<module>{first}" in m.patches.data:
        return UNKNOWN  # a stand-in that the test has put into `sys.modules`
    if location is None and (top := imports.locate_own(first, importer)):
        # A module of the repository may be compiled or generated. A whole package that is absent, and that the
        # importer is ready to do without, is one that the checkout does not have.
        if imports.locate_own(name.rpartition(".")[0], importer) is None and m.would_catch(_NO_MODULE):
            m.throw("ModuleNotFoundError", f"No module named {name!r}")
        return m.external(name, top, tuple(name.split(".")[1:]))
    return _imported(m, reference(m, name, location))


def _imported(m: Machine, module: Value) -> Value:
    """A support module that skips or fails takes its importer with it."""
    if isinstance(module, Module) and module.path not in m.loader.active:
        for kind, notes in module.trace.notes.items():
            for note in notes if kind.reaches_importer or kind is MayRaise else ():
                if kind is not MayRaise or note.event.raised.precedence:
                    m.trace.add(note)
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
        package = package_of(frame.module).rsplit(".", node.level - 1)[0]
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
        stars = stars_of(m, source)
        for name, value in list(source.data.items()):
            if name == MORE or (exports(m, source, name) and not name.startswith("<")):
                m.store(frame.module, name, value)
    m.store(frame.module, STARS, (*stars_of(m, frame.module), *stars))


def demand(m: Machine, value: Value) -> Value:
    """The value behind a reference or a deferred call. A name outside the repository stays as it is."""
    if type(value) is not External and type(value) is not Deferred:
        return value
    for _ in range(limits.REFERENCE_HOPS.most):
        if type(value) is Deferred:
            value = value.value(m)
        elif type(value) is not External:
            return value
        elif m.oracle.answerable and (answer := m.fact(value.name)) is not MISSING:
            return answer
        elif (resolved := step(m, value)) is value:
            return value
        else:
            value = resolved
    m.hit(limits.REFERENCE_HOPS)
    return UNKNOWN


def step(m: Machine, target: External) -> Value:
    """Follow a reference through one module, or return it if it cannot be followed."""
    if target.home is None or m.model(target.name) or m.library.is_opaque(target.name):
        return target
    m.spend(1)
    module = load(m, target.home)
    if (module, target.name) in m.searching:  # modules that take the name from each other
        return UNKNOWN
    m.searching.add((module, target.name))
    try:
        return _attribute_of(m, module, target)
    finally:
        m.searching.discard((module, target.name))


def _attribute_of(m: Machine, value: Value, target: External) -> Value:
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
