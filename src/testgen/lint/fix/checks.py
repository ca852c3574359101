"""Compares the suite before and after some edits, to find those that did more than was meant."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from testgen.analysis.verdicts import Status
from testgen.config.lanes import Step
from testgen.lint.context import Context
from testgen.lint.engine import judge
from testgen.lint.fix.edits import Edit
from testgen.lint.fix.sites import MARK_RULES
from testgen.lint.placement import name_lanes
from testgen.model import Behaviour, Case, Need, Outcome, Test, World

Plan = Mapping[str, Sequence[Edit]]
"""By test id."""


def marking_faults(before: Context, after: Context, plan: Plan, known: set[tuple[str, str, str]]) -> dict[str, str]:
    """By test id: why its edits must be dropped. `known` has the identities of the findings before."""
    faults: dict[str, str] = {}
    for finding in judge(after).findings:
        if finding.identity not in known or (finding.rule in MARK_RULES and finding.test in plan):
            culprits = _culprits(before, plan, finding.test or "", finding.path)
            faults.update(dict.fromkeys(culprits, f"the edit would leave {finding.rule}"))
    for test, loss in _losses(before, after, set()):
        faults.update(dict.fromkeys(_culprits(before, plan, test.id, test.path), loss))
    return faults


def unrolling_faults(before: Context, after: Context, plan: Plan) -> dict[str, str]:
    faults = {}
    unrolled = {test.id: test for test in after.tests if test.id in plan}
    for old in before.tests:
        if old.id in plan and not _is_whole(old, unrolled.get(old.id)):
            faults[old.id] = "pytest might not run it as a parametrized test"
    for test, loss in _losses(before, after, set(plan)):
        faults.update(dict.fromkeys(_culprits(before, plan, test.id, test.path), loss))
    return faults


def _is_whole(old: Test, new: Test | None) -> bool:
    """Whether an unrolled test has cases wherever the test had."""
    if new is None or (old.stable and not new.stable):
        return False
    worlds = [{world for case in test.cases for world in case.behaviours} for test in (old, new)]
    return worlds[0] <= worlds[1] and (not new.complete or any(case.parameters for case in new.cases))


def _losses(before: Context, after: Context, spared: set[str]) -> Iterator[tuple[Test, str]]:
    """Every test of the files that were analysed again is compared, since marks are inherited and imports shared."""
    tests = {test.id: test for test in after.tests}
    for old in before.tests:
        if old.path not in after.scope or old.id in spared:
            continue
        new = tests.get(old.id)
        if new is None or [case.id for case in old.cases] != [case.id for case in new.cases]:
            yield old, "the edit would change the ids of the tests"
            continue
        for case, edited in zip(old.cases, new.cases, strict=True):
            for world, seen in case.behaviours.items():
                now = edited.behaviours.get(world)
                if _stops(case, world, seen, now):
                    facts = f", depending on {', '.join(now.facts)}" if now and now.facts else ""
                    yield old, f"the edit could stop a case that runs today{facts}"


def _stops(case: Case, world: World, seen: Behaviour, now: Behaviour | None) -> bool:
    if seen.outcome in (Outcome.SKIPS, Outcome.FAILS) or (now and now.outcome is seen.outcome):
        return False
    if now and now.outcome is Outcome.RUNS:
        return False
    # A case that needs a GPU tests nothing without one, whether it returns or may skip there.
    lacks_devices = not world.gpus or any(world.count_of(used.kind) < used.count for used in case.devices)
    return not (case.need is Need.REQUIRED and lacks_devices)


def _culprits(before: Context, plan: Plan, victim: str, path: str) -> list[str]:
    """The planned tests whose edits are likeliest to have harmed a test or a file."""
    if victim in plan:
        return [victim]
    tests = {test.id: test for test in before.tests if test.id in plan or test.id == victim}
    sites = {name: {edit.site[:2] for edit in edits} for name, edits in plan.items()}
    harmed = tests.get(victim)
    holders = {(s.path, s.line) for s in (*harmed.classes, harmed.definition) if s} if harmed else set()
    sharing = [name for name in plan if sites[name] & holders]
    alike = [name for name in plan if harmed and harmed.definition and tests[name].definition == harmed.definition]
    classes = [name for name in plan if sites[name] & {(s.path, s.line) for s in tests[name].classes}]
    nearby = [name for name in plan if any(file == path for file, _ in sites[name])]
    return sharing or alike or [name for name in classes if name in nearby] or nearby or list(plan)


def moves(context: Context, old: Test, new: Test) -> str:
    """Which lanes the test enters or leaves."""
    steps: dict[str, list[Step]] = {"enters": [], "leaves": [], "now skips in": []}
    for selection in context.selections:
        for case, edited in zip(old.cases, new.cases, strict=True):
            was, now = selection.verdict(old, case).status, selection.verdict(new, edited).status
            if was is not now and Status.DESELECTED in (was, now):
                steps["enters" if was is Status.DESELECTED else "leaves"].append(selection.step)
            elif was is not now and now is Status.SKIPS:
                steps["now skips in"].append(selection.step)
    return ", ".join(f"{verb} {name_lanes(found)}" for verb, found in steps.items() if found) or "no lane changes"
