"""Everything about one test file, as the records of the model."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from testgen import limits
from testgen.analysis.cases import CaseMaker, from_test, unfolded
from testgen.collect.collector import Collection
from testgen.collect.discovery import Candidate
from testgen.collect.events import ImportedOrSkipped, Skipped
from testgen.collect.marks import definition_of
from testgen.collect.nodes import Definition
from testgen.collect.oddities import listed_ids, oddities
from testgen.devices.cargo import Inspector
from testgen.devices.catalog import Catalog
from testgen.devices.events import UseAtImport
from testgen.devices.handles import spelled
from testgen.devices.helpers import Helpers
from testgen.devices.machines import make_rig
from testgen.devices.needs import Finding, cases_in, is_place_word, needs_in
from testgen.devices.preparation import CaseKey
from testgen.devices.searches import Searches
from testgen.devices.signs import Signs
from testgen.devices.summaries import PackageSummaries, Summaries, store_summaries, stored_summaries, variables_of
from testgen.devices.summarizer import Summarizer
from testgen.devices.survey import Seen, Survey, Unfolded
from testgen.devices.switches import switches
from testgen.devices.trials import for_any_machine
from testgen.devices.vocabulary import GPU_WORD
from testgen.errors import UserError
from testgen.index.packages import Words
from testgen.interpret.classes import Class
from testgen.interpret.containers import List
from testgen.interpret.core import Module
from testgen.interpret.events import FileRead
from testgen.interpret.functions import Function
from testgen.model import (
    ANY_GPU,
    MANY,
    Behaviour,
    Case,
    Device,
    Evidence,
    Fixture,
    Need,
    Observation,
    Outcome,
    Sighting,
    Test,
    TestFile,
    World,
)
from testgen.project.files import Footprint, Question
from testgen.project.sources import Project
from testgen.syntax import ir

_UNKNOWN = Finding(Need.UNKNOWN)


class Assessment(NamedTuple):
    file: TestFile
    footprint: Footprint
    summaries: dict[Question, object]
    """What it asked of the summaries of product code, with the answers."""


class Assessor:
    """`worlds` starts with the base world."""

    def __init__(self, worlds: tuple[World, ...], needs: bool, project: Project) -> None:
        self.worlds, self.needs, self.project = worlds, needs, project
        self.variables = variables_of(worlds)
        self.signs = Signs(Catalog(project.settings), frozenset(name for name, _ in self.variables))
        self._packages: dict[str, PackageSummaries] = {}
        self._start_afresh()

    def _start_afresh(self) -> None:
        summaries = Summaries(self.project, self.summaries_of)
        self.rig = make_rig(self.project, self.worlds, self.signs, summaries)
        self.m = self.rig.m
        helpers = Helpers(self.rig, for_any_machine(self.project, self.signs, summaries, self.variables))
        self._searches = self.rig.policy.searches = Searches(self.rig.inspector, helpers.is_harmless)

    def summaries_of(self, root: str) -> PackageSummaries:
        """What they read is not the asking file's business: it depends only on the answers that it gets."""
        if root not in self._packages:
            project = self.project
            with project.files.recording() as reads:
                found = stored_summaries(project.settings, project.files, root, self.variables)
                if found is None:
                    found = self._summarised(Words(project, root))
                    store_summaries(project.settings, root, self.variables, reads.footprint(), found)
            self._packages[root] = found
        return self._packages[root]

    def _summarised(self, words: Words) -> PackageSummaries:
        """Packages that import each other have the same summaries, which are worked out once."""
        project, covered = self.project, f"all of {words.roots}"
        found = stored_summaries(project.settings, project.files, covered, self.variables)
        if found is None:
            leads = Summarizer(project, words, self.signs, self.variables).run()
            whole = project.files.reads.flattened()
            found = PackageSummaries(leads, tuple(sorted(whole.limits)))
            store_summaries(project.settings, covered, self.variables, whole.files, found)
        return found

    def __call__(self, candidate: Candidate) -> Assessment:
        m, path = self.m, candidate.path
        self.rig.policy.test_file = path
        self._searches.turn_to(path)
        m.loader.finished.forget(path)
        with m.project.files.recording() as reads:
            try:
                with m.fresh(limits.MODULE_STEPS.most):
                    file = self._assess_until_settled(candidate)
            except Exception as error:  # one odd file must not cost the others their results, nor itself its shard
                if isinstance(error, UserError) or os.environ.get("TESTGEN_DEBUG"):
                    raise
                self._start_afresh()
                message = f"{path} hit a bug in testgen ({error!r}); TESTGEN_DEBUG=1 shows where"
                problem = Observation(Sighting.NOT_ANALYSED, path, 1, message)
                file = TestFile(path, (self._unlisted(path, [problem]),), False, (problem,))
        m.end_file(path)
        self.rig.inspector.forget_code()
        m.project.forget(path)
        whole = reads.flattened()
        return Assessment(file._replace(limits=tuple(sorted(whole.limits))), whole.files, whole.summaries)

    def _assess_until_settled(self, candidate: Candidate) -> TestFile:
        survey = Survey(self.rig, candidate, self.needs)
        while True:
            try:
                return self._assess(survey)
            except Unfolded:
                survey = survey.again()

    def _assess(self, survey: Survey) -> TestFile:
        m, path = self.m, survey.candidate.path
        seen = {world: cases_in(survey, world).seen for world in self.worlds}
        findings = _needs(survey, seen) if self.needs else {}
        many = cases_in(survey, self.worlds[0]._replace(devices=(Device(ANY_GPU, MANY),))).seen if self.needs else None
        waiting = {
            key
            for key, each in (many or {}).items()
            if each.skips and not each.behaviour.unconditional and findings.get(key, _UNKNOWN).need is Need.REQUIRED
        }
        opt_in = switches(survey.apart(), self.worlds[0], waiting) if waiting else {}
        maker = CaseMaker(self.rig.inspector, seen, many)
        tests, observations = [], list(self._file_observations(survey))
        shared: dict[tuple[object, ...], Any] = {}
        for rows in maker.rows().values():
            listed = [each for row in rows.values() for each in row if each]
            definitions = list(dict.fromkeys(each.item.definition for each in listed))
            cases = [maker.case(row, findings.get(key, _UNKNOWN), opt_in.get(key)) for key, row in rows.items()]
            tests.append(_test(definitions, unfolded(rows.values(), cases), shared))
            observations += self._test_observations(definitions[0], listed)
        first = survey.collections[0]
        complete = all(each.complete or _stopper(each) for each in survey.collections)
        if not complete and all(test.complete for test in tests):
            tests.append(self._unlisted(path, observations))
        plugins = list(dict.fromkeys(plugin for each in survey.collections for plugin in each.plugins.modules))
        traces = [
            *(trace for each in survey.collections for trace in each.plugins.traces),
            *(plugin.trace for plugin in plugins),
        ]
        stopper = _stopper(first)
        return TestFile(
            path=path,
            tests=tuple(tests),
            complete=complete,
            observations=tuple(dict.fromkeys(observations)),
            comments=m.project.syntax(path).comments if first.module else (),
            plugins=tuple(dict.fromkeys(plugin.path for plugin in plugins)),
            lists=tuple(sorted({note.event.path for trace in traces for note in trace.notes_of(FileRead)})),
            references=tuple(entry for plugin in first.plugins.modules for entry in listed_ids(m, plugin)),
            skipped=stopper.message or "skipped" if stopper else None,
        )

    def _unlisted(self, path: str, observations: list[Observation]) -> Test:
        problem = next(
            (each for each in observations if each.kind is Sighting.NOT_ANALYSED and each.path == path), None
        )
        reason = problem.message if problem else "some of its tests are made by code that is not followed"
        evidence = (Evidence(path, problem.line if problem else 1, reason),)
        behaviour = Behaviour(outcome=Outcome.UNKNOWN, reason=reason, evidence=evidence, open_marks=True)
        return Test(
            path, 1, (Case(None, dict.fromkeys(self.worlds, behaviour), Need.UNKNOWN, (), evidence),), complete=False
        )

    def _file_observations(self, survey: Survey) -> Iterator[Observation]:
        m, first = self.m, survey.collections[0]
        if first.module is None:
            return
        modules = [*first.plugins.modules, first.module]
        helpers = sorted({path for module in modules for path in module.imports} - {module.path for module in modules})
        problems = [(module.path, module.problem) for module in modules]
        problems += [(path, m.project.syntax(path).problem) for path in helpers if path.endswith(".py")]
        for path, problem in problems:
            if problem:
                yield Observation(
                    Sighting.NOT_ANALYSED, path, problem.line, f"{path} {problem.message}", column=problem.column
                )
        for module in modules:
            yield from _uses_at_import(module)
        fullest = max(survey.collections, key=lambda each: len(each.definitions))
        if fullest.module and not fullest.module.raised:
            with m.heap.overlay():
                m.frames.append(fullest.plugins.base)
                yield from oddities(m, fullest, fullest.module)

    def _test_observations(self, definition: Definition, cases: list[Seen]) -> Iterator[Observation]:
        path, test = definition.module.path, definition.nodeid
        if definition.unstable:
            site, source = definition.unstable
            evidence = (Evidence(*site, f"the parameters come from {source}"),)
            yield Observation(
                Sighting.UNSTABLE_ID, path, definition.line, f"takes parameters from {source}", test, evidence
            )
        if stop := next((note for each in cases if each.body for note in each.body.breakpoints), None):
            chain = from_test(stop.evidence, definition)
            yield Observation(Sighting.BREAKPOINT, path, definition.line, "can stop in the debugger", test, chain)
        if (function := definition.function) and self.needs and (line := _target_loop(self.rig.inspector, function)):
            evidence = (Evidence(function.module.path, line, "the loop is here"),)
            message = "loops over targets, so they share one id and no target's marks apply"
            yield Observation(Sighting.TARGET_LOOP, path, definition.line, message, test, evidence)


