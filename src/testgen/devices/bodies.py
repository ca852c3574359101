"""What one evaluation of a case, or of a product function, showed about devices."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from testgen import limits
from testgen.collect.events import ExpectedToFail, Parameter, ReachesFar, ReadsItem, ReadsMarks, Skipped
from testgen.collect.execution import Run
from testgen.collect.marking import Skip
from testgen.collect.nodes import Item, ItemReads
from testgen.devices.events import (
    Adapts,
    Depends,
    DeviceMissing,
    DeviceState,
    Failed,
    Line,
    Omitted,
    Placement,
    Suspicion,
    Use,
)
from testgen.devices.omissions import omitted_in
from testgen.devices.vocabulary import GPU_WORD
from testgen.interpret.branching import MayRaise
from testgen.interpret.core import Raised
from testgen.interpret.events import Breakpoint, ReturnsEarly
from testgen.interpret.facts import NO_FACTS, Facts
from testgen.interpret.functions import Function
from testgen.interpret.trace import Note, Trace
from testgen.interpret.values import facts_of
from testgen.model import Device, Evidence
from testgen.syntax import ir


class Failure(NamedTuple):
    """An error that is not a missing device's own. It counts only if it goes away on a machine with GPUs."""

    evidence: tuple[Evidence, ...]
    doubt: Facts | None
    is_assertion: bool = False
    after_refusal: bool = False

    @property
    def line(self) -> Line:
        return self.evidence[-1].path, self.evidence[-1].line

    @property
    def speaks_of_gpus(self) -> bool:
        """An "accelerator" is as often a library's own word for any backend."""
        return GPU_WORD.search(self.evidence[-1].message.lower().replace("accelerator", "")) is not None

    @property
    def function(self) -> tuple[str, str] | None:
        """The path and the name of the function that it is in, unless pytest itself called that."""
        caller = self.evidence[-2].message if len(self.evidence) > 1 else ""
        return (self.evidence[-1].path, caller.partition("(")[0]) if caller.endswith(" is called") else None


class Body(NamedTuple):
    skipped: Skipped | None = None
    lacks: Device | None = None
    """The device for want of which it fails."""
    failure: tuple[Evidence, ...] = ()
    """Where it does."""
    may_skip: tuple[Skip, ...] = ()
    uses: tuple[Note[Use], ...] = ()
    adapts: tuple[Evidence, ...] = ()
    over_targets: bool = False
    doubt: tuple[Evidence, ...] = ()
    """Why a GPU may be used, though that is not proven."""
    doubt_stays: bool = False
    """No closer look can remove it."""
    returned: Note[ReturnsEarly] | None = None
    checks: int = 0
    finished: bool = True
    breakpoints: tuple[Note[Breakpoint], ...] = ()
    failures: tuple[Failure, ...] = ()
    passed: frozenset[Line] = frozenset()
    """The assertions that were made, and did not fail."""
    entered: frozenset[tuple[str, str]] = frozenset()
    """The path and the name of each function that was called."""
    steps: int = 0
    dependences: tuple[Facts, ...] = ()
    """What each of those parts of this depends on that depend on a parameter which was left unknown."""
    only_skips: frozenset[Facts | None] = frozenset()
    """Those on which nothing depends but a skip. The rest of the evaluation is as if that had not been there."""
    wants_if_numbers: frozenset[str] = frozenset()
    reads_item: bool = False
    words: frozenset[str] = frozenset()
    """Those that it looked for among the item's keywords."""
    reads_index: bool = False
    reads_marks: bool = False
    reaches_far: bool = False
    is_cut: bool = False
    """A quiet tail was left out, and so are the failures and assertions in it."""
    missed: frozenset[Omitted] = frozenset()
    """The tails that were left out, though the outcome depends on them."""
    kept_whole: frozenset[Omitted] | None = frozenset()
    """Those that were evaluated for that reason. None stands for all."""
    always_skips: bool = False
    """The test's own function skips, under no condition."""
    open_exits: tuple[Evidence, ...] = ()
    """The skips and returns that depend on a parameter which was left unknown."""
    skips_end: int | None = None
    """After so many statements of the test, no such skip follows. None if that is not known."""
    is_partial: bool = False
    """The evaluation was ended there."""

    @property
    def depends_only_for_skips(self) -> bool:
        return bool(self.dependences) and self.only_skips.issuperset(self.dependences)

    @property
    def may_be_skipped(self) -> bool:
        return bool(self.skipped or self.may_skip)

    def without_open_skips(self) -> Body:
        """For a case in which none of the skips that depend on a parameter happens, and nothing else depends on one."""
        kept = tuple(skip for skip in self.may_skip if skip.facts not in self.dependences)
        return self._replace(may_skip=kept, dependences=(), open_exits=())

    def with_skips_of(self, start: Body) -> Body:
        """`start` is a partial evaluation that knew more of the parameters, on which nothing but skips depends."""
        places = {skip.evidence for skip in start.may_skip}
        later = [skip for skip in self.without_open_skips().may_skip if skip.evidence not in places]
        return self._replace(
            may_skip=(*start.may_skip, *later),
            dependences=start.dependences,
            only_skips=start.only_skips,
            open_exits=start.open_exits,
            kept_whole=start.kept_whole,
        )

    def tells_apart(self, item: Item) -> bool:
        """Whether it could differ for this item, on account of its id."""
        return self.reads_item or (bool(self.words) and item.has_any_word(self.words))


