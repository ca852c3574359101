"""Makes the records of one file's cases, from what was seen of them in each world."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

from testgen.collect.grids import Fold
from testgen.collect.nodes import Definition
from testgen.devices.cargo import Inspector
from testgen.devices.needs import Finding, target_of
from testgen.devices.preparation import CaseKey
from testgen.devices.survey import Seen
from testgen.model import Behaviour, Case, Evidence, Outcome, Switch, World

Table = dict[CaseKey, Seen]
Row = list[Seen | None]
"""What each distinct table has for one case."""


class CaseMaker:
    """Equal parts of records are one object, which saves most of the time and memory that a large grid would take."""

    def __init__(self, inspector: Inspector, asked: dict[World, Table], extra: Table | None) -> None:
        """`extra` is that of a world which was looked at only for needs."""
        self._inspector = inspector
        everywhere = [*asked.values(), *([] if extra is None else [extra])]
        self._tables = list({id(table): table for table in everywhere}.values())
        positions = {id(table): position for position, table in enumerate(self._tables)}
        self._positions = [positions[id(table)] for table in everywhere]
        self._worlds = list(asked)
        self._by_sources: dict[Hashable, Mapping[World, Behaviour]] = {}
        self._by_content: dict[Hashable, Mapping[World, Behaviour]] = {}
        self._evidence: dict[Hashable, tuple[Evidence, ...]] = {}

    def rows(self) -> dict[str, dict[CaseKey, Row]]:
        """By test, in the order in which the worlds list them."""
        found: dict[str, dict[CaseKey, Row]] = {}
        for key in dict.fromkeys(key for table in self._tables for key in table):
            found.setdefault(key[0], {})[key] = [table.get(key) for table in self._tables]
        return found

    def case(self, row: Row, finding: Finding, switch: Switch | None) -> Case:
        first = next(filter(None, row))
        item, definition = first.item, first.item.definition
        sources = definition.function, *[each and (id(each.behaviour), id(each.body)) for each in row]
        if sources not in self._by_sources:
            self._by_sources[sources] = self._shared(self._behaviours(row, definition))
        evidence = from_test(finding.evidence, definition)
        return Case(
            item.id,
            self._by_sources[sources],
            finding.need,
            finding.devices,
            self._evidence.setdefault(evidence, evidence),
            target_of(self._inspector, first),
            item.call_spec.positions,
            switch and switch._replace(behaviour=_chained(switch.behaviour, definition)),
            finding.surely_adapts,
        )

    def _behaviours(self, row: Row, definition: Definition) -> list[Behaviour | None]:
        """One for each table."""
        asked = [row[position] for position in self._positions[: len(self._worlds)]]
        listed = [each for position in self._positions if (each := row[position])]
        skips = any(each and each.behaviour.outcome is Outcome.SKIPS for each in asked)
        always = len(listed) >= len(self._worlds) and all(map(_always_skips, listed))
        runs = any(each.behaviour.outcome is Outcome.RUNS for each in listed)

        def finished(behaviour: Behaviour) -> Behaviour:
            if skips and behaviour.unconditional != always:
                behaviour = behaviour._replace(unconditional=always)
            if runs and behaviour.outcome is Outcome.FAILS and behaviour.facts:
                behaviour = behaviour._replace(outcome=Outcome.UNKNOWN)  # what may skip it depends on the machine
            return _chained(behaviour, definition)

        return [None if each is None else finished(each.behaviour) for each in row]

    def _shared(self, behaviours: list[Behaviour | None]) -> Mapping[World, Behaviour]:
        # Marks count by identity, since their arguments `1` and `True` are equal.
        content = tuple(each and (id(each.marks), each[1:]) for each in behaviours)
        if content not in self._by_content:
            pairs = zip(self._worlds, self._positions, strict=False)
            self._by_content[content] = {world: each for world, position in pairs if (each := behaviours[position])}
        return self._by_content[content]


def unfolded(rows: Iterable[Row], cases: list[Case]) -> tuple[Case, ...]:
    """All the cases of a test, given one for each of its rows."""
    by_fold: dict[Fold | None, dict[int, Case]] = {}
    for row, case in zip(rows, cases, strict=True):
        call = next(filter(None, row)).item.call_spec
        by_fold.setdefault(call.fold, {})[id(call)] = case
    if not any(by_fold):
        return tuple(cases)
    found: dict[object, Case] = {}
    for fold, by_call in by_fold.items():
        if fold is None:
            found.update((case.id or case.parameters, case) for case in by_call.values())
        for node_id, positions, call in fold.members() if fold else ():
            if stand_in := by_call.get(id(call)):
                known_id, behaviours, need, devices, evidence, target, _, switch, adapts = stand_in
                case = Case(
                    known_id and node_id, behaviours, need, devices, evidence, target, positions, switch, adapts
                )
                found[case.id or positions] = case
    return tuple(found.values())


def from_test(evidence: tuple[Evidence, ...], definition: Definition) -> tuple[Evidence, ...]:
    """That pytest calls the test itself goes without saying."""
    if not evidence or definition.function is None:
        return evidence
    obvious = f"pytest calls {definition.function.code.name}()"
    return tuple(each for each in evidence if each.message != obvious)


def _always_skips(seen: Seen) -> bool:
    return seen.behaviour.unconditional or (seen.body is not None and seen.body.always_skips)


def _chained(behaviour: Behaviour, definition: Definition) -> Behaviour:
    return behaviour._replace(evidence=from_test(behaviour.evidence, definition)) if behaviour.evidence else behaviour
