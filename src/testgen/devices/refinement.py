"""Decides how much of a case an evaluation must be told, given what a more general one depended on.

It is told as little as will do, so that it stands for as many cases as it can: first the answers to the questions
that the code asked of the parameters, and only then their values.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from testgen import limits
from testgen.devices.bodies import Body, parameters_in
from testgen.devices.events import Omitted
from testgen.devices.preparation import Prepared, identity_of
from testgen.interpret import terms
from testgen.interpret.core import Machine, OutOfSteps, Raised, Value
from testgen.interpret.facts import Facts, Holds, Term
from testgen.interpret.references import External
from testgen.interpret.values import SCALARS, UNKNOWN
from testgen.project.files import Reads


class Detail(NamedTuple):
    """What an evaluation is told of a case."""

    known: frozenset[str]
    """The parameters whose values it gets."""
    answers: frozenset[Holds] = frozenset()
    by_item: bool = False
    """It stands for this case alone, whose id it reads."""
    thorough: bool = False
    kept_whole: frozenset[Omitted] | None = frozenset()
    """The helpers whose quiet tails it evaluates. None stands for all."""
    statements: int | None = None
    """It goes only so far into the test, since it is to decide nothing but the skips up to there."""


class Advice(NamedTuple):
    """What to do with a case that has come to an evaluation."""

    escapes_skips: bool
    """The body depends on parameters only for skips, none of which happens in this case."""
    finer: Detail | None
    """None if the body depends on nothing more of the case."""


_Truths = dict[Hashable, tuple[bool | None, Reads]]
"""Of a term, by the identities of its parameters, each with what was read to find it."""


class _Condition(NamedTuple):
    holds: Holds
    parameters: list[str]
    truths: _Truths


class Refiner:
    """For the cases of one collection, whose changes must be on the heap."""

    def __init__(self, m: Machine) -> None:
        self.m = m
        self._conditions: dict[Facts, list[_Condition]] = {}
        self._truths: dict[Term, _Truths] = {}

    def advise(self, detail: Detail, body: Body, case: Prepared) -> Advice:
        if body.depends_only_for_skips and all(self._failed(facts, case) for facts in body.dependences):
            return Advice(True, None)
        finer = self._finer(detail, body, case)
        if finer is None:
            return Advice(False, None)
        is_for_skips = body.depends_only_for_skips and not finer.by_item and body.wants_if_numbers <= detail.known
        return Advice(False, finer._replace(statements=body.skips_end if is_for_skips else None))

    def _finer(self, detail: Detail, body: Body, case: Prepared) -> Detail | None:
        answers: set[Holds] = set()
        for facts in sorted(body.dependences, key=body.only_skips.__contains__):  # skips are cheaper by themselves
            conditions, failed = self._conditions_in(facts), self._failed(facts, case)
            if failed is not None:  # so that does not happen in this case
                answers.add(Holds(failed.term, not failed.truth))
                continue
            held = [each.holds for each in conditions if self._truth(each, case) is not None]
            wanted = (parameters_in([facts]) & case.arguments.keys()) - detail.known
            if not detail.answers.issuperset(held):
                return detail._replace(answers=detail.answers.union(answers, held))
            if wanted:
                return detail._replace(known=detail.known | wanted, answers=detail.answers | answers)
        if answers - detail.answers:
            return detail._replace(answers=detail.answers | answers)
        numbers = {name for name in body.wants_if_numbers if type(case.arguments.get(name)) is int}
        wanted = (parameters_in(body.dependences) & case.arguments.keys()) | numbers
        if wanted - detail.known:
            return detail._replace(known=detail.known | wanted)
        wants_item = case.arguments and not detail.by_item and body.tells_apart(case.item)
        return detail._replace(by_item=True) if wants_item else None

    def _failed(self, facts: Facts, case: Prepared) -> Holds | None:
        for each in self._conditions_in(facts):
            if self._truth(each, case) is (not each.holds.truth):
                return each.holds
        return None

    def _conditions_in(self, facts: Facts) -> list[_Condition]:
        """Those that must be true come first: in a chain of `elif`, that is the one which most cases fail."""
        if facts not in self._conditions:
            found = sorted(
                (fact for fact in facts if type(fact) is Holds), key=lambda each: (not each.truth, each.order)
            )
            self._conditions[facts] = [
                _Condition(each, list(terms.inputs_in(each.term)), self._truths.setdefault(each.term, {}))
                for each in found
            ]
        return self._conditions[facts]

    def _truth(self, condition: _Condition, case: Prepared) -> bool | None:
        holds, parameters, truths = condition
        key = tuple(map(identity_of, map(case.arguments.get, parameters)))
        files = self.m.project.files
        if key not in truths:
            with files.recording() as reads:
                truths[key] = self._answer(holds.term, case.arguments), reads
        truth, reads = truths[key]
        files.reads.include(reads)
        return truth

    def _answer(self, term: Term, arguments: Mapping[str, Value]) -> bool | None:
        def given(name: str) -> Value:
            value = arguments.get(name, UNKNOWN)
            return value if _cannot_change(value) else UNKNOWN

        m, frames = self.m, self.m.frames
        with m.heap.overlay(), m.fresh(limits.SAFE_CALL_STEPS.most, in_body=True):
            m.frames += frames
            try:
                return m.truth(terms.value_of(m, term, given))
            except (Raised, OutOfSteps):
                return None


def _cannot_change(value: Value) -> bool:
    if type(value) is tuple:
        return all(type(each) in SCALARS for each in value)
    return type(value) in SCALARS or type(value) is External
