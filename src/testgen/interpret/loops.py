"""Loops. Known ones are unrolled; any other runs once, and what it changed is then no longer known."""

from __future__ import annotations

from typing import TYPE_CHECKING

from testgen.interpret import branching
from testgen.interpret.branching import NEXT, Action, Exit, Fork, Path
from testgen.interpret.containers import Dict, anything
from testgen.interpret.functions import Frame
from testgen.interpret.heap import Changes
from testgen.interpret.values import MISSING, SCALARS, UNKNOWN, Facts, Maybe, Unknown, Value, facts_of, same
from testgen.syntax import ir

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

_BODY_LOOP_STEPS = 60
"""In a test's body, a loop over values that name no device is unrolled only until it has taken this many steps."""
_ENOUGH_NOTES = 100
"""Once a body has shown this much, such a loop is not unrolled at all."""
_BODY_ROUNDS = 3
_WHILE_ROUNDS = 2000


def iterate(m: Machine, source: Value, target: ir.Expr, body: Action, frame: Frame, otherwise: ir.Block = ()) -> Exit:
    hurried = m.in_body and not m.forcing
    if hurried and type(source) is range and source[_BODY_LOOP_STEPS:]:
        source = (*source[:_BODY_ROUNDS], anything())
    elements = m.elements(source)
    settled = len(m.trace.notes) > _ENOUGH_NOTES
    hurried = hurried and len(elements) > (1 if settled else 2) and not m.observer.mentions_device(elements)
    enough = m.steps + 1 if settled else m.steps - _BODY_LOOP_STEPS

    def round_with(value: Value) -> Action:
        def action() -> Exit:
            m.spend(1)
            m.assign(target, value, frame)
            return _round(m, body)

        return action

    def rounds() -> Exit:
        for position, element in enumerate(elements):
            if hurried and m.steps < enough and position < len(elements) - 1 and not m.trace.setting_up:
                exit = _repeat(m, round_with(UNKNOWN), facts_of(element))
                return m.block(otherwise, frame) if exit.kind == "next" else exit
            if type(element) is not Maybe:
                exit = round_with(element)()
            elif element.many:
                exit = _repeat(m, round_with(element.value), element.facts)
            else:
                exit = branching.branch(m, element.facts, [round_with(element.value), lambda: NEXT])
            if exit.kind != "next":
                return exit
        return m.block(otherwise, frame)

    return branching.settle(m, len(m.pending), branching.attempt(m, rounds), ("break",))


def run_for(m: Machine, node: ir.For, frame: Frame) -> Exit:
    return iterate(
        m, m.eval(node.iterable, frame), node.target, lambda: m.block(node.body, frame), frame, node.otherwise
    )


def run_while(m: Machine, node: ir.While, frame: Frame) -> Exit:
    def one_round() -> Exit:
        return _round(m, lambda: m.block(node.body, frame))

    def rounds() -> Exit:
        mark, test = len(m.pending), UNKNOWN
        for _ in range(_BODY_ROUNDS if m.in_body else _WHILE_ROUNDS):
            m.spend(1)
            truth = m.truth(test := m.eval(node.test, frame))
            if truth is False:
                return m.block(node.otherwise, frame)
            if truth is None or len(m.pending) > mark:
                break
            if (exit := one_round()).kind != "next":
                return exit
        return _repeat(m, one_round, facts_of(test))

    return branching.settle(m, len(m.pending), branching.attempt(m, rounds), ("break",))


def _round(m: Machine, body: Action) -> Exit:
    return branching.settle(m, len(m.pending), branching.attempt(m, body), ("continue",))


def _repeat(m: Machine, action: Action, facts: Facts) -> Exit:
    """An unknown number of rounds. A device that the first round uses counts as used: a test's loop is rarely empty."""
    fork = branching.explore(m, action)
    paths = [Path(exit, _widen(changes, facts)) for exit, changes in fork.paths]
    proven = all(exit.kind == "raise" and exit.value.precedence > 1 for exit, _ in paths)
    if not any(path.exit.kind == "next" for path in paths) and not (proven and not m.observer.is_about_devices(facts)):
        paths.append(Path(NEXT, {}))
    return branching.resume(m, Fork(paths, facts | fork.facts))


def _widen(changes: Changes, facts: Facts) -> Changes:
    widened: Changes = {}
    for target, data in changes.items():
        before = target.data
        if type(data) is list:
            kept = len(before) if data[: len(before)] == before else 0
            widened[target] = [*data[:kept], *(Maybe(value, facts, many=True) for value in data[kept:])]
            continue
        widened[target] = dict(data)
        for key, value in data.items():
            old = before.get(key, MISSING)
            if old is MISSING and isinstance(target, Dict):
                widened[target][key] = Maybe(value, facts)
            elif old is not MISSING and type(value) in (*SCALARS, tuple) and not same(old, value):
                widened[target][key] = Unknown(facts)
    return widened
