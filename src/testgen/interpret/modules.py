"""Evaluates each module once per kind of world, on a pristine heap, so that no result depends on what came before."""

from __future__ import annotations

import posixpath
import re
from functools import cache
from typing import TYPE_CHECKING

from testgen.interpret import branching
from testgen.interpret.classes import Namespace
from testgen.interpret.functions import Frame, Scope, store
from testgen.interpret.heap import Changes, Mutable
from testgen.interpret.references import External
from testgen.interpret.trace import Trace
from testgen.interpret.values import MISSING, MORE, UNKNOWN, OutOfSteps, Raised, Value, sure
from testgen.project.files import Reads
from testgen.syntax import ir

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

MODULE_STEPS = 1_500_000
ROOT = "/<rootdir>"
"""Where the evaluated code sees the rootdir, so that a result does not depend on the checkout's place."""
STARS = "<stars>"
_MAX_IMPORT_DEPTH = 100
_SUPPORT = re.compile(
    r"(?:^|[/_])(?:py|conf|unit)?test(?:s|ing|utils?|case)?(?:$|[/_.])|fixture|^(?:helpers?|support)/|testgen.runtime"
)


class Module(Scope):
    __slots__ = ("effects", "imports", "name", "path", "problem", "raised", "reads", "support", "trace")

    def __init__(self, m: Machine, path: str) -> None:
        self.path, self.name = path, m.project.imports.name_of(path)
        package = self.name if path.endswith("__init__.py") else self.name.rpartition(".")[0]
        file = posixpath.normpath(f"{ROOT}/{path}")
        super().__init__(m, None, {"__name__": self.name, "__file__": file, "__package__": package, "__doc__": UNKNOWN})
        self.support = is_support(m, path)
        """Test support code is followed fully, and product code only where it matters."""
        self.reads = Reads()
        self.trace = Trace()
        self.imports: set[str] = set()
        """Every module that its evaluation looked into."""
        self.effects: Changes = {}
        self.raised: Raised | None = None
        self.problem: ir.Problem | None = None

    def attr(self, m: Machine, name: str) -> Value:
        qualified = f"{self.name}.{name}"
        if m.is_overridden(qualified):
            return m.external(qualified)
        found = self.find(m, name)
        if found is not MISSING:
            return found
        if name == "__dict__":
            return Namespace(self)
        if location := m.project.imports.submodule(self.path, name):
            return reference(m, qualified, location)
        certain = self.support and MORE not in self.data and "__getattr__" not in self.data
        return MISSING if certain or name.startswith("__") or name == "pytestmark" else m.external(qualified)

    def find(self, m: Machine, name: str) -> Value:
        """A global name, which may come from a star import of product code."""
        if name in self.data:
            return sure(self.data[name])
        stars = sure(self.data.get(STARS, ()))
        if not stars or type(stars) is not tuple or (self, name) in m.searching:
            return MISSING
        m.searching.add((self, name))
        try:
            for star in reversed(stars):
                if isinstance(star, External) and star.home and m.texts.may_define(star.home, name):
                    if m.texts.plainly_exports(star.home, name):
                        return m.external(f"{star.name}.{name}", star.home, (name,))
                    module = load(m, star.home)
                    if module.exports(m, name) and (found := module.find(m, name)) is not MISSING:
                        return found
        finally:
            m.searching.discard((self, name))
        return MISSING

    def exports(self, m: Machine, name: str) -> bool:
        if "__all__" in self.data:
            return m.truth(m.compare("in", name, sure(self.data["__all__"]))) is not False
        return not name.startswith(("_", "<"))

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        store(m, self, name, value)


@cache
def looks_like_support(location: str) -> bool:
    return _SUPPORT.search(location) is not None


def is_support(m: Machine, location: str) -> bool:
    """Told from the path: a name about testing, or a module outside any package, as pytest's helpers often are."""
    if looks_like_support(location) or location == m.test_file:
        return True
    return (
        location.endswith(".py")
        and not location.endswith("__init__.py")
        and "." not in m.project.imports.name_of(location)
    )