def _needs(survey: Survey, seen: dict[World, dict[CaseKey, Seen]]) -> dict[CaseKey, Finding]:
    """Each case's strongest need, under the variables and facts of any world."""
    findings: dict[CaseKey, Finding] = {}
    judged: dict[World, set[int]] = {}  # each with the tables that it was given
    for plain in dict.fromkeys(world._replace(devices=()) for world in seen):
        between = {id(cases): cases for world, cases in seen.items() if world._replace(devices=()) == plain}
        if survey.twin_of(plain, [world for world, tables in judged.items() if between.keys() <= tables]) is not None:
            continue
        judged[plain] = set(between)
        for key, finding in needs_in(survey, plain, between.values()).items():
            if key not in findings or finding.need.strength > findings[key].need.strength:
                findings[key] = finding
    return findings


def _uses_at_import(module: Module) -> Iterator[Observation]:
    """After `importorskip` of a GPU package nothing is reported: machines without a GPU rarely have the package."""
    uses = [note for note in module.trace.notes_of(UseAtImport) if note.doubt is None]
    if not any(GPU_WORD.search(note.event.module) for note in module.trace.notes_of(ImportedOrSkipped)):
        for note in uses[:1]:
            line = next((each.line for each in note.evidence if each.path == module.path), 1)
            message = f"{module.path} touches a GPU while it is imported, so collecting it fails without one"
            yield Observation(Sighting.GPU_USE_AT_IMPORT, module.path, line, message, None, note.evidence)


