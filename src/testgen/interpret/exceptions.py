"""`raise`, `try` and `with`."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import NoReturn

from testgen.interpret import branching, names
from testgen.interpret.branching import NEXT, Action
from testgen.interpret.classes import Class, Instance
from testgen.interpret.core import Entered, Exit, Fork, Frame, Machine, Path, Raised, Thing, Value
from testgen.interpret.facts import NO_FACTS
from testgen.interpret.references import External
from testgen.interpret.values import UNKNOWN, Result, Text, sure
from testgen.syntax import ir

_CURRENT = "<exception>"
_PREDICTABLE = {
    "ImportError",
    "ModuleNotFoundError",
    "KeyError",
    "IndexError",
    "StopIteration",
    "KeyboardInterrupt",
    "NameError",
}
"""Handlers for these are not taken on account of a call that was not followed."""


class _Handled(Thing):
    """The exception that a handler is running for, which a bare `raise` raises again."""

    __slots__ = ("raised",)

    def __init__(self, raised: Raised) -> None:
        self.raised = raised


def builtin_lineage(name: str) -> list[str]:
    found = getattr(builtins, name.removeprefix("builtins."), None) if name.startswith("builtins.") else None
    bases = found.__mro__ if isinstance(found, type) else Exception.__mro__
    return [name, *(f"builtins.{base.__name__}" for base in bases)]


def throw(m: Machine, builtin: str, message: str) -> NoReturn:
    raise Raised(builtin_lineage(f"builtins.{builtin}"), UNKNOWN, message, m.evidence(message))


def fail(m: Machine, builtin: str) -> Value:
    if m.catchers:
        raised = Raised(builtin_lineage(f"builtins.{builtin}"), UNKNOWN, "", ())
        if m.would_catch(raised):
            raise raised
    return UNKNOWN


def exception(m: Machine, value: Value) -> Raised:
    """What raising a value raises."""
    value = m.demand(value)
    cls = value.cls if isinstance(value, Instance) else value
    if isinstance(cls, Class):
        lineage = [name for base in cls.base_names(m) for name in builtin_lineage(base)]
    else:
        lineage = builtin_lineage(value.origin if isinstance(value, Result) else class_names(m, value)[0])
    first = value.args[0] if isinstance(value, Result) and value.args else ""
    message = first if type(first) is str else first.prefix if isinstance(first, Text) else ""
    return m.library.raised_type(lineage)(lineage, value, message, m.evidence(message or "an exception is raised"))


def run_raise(m: Machine, node: ir.Jump, frame: Frame) -> Exit:
    handled = sure(frame.scope.data.get(_CURRENT))
    value = UNKNOWN if node.value is None else m.eval(node.value, frame)
    if isinstance(handled, _Handled) and (node.value is None or value is handled.raised.value):
        raise handled.raised
    raise exception(m, value)


def catcher(m: Machine, classes: Value) -> Callable[[Raised], bool]:
    """The test that `except classes` applies. An unknown class is taken to match."""
    return lambda raised: any(not name or raised.matches(name) for name in class_names(m, classes))


def class_names(m: Machine, classes: Value) -> list[str]:
    """The dotted names in a class or a tuple of them. An unknown class has an empty one."""
    if type(classes) is tuple:
        return [name for each in classes for name in class_names(m, each)] or [""]
    classes = m.demand(classes)
    return [classes.qualified if isinstance(classes, Class) else classes.name if isinstance(classes, External) else ""]


def _guarded(m: Machine, catches: Callable[[Raised], bool], action: Action) -> Fork:
    m.catchers.append(catches)
    try:
        return branching.explore(m, action)
    finally:
        m.catchers.pop()


def _continued(m: Machine, path: Path, action: Action) -> Fork:
    def run() -> Exit:
        m.heap.apply(path.changes)
        return action()

    return branching.explore(m, run)


def run_try(m: Machine, node: ir.Try, frame: Frame) -> Exit:
    if not node.final:
        return _run_handled(m, node, frame)
    exit = branching.attempt(m, lambda: _run_handled(m, node, frame))
    if exit.kind != "yield" and (final := m.block(node.final, frame)).kind != "next":
        return final
    if exit.raised is not None:
        raise exit.raised
    return exit


def _run_handled(m: Machine, node: ir.Try, frame: Frame) -> Exit:
    if not node.handlers:
        return m.block(node.body, frame)
    classes = [m.builtin("BaseException") if h.type is None else m.eval(h.type, frame) for h in node.handlers]
    catches = catcher(m, tuple(classes))
    calls = m.trace.calls
    body = _guarded(m, catches, lambda: m.block(node.body, frame))
    work: list[tuple[Path, Action | None]] = []
    for path in body.paths:
        kind, _, raised = path.exit
        if raised is not None and catches(raised):
            handler = next(h for h, cls in zip(node.handlers, classes, strict=True) if catcher(m, cls)(raised))
            work.append((path, _handling(m, handler, raised, frame)))
        else:
            work.append((path, (lambda: m.block(node.otherwise, frame)) if kind == "next" and node.otherwise else None))
        if kind == "yield":
            frame.cleanups += (Entered(None, catches),)
    facts = body.facts
    if m.trace.calls != calls and all(path.exit.kind not in ("raise", "yield") for path in body.paths):
        for handler, cls in zip(node.handlers, classes, strict=True):
            if not _PREDICTABLE.issuperset(name.removeprefix("builtins.") for name in class_names(m, cls)):
                work.append((Path(NEXT, {}), _handling(m, handler, exception(m, UNKNOWN), frame)))
                facts |= m.last_unfollowed
    m.doubts += [facts] * (len(work) > 1)
    try:
        forks = [_continued(m, path, action) if action else Fork([path], NO_FACTS) for path, action in work]
    finally:
        del m.doubts[len(m.doubts) - (len(work) > 1) :]
    paths = [path for fork in forks for path in fork.paths]
    return branching.resume(m, Fork(paths, facts.union(*(fork.facts for fork in forks))))


def _handling(m: Machine, handler: ir.Handler, raised: Raised, frame: Frame) -> Action:
    def action() -> Exit:
        m.heap.edit(frame.scope)[_CURRENT] = _Handled(raised)
        if handler.name:
            names.bind(m, handler.name, raised.value, frame)
        return m.block(handler.body, frame)

    return action


def enter(m: Machine, manager: Value) -> Entered:
    manager = m.demand(manager)
    return manager.enter(m) if isinstance(manager, Thing) else Entered(UNKNOWN)


def run_with(m: Machine, node: ir.With, frame: Frame) -> Exit:
    entered = enter(m, m.eval(node.manager, frame))
    if node.target is not None:
        m.assign(node.target, entered.value, frame)
    exit = within(m, entered, lambda: m.block(node.body, frame))
    if exit.kind == "yield":
        frame.cleanups += (entered,)
    return exit


def within(m: Machine, entered: Entered, action: Action) -> Exit:
    """Run an action inside a context manager that has been entered."""
    catches = entered.catches

    def run() -> Exit:
        if catches is None:
            return action()
        fork = _guarded(m, catches, action)
        paths = [
            Path(NEXT, changes) if e.raised is not None and catches(e.raised) else Path(e, changes)
            for e, changes in fork.paths
        ]
        return branching.resume(m, Fork(paths, fork.facts))

    if entered.leave is None:
        return run()
    exit = branching.attempt(m, run)
    if exit.kind != "yield":
        entered.leave()
    if exit.raised is not None:
        raise exit.raised
    return exit
