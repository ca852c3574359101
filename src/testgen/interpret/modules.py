"""Evaluates each module once per kind of world, on a pristine heap, so that no result depends on what came before."""

from __future__ import annotations

import posixpath
from collections.abc import Hashable
from typing import Any

from testgen import limits
from testgen.index.outlines import may_bind
from testgen.interpret import branching
from testgen.interpret.classes import Namespace
from testgen.interpret.core import Frame, Loader, Machine, Module, OutOfSteps, Raised, Value
from testgen.interpret.functions import KeptOnItself
from testgen.interpret.heap import Cell
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, MORE, UNKNOWN, OneOf, sure
from testgen.syntax import ir

ROOT = "/<rootdir>"
"""Where the evaluated code sees the rootdir, so that a result does not depend on the checkout's place."""
STARS = "<stars>"
"""The name under which a module keeps those that it star-imports and that have not been evaluated."""


def attribute(m: Machine, module: Module, name: str) -> Value:
    qualified = f"{module.name}.{name}"
    if qualified in m.patches.data or m.constant(qualified) is not None or m.fact(qualified) is not MISSING:
        return m.external(qualified)
    if m.in_body:
        m.trace.taken.add((module, name))
    found = find_global(m, module, name)
    if found is not MISSING:
        return found
    if name == "__dict__":
        return Namespace(module)
    if location := m.project.imports.submodule(module.path, name):
        return reference(m, qualified, location)
    certain = module.support and MORE not in module.data and "__getattr__" not in module.data
    return MISSING if certain or name.startswith("__") or name == "pytestmark" else m.external(qualified)


def stars_of(m: Machine, module: Module) -> list[Value]:
    return m.elements(sure(module.data[STARS])) if STARS in module.data else []


def find_global(m: Machine, module: Module, name: str) -> Value:
    """A global name, which may come from a star import."""
    module.note_read(name)
    if name in module.data:
        return sure(module.data[name])
    module.note_read(STARS)
    if STARS not in module.data or (module, name) in m.searching:
        return MISSING
    m.searching.add((module, name))
    try:
        for star in reversed(stars_of(m, module)):
            found = _from_star(m, sure(star), name)
            if found is not MISSING:
                return found
    finally:
        m.searching.discard((module, name))
    return MISSING


def _from_star(m: Machine, star: Value, name: str) -> Value:
    if type(star) is OneOf:
        found = [each for option in star.options if (each := _from_star(m, option, name)) is not MISSING]
        return OneOf(star.facts, tuple(found)) if len(found) > 1 else found[0] if found else MISSING
    if not isinstance(star, External) or not star.home or not may_bind(m.project, star.home, name):
        return MISSING
    source = load(m, star.home)
    return find_global(m, source, name) if exports(m, source, name) else MISSING


def exports(m: Machine, module: Module, name: str) -> bool:
    module.note_read("__all__")
    if "__all__" in module.data:
        return m.truth(m.compare("in", name, sure(module.data["__all__"]))) is not False
    return not name.startswith(("_", "<"))


def package_of(module: Module) -> str:
    return module.name if module.path.endswith("__init__.py") else module.name.rpartition(".")[0]


def top_frame(module: Module, line: int = 0) -> Frame:
    """A frame for the module's own statements or, with no line, for whatever calls into it from outside."""
    return Frame(module, module, module, "", line)


def reference(m: Machine, name: str, location: str | None) -> Value:
    """What importing a module gives: support code is evaluated now, and other code when it is needed."""
    if location and location.endswith(".py") and m.policy.is_support(location):
        return load(m, location)
    made = m.external(name, location)
    if isinstance(made, External):
        made.imported = True
    return made


def load(m: Machine, path: str) -> Module:
    loader = m.loader
    module = loader.active.get(path) or loader.provisional.get(path)
    if module is None:
        module = loader.finished.find(path, lambda each: each.imports.isdisjoint(loader.active)) or _evaluate(m, path)
    if loader.stack and path not in loader.stack[-1].imports:
        loader.stack[-1].imports |= {path, *module.imports}
    if path not in loader.active:
        m.project.files.reads.include(module.reads)
    if module.effects and (key := _key_of_effects(m, module)) not in loader.applied.data:
        m.heap.edit(loader.applied)[key] = True
        for target, data in module.effects.items():
            _replay(m, target, data)
    return module


