"""A case's need, from what it does without a GPU and with many."""

from __future__ import annotations

from typing import NamedTuple

from testgen.collect.execution import arguments_of
from testgen.devices.behaviours import CaseKey, Seen, Survey, strongest
from testgen.devices.handles import spelled
from testgen.interpret.machine import Machine
from testgen.model import ANY_GPU, Device, Evidence, Need, Outcome, World

MANY = 8
_STOPPED = (Outcome.SKIPS, Outcome.RETURNS)


class Finding(NamedTuple):
    need: Need
    devices: tuple[Device, ...] = ()
    evidence: tuple[Evidence, ...] = ()


class Cases(NamedTuple):
    seen: dict[CaseKey, Seen]
    kinds: dict[CaseKey, str]
    """The kind that a GPU of any kind was taken as, where that is not CUDA."""


def cases_in(survey: Survey, world: World) -> Cases:
    """A GPU of any kind is CUDA or, for a case that does not run there, another kind that the file asks about."""
    if all(device.kind != ANY_GPU for device in world.devices):
        return Cases(survey.cases(world), {})
    cases = Cases(dict(survey.cases(_as_kind(world, "cuda"))), {})
    open_ = {key for key, seen in cases.seen.items() if _wants_other_kind(seen)}
    tried = {"cuda", "cpu", ANY_GPU}
    while (open_ or not cases.seen) and (kinds := sorted(_kinds_asked(survey) - tried)):
        tried.add(kind := kinds[0])
        for key, seen in survey.cases(_as_kind(world, kind), only=open_ or None).items():
            before = cases.seen.get(key)
            guards_for_cuda = (
                before is not None and before.behaviour.outcome is Outcome.FAILS and seen.behaviour.outcome in _STOPPED
            )
            if not _wants_other_kind(seen) or (
                before and before.behaviour.outcome in _STOPPED and seen.behaviour.outcome is Outcome.FAILS
            ):
                if not guards_for_cuda:
                    cases.seen[key], cases.kinds[key] = seen, kind
                    open_.discard(key)
    return cases


def _wants_other_kind(seen: Seen) -> bool:
    behaviour = seen.behaviour
    lacks = behaviour.outcome is Outcome.UNKNOWN and seen.body is not None and seen.body.ended is not None
    return lacks or (behaviour.outcome in (*_STOPPED, Outcome.FAILS) and not behaviour.unconditional)


def _kinds_asked(survey: Survey) -> set[str]:
    """A question such as `cuda|rocm` is answered by CUDA alone."""
    subjects = (subject.partition(":")[0] for topic, subject in survey.asked if topic in ("has", "count"))
    return {subject.partition("|")[0] for subject in subjects}


def _as_kind(world: World, kind: str) -> World:
    return world._replace(devices=tuple(d._replace(kind=kind) if d.kind == ANY_GPU else d for d in world.devices))


def needs_in(survey: Survey, plain: World) -> dict[CaseKey, Finding]:
    """The needs of the cases that exist with the variables and facts of `plain`, a world with no devices."""
    without = survey.cases(plain)
    many = cases_in(survey, plain._replace(devices=(Device(ANY_GPU, MANY),)))
    running = {key[0] for key, seen in without.items() if seen.behaviour.outcome not in _STOPPED}
    guarded = {
        key for key, seen in many.seen.items()
        if seen.behaviour.outcome not in _STOPPED and (without[key].behaviour.outcome in _STOPPED if key in without else key[0] not in running)
    }  # fmt: skip
    if guarded and ("count", "cpu") in survey.asked:  # several devices need not be GPUs
        on_cpus = survey.cases(plain._replace(devices=(Device("cpu", MANY),)), only=guarded)
        guarded -= {key for key, seen in on_cpus.items() if seen.behaviour.outcome not in (*_STOPPED, Outcome.FAILS)}
    never = {key for key, seen in without.items() if seen.body is None and key not in guarded}
    unmarked = survey.cases(plain, only=never, despite_marks=True) if never else {}
    found = {}
    for key in {**without, **many.seen}:
        seen = many.seen.get(key)
        finding = _judge(unmarked.get(key) or without.get(key), seen, key in guarded, many.kinds.get(key, "cuda"))
        origin = parameter_evidence(survey.m, seen or without[key]) if finding.evidence else ()
        found[key] = finding._replace(evidence=(*origin, *finding.evidence))
    several = {key for key in guarded if found[key].devices[0].count == 1}
    if several and any(
        topic == "count" or (topic == "has" and not subject.endswith(":1")) for topic, subject in survey.asked
    ):
        one = cases_in(survey, plain._replace(devices=(Device(ANY_GPU, 1),))).seen
        for key in several:
            if key not in one or one[key].behaviour.outcome in _STOPPED:
                found[key] = found[key]._replace(
                    devices=(found[key].devices[0]._replace(count=2), *found[key].devices[1:])
                )
    return found


def _judge(without: Seen | None, many: Seen | None, guarded: bool, kind: str) -> Finding:
    uses = [note for note in many.body.uses if not note.value.housekeeping] if many and many.body else []
    devices = strongest([*(note.value.device for note in uses), *(many.behaviour.uses if many and not uses else ())])
    body = without.body if without else None
    if guarded:
        guard = without.behaviour.evidence if without else ()
        return Finding(Need.REQUIRED, devices or (Device(kind),), (*guard, *(uses[0].evidence if uses else ())))
    if body and (
        missing := getattr(body.ended, "device", None) or (without and without.behaviour.outcome is Outcome.FAILS)
    ):
        assert body.ended is not None
        lacking = [missing] if isinstance(missing, Device) else [] if devices else [Device()]
        return Finding(Need.REQUIRED, strongest([*devices, *lacking]), body.ended.evidence)
    if body and many and many.body and body.returned and not body.checks and (uses or many.body.checks):
        if many.body.returned is None or many.body.returned.evidence != body.returned.evidence:
            return Finding(
                Need.REQUIRED, devices or (Device(kind),), (body.returned.evidence, *(uses[0].evidence if uses else ()))
            )
    if body and body.doubt:
        return Finding(Need.UNKNOWN, devices, body.doubt)
    if uses:
        return Finding(Need.OPTIONAL, devices, uses[0].evidence)
    if many and many.body and many.body.doubt and many.body.finished:
        return Finding(Need.OPTIONAL, (Device(kind),), many.body.doubt)
    return Finding(Need.NONE)


def target_of(m: Machine, seen: Seen) -> str | None:
    """The value of the parameter that names the case's target or device."""
    for name, value in arguments_of(seen.item).items():
        if name.lstrip("=") in ("target", "device", "dev", "device_type", "accelerator") or name.endswith(
            ("_target", "_device")
        ):
            if (parts := spelled(m, value)) and (name == "target" or m.observer.mentions_device([value])):
                return parts[0] if type(parts[1]) is not int else f"{parts[0]}:{parts[1]}"
    return None


def parameter_evidence(m: Machine, seen: Seen) -> tuple[Evidence, ...]:
    sites = seen.item.definition.sites
    return tuple(
        Evidence(*sites[name], f"{name} = {parts[0]!r}, from this parametrization")
        for name, value in seen.item.call_spec.params.items()
        if m.observer.carries_device([value], {}) and (parts := spelled(m, value))
    )