def body_of(run: Run, function: Function | None, failures_matter: bool = True) -> Body:
    """`function` is the test, or whatever was called. Failures matter if they could go away with more devices."""
    trace, ended, state = run.trace, run.raised, run.trace.state(DeviceState)
    possible = trace.notes_of(MayRaise)
    may_skip = [
        Skip(note.event.raised.message, note.evidence, note.doubt)
        for note in possible
        if isinstance(note.event.raised, Skipped)
    ]
    raised_skips = [skip.facts for skip in may_skip]
    idle = [note for note in trace.notes_of(ReturnsEarly) if not note.event.checks]
    for each in idle:
        if each.doubt is not None and not each.event.calls and each.event.function is function:
            may_skip.append(Skip("it returns early", each.evidence, each.doubt))
    # A helper's early return ends the test only if the test's body was not reached, or checks nothing else.
    stands_alone = function not in trace.entered or not trace.checks
    returns = [each for each in idle if each.doubt is None and (each.event.function is function or stands_alone)]
    exits = [(skip.evidence[-1], skip.facts) for skip in may_skip] + [(each.evidence[-1], each.doubt) for each in idle]

    missing = ended if isinstance(ended, DeviceMissing) else None
    if missing and (expected := trace.notes_of(ExpectedToFail)):
        may_skip.append(Skip("it is expected to fail without a GPU", expected[0].evidence, NO_FACTS))
    doubts = _doubts(run, function)
    depends = trace.notes_of(Depends)
    sensitive = [
        *(each.doubt for each in idle),
        *(note.event.facts for note in depends if not note.event.numbers_only),
        *(note.doubt for note in trace.notes_of(Breakpoint)),
    ]
    if missing is None:  # or nothing before it could change the outcome
        sensitive += _doubts_of_new_uses(trace)
        sensitive += [facts for _, facts in (_possible_lacks(trace) if state.used else doubts)]
    return Body(
        missed=_missed(run, [*raised_skips, *sensitive], failures_matter),
        skipped=ended if isinstance(ended, Skipped) else None,
        lacks=missing.device if missing else None,
        failure=missing.evidence if missing else (),
        may_skip=tuple(may_skip),
        uses=tuple(trace.notes_of(Use)),
        over_targets=any(note.event.over_targets for note in trace.notes_of(Adapts)),
        adapts=next((note.evidence for note in trace.notes_of(Adapts)), ()),
        doubt=doubts[0][0] if doubts else (),
        returned=returns[0] if returns else None,
        checks=trace.checks,
        finished=run.finished,
        breakpoints=tuple(trace.notes_of(Breakpoint)),
        failures=tuple(_failures(trace, ended)),
        passed=frozenset(state.passed),
        entered=frozenset((each.module.path, each.code.name) for each in trace.entered if isinstance(each, Function)),
        dependences=tuple(
            facts for facts in dict.fromkeys(raised_skips + sensitive) if facts and Parameter in map(type, facts)
        ),
        only_skips=frozenset(raised_skips).difference(sensitive),
        wants_if_numbers=parameters_in(note.event.facts for note in depends),
        reads_item=bool(trace.notes_of(ReadsItem)),
        words=frozenset(trace.state(ItemReads).words),
        reads_index=state.reads_index,
        reads_marks=bool(trace.notes_of(ReadsMarks)),
        reaches_far=bool(trace.notes_of(ReachesFar)),
        is_cut=state.is_cut,
        always_skips=isinstance(ended, Skipped) and _is_unconditional(ended, function),
        open_exits=tuple(at for at, facts in exits if parameters_in([facts])),
        skips_end=_end_of_open_skips(trace),
        is_partial=len(state.raises_so_far) == state.statements_wanted,
    )


