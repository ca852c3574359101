"""Shares the set-up of cases. Most start with the same hooks and fixtures, which often cost more than the test.

A set-up is a row of stages. The state after each is kept, unless it depends on which case it was made for. So a case
starts from the last state that it has in common with an earlier one.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from testgen.collect.events import ReachesFar, ReadsMarks
from testgen.collect.nodes import SAME_IN_A_CLASS, Item, ItemReads
from testgen.interpret.classes import Instance
from testgen.interpret.core import Machine, Value
from testgen.interpret.events import KeepsStateOffHeap
from testgen.interpret.heap import Changes
from testgen.interpret.trace import Trace
from testgen.project.memo import Memo


@dataclass
class Made:
    """What a set-up has made so far, besides what is on the heap and in the trace."""

    instance: Instance | None = None
    values: dict[tuple[str, int], Value] = field(default_factory=dict)
    finalizers: list[tuple[Callable[[], object], dict[str, Value]]] = field(default_factory=list)
    """The rest of each fixture, with the patches that were in force when it paused."""

    def become(self, other: Made) -> None:
        self.instance, self.values, self.finalizers = other.instance, dict(other.values), list(other.finalizers)


class Stage(NamedTuple):
    key: Hashable
    """Is the same for two cases in which it does the same, given the same stages before it."""
    run: Callable[[], object]


@dataclass(eq=False)
class _State:
    changes: Changes
    trace: Trace
    steps: int
    made: Made


class SetUps:
    """For the cases of one collection."""

    def __init__(self, m: Machine) -> None:
        self.m = m
        self._states: Memo[_State] = Memo(m.project.files, m.oracle.agrees)

    def run(self, item: Item, start: Hashable, stages: Iterable[Stage], made: Made) -> None:
        """`start` stands for what the trace was given. The heap's top layer must be empty."""
        state: _State | None = None
        is_shared = is_current = True
        for stage in stages:
            following = self._known(state or start, stage, item) if is_shared else None
            if following is not None:
                state, is_current = following, False
                continue
            if state is not None and not is_current:
                self._restore(state, made)
            is_current = True
            if is_shared:
                state = self._run_and_keep(state, start, stage, item, made)
                is_shared = state is not None
            else:
                stage.run()
        if state is not None and not is_current:
            self._restore(state, made)

    def _known(self, before: Hashable, stage: Stage, item: Item) -> _State | None:
        def fits(state: _State) -> bool:
            words = state.trace.state(ItemReads).words
            return not (words and item.has_any_word(words))

        unmarked = self._states.reuse((before, stage.key), fits)
        return unmarked or self._states.reuse((before, stage.key, _marks_of(item)), fits)

    def _run_and_keep(
        self, before: _State | None, start: Hashable, stage: Stage, item: Item, made: Made
    ) -> _State | None:
        m, files = self.m, self.m.project.files
        marks_read, asker = len(m.trace.notes_of(ReadsMarks)), files.reads
        m.heap.begin()
        with files.recording() as reads:
            try:
                stage.run()
            finally:
                asker.include(reads)
                changes = m.heap.rollback()
                m.heap.apply(changes)
        if not _holds_for_others(m.trace) or item in changes:
            return None
        state = _State({**(before.changes if before else {}), **changes}, Trace(), m.steps, Made())
        state.trace.become(m.trace)
        state.made.become(made)
        marks = [_marks_of(item)] if len(m.trace.notes_of(ReadsMarks)) > marks_read else []
        self._states.store((before or start, stage.key, *marks), reads, state)
        return state

    def _restore(self, state: _State, made: Made) -> None:
        m = self.m
        m.heap.apply(state.changes)
        m.trace.become(state.trace)
        m.steps = state.steps
        made.become(state.made)


def _marks_of(item: Item) -> tuple[object, ...]:
    return tuple(item.data)


def _holds_for_others(trace: Trace) -> bool:
    read = {name for _, name in trace.state(ItemReads).attributes}
    is_own = ReachesFar in trace.notes or KeepsStateOffHeap in trace.notes
    return not is_own and read <= SAME_IN_A_CLASS - {"add_marker", "own_markers"}
