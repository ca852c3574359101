"""Where the lanes put a case that has to do with a GPU: the facts that the GPU rules share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import MANY_GPUS, Step
from testgen.model import ANY_GPU, Behaviour, Case, Device, Need, Outcome, Test, World


class Placement(NamedTuple):
    case: Case
    capable: tuple[Step, ...]
    """The steps that have the devices that it uses."""
    missed: bool
    """There are such steps, and it is certain that none selects it."""
    others: tuple[tuple[Step, Status], ...]
    """The other steps that select it, or may."""
    doubt: str
    """Why it cannot be known whether some step selects it, if it cannot."""

    @property
    def stranded(self) -> bool:
        """It needs a GPU, no step with one selects it, and the steps that do select it skip it or may."""
        return (
            self.case.need is Need.REQUIRED
            and self.missed
            and bool(self.others)
            and not any(
                status is Status.RUNS or (status is Status.FAILS and surely_fails(self.behaviour(step)))
                for step, status in self.others
            )
        )

    @property
    def failing(self) -> list[Step]:
        """The steps that run it, although they lack a device that it uses."""
        steps = [step for step, status in self.others if status is Status.FAILS and fails(self.behaviour(step))]
        return [] if self.stranded else steps

    def without_gpu(self, base: World) -> list[Step]:
        """The failing steps that have no GPU or, if it has no guard at all, none of a kind that it uses."""
        unguarded = fails(self.case.behaviours.get(base))
        return [
            step
            for step in self.failing
            if not step.world.gpus
            or (unguarded and not all(step.world.count_of(device.kind) for device in self.behaviour(step).uses))
        ]

    def behaviour(self, step: Step) -> Behaviour:
        return self.case.behaviours[step.world]


def place(test: Test, case: Case, selections: Sequence[Selection], configured: bool) -> Placement:
    capable, others, answers, doubt = [], [], [], ""
    for selection in selections:
        step, selected = selection.step, selection.selects(test, case)
        verdict = selection.verdict(test, case)
        if selected is None and verdict.status is Status.UNDECIDED:
            doubt = f"in lane {step.label!r} it {verdict.reason}" if verdict.reason.startswith("may") else doubt
        if _could_run(case, step.world, configured):
            capable.append(step)
            answers.append(selected)
        elif selected is not False:
            others.append((step, verdict.status))
    missed = bool(answers) and all(answer is False for answer in answers)
    return Placement(case, tuple(capable), missed, tuple(others), doubt)


def _could_run(case: Case, world: World, configured: bool) -> bool:
    behaviour = case.behaviours.get(world)
    if not world.gpus or behaviour is None or behaviour.unconditional or lacks(world, case.devices):
        return False
    # An assumed lane has none of the real job's variables, so a skip in it proves nothing.
    hopeless = (Outcome.FAILS, Outcome.SKIPS, Outcome.RETURNS) if configured else (Outcome.FAILS,)
    return behaviour.outcome not in hopeless


def with_one_gpu(base: World) -> World:
    return base._replace(devices=(Device(),))


def with_many_gpus(base: World) -> World:
    return base._replace(devices=MANY_GPUS)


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
        words.append(f"{article} {noun}" if device.count == 1 else f"{device.count} {noun}s")
    return " and ".join(dict.fromkeys(words)) or "a GPU"


def name_lanes(steps: Iterable[Step]) -> str:
    labels = list(dict.fromkeys(repr(step.label) for step in steps))
    return f"lane {labels[0]}" if len(labels) == 1 else f"lanes {', '.join(labels)}"
