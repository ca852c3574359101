"""What each case of a file does in one world."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection as Keys
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from testgen.collect.collector import Collection, collect
from testgen.collect.discovery import Candidate
from testgen.collect.execution import UNRESOLVED, Run, arguments_of, run_case
from testgen.collect.generated_methods import Generated
from testgen.collect.marking import Marking, Skip
from testgen.collect.nodes import Item
from testgen.devices.uses import DeviceMissing
from testgen.devices.vocabulary import BUILD_SUPPORT, GPU_WORD, is_device_name
from testgen.interpret.classes import Class, Instance
from testgen.interpret.exceptions import Skipped
from testgen.interpret.functions import Function, Wrapper
from testgen.interpret.machine import Machine
from testgen.interpret.trace import EarlyReturn, Note
from testgen.interpret.values import NO_FACTS, SCALARS, Facts, Raised, Unknown, Value, facts_of
from testgen.model import Behaviour, Device, Evidence, Outcome, World
from testgen.project.files import Reads
from testgen.syntax import ir

CaseKey = tuple[str, Hashable]
"""A test's id, and what tells this case of it from the others, in any world."""
_PARAMETER = "<parameter>"
_CASE_STEPS = (100_000, 100_000, 30_000, 10_000)
"""By how many of the file's cases have run out of steps. The others likely call the same endless helper."""
_STEPS_PER_TEST = 10_000
"""Past this, a test's cases are no longer told apart by objects, and past four times this only by devices."""
_ABOUT_TARGETS = re.compile(rf"target|device|{GPU_WORD.pattern}", re.IGNORECASE)
_GUARD_LIKE = re.compile(r"skip|require|only|need|unless|run_?if|gpu|cuda|device|accel", re.IGNORECASE)


class Body(NamedTuple):
    """One evaluation of a case's fixtures and function."""

    ended: Raised | None = None
    lacks: Device | None = None
    """The device for want of which it ended."""
    may_skip: tuple[Skip, ...] = ()
    uses: tuple[Note, ...] = ()
    adapts: tuple[Evidence, ...] = ()
    doubt: tuple[Evidence, ...] = ()
    """Why a GPU may be used, though that is not proven."""
    returned: EarlyReturn | None = None
    checks: int = 0
    finished: bool = True
    breakpoints: tuple[Note, ...] = ()
    sensitive: Facts = NO_FACTS
    """The unknown values on which all of this depends."""
    always_skips: bool = False
    """The test's own function skips, under no condition."""
    open_exits: tuple[Evidence, ...] = ()
    """The skips and returns that depend on a parameter which was left unknown."""


class Seen(NamedTuple):
    item: Item
    behaviour: Behaviour
    body: Body | None
    """None if it was not evaluated."""
    skips: int
    """How many of its marks surely skip it."""