def _stopper(collection: Collection) -> Skipped | None:
    """The skip that keeps the whole file from being collected."""
    modules = [*collection.plugins.conftests, *collection.plugins.packages, *filter(None, [collection.module])]
    return next((module.raised for module in modules if isinstance(module.raised, Skipped)), None)


def _target_loop(inspector: Inspector, function: Function) -> int | None:
    pending: list[ir.Statement] = list(function.code.body)
    while pending:
        node = pending.pop(0)
        if isinstance(node, ir.For) and _lists_targets(inspector, node.iterable, function):
            return node.line
        pending += getattr(node.code if isinstance(node, ir.Def) else node, "body", ())
    return None


def _lists_targets(inspector: Inspector, source: ir.Expr, function: Function) -> bool:
    """A call that a profile names, or a literal or constant of several devices, or of rows that start with one."""
    if isinstance(source, ir.Call):
        return (ir.dotted(source.function) or "").endswith(inspector.catalog.names("target_lists"))
    if isinstance(source, ir.Display):
        firsts = [row.items[0] if isinstance(row, ir.Display) and row.items else row for row in source.items]
        values: list[object] = [first.value if isinstance(first, ir.Const) else None for first in firsts]
    else:
        constant = function.module.data.get(source.id) if isinstance(source, ir.Name) else None
        rows = constant.data if isinstance(constant, List) else constant if type(constant) is tuple else ()
        values = [row[0] if type(row) is tuple and row else row for row in rows]
    words = [parts[0] if type(value) is str and (parts := spelled(inspector.m, value)) else "" for value in values]
    all_places = len(words) > 1 and all(is_place_word(inspector, word) for word in words)
    return all_places and any(word in inspector.catalog.spellings for word in words)


def _test(definitions: list[Definition], cases: tuple[Case, ...], shared: dict[tuple[object, ...], Any]) -> Test:
    """`shared` has the lists of classes and fixtures of the file's other tests, most of which have the same."""
    first = definitions[0]
    fixtures = [
        Fixture(name, fixture.scope, function.symbol)
        for definition in definitions
        for name, stack in definition.used_fixtures().items()
        for fixture in stack
        if (function := definition_of(fixture.function))
    ]
    distinct = tuple(dict.fromkeys(fixtures))
    classes = tuple(node.obj.symbol for node in reversed(list(first.chain())) if isinstance(node.obj, Class))
    return Test(
        id=first.nodeid,
        line=first.line,
        cases=cases,
        complete=all(definition.complete for definition in definitions),
        stable=not first.unstable,
        definition=first.function.symbol if first.function else None,
        classes=shared.setdefault(classes, classes),
        fixtures=shared.setdefault(distinct, distinct),
    )
