"""A case's need, from what it does without a GPU and with many."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from functools import partial
from typing import NamedTuple

from testgen.collect.execution import arguments_of
from testgen.devices.behaviours import strongest
from testgen.devices.bodies import Body
from testgen.devices.cargo import Inspector
from testgen.devices.handles import spelled
from testgen.devices.minimums import CAPABILITIES, COUNTS, Minimum, Refusals, search
from testgen.devices.preparation import CaseKey
from testgen.devices.survey import Seen, Survey
from testgen.devices.vocabulary import may_name_a_target
from testgen.model import ANY_GPU, MANY, Device, Evidence, Need, Outcome, World

_STOPPED = (Outcome.SKIPS, Outcome.RETURNS)


class Finding(NamedTuple):
    need: Need
    devices: tuple[Device, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    surely_adapts: bool = False


class Cases(NamedTuple):
    seen: dict[CaseKey, Seen]
    """Worlds that the file cannot tell apart share one table, so it must not be changed."""
    kinds: dict[CaseKey, str]
    """The kind that a GPU of any kind was taken as, where that is not CUDA."""


def cases_in(survey: Survey, world: World, only: Collection[CaseKey] | None = None) -> Cases:
    """A GPU of any kind is CUDA or, for a case that does not run there, another kind that the file asks about."""
    if all(device.kind != ANY_GPU for device in world.devices):
        return Cases(survey.cases(world, only), {})
    on_cuda = survey.cases(_as_kind(world, "cuda"), only)
    tried = {"cuda", "cpu", ANY_GPU}
    if _kinds_asked(survey) <= tried:
        return Cases(on_cuda, {})
    cases = Cases(dict(on_cuda), {})
    waiting = {key for key, seen in cases.seen.items() if _progress(seen) < 2 and not seen.behaviour.unconditional}
    while (waiting or not cases.seen) and (kinds := sorted(_kinds_asked(survey) - tried)):
        tried.add(kind := kinds[0])
        for key, seen in survey.cases(_as_kind(world, kind), only=waiting or only).items():
            if key not in cases.seen or _progress(seen) > _progress(cases.seen[key]):
                cases.seen[key], cases.kinds[key] = seen, kind
            if _progress(seen) == 2:
                waiting.discard(key)
    return cases


def _is_stopped(seen: Seen) -> bool:
    return seen.behaviour.outcome in _STOPPED


def _stops_sooner(seen: Seen, other: Seen) -> bool:
    return _is_stopped(seen) and (not (_is_stopped(other) or _open_exit(seen, other)) or seen.skips > other.skips)


def _open_exit(seen: Seen | None, other: Seen | None) -> Evidence | None:
    """Where `seen` ends, if `other` may end there too: its test ran out of steps before its parameters were tried."""
    if not (seen and seen.body and other and other.body):
        return None
    ending = seen.body.skipped or seen.body.returned
    ends = [at[:2] for at in (ending.evidence[-1:] if ending else ())]
    return next((at for at in other.body.open_exits if at[:2] in ends), None)


def _progress(seen: Seen) -> int:
    """0 if a guard stops the case, 1 if it gets as far as a device that is missing, and 2 if it gets through."""
    return 0 if _is_stopped(seen) else 1 if seen.body and seen.body.lacks else 2


def _kinds_asked(survey: Survey) -> set[str]:
    """A question such as `cuda|rocm` is answered by CUDA alone."""
    subjects = (subject.partition(":")[0] for topic, subject in survey.asked if topic in ("has", "count"))
    return {subject.partition("|")[0] for subject in subjects}


def _as_kind(world: World, kind: str) -> World:
    return world._replace(devices=tuple(d._replace(kind=kind) if d.kind == ANY_GPU else d for d in world.devices))


def needs_in(survey: Survey, plain: World, between: Iterable[dict[CaseKey, Seen]]) -> dict[CaseKey, Finding]:
    """The needs of the cases that exist with the variables and facts of `plain`, a world with no devices.

    `between` has the cases of such worlds with a few devices. A list of devices gives some ids that exist only there.
    """
    without = survey.cases(plain)
    many = cases_in(survey, plain._replace(devices=(Device(ANY_GPU, MANY),)))
    for cases in between:
        if extra := {key: seen for key, seen in cases.items() if key not in without and key not in many.seen}:
            many = many._replace(seen=many.seen | extra)
    guarded = _guarded(survey, plain, without, many.seen)
    never = {key for key, seen in without.items() if seen.body is None and key not in guarded}
    unmarked = survey.cases(plain, only=never, despite_marks=True) if never else {}
    if guarded and any(subject.startswith(ANY_GPU) for _, subject in survey.asked):
        on_other = survey.cases(plain._replace(devices=(Device("other", MANY),)), only=guarded)
        many.kinds.update((key, ANY_GPU) for key, seen in on_other.items() if _progress(seen) == 2)
    found = {}
    judged: dict[Hashable, Finding] = {}
    for key in {**without, **many.seen}:
        alone, seen = unmarked.get(key) or without.get(key), many.seen.get(key)
        is_guarded, kind = key in guarded, many.kinds.get(key, "cuda")
        # Most cases of a grid share their evaluations.
        question = alone and (id(alone.body), id(alone.behaviour)), seen and id(seen.body), is_guarded, kind
        if question not in judged:
            judged[question] = _judge(alone, seen, is_guarded, kind)
        finding = judged[question]
        origin = parameter_evidence(survey.rig.inspector, seen or without[key]) if finding.evidence else ()
        found[key] = finding._replace(evidence=(*origin, *finding.evidence)) if origin else finding
    _settle_counts(survey, plain, found, many.seen, guarded)
    _settle_capabilities(survey, plain, found, many.seen)
    return found


def _settle_counts(
    survey: Survey, plain: World, found: dict[CaseKey, Finding], many: dict[CaseKey, Seen], guarded: set[CaseKey]
) -> None:
    """A guard may ask for more devices than the case uses, and a case that takes all there are may do with fewer."""
    counts = any(topic == "count" for topic, _ in survey.asked)
    if not counts and not any(topic == "has" and subject[-2:] != ":1" for topic, subject in survey.asked):
        return
    used = {key: found[key].devices[0].count for key in many if found[key].need is Need.REQUIRED}
    beyond = survey.apart()

    # Fewer than it uses may do only if a smaller machine would surely show each use that fails.
    flexible = {
        key
        for key, count in used.items()
        if counts and 1 < count <= MANY and len(found[key].devices) == 1 and not _is_stopped(many[key])
        if count == MANY or not (many[key].body or Body()).doubt
    }

    def refused(count: str, keys: set[CaseKey], by_any_guard: bool = False) -> Refusals:
        tried = {key for key in keys if key in flexible or used[key] <= int(count)}
        world = plain._replace(devices=(Device(ANY_GPU, int(count)),))
        there = cases_in(survey if int(count) <= MANY else beyond, world, tried).seen if tried else {}
        refusals = _refusals(keys, there, many)
        for key, seen in there.items():
            if by_any_guard and _is_stopped(seen):
                refusals[key] = seen.behaviour.evidence
            elif key in keys and int(count) < used[key] and _lacks_more(seen, many[key]):
                refusals.setdefault(key, ())
        return refusals

    # A fixed number of ranks, on a machine of just that size, reads as all that there are. One device fewer tells.
    for count in sorted({used[key] for key in flexible}):
        flexible.difference_update(refused(str(count - 1), {key for key in flexible if used[key] == count}))
    # Eight devices may be too few for a guard, or too many.
    stopped = {key for key in used if _is_stopped(many[key]) and not many[key].behaviour.unconditional}
    least = search(COUNTS, stopped, partial(refused, by_any_guard=True))
    least |= search(COUNTS, ((guarded & used.keys()) | flexible) - least.keys(), refused)
    for key, minimum in least.items():
        found[key] = _with_device(found[key], found[key].devices[0]._replace(count=int(minimum.value)), minimum)


def _settle_capabilities(
    survey: Survey, plain: World, found: dict[CaseKey, Finding], many: dict[CaseKey, Seen]
) -> None:
    if not any(topic == "capability" for topic, _ in survey.asked):
        return
    apart = survey.apart()

    def refused(capability: str, keys: set[CaseKey]) -> Refusals:
        return _refusals(keys, apart.cases(plain._replace(devices=(Device("cuda", MANY, capability),)), keys), many)

    on_cuda = {key for key in many if found[key].need is Need.REQUIRED and found[key].devices[0].kind == "cuda"}
    for key, minimum in search(CAPABILITIES, on_cuda, refused).items():
        if minimum.value != CAPABILITIES.values[0]:
            (device,) = strongest([found[key].devices[0], Device("cuda", 1, minimum.value)])
            found[key] = _with_device(found[key], device, minimum)


def _refusals(keys: set[CaseKey], there: dict[CaseKey, Seen], many: dict[CaseKey, Seen]) -> Refusals:
    absent: Refusals = dict.fromkeys(keys - there.keys(), ())
    return absent | {
        key: there[key].behaviour.evidence for key in keys - absent.keys() if _stops_sooner(there[key], many[key])
    }


def _lacks_more(seen: Seen, other: Seen) -> bool:
    ours, theirs = seen.body or Body(), other.body or Body()
    return bool(ours.lacks or (ours.doubt and not theirs.doubt))


def _with_device(finding: Finding, first: Device, minimum: Minimum) -> Finding:
    shown = {at[:2] for at in finding.evidence}
    guard = () if all(at[:2] in shown for at in minimum.evidence) else minimum.evidence
    return finding._replace(devices=(first, *finding.devices[1:]), evidence=(*guard, *finding.evidence))


def _guarded(survey: Survey, plain: World, without: dict[CaseKey, Seen], many: dict[CaseKey, Seen]) -> set[CaseKey]:
    """The cases that only a GPU lets through. One that exists only there counts if no other of its test runs."""
    running = {key[0] for key, seen in without.items() if not _is_stopped(seen)}
    through = [key for key, seen in many.items() if not _is_stopped(seen)]
    guarded = {
        key for key in through if (_stops_sooner(without[key], many[key]) if key in without else key[0] not in running)
    }
    if guarded and ("count", "cpu") in survey.asked:  # several devices need not be GPUs
        on_cpus = survey.cases(plain._replace(devices=(Device("cpu", MANY),)), only=guarded)
        guarded -= {key for key, seen in on_cpus.items() if _progress(seen) == 2}
    # A case that is skipped everywhere for another reason still has its guard.
    stopped = (key for key, seen in many.items() if key in without and _is_stopped(seen))
    guarded |= {key for key in stopped if _stops_sooner(without[key], many[key])}
    tests = {key[0] for key in guarded}
    return guarded | {key for key, seen in without.items() if key not in many and key[0] in tests and _is_stopped(seen)}


def _judge(without: Seen | None, many: Seen | None, guarded: bool, kind: str) -> Finding:
    alone, rich = (seen.body if seen and seen.body else Body() for seen in (without, many))
    uses = [note for note in rich.uses if not note.event.housekeeping]
    devices = strongest([*(note.event.device for note in uses), *filter(None, [rich.lacks])])
    first_use = uses[0].evidence if uses else ()
    if guarded:
        guard = without.behaviour.evidence if without else ()
        return Finding(Need.REQUIRED, devices or (Device(kind),), (*guard, *first_use))
    if alone.lacks:
        return Finding(Need.REQUIRED, devices or (alone.lacks,), alone.failure)
    if at := _open_exit(without, many):
        return Finding(
            Need.UNKNOWN, devices, (at._replace(message="its test has too many cases to tell why it ends here"),)
        )
    gets_further = alone.returned and (not rich.returned or rich.returned.evidence != alone.returned.evidence)
    if alone.returned and gets_further and not alone.checks and (uses or rich.checks):
        return Finding(Need.REQUIRED, devices or (Device(kind),), (*alone.returned.evidence, *first_use))
    if alone.doubt:
        return Finding(Need.UNKNOWN, devices, alone.doubt)
    is_sure = rich.over_targets or any(note.event.is_shown for note in uses)
    if uses or (rich.doubt and rich.finished):
        return Finding(Need.OPTIONAL, devices or (Device(kind),), first_use or rich.doubt, is_sure)
    return Finding(Need.OPTIONAL, (Device(),), rich.adapts, is_sure) if rich.adapts else Finding(Need.NONE)


def target_of(inspector: Inspector, seen: Seen) -> str | None:
    """The value of the parameter that names the case's target or device."""
    for name, value in arguments_of(seen.item).items():
        parts = spelled(inspector.m, value) if may_name_a_target(name) else None
        if parts and (name == "target" or is_place_word(inspector, parts[0])):
            return parts[0] if type(parts[1]) is not int else f"{parts[0]}:{parts[1]}"
    return None


def is_place_word(inspector: Inspector, word: str) -> bool:
    """Whether it names a GPU or the host."""
    return word in inspector.catalog.spellings or word in ("cpu", "llvm")


def parameter_evidence(inspector: Inspector, seen: Seen) -> tuple[Evidence, ...]:
    sites = seen.item.definition.sites
    return tuple(
        Evidence(*sites[name], f"{name} = {parts[0]!r}, from this parametrization")
        for name, value in seen.item.call_spec.params.items()
        if (parts := spelled(inspector.m, value)) and parts[0] in inspector.catalog.spellings
    )
