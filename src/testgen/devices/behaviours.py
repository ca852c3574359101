"""What a case does in one world, from its marks and from the evaluation of its body."""

from __future__ import annotations

import re
from collections.abc import Iterable

from testgen.collect.collector import Collection
from testgen.collect.events import Skipped
from testgen.collect.marking import Marking, Skip
from testgen.devices.bodies import Body
from testgen.devices.events import BuildSupport
from testgen.devices.vocabulary import GPU_WORD
from testgen.interpret.branching import MayRaise
from testgen.interpret.facts import NO_FACTS, names_in
from testgen.model import Behaviour, Device, Outcome

_GUARD_LIKE = re.compile(r"skip|require|only|need|unless|run_?if|gpu|cuda|device|accel", re.IGNORECASE)


def possible_skips(collection: Collection) -> tuple[Skip, ...]:
    """Those that importing the file, or one of its conftest files, may raise."""
    modules = [*collection.plugins.conftests, collection.module] if collection.module else []
    notes = [note for module in modules for note in module.trace.notes_of(MayRaise)]
    return tuple(
        Skip(note.event.raised.message, note.evidence, note.doubt)
        for note in notes
        if isinstance(note.event.raised, Skipped)
    )


def behaviour_of(marking: Marking, around: tuple[Skip, ...], body: Body | None, open_marks: bool) -> Behaviour:
    base = Behaviour(marking.marks, open_marks=open_marks or marking.unread is not None)
    if certain := [skip for skip in marking.skips if skip.facts is None]:
        skip = next((skip for skip in certain if skip.plain), certain[0])
        return base._replace(
            outcome=Outcome.SKIPS, reason=skip.reason, evidence=skip.evidence, unconditional=skip.plain
        )
    maybe = [*marking.skips, *around, *(body.may_skip if body else ())]
    decorators = [name for name in names_in(marking.unread) if _GUARD_LIKE.search(name.rpartition(".")[2])]
    maybe += [Skip(f"{name} may skip it", (), frozenset((name,))) for name in decorators]
    facts = tuple(sorted({f for skip in maybe for f in names_in(skip.facts) if not f.startswith("builtins.")}))
    if body is not None:
        base = base._replace(uses=strongest(note.event.device for note in body.uses if note.doubt is None))
    if body and body.skipped:
        return base._replace(outcome=Outcome.SKIPS, reason=body.skipped.message, evidence=body.skipped.evidence)
    if body and body.lacks:
        # A condition that is about GPUs, but that no profile answers, is most likely this test's guard.
        guarded = decorators or any(_is_about_gpus(skip) for skip in maybe)
        base = base._replace(
            uses=strongest([*base.uses, body.lacks]), reason=body.failure[-1].message, evidence=body.failure
        )
        facts = facts or ("an undecided condition",) * bool(maybe)
        return base._replace(outcome=Outcome.UNKNOWN if guarded else Outcome.FAILS, facts=facts)
    if body is not None and body.returned and not body.returned.event.calls and not body.checks and not body.uses:
        return base._replace(outcome=Outcome.RETURNS, reason="it returns early", evidence=body.returned.evidence)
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
    return BuildSupport() not in facts and any(map(GPU_WORD.search, [*names_in(facts), skip.reason]))


def strongest(devices: Iterable[Device]) -> tuple[Device, ...]:
    """The largest count, and the highest capability, of each kind."""
    found: dict[str, Device] = {}
    for device in devices:
        other = found.get(device.kind, device)
        capability = max(filter(None, (device.capability, other.capability)), key=float, default=None)
        found[device.kind] = Device(device.kind, max(device.count, other.count), capability)
    return tuple(found.values())
