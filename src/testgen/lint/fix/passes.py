"""Works out the fixed files. Each edit is analysed before it is kept, and nothing here writes to disk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.errors import UserError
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
    """A loop over a list is unrolled first, so that its GPU cases can be marked. One over what a call returns is
    unrolled last, because the list is then out of reach and only the whole test can be marked."""
    fixer = _Fixer(settings, request)
    loops = {finding.test for finding in findings if finding.rule == "target-loop" and finding.test}
    unrolled = fixer.unroll(loops, calls=False)
    wanted = [finding for finding in findings if finding.rule in MARK_RULES and finding.test not in unrolled]
    if unrolled:
        wanted += [f for f in judge(fixer.analyse(unrolled)).findings if f.rule in MARK_RULES and f.test in unrolled]
    fixer.mark(wanted)
    fixer.unroll(loops - unrolled, calls=True)
    for path in fixer.settings.drafts:
        if (settings.rootdir / path).read_bytes() != fixer.originals[path]:
            raise UserError(f"{path} changed while it was being fixed; nothing was written")
    return Fixes(fixer.settings.drafts, {test: "; ".join(done) for test, done in fixer.done.items()}, fixer.refused)


class _Fixer:
    def __init__(self, settings: Settings, request: Request) -> None:
        self.settings = settings
        """Its `drafts` hold the edits that have been kept."""
        self.request = request
        self.done: dict[str, list[str]] = {}
        self.refused: dict[str, str] = {}
        self.originals: dict[str, bytes] = {}
        self._answers: dict[tuple[str, tuple[Edit, ...]], Edited] = {}
        """Since edits were last kept."""

    def analyse(self, nodes: Iterable[str], edited: Mapping[str, Edited] | None = None) -> Context:
        """The files of these node ids, as they are with the edits that were kept and these further ones."""
        settings = self._with(edited or {})
        paths = tuple(dict.fromkeys(node.partition("::")[0] for node in nodes))
        return gather(settings, self.request._replace(paths=paths), Files(settings.rootdir, settings.drafts))

    def unroll(self, test_ids: set[str], calls: bool) -> set[str]:
        """Returns the tests that changed. Only the last attempt, the one with `calls`, says why others did not."""
        if not test_ids:
            return set()
        context = self.analyse(sorted(test_ids))
        fixtures = {test.id: tuple(fixture.name for fixture in test.fixtures) for test in context.tests}
        plan = {
            finding.test: [Unrolling(Site(*finding.evidence[0][:2]), fixtures[finding.test], calls)]
            for finding in judge(context).findings
            if finding.rule == "target-loop" and finding.test and finding.test in test_ids
        }
        edited = self._edit(plan)
        refusals = _refusals(plan, edited)
        self.refused.update(refusals if calls else {})
        self._keep(plan, edited)
        return plan.keys() - refusals.keys()

    def mark(self, findings: Sequence[Finding]) -> None:
        """An edit in the repository's spelling that proves wrong is tried once more, in the default one."""
        if not findings:
            return
        roots = Selection(self.settings, Step("pytest", world=self.settings.base)).filters.paths
        before = self.analyse([*roots, *(finding.test or "" for finding in findings)])
        planner = Planner(before, findings)
        known = {finding.identity for finding in judge(before).findings}
        refused: dict[str, str] = {}
        retried: set[str] = set()
        while plan := _plan(planner, refused, retried):
            edited = self._edit(plan)
            if refusals := _refusals(plan, edited):
                refused.update(refusals)
                continue
            after = self.analyse(plan, edited)
            if faults := _faults(before, after, plan, known, retried):
                refused.update({test: fault for test, fault in faults.items() if test in retried})
                retried.update(faults)
                continue
            self._keep(plan, edited)
            tests = {test.id: test for test in after.tests}
            for test in (test for test in planner.tests if test.id in plan):
                self.done[test.id].append(_moves(before, test, tests[test.id]))
            break
        self.refused.update(refused)

    def _edit(self, plan: Plan) -> dict[str, Edited]:
        """By path."""
        by_path: dict[str, dict[Site, Edit]] = defaultdict(dict)
        for edit in (edit for edits in plan.values() for edit in edits):
            earlier = by_path[edit.site.path].setdefault(edit.site, edit)
            if isinstance(earlier, Marking) and isinstance(edit, Marking):
                by_path[edit.site.path][edit.site] = merge(earlier, edit)
        for path in by_path.keys() - self.originals.keys():
            self.originals[path] = (self.settings.rootdir / path).read_bytes()
        tasks = [(path, tuple(edits.values())) for path, edits in by_path.items()]
        new = [task for task in tasks if task not in self._answers]
        self._answers.update(zip(new, run_tasks(self.settings, start_editor, new, "fixing"), strict=True))
        return {task[0]: self._answers[task] for task in tasks}

    def _keep(self, plan: Plan, edited: Mapping[str, Edited]) -> None:
        self.settings, self._answers = self._with(edited), {}
        for test, edits in plan.items():
            for deed in dict.fromkeys(filter(None, (edited[edit.site.path].done.get(edit.site) for edit in edits))):
                self.done.setdefault(test, []).append(deed)

    def _with(self, edited: Mapping[str, Edited]) -> Settings:
        changed = {path: answer.content for path, answer in edited.items() if answer.done}
        return replace(self.settings, drafts={**self.settings.drafts, **changed})


def _plan(planner: Planner, refused: dict[str, str], retried: set[str]) -> Plan:
    """For the tests that have not been refused. Those that have no place for a mark join the refused."""
    plan = {}
    for test in (test for test in planner.tests if test.id not in refused):
        try:
            plan[test.id] = planner.markings(test, learned=test.id not in retried)
        except Refusal as refusal:
            refused[test.id] = str(refusal)
    return plan


def _refusals(plan: Plan, edited: Mapping[str, Edited]) -> dict[str, str]:
    sites = ((test, edit.site) for test, edits in plan.items() for edit in edits)
    return {test: reason for test, site in sites if (reason := edited[site.path].refused.get(site))}


def _faults(
    before: Context, after: Context, plan: Plan, known: set[tuple[str, str, str]], retried: set[str]
) -> dict[str, str]:
    """Why each edit that did not do just what was meant must be dropped."""
    left: dict[str | None, str] = {}
    for finding in judge(after).findings:
        if finding.identity not in known or (finding.rule in MARK_RULES and finding.test in plan):
            left[finding.test if finding.test in plan else finding.path] = f"the edit would leave {finding.rule}"
    tests = {test.id: test for test in after.tests}
    faults = {}
    for test in (test for test in before.tests if test.id in plan):
        if fault := left.get(test.id) or left.get(test.path) or _loss(test, tests.get(test.id), test.id in retried):
            faults[test.id] = fault
    return faults


def _loss(old: Test, new: Test | None, plainest: bool) -> str:
    """If even the `plainest` edit leaves a GPU case in doubt, that is the project's own rule for marked tests."""
    if new is None or [case.id for case in old.cases] != [case.id for case in new.cases]:
        return "the edit would change its ids"
    for case, edited in zip(old.cases, new.cases, strict=True):
        for world, seen in case.behaviours.items():
            now = edited.behaviours.get(world)
            fine = (Outcome.RUNS, Outcome.UNKNOWN) if plainest and case.need is Need.REQUIRED else (Outcome.RUNS,)
            stops = seen.outcome is Outcome.RUNS and (now is None or now.outcome not in fine)
            if stops and (world.gpus or case.need in (Need.NONE, Need.OPTIONAL)):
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
