"""Evaluates every side of an unknown condition, and joins the paths again.

A path that leaves early (`return`, `break`, a caught exception) waits in `Machine.pending` until the construct that
it jumps to. Meanwhile the rest runs in a layer of its own, and counts as uncertain.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from testgen.interpret.core import Exit, Fork, Machine, Path, Raised, Value
from testgen.interpret.facts import NO_FACTS, Facts
from testgen.interpret.heap import Changes
from testgen.interpret.trace import Event, Note
from testgen.interpret.values import MISSING, Maybe, facts_of, join, merge_sequences, sure

NEXT = Exit("next")
Action = Callable[[], Exit]
_NEAREST_FIRST = ("next", "continue", "break", "yield", "return", "raise")


@dataclass(slots=True)
class MayRaise(Event):
    """An exception that only some paths raise, and that nothing catches."""

    raised: Raised


def decide(m: Machine, test: Value, then: Action, otherwise: Action) -> Exit:
    test = m.demand(test)
    truth = m.truth(test)
    if truth is None:
        return branch(m, facts_of(test), [then, otherwise])
    return then() if truth else otherwise()


def explore(m: Machine, action: Action) -> Fork:
    """Every way in which the action can end, with its writes, none of which is left on the heap."""
    mark = len(m.pending)
    m.heap.begin()
    try:
        ending = attempt(m, action)
        fork = _gather(m, mark, ending) if len(m.pending) > mark else None
    finally:
        layer = m.heap.rollback()
    if fork is None:
        return Fork([Path(ending, layer)], NO_FACTS)
    return Fork([Path(exit, {**layer, **changes}) for exit, changes in fork.paths], fork.facts)


def attempt(m: Machine, action: Action) -> Exit:
    """Run the action, with an exception of the user's as an exit."""
    mark = len(m.pending)
    try:
        return action()
    except Raised as raised:
        return Exit("raise", raised=raised)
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
    paths: list[Path] = []
    for fork in forks:
        paths += fork.paths
        if fork.facts:
            facts |= fork.facts
    return resume(m, Fork(paths, facts))


def choose(m: Machine, facts: Facts, computations: Sequence[Callable[[], Value]]) -> Value:
    def as_action(computation: Callable[[], Value]) -> Action:
        return lambda: Exit("next", computation())

    return branch(m, facts, [as_action(computation) for computation in computations]).value


def run_to_end(m: Machine, action: Action, arriving: Collection[str] = ()) -> Exit:
    """Run a construct, and join the paths that left it early. Exits of the `arriving` kinds go on after it."""
    mark = len(m.pending)
    return settle(m, mark, attempt(m, action), arriving)


def settle(m: Machine, mark: int, exit: Exit, arriving: Collection[str]) -> Exit:
    """End a construct that began with `mark` pending forks."""
    if len(m.pending) == mark:
        if exit.raised is not None:
            raise exit.raised
        return Exit("next", exit.value) if exit.kind in arriving else exit
    fork = _gather(m, mark, exit)
    paths = [Path(Exit("next", e.value) if e.kind in arriving else e, changes) for e, changes in fork.paths]
    return resume(m, Fork(paths, fork.facts))


def resume(m: Machine, fork: Fork) -> Exit:
    """Go on along the paths that jump least far, and leave the others pending."""
    kind = min([path.exit.kind for path in fork.paths], key=_NEAREST_FIRST.index)
    taken = [path for path in fork.paths if path.exit.kind == kind]
    if kind == "raise":
        taken = [max(taken, key=lambda path: path.exit.raised.precedence if path.exit.raised else 0)]
    ending = taken[0].exit.raised
    if len(taken) < len(fork.paths):
        _set_aside(m, [path for path in fork.paths if not any(path is each for each in taken)], fork.facts, ending)
    m.spend(len(fork.paths) + sum([len(data) for path in taken for data in path.changes.values()]) // 50)
    _merge(m, [path.changes for path in taken], fork.facts)
    if ending is not None:
        raise ending
    return Exit(kind, join([path.exit.value for path in taken], fork.facts))


def _set_aside(m: Machine, paths: list[Path], facts: Facts, ending: Raised | None) -> None:
    """A path that raises what nothing catches ends here. `ending` is what the path that is taken raises."""
    waiting = []
    for path in paths:
        raised = path.exit.raised
        if raised is None or m.would_catch(raised):
            waiting.append(path)
        elif not (raised.precedence and type(raised) is type(ending)):
            m.trace.add(Note(MayRaise(raised), raised.evidence, facts | m.doubt()))
    if waiting:
        m.pending.append(Fork(waiting, facts))
        m.heap.begin()


def _gather(m: Machine, mark: int, exit: Exit) -> Fork:
    paths, facts = [Path(exit, {})], NO_FACTS
    while len(m.pending) > mark:
        layer, fork = m.heap.rollback(), m.pending.pop()
        paths = [*(Path(exit, {**layer, **changes}) for exit, changes in paths), *fork.paths]
        facts |= fork.facts
    return Fork(paths, facts)


def _merge(m: Machine, alternatives: Sequence[Changes], facts: Facts) -> None:
    """Write a state that stands for any of the alternatives."""
    if len(alternatives) == 1:
        m.heap.apply(alternatives[0])
        return
    if not any(alternatives):
        return
    merged: Changes = {}
    for target in {target: None for changes in alternatives for target in changes}:
        states: list[Any] = [changes.get(target, target.data) for changes in alternatives]
        merged[target] = merge_sequences(states, facts) if type(target.data) is list else _merge_dicts(states, facts)
    m.heap.apply(merged)


def _merge_dicts(states: Sequence[dict[Value, Value]], facts: Facts) -> dict[Value, Value]:
    first, *others = states
    merged = dict(first)
    differing: dict[Value, None] = {}
    for other in others:
        for key, value in other.items():
            if first.get(key, MISSING) is not value:
                differing[key] = None
        if not first.keys() <= other.keys():
            differing.update({key: None for key in first if key not in other})
    for key in differing:
        found = [state[key] for state in states if key in state]
        value = join([sure(each) for each in found], facts)
        merged[key] = value if len(found) == len(states) and Maybe not in map(type, found) else Maybe(value, facts)
    return merged
