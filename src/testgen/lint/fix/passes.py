"""Works out the fixed files. Each edit is analysed before it is kept, and nothing here writes to disk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.lint.context import Context
from testgen.lint.engine import gather, judge
from testgen.lint.findings import Finding
from testgen.lint.fix.editor import start_editor
from testgen.lint.fix.edits import Edit, Edited, Marking, Refusal, Site, Unrolling
from testgen.lint.fix.sites import MARK_RULES, Planner, merge
from testgen.lint.placement import name_lanes
from testgen.lint.request import Request
from testgen.model import Need, Outcome, Test
from testgen.project.files import Files
from testgen.project.workers import run_tasks

Plan = Mapping[str, Sequence[Edit]]
"""By test id."""


class Fixes(NamedTuple):
    drafts: Mapping[str, bytes]
    """The new content of each file that changes."""
    fixed: Mapping[str, str]
    """By test id: what was done, and how that moves the test between lanes."""
    refused: Mapping[str, str]
    """By test id: why it was left as it is."""


def fix(settings: Settings, request: Request, findings: Sequence[Finding]) -> Fixes:
    """Loops are unrolled first, so that the cases that come of them can then be marked."""
    fixer = _Fixer(settings, request)
    unrolled = fixer.unroll([finding for finding in findings if finding.rule == "target-loop" and finding.test])
    wanted = [finding for finding in findings if finding.rule in MARK_RULES and finding.test not in unrolled]
    if unrolled:
        wanted += [f for f in judge(fixer.analyse(unrolled)).findings if f.rule in MARK_RULES and f.test in unrolled]
    fixer.mark(wanted)
    return Fixes(fixer.settings.drafts, {test: "; ".join(done) for test, done in fixer.done.items()}, fixer.refused)


class _Fixer:
    def __init__(self, settings: Settings, request: Request) -> None:
        self.settings = settings
        """Its `drafts` hold the edits that have been kept."""
        self.request = request
        self.done: dict[str, list[str]] = defaultdict(list)
        self.refused: dict[str, str] = {}

    def analyse(self, tests: Iterable[str], drafts: Mapping[str, bytes] | None = None) -> Context:
        """The files of these tests, as they are with the edits that were kept and these further ones."""
        settings = replace(self.settings, drafts={**self.settings.drafts, **(drafts or {})})
        paths = tuple(dict.fromkeys(test.partition("::")[0] for test in tests))
        return gather(settings, self.request._replace(paths=paths), Files(settings.rootdir, settings.drafts))

    def unroll(self, findings: Sequence[Finding]) -> set[str]:
        if not findings:
            return set()
        tests = {test.id: test for test in self.analyse(finding.test or "" for finding in findings).tests}
        plan: dict[str, list[Edit]] = {}
        for finding in findings:
            if test := tests.get(finding.test or ""):
                fixtures = tuple(fixture.name for fixture in test.fixtures)
                plan.setdefault(test.id, []).append(Unrolling(Site(finding.path, finding.line), fixtures))
        drafts, edited = self._edit(plan)
        self.settings = replace(self.settings, drafts=drafts)
        for test_id, edits in plan.items():
            if refusal := _refusal(edits, edited):
                self.refused[test_id] = refusal
            self.done[test_id] += _deeds(edits, edited)
        self.done = defaultdict(list, {test: done for test, done in self.done.items() if done})
        return set(self.done)

    def mark(self, findings: Sequence[Finding]) -> None:
        """An edit in the repository's spelling that proves wrong is tried once more, in the default one."""
        if not findings:
            return
        roots = Selection(self.settings, Step("pytest", world=self.settings.base)).filters.paths
        before = self.analyse([*roots, *(finding.path for finding in findings)])
        planner = Planner(before, findings)
        known = {finding.identity for finding in judge(before).findings}
        learned = {test.id: True for test in planner.tests}
        while learned:
            plan = self._plan(planner, learned)
            drafts, edited = self._edit(plan)
            faults = {test: refusal for test, edits in plan.items() if (refusal := _refusal(edits, edited))}
            after = self.analyse(plan, drafts) if plan and not faults else before
            for test_id, fault in (faults or _faults(before, after, plan, known)).items():
                if faults or not learned[test_id]:
                    self.refused[test_id] = fault
                    del learned[test_id]
                else:
                    learned[test_id] = False
                del plan[test_id]
            if plan.keys() == learned.keys():
                self.settings = (
                    replace(self.settings, drafts={**self.settings.drafts, **drafts}) if plan else self.settings
                )
                tests = {test.id: test for test in after.tests}
                for test in (test for test in planner.tests if test.id in plan):
                    self.done[test.id] += [*_deeds(plan[test.id], edited), _moves(before, test, tests[test.id])]
                return

    def _plan(self, planner: Planner, learned: dict[str, bool]) -> dict[str, list[Marking]]:
        plan = {}
        for test in (test for test in planner.tests if test.id in learned):
            try:
                plan[test.id] = planner.markings(test, learned[test.id])
            except Refusal as refusal:
                self.refused[test.id] = str(refusal)
                del learned[test.id]
        return plan

    def _edit(self, plan: Plan) -> tuple[dict[str, bytes], dict[str, Edited]]:
        """The content of the files that change, and each file's answer."""
        by_path: dict[str, dict[Site, Edit]] = defaultdict(dict)
        for edit in (edit for edits in plan.values() for edit in edits):
            earlier = by_path[edit.site.path].setdefault(edit.site, edit)
            if isinstance(earlier, Marking) and isinstance(edit, Marking) and earlier.remedy != edit.remedy:
                remedy, spellings = merge(earlier.remedy, edit.remedy), earlier.spellings + edit.spellings
                by_path[edit.site.path][edit.site] = edit._replace(remedy=remedy, spellings=spellings)
        tasks = [(path, list(edits.values())) for path, edits in by_path.items()]
        edited = dict(zip(by_path, run_tasks(self.settings, start_editor, tasks, "fixing"), strict=True))
        return {path: answer.content for path, answer in edited.items() if answer.done}, edited