class Survey:
    """One test file, in any number of worlds. Collections and bodies are shared by worlds that agree on their reads."""

    def __init__(self, m: Machine, candidate: Candidate, bodies: bool) -> None:
        self.m, self.candidate, self.bodies = m, candidate, bodies
        self.collections: list[Collection] = []
        self.asked: set[tuple[str, str]] = set()
        """Every question about the world so far."""
        self._models: dict[int, int] = {}
        """For each collection, the first one whose bodies hold for it too."""
        self._bodies: dict[Hashable, list[tuple[Reads, Body]]] = {}
        self._exhausted = 0
        self._spent = Counter[Hashable]()
        self._seen: dict[World, dict[CaseKey, Seen]] = {}

    def apart(self) -> Survey:
        """A survey for worlds that are only tried, and whose collections say nothing about the file."""
        survey = Survey(self.m, self.candidate, self.bodies)
        survey.asked = set(self.asked)
        return survey

    def collection(self, world: World) -> Collection:
        m = self.m
        m.enter(world)
        found = next((each for each in self.collections if m.agrees(each.reads)), None)
        if found is None:
            self.collections.append(found := collect(m, self.candidate))
            self.asked.update(found.reads.facts)
            models = (each for each in self.collections if each is found or each.stands_for(m, found))
            self._models[id(found)] = id(next(models))
        return found

    def cases(
        self, world: World, only: Keys[CaseKey] | None = None, despite_marks: bool = False
    ) -> dict[CaseKey, Seen]:
        if only is None and world in self._seen:
            return self._seen[world]
        m, collection = self.m, self.collection(world)
        found: dict[CaseKey, Seen] = {}
        around = tuple(_possible_skips(collection))
        with m.heap.overlay():
            m.heap.apply(collection.changes)
            for definition, items in collection.items.items():
                for item in items:
                    key = definition.nodeid, item.id or item.call_spec.positions
                    if only is None or key in only:
                        marking = collection.markings[item]
                        skips = sum(skip.facts is None for skip in marking.skips)
                        runs = self.bodies and (despite_marks or not skips)
                        body = self._body(collection, item, marking) if runs else None
                        if body and body.lacks and body.ended and self._may_not_exist(item):
                            body = body._replace(ended=None, lacks=None, doubt=body.ended.evidence)
                        found[key] = Seen(item, _behaviour(marking, around, body, collection.open_marks), body, skips)
        if only is None:
            self._seen[world] = found
        return found

    def _body(self, collection: Collection, item: Item, marking: Marking) -> Body:
        """Parameters start unknown, and are filled in only where the result turns out to depend on them."""
        definition, arguments = item.definition, arguments_of(item)
        generated = isinstance(item.obj, Generated)
        place = definition.nodeid.rpartition("::")[0], item.obj.wrapped if generated else definition.name
        group = self._models[id(collection)], *place
        alone = not generated and len(collection.items[definition]) == 1
        frugal = self._spent[group, self.m.world] > _STEPS_PER_TEST
        known = {name for name, value in arguments.items() if alone or self._matters(name, value, frugal)}
        identity: Hashable = None
        while True:
            key = (
                group,
                marking.marks,
                identity,
                *((name, _identity(arguments[name]) if name in known else None) for name in arguments),
            )
            body = next((body for reads, body in self._bodies.get(key, ()) if self.m.agrees(reads)), None)
            if body is None:
                given = {
                    name: _stand_in(name, value) if name in known else Unknown(frozenset((_PARAMETER + name,)))
                    for name, value in arguments.items()
                }
                with self.m.files.recording() as reads:
                    run = run_case(self.m, collection, item, given, limit := _CASE_STEPS[self._exhausted])
                self._exhausted = min(self._exhausted + (not run.finished), len(_CASE_STEPS) - 1)
                self._spent[group, self.m.world] += run.steps + 20
                body = _summarize(run, item, reads, limit)
                self.m.files.reads.include(reads)
                self.asked.update(reads.facts)
                self._bodies.setdefault(key, []).append((reads, body))
            wanted = {name for name in arguments if _PARAMETER + name in body.sensitive} - known
            by_name = "<item>" in body.sensitive and identity is None and not alone
            if not (wanted or by_name) or self._spent[group, self.m.world] > 4 * _STEPS_PER_TEST:
                return body
            known |= wanted
            identity = item if by_name else identity

    def _may_not_exist(self, item: Item) -> bool:
        """A device that an unknown condition adds to a list of parameters is no proof of anything."""
        listed = item.id is not None or item.definition.complete
        return not listed and self.m.observer.carries_device([], arguments_of(item))

    def _matters(self, name: str, value: Value, frugal: bool) -> bool:
        is_code = not frugal and isinstance(value, Function | Wrapper | Class | Instance | Unknown)
        if is_code or is_device_name(name):
            return True
        return type(value) not in (int, float, bool) and self.m.observer.mentions_device([value])


def _identity(value: Value) -> Hashable:
    return (type(value).__name__, value) if type(value) in SCALARS else id(value)


def _stand_in(name: str, value: Value) -> Value:
    """A parameter that should name a device, and whose value is not known, is marked as such.

    A `target` is as often a tensor of labels, so it counts only if it comes from something about targets or devices.
    """
    undecided = type(value) is Unknown and is_device_name(name) is not None
    if undecided and "target" in name and "device" not in name:
        undecided = any(map(_ABOUT_TARGETS.search, value.facts))
    return Unknown(facts_of(value) | {UNRESOLVED + name}) if undecided else value


def _possible_skips(collection: Collection) -> Iterable[Skip]:
    for module in (*collection.plugins.conftests, *filter(None, [collection.module])):
        for raised, facts in module.trace.possible:
            if isinstance(raised, Skipped):
                yield Skip(raised.message, raised.evidence, facts)


