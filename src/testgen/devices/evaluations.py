"""Evaluates the cases of one collection, each with as little detail as decides it.

A case's parameters start unknown, unless they hold a device or risky code. One evaluation then stands for every case
that differs only in the others. Where its outcome depends on one of them, `refinement` says what to add. The
evaluations of a test so form a tree, in which each case finds its leaf.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from collections.abc import Collection as Keys
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeGuard

from testgen import limits
from testgen.collect.events import OutsideFixture, Parameter
from testgen.collect.execution import Start, run_case
from testgen.collect.nodes import Item
from testgen.devices.bodies import Body, body_of, parameters_in
from testgen.devices.events import DeviceState
from testgen.devices.handles import Handle
from testgen.devices.machines import Rig
from testgen.devices.omissions import may_depend_on_devices
from testgen.devices.preparation import ADAPTS, Collected, Prepared, SharedTest, identity_of
from testgen.devices.refinement import Advice, Detail, Refiner
from testgen.devices.vocabulary import GPU_WORD, is_device_name
from testgen.interpret.core import Machine, Value
from testgen.interpret.facts import names_in
from testgen.interpret.terms import open_input
from testgen.interpret.trace import Trace
from testgen.interpret.values import Unknown, facts_of
from testgen.model import ANY_GPU, Evidence, LimitHit
from testgen.project.files import Question
from testgen.project.memo import Memo

_ABOUT_TARGETS = re.compile(rf"target|device|{GPU_WORD.pattern}", re.IGNORECASE)
_SETUP_STEPS = 20
"""What an evaluation costs before its first step."""


@dataclass(slots=True)
class _Stage:
    """One evaluation, with those that the cases which came to it went on to."""

    detail: Detail
    body: Body
    deciding: list[str]
    """The parameters whose values say where a case goes from here."""
    numbers: list[str]
    """Those that do so only if they are whole numbers."""
    after: dict[object, _Stage | None] = field(default_factory=dict)
    unskipped: _Stage | None = None
    """Where the cases go that escape all of its skips."""


class Memos:
    """What the worlds of one file share."""

    def __init__(self, m: Machine) -> None:
        self.bodies: Memo[Body] = Memo(m.project.files, m.oracle.agrees)
        self.advice: Memo[tuple[Advice, Body]] = Memo(m.project.files, m.oracle.agrees)
        """By the `id` of a body, which it keeps alive."""
        self._completed: dict[tuple[int, int], tuple[Body, ...]] = {}

    def completed(self, whole: Body, start: Body) -> Body:
        """Always the same object for the same two, since cases are grouped by that."""
        key = id(whole), id(start)
        if key not in self._completed:
            self._completed[key] = whole.with_skips_of(start), whole, start
        return self._completed[key][0]


class CaseEvaluator:
    def __init__(self, rig: Rig, collected: Collected, memos: Memos, exposed: Keys[SharedTest], may_cut: bool) -> None:
        """`exposed` tests start from data that depends on the machine's devices."""
        self.rig, self.m, self.collected, self.memos = rig, rig.m, collected, memos
        self.exposed, self.may_cut = exposed, may_cut
        self.asked: set[Question] = set()
        self._refiner = Refiner(rig.m)
        self._first_stages: dict[Hashable, _Stage] = {}
        self._counted: set[Hashable] = set()
        self._spent = Counter[SharedTest]()

    @contextmanager
    def in_collection(self) -> Iterator[None]:
        m, collection = self.m, self.collected.collection
        with m.heap.overlay(), m.fresh(limits.MODULE_STEPS.most):
            m.heap.apply(collection.changes)
            m.frames += [collection.plugins.base] if collection.items else []
            yield

    def body_of(self, case: Prepared, wanted: Keys[str] = ()) -> Body:
        """The values of the `wanted` parameters are known from the start."""
        item = case.item
        if wanted:
            item.unfold(wanted)
        stage = None if wanted else self._first_stages.get(case.group)
        if stage is None:
            pinned = frozenset(name for name, identity in case.pinned if identity is not ADAPTS)
            stage = self._stage(case, Detail(pinned | (case.arguments.keys() & wanted)))
            if not wanted:
                self._first_stages[case.group] = stage
        arguments = case.arguments
        while True:
            way: object = item if stage.body.tells_apart(item) else None
            if item.call_spec.fold:
                item.unfold(None if way else [*stage.deciding, *_with_numbers(stage.numbers, item)])
            if stage.deciding or stage.numbers:
                numbers = [arguments[name] if type(arguments[name]) is int else None for name in stage.numbers]
                way = way, *numbers, *[identity_of(arguments[name]) for name in stage.deciding]
            if way not in stage.after:
                stage.after[way] = self._next_stage(stage, case, way)
            following = stage.after[way]
            if following is None:
                return stage.body
            stage = following

    def _next_stage(self, stage: _Stage, case: Prepared, way: object) -> _Stage | None:
        detail, body = stage.detail, stage.body
        escapes_skips, finer = self._advice(detail, body, case, way)
        if escapes_skips:
            stage.unskipped = stage.unskipped or _Stage(detail, body.without_open_skips(), [], stage.numbers)
            return stage.unskipped
        is_open = not (body.lacks or body.skipped or body.doubt_stays or detail.thorough)
        if finer is None and body.doubt and body.finished and is_open and not self.m.oracle.has(ANY_GPU, 1):
            finer = detail._replace(thorough=True, statements=None)
        is_in_reason = _parameters_in_reason(detail, body) & case.arguments.keys()
        if finer is None and is_in_reason and self._spent[case.test] < limits.REASON_STEPS.most:
            finer = detail._replace(known=detail.known | is_in_reason)
        if finer is None:
            return None
        key = case.group, _told(case, finer)
        if key not in self._first_stages:
            if self._spent[case.test] > limits.REFINING_STEPS.most:
                hit = LimitHit(str(limits.REFINING_STEPS), case.item.module.path, case.item.definition.line)
                self.m.project.files.reads.limits.add(hit)
                return None
            self._first_stages[key] = self._stage(case, finer, body)
        following = self._first_stages[key]
        return None if finer.thorough and not following.body.finished else following

    def _advice(self, detail: Detail, body: Body, case: Prepared, way: object) -> Advice:
        if not body.dependences:
            return self._refiner.advise(detail, body, case)
        key = id(body), detail, way
        return self.memos.advice.get(key, lambda: (self._refiner.advise(detail, body, case), body))[0]

    def _stage(self, case: Prepared, detail: Detail, before: Body | None = None) -> _Stage:
        """`before` is the evaluation that this one refines."""
        body = self._evaluate(case, detail)
        if body.is_partial and before is not None:
            body = self.memos.completed(before, body)
        detail = detail._replace(kept_whole=body.kept_whole)
        left_open = case.arguments.keys() - detail.known
        deciding = parameters_in(body.dependences) | _parameters_in_reason(detail, body)
        return _Stage(detail, body, sorted(left_open & deciding), sorted(left_open & body.wants_if_numbers))

    def _evaluate(self, case: Prepared, detail: Detail) -> Body:
        memo, is_exposed = self.memos.bodies, case.test in self.exposed
        given = self.may_cut, is_exposed, _told(case, detail)
        # An evaluation is kept under each of these keys, and is good under the first that covers what it read.
        bare = case.test.start, given
        with_marks = bare, case.marking.marks
        whole = with_marks, self.collected.state

        def as_whole() -> Body:
            return memo.get(whole, lambda: self._run(case, detail, is_exposed))

        def as_marked() -> Body:
            return memo.get(with_marks, as_whole)

        def as_bare() -> Body:
            return memo.get(bare, as_marked)

        key: Hashable = case.test, given
        if any(map(_is_first_gpu, case.arguments.values())):
            loosely = self.may_cut, is_exposed, _told(case, detail, _identity_without_index)
            body = memo.get((case.test.start, loosely), as_bare)
            body = as_bare() if body.reads_index else body
        else:
            body = as_bare()
        if body.reads_marks or body.reaches_far:
            key, body = (key, case.marking.marks), as_marked()
        if body.reaches_far:
            body = as_whole()
        # Each distinct evaluation counts once, whether or not another world has already paid for it.
        if key not in self._counted:
            self._counted.add(key)
            self._spent[case.test] += body.steps
        return body

    def _run(self, case: Prepared, detail: Detail, is_exposed: bool) -> Body:
        """If the outcome depends on tails that were left out, it is evaluated with those, and then with all."""
        body = self._run_once(case, detail, is_exposed)
        if body.missed and body.finished and detail.kept_whole is not None:
            detail = detail._replace(kept_whole=detail.kept_whole | body.missed)
            body = self._run_once(case, detail, is_exposed)
        if body.missed:
            detail = detail._replace(kept_whole=None)
            body = self._run_once(case, detail, is_exposed)
        return body._replace(kept_whole=detail.kept_whole)

    def _run_once(self, case: Prepared, detail: Detail, is_exposed: bool) -> Body:
        handed = self.rig.inspector.cargo(case.arguments[name] for name, _ in case.pinned).devices

        def prepare(trace: Trace) -> None:
            trace.answers = {each.term: each.truth for each in detail.answers}
            state = trace.state(DeviceState)
            state.thorough, state.handed = detail.thorough, handed
            state.may_be_cut, state.knows_machine = self.may_cut, is_exposed
            state.may_omit = self.may_cut and not detail.thorough and detail.kept_whole is not None
            state.kept_whole, state.statements_wanted = detail.kept_whole or frozenset(), detail.statements
            state.shared = state.escaped = self.collected.shares_device

        direct = case.item.definition.direct
        arguments = {
            name: _stand_in(name, value) if name in detail.known else open_input(name, Parameter(name))
            for name, value in case.arguments.items()
        }
        keys = {
            name: (name in direct, identity_of(value) if name in detail.known else None, detail.answers)
            for name, value in case.arguments.items()
        }
        settings = detail.thorough, detail.kept_whole, detail.statements, self.may_cut, is_exposed, *handed
        start = Start(arguments, keys, prepare, settings)
        run = run_case(self.m, self.collected.collection, case.item, start, self.collected.set_ups)
        reads = self.m.project.files.reads
        self.asked.update(reads.facts)
        has_omitted = bool(run.trace.state(DeviceState).lent)
        failures_matter = has_omitted and may_depend_on_devices(run.trace, self.rig.inspector)
        body = body_of(run, case.item.definition.function, failures_matter)
        if not body.adapts and (name := _adapting_parameter(case, detail)):
            message = f"its argument {name.lstrip('*=')} may use a GPU where there is one"
            body = body._replace(adapts=(Evidence(case.item.module.path, case.item.definition.line, message),))
        return body._replace(steps=run.steps + _SETUP_STEPS, doubt_stays=_is_from_limit(body.doubt, reads.limits))