def reference(m: Machine, name: str, location: str | None) -> Value:
    """What importing a module gives: support code is evaluated now, and product code when it is needed."""
    if location and location.endswith(".py") and is_support(m, location):
        return load(m, location)
    made = m.external(name, location)
    if isinstance(made, External):
        made.imported = True
    return made


def load(m: Machine, path: str) -> Module:
    loader = m.loader
    module = loader.active.get(path) or loader.provisional.get(path)
    if module is None:
        module = next((each for each in loader.finished.get(path, ()) if _fits(m, each)), None) or _evaluate(m, path)
    if loader.stack and path not in loader.stack[-1].imports:
        loader.stack[-1].imports |= {path, *module.imports}
    if path not in loader.active:
        m.files.reads.include(module.reads)
    if module.effects and module not in m.applied.data:
        m.heap.edit(m.applied)[module] = True
        for target, data in module.effects.items():
            _replay(m, target, data)
    return module


class Loader:
    """In an import cycle, a module's value depends on where the cycle was entered. Such a module is kept only until
    the cycle ends, and a finished one is not used while any module that it imports is under evaluation."""

    def __init__(self) -> None:
        self.finished: dict[str, list[Module]] = {}
        self.provisional: dict[str, Module] = {}
        self.active: dict[str, Module] = {}
        self.stack: list[Module] = []

    def forget(self, path: str) -> None:
        self.finished.pop(path, None)


def _fits(m: Machine, module: Module) -> bool:
    return m.agrees(module.reads) and module.imports.isdisjoint(m.loader.active)


def _evaluate(m: Machine, path: str) -> Module:
    loader = m.loader
    with m.heap.pristine() as writes, m.files.recording() as reads, m.fresh(MODULE_STEPS) as trace:
        module = Module(m, path)
        module.reads, module.trace = reads, trace
        syntax = m.project.syntax(path) if path.endswith(".py") else ir.Module()
        module.problem = syntax.problem
        loader.active[path] = module
        loader.stack.append(module)
        frame = Frame(module, module, None, "", 1)
        m.frames.append(frame)
        try:
            if len(loader.stack) > _MAX_IMPORT_DEPTH:
                raise OutOfSteps
            for statement in syntax.body:
                _run_top_level(m, statement, frame)
        except Raised as raised:
            module.raised = raised
        except (OutOfSteps, RecursionError):
            module.problem = ir.Problem(frame.line, 1, f"takes more than {MODULE_STEPS:,} steps to evaluate, the limit")
        finally:
            branching.abandon(m, 0)
            del loader.active[path]
            loader.stack.pop()
        if module.problem or module.raised:
            store(m, module, MORE, UNKNOWN)
    module.effects = {target: data for target, data in writes.items() if target is not m.applied}
    loader.provisional = {key: each for key, each in loader.provisional.items() if path not in each.imports}
    if module.imports.isdisjoint(loader.active):
        loader.finished.setdefault(path, []).append(module)
    else:
        loader.provisional[path] = module
    return module


def _run_top_level(m: Machine, statement: ir.Statement, frame: Frame) -> None:
    """An ordinary error does not end the module: the project imports it every day, so the mistake is likely ours."""
    try:
        branching.settle(m, 0, branching.attempt(m, lambda: m.block((statement,), frame)), ())
    except Raised as raised:
        if raised.precedence or raised.matches("builtins.ModuleNotFoundError"):
            raise


def _replay(m: Machine, target: Mutable, written: Value) -> None:
    """Two importers may both carry a third module's write, so replaying one twice must change nothing."""
    data = m.heap.edit(target)
    if isinstance(data, list):
        present = set(map(id, data))
        data.extend(value for value in written if id(value) not in present)
    else:
        data.update(written)
