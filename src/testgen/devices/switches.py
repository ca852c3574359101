"""Finds the opt-in cases, such as those behind `RUN_SLOW`, that fail without a GPU once they are switched on."""

from __future__ import annotations

from testgen import limits
from testgen.devices.preparation import CaseKey
from testgen.devices.survey import Survey
from testgen.devices.vocabulary import GPU_WORD
from testgen.model import Outcome, Switch, World


def switches(survey: Survey, base: World, skipped: set[CaseKey]) -> dict[CaseKey, Switch]:
    """`skipped` are cases that need a GPU, and are skipped even with one. A variable about GPUs is their guard."""
    given = dict(base.env)
    names = sorted(name for topic, name in survey.asked if topic == "variable" and name not in given)
    found: dict[CaseKey, Switch] = {}
    for name in [name for name in names if not GPU_WORD.search(name)][: limits.SWITCH_VARIABLES.most]:
        if not (waiting := skipped - found.keys()):
            break
        world = base._replace(env=tuple(sorted({**given, name: "1"}.items())))
        for key, seen in survey.cases(world, only=waiting).items():
            if seen.behaviour.outcome is Outcome.FAILS and not seen.behaviour.facts:
                found[key] = Switch(name, seen.behaviour)
    return found
