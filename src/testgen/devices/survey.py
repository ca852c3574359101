"""Evaluates the cases of one test file, in any number of worlds, and as few times as it can.

An evaluation stands for the same case in each world where the test starts from the same state, and gets the same
answers. `evaluations` shares it between the cases of one world.
"""

from __future__ import annotations

from collections.abc import Collection as Keys
from typing import NamedTuple

from testgen.collect.collector import Collection
from testgen.collect.discovery import Candidate
from testgen.collect.nodes import Item
from testgen.devices.behaviours import behaviour_of, possible_skips
from testgen.devices.bodies import Body, Failure, parameters_in, refusals
from testgen.devices.evaluations import CaseEvaluator, Memos
from testgen.devices.machines import Rig
from testgen.devices.preparation import CaseKey, Collected, Prepared, Preparer, SharedTest, differing_tests
from testgen.interpret.world import presets_in, with_presets
from testgen.model import ANY_GPU, MANY, Behaviour, Device, World
from testgen.project.files import Question
from testgen.project.memo import Memo


class Seen(NamedTuple):
    item: Item
    behaviour: Behaviour
    body: Body | None
    """None if it was not evaluated."""
    skips: int
    """How many of its marks surely skip it."""


class Unfolded(Exception):
    """Cases that were taken for one have turned out to differ. All must be asked anew, of `Survey.again`."""


