"""Evaluates every side of an unknown condition, and joins the paths again.

A path that leaves early (`return`, `break`, a caught exception) waits in `Machine.pending` until the construct that
it jumps to. Meanwhile the rest runs in a layer of its own, and counts as uncertain.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from testgen.interpret.heap import Changes
from testgen.interpret.values import Facts, OneOf, Raised, Value, join

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine


class Exit(NamedTuple):
    """How a block ended: `next`, `continue`, `break`, `return`, `yield` or `raise`."""

    kind: str
    value: Value = None


class Path(NamedTuple):
    exit: Exit
    changes: Changes


class Fork(NamedTuple):
    paths: list[Path]
    facts: Facts


NEXT = Exit("next")
Action = Callable[[], Exit]
_NEAREST_FIRST = ("next", "continue", "break", "yield", "return", "raise")


def explore(m: Machine, action: Action) -> Fork:
    """Every way in which the action can end, with its writes, none of which is left on the heap."""
    mark = len(m.pending)
    m.heap.begin()
    try:
        fork = _gather(m, mark, attempt(m, action))
    finally:
        layer = m.heap.rollback()
    return Fork([Path(exit, {**layer, **changes}) for exit, changes in fork.paths], fork.facts)


def attempt(m: Machine, action: Action) -> Exit:
    """Run the action, with an exception of the user's as an exit."""
    mark = len(m.pending)
    try:
        return action()
    except Raised as raised:
        return Exit("raise", raised)
    except BaseException:
        abandon(m, mark)
        raise


def abandon(m: Machine, mark: int) -> None:
    while len(m.pending) > mark:
        m.pending.pop()
        m.heap.rollback()


def branch(m: Machine, facts: Facts, actions: Sequence[Action]) -> Exit:
    """Take one of the actions, not knowing which."""
    m.doubts.append(facts)
    try:
        forks = [explore(m, action) for action in actions]
    finally:
        m.doubts.pop()
    return resume(m, Fork([path for fork in forks for path in fork.paths], facts.union(*(f.facts for f in forks))))


def choose(m: Machine, facts: Facts, computations: Sequence[Callable[[], Value]]) -> Value:
    def as_action(computation: Callable[[], Value]) -> Action:
        return lambda: Exit("next", computation())

    return branch(m, facts, [as_action(computation) for computation in computations]).value


def each(m: Machine, value: OneOf, operation: Callable[[Value], Value]) -> Value:
    def on(option: Value) -> Callable[[], Value]:
        return lambda: operation(option)

    m.spend(len(value.options))
    return choose(m, value.facts, [on(option) for option in value.options])


def settle(m: Machine, mark: int, exit: Exit, arriving: Collection[str]) -> Exit:
    """End a construct that began with `mark` pending forks. Exits of the `arriving` kinds go on after it."""
    if len(m.pending) == mark:
        if exit.kind == "raise":
            raise exit.value
        return Exit("next", exit.value) if exit.kind in arriving else exit
    fork = _gather(m, mark, exit)
    paths = [Path(Exit("next", e.value) if e.kind in arriving else e, changes) for e, changes in fork.paths]
    return resume(m, Fork(paths, fork.facts))


def resume(m: Machine, fork: Fork) -> Exit:
    """Go on along the paths that jump least far, and leave the others pending."""
    kind = min((path.exit.kind for path in fork.paths), key=_NEAREST_FIRST.index)
    taken = [path for path in fork.paths if path.exit.kind == kind]
    if kind == "raise":
        taken = [max(taken, key=lambda path: path.exit.value.precedence)]
    waiting = []
    for path in fork.paths:
        if path.exit.kind == kind != "raise" or path is taken[0]:
            continue
        if path.exit.kind != "raise" or m.would_catch(path.exit.value):
            waiting.append(path)
        elif kind != "raise" or type(path.exit.value) is not type(taken[0].exit.value):
            m.trace.possible.append((path.exit.value, fork.facts | m.doubt()))
    if waiting:
        m.pending.append(Fork(waiting, fork.facts))
        m.heap.begin()
    m.spend(len(fork.paths) + sum(len(data) for path in taken for data in path.changes.values()) // 50)
    m.heap.merge([path.changes for path in taken], fork.facts)
    if kind == "raise":
        raise taken[0].exit.value
    return Exit(kind, join([path.exit.value for path in taken], fork.facts))


def _gather(m: Machine, mark: int, exit: Exit) -> Fork:
    paths, facts = [Path(exit, {})], frozenset[str]()
    while len(m.pending) > mark:
        layer, fork = m.heap.rollback(), m.pending.pop()
        paths = [*(Path(exit, {**layer, **changes}) for exit, changes in paths), *fork.paths]
        facts |= fork.facts
    return Fork(paths, facts)