def _summarize(run: Run, item: Item, reads: Reads, limit: int) -> Body:
    trace, test = run.trace, item.definition.function
    notes: dict[str, list[Note]] = {}
    for note in trace.notes:
        notes.setdefault(note.kind, []).append(note)
    may_skip = [
        Skip(raised.message, raised.evidence, facts) for raised, facts in trace.possible if isinstance(raised, Skipped)
    ]
    missing = [(raised, facts) for raised, facts in trace.possible if isinstance(raised, DeviceMissing)]
    depends = [facts for _, facts in missing]
    missing = [(raised, facts) for raised, facts in missing if not raised.incidental]
    doubts = [
        (
            *raised.evidence[:-1],
            raised.evidence[-1]._replace(message=f"{raised.message}, on a condition that is unknown"),
        )
        for raised, _ in missing
    ]
    doubts += [note.evidence for note in notes.get("suspicion", ())]
    if not run.finished and test:
        doubts.append(
            (Evidence(test.module.path, test.line, f"evaluating it takes more than {limit:,} steps, the limit"),)
        )
    idle = [each for each in trace.returns if not each.checks]
    may_skip += [
        Skip("it returns early", (e.evidence,), e.doubt)
        for e in idle
        if e.doubt is not None and not e.calls and e.function is test
    ]
    own = [
        each
        for each in idle
        if each.doubt is None and (each.function is test or test not in trace.entered or not trace.checks)
    ]
    exits = [(skip.evidence[-1], skip.facts) for skip in may_skip] + [(each.evidence, each.doubt) for each in idle]
    answers = {(topic, reply) for (topic, _), reply in reads.facts.items() if topic == "has"}
    sensitive = NO_FACTS.union(
        *(skip.facts or NO_FACTS for skip in may_skip),
        *depends,
        *(each.doubt or NO_FACTS for each in idle),
        *(note.value for kind in ("depends", "suspicion") for note in notes.get(kind, ())),
        *(note.doubt or NO_FACTS for kind in ("use", "suspicion", "breakpoint") for note in notes.get(kind, ())),
    )
    lacks = run.raised.device if isinstance(run.raised, DeviceMissing) else None
    if type(run.raised) is Raised and GPU_WORD.search(run.raised.message) and answers == {("has", False)}:
        lacks = Device()  # the code's own complaint that there is no GPU
    if lacks and "xfail" in notes:
        may_skip.append(Skip("it is expected to fail without a GPU", notes["xfail"][0].evidence, NO_FACTS))
    return Body(
        ended=run.raised,
        lacks=lacks,
        may_skip=tuple(may_skip),
        uses=tuple(notes.get("use", ())),
        adapts=notes["adapts"][0].evidence if "adapts" in notes else (),
        doubt=doubts[0] if doubts else (),
        returned=own[0] if own else None,
        checks=trace.checks,
        finished=run.finished,
        breakpoints=tuple(notes.get("breakpoint", ())),
        sensitive=sensitive,
        always_skips=isinstance(run.raised, Skipped) and _is_unconditional(run.raised, test),
        open_exits=tuple(at for at, facts in exits if any(fact.startswith(_PARAMETER) for fact in facts or ())),
    )


def _is_unconditional(skip: Skipped, test: Function | None) -> bool:
    path, line, _ = skip.evidence[-1]
    plain = [node.line for node in (test.code.body if test else ()) if isinstance(node, ir.Eval | ir.Jump)]
    return test is not None and path == test.module.path and line in plain


def _behaviour(marking: Marking, around: tuple[Skip, ...], body: Body | None, open_marks: bool) -> Behaviour:
    base = Behaviour(marking.marks, open_marks=open_marks or marking.unread is not None)
    if certain := [skip for skip in marking.skips if skip.facts is None]:
        skip = next((skip for skip in certain if skip.plain), certain[0])
        return base._replace(
            outcome=Outcome.SKIPS, reason=skip.reason, evidence=skip.evidence, unconditional=skip.plain
        )
    maybe = [*marking.skips, *around, *(body.may_skip if body else ())]
    decorators = sorted(name for name in marking.unread or () if _GUARD_LIKE.search(name.rpartition(".")[2]))
    maybe += [Skip(f"{name} may skip it", (), frozenset((name,))) for name in decorators]
    facts = tuple(sorted({f for skip in maybe for f in skip.facts or () if not f.startswith(("<", "builtins."))}))
    ended = body.ended if body else None
    if body is not None:
        base = base._replace(uses=strongest(note.value.device for note in body.uses if note.doubt is None))
    if isinstance(ended, Skipped):
        return base._replace(outcome=Outcome.SKIPS, reason=ended.message, evidence=ended.evidence)
    if body and body.lacks and ended:
        # A condition that is about GPUs, but that no profile answers, is most likely this test's guard.
        guarded = decorators or any(_is_about_gpus(skip) for skip in maybe)
        base = base._replace(uses=strongest([*base.uses, body.lacks]), reason=ended.message, evidence=ended.evidence)
        facts = facts or ("an undecided condition",) * bool(maybe)
        return base._replace(outcome=Outcome.UNKNOWN if guarded else Outcome.FAILS, facts=facts)
    if body is not None and body.returned and not body.returned.calls and not body.checks and not body.uses:
        return base._replace(outcome=Outcome.RETURNS, reason="it returns early", evidence=(body.returned.evidence,))
    if maybe:
        return base._replace(outcome=Outcome.UNKNOWN, reason=maybe[0].reason, evidence=maybe[0].evidence, facts=facts)
    if body is not None and not body.finished:
        return base._replace(
            outcome=Outcome.UNKNOWN, reason=body.doubt[-1].message if body.doubt else "", evidence=body.doubt
        )
    return base


def _is_about_gpus(skip: Skip) -> bool:
    """Build support alone is no guard: a build with CUDA can run on a machine with no GPU."""
    facts = skip.facts or NO_FACTS
    return BUILD_SUPPORT not in facts and any(map(GPU_WORD.search, [*facts, skip.reason]))


def strongest(devices: Iterable[Device]) -> tuple[Device, ...]:
    """The largest count of each kind."""
    counts: dict[str, int] = {}
    for device in devices:
        counts[device.kind] = max(device.count, counts.get(device.kind, 0))
    return tuple(Device(kind, count) for kind, count in counts.items())
