"""Where the lanes put a case that has to do with a GPU: the facts that the GPU rules share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from testgen.analysis.verdicts import OUTSIDE, Selection
from testgen.config.lanes import MANY_GPUS, Step
from testgen.model import ANY_GPU, Behaviour, Case, Device, Need, Outcome, Test, World


class Placement(NamedTuple):
    case: Case
    capable: tuple[Step, ...]
    """The steps that have the devices that it uses."""
    missed: bool
    """There are such steps, and it is certain that none selects it."""
    others: Mapping[Step, Behaviour]
    """The other steps that select it, or may, with what it does there."""
    failing: tuple[Step, ...]
    """Those that are sure to select it, and lack a device that it uses. None, if it is stranded."""
    without_gpu: tuple[Step, ...]
    """Those failing steps that have no GPU or, if it has no guard at all, none of a kind that it uses."""
    stranded: bool
    """It needs a GPU, no step with one selects it, and the steps that do select it skip it or may."""
    doubt: str
    """Why it cannot be known whether some step selects it, if it cannot."""


def place(test: Test, case: Case, selections: Sequence[Selection], base: World, configured: bool) -> Placement:
    capable: dict[Step, bool | None] = {}
    others: dict[Step, Behaviour] = {}
    failing, doubt = [], ""
    for selection in selections:
        step = selection.step
        seen = _as_skipped(case, step.world)
        selected, verdict = selection.selects(test, seen), selection.verdict(test, seen)
        if selected is None and verdict.reason.startswith("may be"):
            doubt = f"in lane {step.label!r} it {verdict.reason}"
        if _could_run(case, step.world, configured):
            capable[step] = selected
        elif selected is not False and verdict.behaviour:
            others[step] = verdict.behaviour
            failing += [step] * bool(selected and fails(verdict.behaviour))
    missed = bool(capable) and all(selected is False for selected in capable.values())
    alone = case.behaviours.get(base)
    # A case that needs a GPU and gets to its end without one has returned early.
    returns = alone is not None and alone.outcome is Outcome.RUNS
    goes_on = any(surely_fails(b) or (b.outcome is Outcome.RUNS and not returns) for b in others.values())
    stranded = case.need is Need.REQUIRED and missed and bool(others) and not goes_on
    failing = [] if stranded else failing
    without_gpu = [
        step
        for step in failing
        if not step.world.gpus or (fails(alone) and not all(step.world.count_of(d.kind) for d in others[step].uses))
    ]
    return Placement(case, tuple(capable), missed, others, tuple(failing), tuple(without_gpu), stranded, doubt)


def wrong_guard(placement: Placement, base: World) -> tuple[Behaviour, str] | None:
    """What the case does on a machine that its guard lets through and that it fails on, and what to say of that."""
    if placement.without_gpu:
        return None
    for step in placement.failing:
        if surely_fails(seen := placement.others[step]) and step.world != with_many_gpus(base):
            return seen, f"lane {step.label!r} would run it with {describe(step.world.gpus)}"
    behaviours = placement.case.behaviours
    if base in behaviours and behaviours[base].outcome is Outcome.FAILS:
        return None
    trials = [(with_many_gpus(base), "another kind"), (with_one_gpu(base), "only one")]
    for world, why in [*trials, (with_one_too_few(base, placement.case), "fewer")]:
        if surely_fails(behaviours.get(world)):
            return behaviours[world], f"its guard asks for {why}"
    return None


def surely_adapts(case: Case, base: World) -> bool:
    """It is shown to use a GPU where there is one, or exists only there. That product code may do so is not enough."""
    return case.surely_adapts or (case.need is Need.OPTIONAL and base not in case.behaviours)


def switched_on(case: Case) -> Case:
    """Without lanes, nobody has said which jobs set the variable that an opt-in case waits for. Any of them may."""
    if case.switch is None:
        return case
    without_gpu = {world: case.switch.behaviour for world in case.behaviours if not world.gpus}
    return case._replace(behaviours={**case.behaviours, **without_gpu})


def _as_skipped(case: Case, world: World) -> Case:
    """A module that skips itself without a GPU has no cases there. For lint, each of its cases skips."""
    if world in case.behaviours or world.gpus or case.need is not Need.REQUIRED or not case.behaviours:
        return case
    marks = next(iter(case.behaviours.values())).marks
    return case._replace(behaviours={world: Behaviour(marks, Outcome.SKIPS)})


def _could_run(case: Case, world: World, configured: bool) -> bool:
    behaviour = case.behaviours.get(world)
    if not world.gpus or behaviour is None or behaviour.unconditional or lacks(world, case.devices):
        return False
    # An assumed lane has none of the real job's variables, so a skip in it proves nothing.
    hopeless = (Outcome.FAILS, Outcome.SKIPS, Outcome.RETURNS) if configured else (Outcome.FAILS,)
    return behaviour.outcome not in hopeless


@cache
def with_one_gpu(base: World) -> World:
    return base._replace(devices=(Device(),))


@cache
def with_many_gpus(base: World) -> World:
    return base._replace(devices=MANY_GPUS)


def with_one_too_few(base: World, case: Case) -> World:
    return base._replace(devices=(Device(ANY_GPU, max(most(case.devices) - 1, 1)),))


def most(devices: Sequence[Device]) -> int:
    return max((device.count for device in devices), default=1)


def lacks(world: World, devices: Iterable[Device]) -> bool:
    return any(world.count_of(device.kind) < device.count for device in devices)


def fails(behaviour: Behaviour | None) -> bool:
    """It uses a device that the machine lacks, and no `xfail` mark keeps pytest from calling that a failure."""
    if behaviour is None or behaviour.outcome is not Outcome.FAILS:
        return False
    for mark in behaviour.marks:
        options = dict(mark.kwargs)
        conditions = (options["condition"],) if "condition" in options else mark.args
        if mark.name == "xfail" and "raises" not in options and (not conditions or True in conditions):
            return False
    return True


def surely_fails(behaviour: Behaviour | None) -> bool:
    """It fails, and no skip on an unknown condition comes first."""
    return behaviour is not None and fails(behaviour) and not behaviour.facts


def describe(devices: Iterable[Device]) -> str:
    """Such as "a GPU" or "2 cuda devices"."""
    words = []
    for device in devices:
        noun = "GPU" if device.kind == ANY_GPU else f"{device.kind} device"
        article = "an" if noun.startswith(("a", "e", "i", "o", "u", "x", "mp", "nv", "hp", "np", "ml")) else "a"
        newness = f" of compute capability {device.capability}" if device.capability else ""
        words.append((f"{article} {noun}" if device.count == 1 else f"{device.count} {noun}s") + newness)
    return " and ".join(dict.fromkeys(words)) or "a GPU"


def why_left_out(test: Test, placement: Placement, selections: Sequence[Selection]) -> str:
    """Why the steps that have the case's devices do not select it, as a predicate."""
    steps: dict[str, list[Step]] = {}
    for selection in selections:
        if selection.step in placement.capable:
            steps.setdefault(selection.verdict(test, placement.case).reason, []).append(selection.step)
    # A step that never looks at the file says little, if another of its lane does.
    looking = {step.lane for reason, own in steps.items() if reason != OUTSIDE for step in own}
    steps[OUTSIDE] = [step for step in steps.get(OUTSIDE, ()) if step.lane not in looking]
    return " and ".join(_left_out(reason, name_lanes(own)) for reason, own in steps.items() if own)


def _left_out(reason: str, lanes: str) -> str:
    return f"is outside the paths of {lanes}" if reason == OUTSIDE else f"is {reason} in {lanes}"


def name_lanes(steps: Iterable[Step]) -> str:
    labels = list(dict.fromkeys(repr(step.label) for step in steps))
    return f"lane {labels[0]}" if len(labels) == 1 else f"lanes {', '.join(labels)}"


def judged_worlds(base: World, steps: Iterable[Step]) -> list[World]:
    """The worlds that the rules look at. A command that asks for the same ones shares lint's cache."""
    return [*(step.world for step in steps), with_many_gpus(base), with_one_gpu(base)]