def _with_numbers(names: list[str], item: Item) -> list[str]:
    """Those of the parameters that are a whole number in some case of its test."""
    columns = item.definition.columns
    return [name for name in names if any(type(value) is int for _, value in columns.get(name, ()))]


def _is_first_gpu(value: Value) -> TypeGuard[Handle]:
    """Or one whose index is unknown, as that of "the GPU with most free memory" is where there are several."""
    return type(value) is Handle and bool(value.kinds) and value.least == 1


def _identity_without_index(value: Value) -> object:
    return (value.spelling, value.kinds, value.live, *value.origin[:2]) if _is_first_gpu(value) else identity_of(value)


def _told(case: Prepared, detail: Detail, identify: Callable[[Value], object] = identity_of) -> Hashable:
    values = [(name, identify(value) if name in detail.known else None) for name, value in case.arguments.items()]
    item = case.item if detail.by_item else None
    settings = detail.thorough, detail.kept_whole, detail.statements, detail.answers
    return item, settings, _adapting_parameter(case, detail), *values


def _adapting_parameter(case: Prepared, detail: Detail) -> str:
    return next((name for name, identity in case.pinned if identity is ADAPTS and name not in detail.known), "")


def _parameters_in_reason(detail: Detail, body: Body) -> frozenset[str]:
    """Those that would complete the message of a skip."""
    return parameters_in([facts_of(body.skipped.value)]) - detail.known if body.skipped else frozenset()


def _is_from_limit(doubt: tuple[Evidence, ...], hits: Keys[LimitHit]) -> bool:
    """Following more would only run into that limit sooner. A recursion, though, may end once its data is known."""
    return any(
        (hit.path, hit.line) == (at.path, at.line) and hit.limit in at.message and hit.limit != str(limits.RECURSION)
        for at in doubt[-1:]
        for hit in hits
    )


def _stand_in(name: str, value: Value) -> Value:
    """A parameter that should name a device, and whose value is not known, is marked as such.

    A `target` is as often a tensor of labels, so it counts only if it comes from something about targets or devices.
    """
    is_undecided = type(value) is Unknown and is_device_name(name)
    if is_undecided and "target" in name and "device" not in name:
        is_undecided = any(map(_ABOUT_TARGETS.search, names_in(facts_of(value))))
    return Unknown(facts_of(value) | {OutsideFixture(name)}) if is_undecided else value
