"""Evaluates the cases of one test file, in any number of worlds, and as few times as it can.

A case's parameters start unknown, unless they hold a device or risky code. One evaluation then stands for every case
that differs only in the others. Where its outcome turns out to depend on one of them, that one is filled in.
It also stands for the same case in each world where the test starts from the same state, and gets the same answers.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection as Keys
from collections.abc import Hashable
from typing import NamedTuple

from testgen import limits
from testgen.collect.collector import Collection
from testgen.collect.discovery import Candidate
from testgen.collect.events import OutsideFixture, Parameter
from testgen.collect.execution import run_case
from testgen.collect.nodes import Item
from testgen.devices.behaviours import behaviour_of, possible_skips
from testgen.devices.bodies import Body, Failure, body_of, parameters_in, refusals
from testgen.devices.events import DeviceState
from testgen.devices.machines import Rig
from testgen.devices.preparation import CaseKey, Collected, Prepared, Preparer, identity_of
from testgen.devices.vocabulary import GPU_WORD, is_device_name
from testgen.interpret.core import Value
from testgen.interpret.facts import names_in
from testgen.interpret.trace import Trace
from testgen.interpret.values import Unknown, facts_of, undecided
from testgen.model import ANY_GPU, Behaviour, Device, Evidence, LimitHit, World
from testgen.project.files import Question
from testgen.project.memo import Memo

MANY = 8
_ABOUT_TARGETS = re.compile(rf"target|device|{GPU_WORD.pattern}", re.IGNORECASE)
_SETUP_STEPS = 20
"""What an evaluation costs before its first step."""


class Seen(NamedTuple):
    item: Item
    behaviour: Behaviour
    body: Body | None
    """None if it was not evaluated."""
    skips: int
    """How many of its marks surely skip it."""


class Survey:
    def __init__(self, rig: Rig, candidate: Candidate, bodies: bool) -> None:
        self.rig, self.m, self.candidate, self.bodies = rig, rig.m, candidate, bodies
        self.collections: list[Collection] = []
        self.asked: set[Question] = set()
        """Every question about the world so far."""
        files, agrees = self.m.project.files, self.m.oracle.agrees
        self._collected: Memo[Collected] = Memo(files, agrees)
        self._bodies: Memo[Body] = Memo(files, agrees)
        self._all_bodies: Memo[dict[CaseKey, Body | None]] = Memo(files, agrees)
        self._preparer = Preparer(rig.inspector, candidate, bodies)
        self._seen: dict[World, dict[CaseKey, Seen]] = {}
        self._plain_seen: dict[int, dict[CaseKey, Seen]] = {}

    def apart(self) -> Survey:
        """A survey for worlds that are only tried, and whose collections say nothing about the file."""
        survey = Survey(self.rig, self.candidate, self.bodies)
        survey.asked = set(self.asked)
        return survey

    def cases(
        self, world: World, only: Keys[CaseKey] | None = None, despite_marks: bool = False
    ) -> dict[CaseKey, Seen]:
        if only is None and (twin := self.twin_of(world, self._seen)) is not None:
            return self._seen[twin]
        collected = self._collect(world)
        if only is None:
            bodies = self._all_bodies.get(None, lambda: self._evaluate_all(world, None))
        else:
            bodies = self._evaluate_all(world, only, despite_marks)
        refused = self._refused(world, bodies, despite_marks)
        if not refused and only is None:
            if id(bodies) not in self._plain_seen:
                self._plain_seen[id(bodies)] = self._as_seen(collected, bodies)
            found = self._plain_seen[id(bodies)]
        else:
            found = self._as_seen(collected, bodies | refused)
        if only is None:
            self._seen[world] = found
        return found

    def twin_of(self, world: World, others: Keys[World]) -> World | None:
        """One of the others that has the same devices, and answers every question so far as this world does."""
        if world in others:
            return world
        ours = self._as_asked(world)
        return next((each for each in others if each.devices == world.devices and self._as_asked(each) == ours), None)

    def _as_asked(self, world: World) -> World:
        asked = self.asked
        env = tuple(pair for pair in world.env if ("variable", pair[0]) in asked or ("variable names", "") in asked)
        facts = tuple(pair for pair in world.facts if ("fact", pair[0]) in asked)
        return World(world.devices, env, facts, world.args if ("arguments", "") in asked else ())

    def _as_seen(self, collected: Collected, bodies: dict[CaseKey, Body | None]) -> dict[CaseKey, Seen]:
        around = possible_skips(collected.collection)
        behaviours: dict[tuple[int, int], Behaviour] = {}
        found = {}
        for key, body in bodies.items():
            case = collected.cases[key]
            if body and body.lacks and self._may_not_exist(case):
                found_body: Body | None = body._replace(lacks=None, failure=(), doubt=body.failure)
                behaviour = behaviour_of(case.marking, around, found_body, collected.collection.open_marks)
                found[key] = Seen(case.item, behaviour, found_body, case.skips)
                continue
            shared = id(case.marking), id(body)
            if shared not in behaviours:
                behaviours[shared] = behaviour_of(case.marking, around, body, collected.collection.open_marks)
            found[key] = Seen(case.item, behaviours[shared], body, case.skips)
        return found

    def _may_not_exist(self, case: Prepared) -> bool:
        """A device that an unknown condition adds to a list of parameters is no proof of anything."""
        listed = case.item.id is not None or case.item.definition.complete
        return not listed and bool(self.rig.inspector.cargo(case.arguments.values()).devices)

    def _collect(self, world: World) -> Collected:
        self.m.oracle.enter(world)
        return self._collected.get(None, self._collect_anew)

    def _collect_anew(self) -> Collected:
        collected = self._preparer.collect()
        self.collections.append(collected.collection)
        self.asked.update(self.m.project.files.reads.facts)
        return collected

    # Evaluating.

    def _evaluate_all(
        self, world: World, only: Keys[CaseKey] | None, despite_marks: bool = False, wanted: Keys[str] = ()
    ) -> dict[CaseKey, Body | None]:
        m, collected = self.m, self._collect(world)
        found: dict[CaseKey, Body | None] = {}
        settled: dict[Hashable, Body] = {}
        spent = Counter[Hashable]()
        with m.heap.overlay():
            m.heap.apply(collected.collection.changes)
            for key, case in collected.cases.items():
                if only is not None and key not in only:
                    continue
                if not self.bodies or (case.skips and not despite_marks):
                    found[key] = None
                elif case.group in settled:
                    found[key] = settled[case.group]
                else:
                    found[key], is_general = self._refine(collected, case, wanted, spent)
                    if is_general and (body := found[key]) is not None:
                        settled[case.group] = body
        return found

    def _refine(
        self, collected: Collected, case: Prepared, wanted: Keys[str], spent: Counter[Hashable]
    ) -> tuple[Body, bool]:
        """Also says whether the result holds for the case's whole group."""
        known = case.pinned | (case.arguments.keys() & wanted)
        by_item, thorough, is_general = False, False, not wanted
        fallback = None
        while True:
            body = self._evaluate(collected, case, known, by_item, thorough, spent)
            if fallback is not None and not body.finished:
                return fallback, is_general
            numbers = {name for name in body.wants_if_numbers if type(case.arguments.get(name)) is int}
            more = (body.wants & case.arguments.keys() | numbers) - known
            wants_item = body.reads_item and not by_item and bool(case.arguments)
            is_general &= not (more or wants_item or body.wants_if_numbers - known)
            is_open = not (body.lacks or body.skipped or body.doubt_stays or thorough)
            in_doubt = body.doubt and body.finished and is_open
            if not (more or wants_item or (in_doubt and not self.m.oracle.has(ANY_GPU, 1))):
                return body, is_general
            if spent[case.test] > limits.REFINING_STEPS.most:
                self._hit_refining_limit(case.item)
                return body, is_general
            if more or wants_item:
                known, by_item = known | more, by_item or wants_item
            else:
                thorough, fallback = True, body

    def _hit_refining_limit(self, item: Item) -> None:
        hit = LimitHit(str(limits.REFINING_STEPS), item.module.path, item.definition.line)
        self.m.project.files.reads.limits.add(hit)

    def _evaluate(
        self,
        collected: Collected,
        case: Prepared,
        known: Keys[str],
        by_item: bool,
        thorough: bool,
        spent: Counter[Hashable],
    ) -> Body:
        def prepare(trace: Trace) -> None:
            state = trace.state(DeviceState)
            state.thorough = thorough
            state.shared = state.escaped = collected.shares_device

        def compute() -> Body:
            arguments = {
                name: _stand_in(name, value) if name in known else undecided(Parameter(name))
                for name, value in case.arguments.items()
            }
            run = run_case(self.m, collected.collection, case.item, arguments, prepare)
            reads = self.m.project.files.reads
            self.asked.update(reads.facts)
            body = body_of(run, case.item.definition.function)
            return body._replace(steps=run.steps + _SETUP_STEPS, doubt_stays=_is_from_limit(body.doubt, reads.limits))

        values = [(name, identity_of(value) if name in known else None) for name, value in case.arguments.items()]
        given = case.item if by_item else None, thorough, *values
        # An evaluation is kept under each of these keys, and is good under the first that covers what it read.
        bare = case.test.start, given
        with_marks = bare, case.marking.marks
        whole = with_marks, collected.state

        def as_whole() -> Body:
            return self._bodies.get(whole, compute)

        def as_marked() -> Body:
            return self._bodies.get(with_marks, as_whole)

        key: Hashable = case.test, given
        body = self._bodies.get(bare, as_marked)
        if body.reads_marks or body.reaches_far:
            key, body = (key, case.marking.marks), as_marked()
        if body.reaches_far:
            body = as_whole()
        # Each distinct evaluation counts once, whether or not another world has already paid for it.
        if not spent[key]:
            spent[key] = 1
            spent[case.test] += body.steps
        return body

    # Refusals: errors that go away with more devices.

    def _refused(self, world: World, bodies: dict[CaseKey, Body | None], despite_marks: bool) -> dict[CaseKey, Body]:
        failing = {
            key: body for key, body in bodies.items() if body and body.failures and not body.lacks and not body.skipped
        }
        if (
            not failing
            or world.count_of("cuda") >= MANY
            or not any(topic in ("has", "count") for topic, _ in self.asked)
        ):
            return {}
        found: dict[CaseKey, Body] = {}
        for kind in self._kinds_to_try(failing):
            rich = self._evaluate_all(
                world._replace(devices=(Device(kind, MANY),)), failing.keys() - found.keys(), True
            )
            verdicts: dict[tuple[int, int], list[Failure]] = {}
            for key, other in rich.items():
                body = failing[key]
                if other is None:
                    continue
                pair = id(body), id(other)
                if pair not in verdicts:
                    verdicts[pair] = [each for each in refusals(body, other) if _is_plain(each)]
                if verdicts[pair] and (
                    blamed := self._blamed(world, key, body, other, verdicts[pair][0], despite_marks)
                ):
                    found[key] = blamed
        return found

    def _kinds_to_try(self, failing: dict[CaseKey, Body]) -> list[str]:
        """CUDA and then, for an error that speaks of GPUs or asks for another kind, all kinds at once."""
        failures = (each for body in failing.values() for each in body.failures if each.doubt is None)
        others = any(topic == "has" and not subject.startswith(("cuda", ANY_GPU)) for topic, subject in self.asked)
        return ["cuda", ANY_GPU] if others and any(failures) else ["cuda"]

    def _blamed(
        self, world: World, key: CaseKey, body: Body, rich: Body, first: Failure, despite_marks: bool
    ) -> Body | None:
        if wanted := parameters_in([first.doubt]):
            body = self._evaluate_all(world, [key], despite_marks, wanted)[key] or body
            remaining = [each for each in refusals(body, rich) if _is_plain(each)]
            if not remaining:
                return body
            first = remaining[0]
        if first.doubt is None:
            return body._replace(lacks=Device(), failure=first.evidence)
        return body._replace(doubt=body.doubt or first.evidence)


def _is_from_limit(doubt: tuple[Evidence, ...], hits: Keys[LimitHit]) -> bool:
    """Following more would only run into that limit sooner. A recursion, though, may end once its data is known."""
    return any(
        (hit.path, hit.line) == (at.path, at.line) and hit.limit in at.message and hit.limit != str(limits.RECURSION)
        for at in doubt[-1:]
        for hit in hits
    )


def _is_plain(failure: Failure) -> bool:
    """A branch that only the poor machine takes may check its arguments too, so a doubtful error must speak of GPUs."""
    return failure.doubt is None or failure.is_assertion or failure.speaks_of_gpus


def _stand_in(name: str, value: Value) -> Value:
    """A parameter that should name a device, and whose value is not known, is marked as such.

    A `target` is as often a tensor of labels, so it counts only if it comes from something about targets or devices.
    """
    is_undecided = type(value) is Unknown and is_device_name(name)
    if is_undecided and "target" in name and "device" not in name:
        is_undecided = any(map(_ABOUT_TARGETS.search, names_in(facts_of(value))))
    return Unknown(facts_of(value) | {OutsideFixture(name)}) if is_undecided else value