def _refusal(edits: Sequence[Edit], edited: Mapping[str, Edited]) -> str:
    return next(filter(None, (edited[edit.site.path].refused.get(edit.site) for edit in edits)), "")


def _deeds(edits: Sequence[Edit], edited: Mapping[str, Edited]) -> list[str]:
    return list(dict.fromkeys(filter(None, (edited[edit.site.path].done.get(edit.site) for edit in edits))))


def _faults(before: Context, after: Context, plan: Plan, known: set[tuple[str, str, str]]) -> dict[str, str]:
    """Why each edit that did not do just what was meant must be dropped."""
    left: dict[str | None, str] = {}
    for finding in judge(after).findings:
        if finding.identity not in known or (finding.rule in MARK_RULES and finding.test in plan):
            left[finding.test if finding.test in plan else finding.path] = f"the edit would leave {finding.rule}"
    tests = {test.id: test for test in after.tests}
    faults = {}
    for test in (test for test in before.tests if test.id in plan):
        if fault := left.get(test.id) or left.get(test.path) or _loss(test, tests.get(test.id)):
            faults[test.id] = fault
    return faults


def _loss(old: Test, new: Test | None) -> str:
    if new is None or [case.id for case in old.cases] != [case.id for case in new.cases]:
        return "the edit would change its ids"
    for case, edited in zip(old.cases, new.cases, strict=True):
        for world, seen in case.behaviours.items():
            now = edited.behaviours.get(world)
            stops = seen.outcome is Outcome.RUNS and (now is None or now.outcome is not Outcome.RUNS)
            if stops and (world.gpus or case.need is not Need.REQUIRED):
                return "the edit would stop a case that runs today"
    return ""


def _moves(context: Context, old: Test, new: Test) -> str:
    """Which lanes the test enters or leaves."""
    moves: dict[str, list[Step]] = {"enters": [], "leaves": [], "now skips in": []}
    for selection in context.selections:
        for case, edited in zip(old.cases, new.cases, strict=True):
            was, now = selection.verdict(old, case).status, selection.verdict(new, edited).status
            if was is not now and Status.DESELECTED in (was, now):
                moves["enters" if was is Status.DESELECTED else "leaves"].append(selection.step)
            elif was is not now and now is Status.SKIPS:
                moves["now skips in"].append(selection.step)
    return ", ".join(f"{verb} {name_lanes(steps)}" for verb, steps in moves.items() if steps) or "no lane changes"
