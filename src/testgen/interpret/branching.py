"""Evaluates every side of an unknown condition, and joins the paths again.

A path that leaves early (`return`, `break`, a caught exception) waits in `Machine.pending` until the construct that
it jumps to. Meanwhile the rest runs in a layer of its own, and counts as uncertain.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from testgen.interpret.core import Exit, Fork, Machine, Path, Raised, Value
from testgen.interpret.facts import NO_FACTS, Facts, Holds
from testgen.interpret.heap import Changes
from testgen.interpret.trace import Event, Note
from testgen.interpret.values import MISSING, Maybe, Unknown, facts_of, join, merge_sequences, sure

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
        return branch_on(m, test, then, otherwise)
    return then() if truth else otherwise()


def branch_on(m: Machine, test: Value, then: Action, otherwise: Action) -> Exit:
    """For a test whose truth is unknown."""
    facts = facts_of(test)
    if type(test) is not Unknown or test.term is None:
        return branch(m, facts, [then, otherwise])
    depth = len(m.doubts)
    return branch(m, facts, [then, otherwise], [facts | {Holds(test.term, truth, depth)} for truth in (True, False)])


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
        return ending_in(raised)
    except BaseException:
        abandon(m, mark)
        raise


def ending_in(raised: Raised) -> Exit:
    """Without its traceback, which would keep all that is under evaluation alive."""
    raised.__context__ = None
    return Exit("raise", raised=raised.with_traceback(None))


def abandon(m: Machine, mark: int) -> None:
    while len(m.pending) > mark:
        m.pending.pop()
        m.heap.rollback()


def branch(m: Machine, facts: Facts, actions: Sequence[Action], doubts: Sequence[Facts] = ()) -> Exit:
    """Take one of the actions, not knowing which. `doubts` has each one's own, where more is known than `facts`."""
    paths: list[Path] = []
    raised_under: dict[Raised | None, Facts] = {}
    within = facts
    for position, action in enumerate(actions):
        m.doubts.append(doubts[position] if doubts else facts)
        try:
            fork = explore(m, action)
        finally:
            m.doubts.pop()
        paths += fork.paths
        if fork.facts:
            within |= fork.facts
        if doubts:
            for path in fork.paths:
                # A handler may raise the same one again on both sides.
                raised_under[path.exit.raised] = facts if path.exit.raised in raised_under else doubts[position]
    return resume(m, Fork(paths, within), raised_under)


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


def resume(m: Machine, fork: Fork, raised_under: Mapping[Raised | None, Facts] | None = None) -> Exit:
    """Go on along the paths that jump least far, and leave the others pending."""
    if all(path.exit is NEXT for path in fork.paths):  # by far the most common
        _merge(m, fork.paths, fork)
        return NEXT
    kind = min([path.exit.kind for path in fork.paths], key=_NEAREST_FIRST.index)
    taken = [path for path in fork.paths if path.exit.kind == kind]
    if kind == "raise":
        taken = [max(taken, key=lambda path: path.exit.raised.precedence if path.exit.raised else 0)]
    ending = taken[0].exit.raised
    if len(taken) < len(fork.paths):
        others = [path for path in fork.paths if path.exit.kind != kind or (ending and path is not taken[0])]
        _set_aside(m, others, fork.facts, ending, raised_under or {})
    _merge(m, taken, fork)
    if ending is not None:
        raise ending
    return Exit(kind, join([path.exit.value for path in taken], fork.facts))


def _set_aside(
    m: Machine, paths: list[Path], facts: Facts, ending: Raised | None, raised_under: Mapping[Raised | None, Facts]
) -> None:
    """A path that raises what nothing catches ends here. `ending` is what the path that is taken raises."""
    waiting = []
    for path in paths:
        raised = path.exit.raised
        if raised is None or m.would_catch(raised):
            waiting.append(path)
        elif not (raised.precedence and type(raised) is type(ending)):
            m.trace.add(Note(MayRaise(raised), raised.evidence, facts | m.doubt() | raised_under.get(raised, NO_FACTS)))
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


def _merge(m: Machine, taken: Sequence[Path], fork: Fork) -> None:
    """Write a state that stands for any of the paths that are taken."""
    alternatives, facts = [path.changes for path in taken], fork.facts
    m.spend(len(fork.paths) + sum([len(data) for changes in alternatives for data in changes.values()]) // 50)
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
        is_sure = len(found) == len(states) and Maybe not in map(type, found)
        merged[key] = join(found, facts) if is_sure else Maybe(join(list(map(sure, found)), facts), facts)
    return merged