def _end_of_open_skips(trace: Trace) -> int | None:
    notes = enumerate(trace.notes_of(MayRaise))
    positions = [n for n, note in notes if isinstance(note.event.raised, Skipped) and parameters_in([note.doubt])]
    counts = enumerate(trace.state(DeviceState).raises_so_far, 1)
    return next((done for done, count in counts if count > positions[-1]), None) if positions else None


def parameters_in(sources: Iterable[Facts | None]) -> frozenset[str]:
    return frozenset(fact.name for facts in sources if facts for fact in facts if isinstance(fact, Parameter))


def _missed(run: Run, deciding: list[Facts | None], failures_matter: bool) -> frozenset[Omitted]:
    trace = run.trace
    state = trace.state(DeviceState)
    if not state.lent:
        return frozenset()
    if not run.finished:  # unknown values may have led it down more paths than there are
        return frozenset(state.lent)
    deciding += [note.event.facts for note in trace.notes_of(Depends) if Placement() not in note.event.facts]
    deciding += [note.doubt for kind in (Use, Adapts, ExpectedToFail) for note in trace.notes_of(kind)]
    if isinstance(run.raised, Skipped):
        deciding.append(facts_of(run.raised.value))
    if failures_matter:
        deciding += [each.doubt for each in _failures(trace, run.raised)]
    return omitted_in(NO_FACTS.union(*filter(None, deciding)))


def _possible_lacks(trace: Trace) -> list[tuple[tuple[Evidence, ...], Facts]]:
    doubts = []
    for note in trace.notes_of(MayRaise):
        raised = note.event.raised
        if isinstance(raised, DeviceMissing) and not raised.incidental:
            *chain, last = raised.evidence
            last = last._replace(message=f"{raised.message}, on a condition that is unknown")
            doubts.append(((*chain, last), note.doubt or NO_FACTS))
    return doubts


def _doubts(run: Run, function: Function | None) -> list[tuple[tuple[Evidence, ...], Facts]]:
    """Each reason why a GPU may be used, with what it depends on."""
    doubts = _possible_lacks(run.trace)
    doubts += [(each.evidence, each.event.facts | (each.doubt or NO_FACTS)) for each in run.trace.notes_of(Suspicion)]
    if not run.finished:
        message = f"evaluating it goes past the limit of {limits.CASE_STEPS}"
        doubts.append(
            ((Evidence(function.module.path if function else "", function.line if function else 1, message),), NO_FACTS)
        )
    return doubts


def _doubts_of_new_uses(trace: Trace) -> list[Facts | None]:
    """A doubtful use of a device that is surely used anyway changes nothing."""
    used = trace.state(DeviceState).used
    return [note.doubt for note in trace.notes_of(Use) if used.get(note.event.device.kind, 0) < note.event.device.count]


def _failures(trace: Trace, ended: Raised | None) -> Iterable[Failure]:
    for note in trace.notes_of(Failed):
        if note.evidence:
            yield Failure(note.evidence, note.doubt, note.event.is_assertion, note.event.after_refusal)
    if ended is not None and not ended.precedence and ended.evidence:
        yield Failure(ended.evidence, None)
    for possible in trace.notes_of(MayRaise):
        if not possible.event.raised.precedence and possible.evidence:
            yield Failure(possible.evidence, possible.doubt)


def _is_unconditional(skip: Skipped, test: Function | None) -> bool:
    path, line, _ = skip.evidence[-1]
    plain = [node.line for node in (test.code.body if test else ()) if isinstance(node, ir.Eval | ir.Jump)]
    return test is not None and path == test.module.path and line in plain


def refusals(poor: Body, rich: Body) -> list[Failure]:
    """The failures of an evaluation that the same one does not have on a machine with GPUs. Certain ones come first.

    Code refuses to work without a GPU in endless ways, and the evaluator also sees errors that are not there, because
    it does not follow everything. Those it sees on both machines.
    """
    if rich.skipped or rich.lacks:
        return [each for each in poor.failures if each.after_refusal]
    elsewhere = {each.line for each in rich.failures}
    surely_elsewhere = {each.line for each in rich.failures if each.doubt is None}
    found = []
    for each in poor.failures:
        # What surely fails here and only may there, as `if not (has_gpu and is_recent): raise` does, counts too.
        is_plainer = each.doubt is None and (each.is_assertion or each.speaks_of_gpus)
        goes_away = each.line not in (surely_elsewhere if is_plainer else elsewhere)
        if each.is_assertion:
            # It must be made there too: one in a branch that only the poor machine takes says nothing.
            is_refusal = each.after_refusal or (goes_away and each.line in rich.passed)
        else:
            is_refusal = goes_away and rich.finished and (each.function is None or each.function in rich.entered)
        if is_refusal:
            found.append(each)
    return sorted(found, key=lambda each: each.doubt is not None)
