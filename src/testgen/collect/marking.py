"""What a case's marks say before it runs: their names, and whether they skip it."""

from __future__ import annotations

from typing import NamedTuple

from testgen.collect.marks import UNITTEST_SKIP, MarkValue
from testgen.collect.nodes import Item
from testgen.collect.pytest_api import reason_of
from testgen.interpret.core import Frame, Machine, Scope, Value
from testgen.interpret.facts import Facts
from testgen.interpret.values import UNKNOWN, facts_of, sure
from testgen.model import Evidence, Mark
from testgen.syntax import ir


class Skip(NamedTuple):
    reason: str
    evidence: tuple[Evidence, ...]
    facts: Facts | None
    """None if it surely skips."""
    plain: bool = False
    """It has no condition, and was not added by a hook, which would have had one of its own."""


class Marking(NamedTuple):
    marks: tuple[Mark, ...]
    skips: tuple[Skip, ...]
    unread: Facts | None
    """The decorators and conditions behind marks that are not known, or None if all are."""


class MarkReader:
    """Cases share most of their marks, so each mark, and each list of them, is read once."""

    def __init__(self, m: Machine) -> None:
        self.m = m
        self._marks: dict[Value, tuple[Mark | None, list[Skip]]] = {}
        self._lists: dict[tuple[Value, ...], Marking] = {}
        self._by_place: dict[tuple[Value, ...], Marking] = {}

    def read(self, item: Item, own: list[Value]) -> Marking:
        """`own` are the marks that it has itself, after the hooks."""
        key = item.parent, *own
        if key not in self._by_place:
            assert item.parent is not None
            entries = (*own, *item.parent.marks())
            if entries not in self._lists:
                self._lists[entries] = self._marking(item, own, entries)
            self._by_place[key] = self._lists[entries]
        return self._by_place[key]

    def _marking(self, item: Item, own: list[Value], entries: tuple[Value, ...]) -> Marking:
        for entry in entries:
            if entry not in self._marks:
                record = entry.record(self.m) if isinstance(entry, MarkValue) and entry.name != UNITTEST_SKIP else None
                by_hook = entry in own and entry not in (*item.definition.written, *item.call_spec.marks)
                self._marks[entry] = record, self._skips(item, entry, by_hook)
        read = [self._marks[entry] for entry in entries]
        unread = [
            entry
            for entry in entries
            if not isinstance(entry, MarkValue)
            and getattr(sure(entry), "name", "") not in ("skip", "skipif", UNITTEST_SKIP)
        ]
        marks = tuple(mark for mark, _ in read if mark is not None)
        skips = tuple(skip for _, found in read for skip in found)
        return Marking(marks, skips, facts_of(*unread) if unread else None)

    def _skips(self, item: Item, entry: Value, by_hook: bool) -> list[Skip]:
        m, mark = self.m, sure(entry)
        if not isinstance(mark, MarkValue):
            return []
        if mark.name not in ("skip", "skipif", UNITTEST_SKIP) and (mark.name, mark.keywords.get("run")) != (
            "xfail",
            False,
        ):
            return []
        conditions = (
            () if mark.name == "skip" else [mark.keywords["condition"]] if "condition" in mark.keywords else mark.args
        )
        reason = reason_of(mark.keywords.get("reason", mark.args[0] if mark.name == "skip" and mark.args else ""))
        where = (Evidence(*mark.site, f"it is skipped here: {reason}" if reason else "it is skipped here"),)
        found = []
        for condition in conditions or [True]:
            if type(condition) is str and mark.name != UNITTEST_SKIP:
                value = self._evaluate(item, condition)
            else:
                value = m.demand(condition)
            if (truth := m.truth(value)) is not False:
                found.append(
                    Skip(
                        reason,
                        where,
                        None if truth and entry is mark else facts_of(entry, value),
                        not conditions and not by_hook,
                    )
                )
        return found

    def _evaluate(self, item: Item, condition: str) -> Value:
        m = self.m
        source = f"import os, sys, platform\n({condition}\n)".encode(errors="replace")
        body = m.project.syntax_of(source).body
        if not body or not isinstance(last := body[-1], ir.Eval):
            return UNKNOWN
        scope = Scope(m.heap, item.module, {"config": item.config})
        frame = Frame(item.module, scope, scope, "", 0)
        m.block(body[:-1], frame)
        return m.demand(m.eval(last.value, frame))