def _key_of_effects(m: Machine, module: Module) -> Hashable:
    """Where it only sets variables and options, its evaluation for one world stands for those for the others."""
    patches = module.effects.get(m.patches)
    return (module.path, *patches) if patches and len(module.effects) == 1 else module


def _evaluate(m: Machine, path: str) -> Module:
    loader = m.loader
    with m.heap.pristine() as writes, m.project.files.recording() as reads, m.fresh(limits.MODULE_STEPS.most) as trace:
        module = Module(m, path)
        module.reads, module.trace = reads, trace
        file = posixpath.normpath(f"{ROOT}/{path}")
        module.data.update(__name__=module.name, __file__=file, __package__=package_of(module), __doc__=UNKNOWN)
        syntax = m.project.syntax(path) if path.endswith(".py") else ir.Module()
        module.problem = syntax.problem
        loader.active[path] = module
        loader.stack.append(module)
        try:
            _run_module(m, module, syntax.body)
        finally:
            branching.abandon(m, 0)
            del loader.active[path]
            loader.stack.pop()
        if module.problem or module.raised:
            m.store(module, MORE, UNKNOWN)
    for note in trace.notes_of(KeptOnItself):  # an importer can work that out again, and is then not tied to a world
        writes.get(note.event.holder, {}).pop(note.event.name, None)
    module.effects = {target: data for target, data in writes.items() if data and target is not loader.applied}
    if reads.direct and not module.support:
        module.questions, module.watcher, reads.direct = reads.direct, m.project.files, set()
        loader.askers.append(module)
    _keep(loader, module)
    return module


def _keep(loader: Loader, module: Module) -> None:
    """The provisional modules that import this one may have seen only a part of it, so they are evaluated again."""
    is_in_cycle = not module.imports.isdisjoint(loader.active)
    loader.rounds[module.path] = loader.rounds.get(module.path, 0) + 1
    for path, importer in list(loader.provisional.items()):
        if module.path not in importer.imports:
            continue
        if is_in_cycle and loader.rounds.get(path, 0) >= limits.CYCLE_ROUNDS.most:
            importer.imports |= module.imports  # so that it goes when the cycle ends
        else:
            del loader.provisional[path]
    if is_in_cycle:
        loader.provisional[module.path] = module
    else:
        loader.finished.store(module.path, module.reads, module)
    if not loader.stack:
        loader.rounds.clear()


def _run_module(m: Machine, module: Module, body: ir.Block) -> None:
    frame = top_frame(module, 1)
    m.frames.append(frame)
    limit = limits.IMPORT_DEPTH if len(m.loader.stack) > limits.IMPORT_DEPTH.most else limits.MODULE_STEPS
    try:
        if limit is limits.IMPORT_DEPTH:
            raise OutOfSteps
        for statement in body:
            _run_top_level(m, statement, frame)
    except Raised as raised:
        module.raised = raised
    except (OutOfSteps, RecursionError):
        m.hit(limit)
        module.problem = ir.Problem(frame.line, 1, f"is past the limit of {limit}")


def _run_top_level(m: Machine, statement: ir.Statement, frame: Frame) -> None:
    """An ordinary error does not end the module: the project imports it every day, so the mistake is likely ours."""
    m.trace.steps_in_calls = 0
    try:
        branching.run_to_end(m, lambda: m.block((statement,), frame))
    except Raised as raised:
        if raised.precedence or raised.matches("builtins.ModuleNotFoundError"):
            raise


def _replay(m: Machine, target: Cell[Any], written: Any) -> None:
    """Two importers may both carry a third module's write, so replaying one twice must change nothing."""
    data = m.heap.edit(target)
    if isinstance(data, list):
        present = set(map(id, data))
        data.extend(value for value in written if id(value) not in present)
    else:
        data.update(written)
