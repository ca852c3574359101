"""Works out the fixed files. Each edit is analysed before it is kept, and nothing here writes to disk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.lint.context import Context
from testgen.lint.engine import gather, judge
from testgen.lint.findings import Finding
from testgen.lint.fix.checks import Plan, marking_faults, moves, unrolling_faults
from testgen.lint.fix.editor import start_editor
from testgen.lint.fix.edits import Edit, Edited, Marking, Refusal, Site, Unrolling
from testgen.lint.fix.neighbours import Neighbours
from testgen.lint.fix.sites import MARK_RULES, Planner, merge
from testgen.lint.remedy import Conventions
from testgen.lint.request import Request
from testgen.model import ANY_GPU, Test
from testgen.project.files import Files
from testgen.project.workers import run_tasks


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
        self.neighbours = Neighbours(settings)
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
        paths = {test.partition("::")[0] for test in test_ids}
        watched = sorted(paths | self.neighbours.sharers(paths, ()))
        before = self.analyse(watched)
        tests = {test.id: test for test in before.tests}
        plan = {
            found.test: [
                Unrolling(Site(*found.evidence[0][:2]), tuple(f.name for f in tests[found.test].fixtures), calls)
            ]
            for found in judge(before).findings
            if found.rule == "target-loop" and found.test and found.test in test_ids
        }
        refused = {test: "other code uses it too" for test in plan if self._is_shared(tests[test], before)}
        while plan := {test: edits for test, edits in plan.items() if test not in refused}:
            edited = self._edit(plan)
            faults = _refusals(plan, edited) or unrolling_faults(before, self.analyse(watched, edited), plan)
            if not faults:
                self._keep(plan, edited)
                break
            refused.update(faults)
        self.refused.update(refused if calls else {})
        return set(plan)

    def _is_shared(self, test: Test, context: Context) -> bool:
        """A class that inherits a test may be a TestCase, and another file may call it."""
        if test.definition is None or sum(other.definition == test.definition for other in context.tests) > 1:
            return True
        importers = self.neighbours.importers([test.definition.path])
        return self.neighbours.mention(importers - {test.definition.path}, test.definition.name.rpartition(".")[2])

    def mark(self, findings: Sequence[Finding]) -> None:
        """An edit in the repository's spelling that proves wrong is tried once more, in the default one."""
        if not findings:
            return
        watched = {(finding.test or finding.path).partition("::")[0] for finding in findings}
        while missing := self._mark_within(findings, watched):
            watched |= missing

    def _mark_within(self, findings: Sequence[Finding], watched: set[str]) -> set[str]:
        """If the edits may reach test files that are not `watched`, nothing is kept, and those files are returned."""
        before = self.analyse([*self._examples(findings), *sorted(watched)])
        planner = Planner(before, findings, Conventions(before, self.neighbours.written))
        known = {finding.identity for finding in judge(before).findings}
        plugins = {plugin for file in before.suite.files for plugin in file.plugins}
        refused: dict[str, str] = {}
        retried: set[str] = set()
        while plan := _plan(planner, refused, retried):
            sites = {edit.site.path for edits in plan.values() for edit in edits}
            reached = self.neighbours.sharers(sites, plugins)
            if reached - watched:
                return reached
            edited = self._edit(plan)
            if refusals := _refusals(plan, edited):
                refused.update(refusals)
                continue
            after = self.analyse([*plan, *sorted(reached)], edited)
            if faults := marking_faults(before, after, plan, known):
                refused.update({test: fault for test, fault in faults.items() if test in retried})
                retried.update(faults)
                continue
            self._keep(plan, edited)
            tests = {test.id: test for test in after.tests}
            for test in (test for test in planner.tests if test.id in plan):
                self.done[test.id].append(moves(before, test, tests[test.id]))
            break
        self.refused.update(refused)
        return set()

    def _examples(self, findings: Sequence[Finding]) -> Sequence[str]:
        """What to learn the repository's spelling from: the suite if that has been analysed, or else a few files."""
        if not self.request.paths:
            return Selection(self.settings, Step("pytest", world=self.settings.base)).filters.paths
        context = self.analyse(finding.test or finding.path for finding in findings)
        kinds = {device.kind for test in context.tests for case in test.cases for device in case.devices}
        return self.neighbours.examples([ANY_GPU, *kinds, *context.conventions.selecting])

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
