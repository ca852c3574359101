"""Loops. Known ones are unrolled; any other runs once, and what it changed is then no longer known."""

from __future__ import annotations

from functools import partial

from testgen import limits
from testgen.index.expressions import bound_names
from testgen.interpret import branching
from testgen.interpret.branching import NEXT, Action
from testgen.interpret.containers import Dict
from testgen.interpret.core import Exit, Fork, Frame, Machine, Path, Thing, Value
from testgen.interpret.facts import Facts
from testgen.interpret.heap import Changes
from testgen.interpret.terms import term_of
from testgen.interpret.values import MISSING, SCALARS, UNKNOWN, Maybe, Unknown, anything, facts_of, join, same, unknown
from testgen.syntax import ir

_HURRIED_ROUNDS = 3


def iterate(m: Machine, source: Value, target: ir.Expr, body: Action, frame: Frame, node: ir.For | None = None) -> Exit:
    """`node` is the statement, where the loop is not a comprehension's."""
    hurried = m.in_body and m.policy.hurries_loops()
    if hurried and type(source) is range and source[limits.LOOP_STEPS.most :]:
        source = (*source[:_HURRIED_ROUNDS], anything())
    elements = m.elements(source)
    runner = source.round_runner(m, node, frame) if node and isinstance(source, Thing) else None
    patience_ends = m.steps - limits.LOOP_STEPS.most

    def round_with(value: Value) -> Action:
        def action() -> Exit:
            m.spend(1)
            m.assign(target, value, frame)
            return branching.run_to_end(m, body, ("continue",))

        return action

    def repeat_with(value: Value, facts: Facts) -> Exit:
        _forget_counters(m, node.body if node else (), frame)
        return _repeat(m, round_with(value), facts)

    def rounds() -> Exit:
        remaining = elements[::-1]
        may_hurry = hurried
        while remaining:
            if may_hurry and m.steps < patience_ends and len(remaining) > 1:
                may_hurry = False
                remaining = _shortened(m, remaining)
            element = remaining.pop()
            if type(element) is not Maybe:
                exit = runner(element, round_with(element)) if runner else round_with(element)()
            elif element.many:
                exit = repeat_with(element.value, element.facts)
            else:
                exit = branching.branch(m, element.facts, [round_with(element.value), lambda: NEXT])
            if exit.kind != "next":
                return exit
        return m.block(node.otherwise, frame) if node else NEXT

    return branching.run_to_end(m, rounds, ("break",))


def _shortened(m: Machine, remaining: list[Value]) -> list[Value]:
    """One unknown element stands for all the plain ones. The list is in reverse, so it comes last."""
    notable = [element for element in remaining if m.policy.is_notable(element)]
    if len(remaining) - len(notable) < 2:
        return remaining
    m.hit(limits.LOOP_STEPS)
    return [Maybe(UNKNOWN, facts_of(*remaining[:20]), many=True), *notable]


def run_for(m: Machine, node: ir.For, frame: Frame) -> Exit:
    return iterate(m, m.eval(node.iterable, frame), node.target, lambda: m.block(node.body, frame), frame, node)


def run_while(m: Machine, node: ir.While, frame: Frame) -> Exit:
    def one_round() -> Exit:
        return branching.run_to_end(m, lambda: m.block(node.body, frame), ("continue",))

    def rounds() -> Exit:
        mark = len(m.pending)
        test: Value = UNKNOWN
        for _ in range(_HURRIED_ROUNDS if m.in_body else limits.WHILE_ROUNDS.most):
            m.spend(1)
            test = m.eval(node.test, frame)
            truth = m.truth(test)
            if truth is False:
                return m.block(node.otherwise, frame)
            if truth is None or len(m.pending) > mark:
                break
            exit = one_round()
            if exit.kind != "next":
                return exit
        else:
            m.hit(limits.WHILE_ROUNDS)
        _forget_counters(m, node.body, frame)
        return _repeat(m, one_round, facts_of(test))

    return branching.run_to_end(m, rounds, ("break",))


def _forget_counters(m: Machine, body: ir.Block, frame: Frame) -> None:
    """The round that stands for all must not see the number that only the first one has."""
    for node in body:
        if isinstance(node, ir.Update | ir.Assign):
            targets = node.targets if isinstance(node, ir.Assign) else (node.target,)
            for name in (name for target in targets for name in bound_names(target)):
                value = frame.scope.data.get(name)
                if term_of(value) or (type(value) is int and isinstance(node, ir.Update)):
                    m.assign(ir.Name(name), unknown(value), frame)
        elif isinstance(node, ir.If | ir.With | ir.Try | ir.For | ir.While):
            _forget_counters(m, (*node.body, *getattr(node, "otherwise", ())), frame)


def _repeat(m: Machine, action: Action, facts: Facts) -> Exit:
    """An unknown number of rounds. An error of high precedence in the first counts: such a loop is rarely empty."""
    if m.policy.is_omitted(facts):
        action = partial(branching.branch, m, facts, [action, lambda: NEXT])
    fork = branching.explore(m, action)
    paths = [Path(exit, _widen(changes, facts)) for exit, changes in fork.paths]
    proven = all(exit.raised is not None and exit.raised.precedence > 1 for exit, _ in paths)
    if not any(path.exit.kind == "next" for path in paths) and (not proven or m.policy.may_be_empty(facts)):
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
            if term_of(value) and value is not old:  # that is how it stands after one round
                value = widened[target][key] = unknown(value)
            if old is MISSING and isinstance(target, Dict):
                widened[target][key] = Maybe(value, facts)
            elif old is not MISSING and (type(value) in SCALARS or type(value) is tuple) and not same(old, value):
                # A string is kept as a possibility, since it may name what later code acts on.
                widened[target][key] = join([value, UNKNOWN], facts) if type(value) is str else Unknown(facts)
    return widened