class Survey:
    def __init__(self, rig: Rig, candidate: Candidate, bodies: bool) -> None:
        self.rig, self.m, self.candidate, self.bodies = rig, rig.m, candidate, bodies
        self.collections: list[Collection] = []
        self.asked: set[Question] = set()
        """Every question about the world so far."""
        files, agrees = self.m.project.files, self.m.oracle.agrees
        self._reads = files.reads
        self._collected: Memo[Collected] = Memo(files, agrees)
        self._memos = Memos(self.m)
        self._all_bodies: Memo[dict[CaseKey, Body | None]] = Memo(files, agrees)
        self._preparer = Preparer(rig, candidate, bodies)
        self._exposures: dict[tuple[int, int], frozenset[SharedTest]] = {}
        self._seen: dict[World, dict[CaseKey, Seen]] = {}
        self._plain_worlds: dict[World, None] = {}
        """Those that were evaluated in, without their devices."""
        self._plain_seen: dict[int, dict[CaseKey, Seen]] = {}

    def apart(self) -> Survey:
        """A survey for worlds that are only tried, and whose collections say nothing about the file."""
        survey = Survey(self.rig, self.candidate, self.bodies)
        survey.asked, survey._preparer = set(self.asked), self._preparer
        survey._plain_worlds = dict(self._plain_worlds)
        return survey

    def again(self) -> Survey:
        """A survey that has forgotten which cases there are, and keeps the evaluations."""
        survey = Survey(self.rig, self.candidate, self.bodies)
        survey.asked, survey._preparer, survey._memos = self.asked, self._preparer, self._memos
        return survey

    def cases(
        self, world: World, only: Keys[CaseKey] | None = None, despite_marks: bool = False
    ) -> dict[CaseKey, Seen]:
        """A world with other variables is tried first, if it has been a twin of this one so far."""
        plain = world._replace(devices=())
        twin = self.twin_of(plain, self._plain_worlds)
        if twin is not None and twin != plain:
            stand_in = twin._replace(devices=world.devices)
            found = self._cases(stand_in, only, despite_marks)
            if self.twin_of(world, [stand_in]) is not None:
                return found
        self._plain_worlds[plain] = None
        return self._cases(world, only, despite_marks)

    def _cases(self, world: World, only: Keys[CaseKey] | None, despite_marks: bool) -> dict[CaseKey, Seen]:
        if only is None and world in self._seen:
            return self._seen[world]
        collected, exposed = self._enter(world)
        self._check_folds()
        if only is None:
            bodies = self._all_bodies.get((collected, exposed), lambda: self._evaluate(collected, exposed, None))
        else:
            bodies = self._evaluate(collected, exposed, only, despite_marks)
        refused = self._refused(world, bodies, despite_marks)
        self._check_folds()
        if not refused and only is None:
            if id(bodies) not in self._plain_seen:
                self._plain_seen[id(bodies)] = self._as_seen(collected, bodies)
            found = self._plain_seen[id(bodies)]
        else:
            found = self._as_seen(collected, bodies | refused)
        if only is None:
            self._seen[world] = found
        return found

    def _check_folds(self) -> None:
        if self._preparer.folding.starts_over():
            raise Unfolded

    def twin_of(self, world: World, others: Keys[World]) -> World | None:
        """One of the others that has the same devices, and that nothing so far could tell from this world."""
        if world in others:
            return world
        return next((each for each in others if self.rig.twins.holds(self._reads, each, world)), None)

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
        if collected.collection not in self.collections:
            self.collections.append(collected.collection)
        self.asked.update(self.m.project.files.reads.facts)
        return collected

    def _enter(self, world: World) -> tuple[Collected, frozenset[SharedTest]]:
        """Make ready to evaluate cases there."""
        collected = self._collect(world)
        exposed = self._exposed(world, collected)
        self.m.oracle.enter(with_presets(world, presets_in(collected.collection.changes.get(self.m.patches, {}))))
        return collected, exposed

    def _exposed(self, world: World, ours: Collected) -> frozenset[SharedTest]:
        """The tests that start from other data where there are more devices, and so may fail for want of those."""
        if not self.bodies or world.count_of("cuda") >= MANY:
            return frozenset()
        files = self.m.project.files
        with files.recording() as reads:
            theirs = self._collect(world._replace(devices=(Device(ANY_GPU, MANY),)))
        self._reads.include(reads)  # and not in those of a memo, since its answers are another world's
        if (id(ours), id(theirs)) not in self._exposures:
            self._exposures[id(ours), id(theirs)] = differing_tests(ours, theirs)
        return self._exposures[id(ours), id(theirs)]

    # Evaluating.

    def _evaluate(
        self,
        collected: Collected,
        exposed: Keys[SharedTest],
        only: Keys[CaseKey] | None,
        despite_marks: bool = False,
        wanted: Keys[str] = (),
        whole: bool = False,
    ) -> dict[CaseKey, Body | None]:
        """`wanted` parameters are known from the start. With `whole`, no test is cut at its quiet tail."""
        evaluator = CaseEvaluator(self.rig, collected, self._memos, exposed, may_cut=not whole)
        keys = only if only is not None and len(only) == 1 else collected.cases
        found: dict[CaseKey, Body | None] = {}
        with evaluator.in_collection():
            for key in keys:
                if (only is None or key in only) and (case := collected.cases.get(key)):
                    is_wanted = self.bodies and (despite_marks or not case.skips)
                    found[key] = evaluator.body_of(case, wanted) if is_wanted else None
        self.asked.update(evaluator.asked)
        return found

    # Refusals: errors that go away with more devices.

    def _refused(self, world: World, bodies: dict[CaseKey, Body | None], despite_marks: bool) -> dict[CaseKey, Body]:
        distinct = {id(body): body for body in bodies.values() if body and not body.lacks and not body.skipped}
        suspects = {identity for identity, body in distinct.items() if any(map(_is_plain, body.failures))}
        failing = {key: body for key, body in bodies.items() if body and id(body) in suspects}
        if (
            not failing
            or world.count_of("cuda") >= MANY
            or not any(topic in ("has", "count") for topic, _ in self.asked)
        ):
            return {}
        found: dict[CaseKey, Body] = {}
        for kind in self._kinds_to_try(failing):
            richer = world._replace(devices=(Device(kind, MANY),))
            rich = self._evaluate(*self._enter(richer), failing.keys() - found.keys(), despite_marks=True)
            # A failure may be missing there only because the test was cut before it.
            if cut := {key for key, other in rich.items() if other and _may_lack_failures(other, failing[key])}:
                rich |= self._evaluate(*self._enter(richer), cut, despite_marks=True, whole=True)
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
            body = self._evaluate(*self._enter(world), [key], despite_marks, wanted)[key] or body
            remaining = [each for each in refusals(body, rich) if _is_plain(each)]
            if not remaining:
                return body
            first = remaining[0]
        if first.doubt is None:
            return body._replace(lacks=Device(), failure=first.evidence)
        return body._replace(doubt=body.doubt or first.evidence)


def _may_lack_failures(rich: Body, poor: Body) -> bool:
    if not rich.is_cut or rich is poor:
        return False
    theirs = {(each.line, each.doubt is None) for each in rich.failures}
    return any((each.line, each.doubt is None) not in theirs for each in poor.failures if _is_plain(each))


def _is_plain(failure: Failure) -> bool:
    """A branch that only the poor machine takes may check its arguments too, so a doubtful error must speak of GPUs."""
    return failure.doubt is None or failure.is_assertion or failure.speaks_of_gpus
