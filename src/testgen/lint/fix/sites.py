"""Chooses where a mark goes: the widest place that covers no case that can do without it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from testgen.index.store import index_all
from testgen.lint.context import Context
from testgen.lint.findings import Finding
from testgen.lint.fix.defaults import default_spellings, packages_of
from testgen.lint.fix.edits import Marking, Refusal, Site
from testgen.lint.outline import parse_expression
from testgen.lint.placement import Placement
from testgen.lint.remedy import Conventions, Remedy, devices_of
from testgen.model import Case, Need, Outcome, Symbol, Test

MARK_RULES = (
    "unmarked-gpu-test",
    "gpu-test-never-runs",
    "gpu-case-never-runs",
    "unguarded-gpu-test",
    "wrong-gpu-requirement",
)


class Planner:
    """A site is safe only as far as `context` has the tests that share it, which may be in other files."""

    def __init__(self, context: Context, findings: Sequence[Finding], conventions: Conventions) -> None:
        self.context = context
        self.conventions = conventions
        reported: dict[str | None, set[str]] = defaultdict(set)
        for finding in findings:
            reported[finding.test].update(finding.cases)
        self.tests = [test for test in context.tests if test.id in reported]
        self._faulty: dict[str, list[Placement]] = {
            test.id: [
                placement
                for placement in context.placements.get(test.id, ())
                if placement.case.id is None or placement.case.id in reported[test.id]
            ]
            for test in self.tests
        }
        self._remedies: Mapping[int, Remedy | None] = {
            id(placement.case): conventions.remedy(test, placement)
            for test in self.tests
            for placement in self._faulty[test.id]
        }
        self._covered: dict[Site, list[Case]] = defaultdict(list)
        self._safe: dict[tuple[Site, Remedy], bool] = {}
        files = {symbol.path for test in self.tests for symbol in _owners(test)}
        cases = [placement.case for placements in self._faulty.values() for placement in placements]
        read = {*files, *(step.path for case in cases for step in case.evidence)}
        indexes = index_all(context.settings, {path: context.files.read(path) or b"" for path in sorted(read)})
        self._packages: dict[str, set[str]] = defaultdict(set, {p: packages_of(index) for p, index in indexes.items()})
        self._plugins = {file.path: file.plugins for file in context.suite.files}
        for test in context.tests:
            if any(symbol.path in files for symbol in _owners(test)):
                live = [case for case in test.cases if test.id not in reported or not _is_idle(case)]
                for case, site in self._sites(test, live):
                    self._covered[site].append(case)

    def markings(self, test: Test, learned: bool) -> list[Marking]:
        """The edits that cure a test, in the repository's own spelling if `learned`. Raises Refusal."""
        markings: dict[tuple[Site, Remedy], Marking] = {}
        for placement in self._faulty[test.id]:
            case = placement.case
            remedy = self._remedies[id(case)]
            if remedy is None:
                raise Refusal("no mark would bring it into a lane with that GPU")
            site = next((site for _, site in self._sites(test, [case]) if self._is_safe(site, remedy)), None)
            if site is None:
                raise Refusal("a mark would also take cases that need no GPU, or another kind")
            if (site, remedy) in markings:
                continue
            spellings = self.conventions.spellings_for(remedy) if learned else []
            spellings += default_spellings(remedy, case.evidence, site.path, self._packages)
            holder = test.classes[-1] if test.classes and not test.fixtures else None
            uses = tuple((step.path, step.line) for step in case.evidence)
            alone = case.behaviours.get(self.context.suite.base)
            guards = alone.evidence[:1] if alone and alone.outcome is Outcome.SKIPS and learned and remedy.guard else ()
            weak = next((step.line for step in guards if step.path == site.path), 0)
            markings[site, remedy] = Marking(
                site, remedy, tuple(spellings), _is_generated(test), self._plugins[test.path], holder, uses, weak
            )
        return list(markings.values())

    def _is_safe(self, site: Site, remedy: Remedy) -> bool:
        if (site, remedy) not in self._safe:
            self._safe[site, remedy] = all(self._can_take(case, remedy) for case in self._covered[site])
        return self._safe[site, remedy]

    def _can_take(self, case: Case, remedy: Remedy) -> bool:
        if all(behaviour.unconditional for behaviour in case.behaviours.values()):
            return True
        if not remedy.guard:
            return case.need is Need.REQUIRED or id(case) in self._remedies
        alone = case.behaviours.get(self.context.suite.base)
        may_pass = alone is not None and alone.outcome in (Outcome.RUNS, Outcome.RETURNS)
        return case.need is Need.REQUIRED and devices_of(case) == remedy.devices and not may_pass

    def _sites(self, test: Test, cases: Sequence[Case]) -> Iterator[tuple[Case, Site]]:
        """The places from which a mark would reach each case, best first."""
        wholes = [test.definition, *test.classes[-1:]] if test.definition else []
        lists: dict[str, Site | None] = {}
        for case in cases:
            yield from ((case, Site(symbol.path, symbol.line)) for symbol in wholes)
            for name, index in case.parameters:
                if name not in lists:
                    lists[name] = self._list_of(test, case, name)
                if found := lists[name]:
                    yield case, found._replace(index=index)

    def _list_of(self, test: Test, case: Case, name: str) -> Site | None:
        """The decorator that lists the values of an argument."""
        outlines = self.context.outlines
        for mark in next(iter(case.behaviours.values())).marks:
            if (
                mark.name == "parametrize"
                and mark.path
                and name in _argument_names(outlines[mark.path].decorator(mark.line))
            ):
                return Site(mark.path, mark.line)
        for path, _, line in (fixture.definition for fixture in test.fixtures if fixture.name == name):
            outline = outlines[path]
            for number in range(outline.extent(outline.statement(line)).start, line):
                call = parse_expression(outline.decorator(number))
                if isinstance(call, ast.Call) and any(word.arg == "params" for word in call.keywords):
                    return Site(path, number)
        return None


def merge(first: Marking, second: Marking) -> Marking:
    """One edit that does for a site what two would."""
    first = first._replace(uses=tuple(dict.fromkeys(first.uses + second.uses)))
    if first.remedy == second.remedy:
        return first
    marks = tuple(sorted({*first.remedy.marks, *second.remedy.marks}))
    remedy = (first if first.remedy.guard else second).remedy._replace(marks=marks)
    return first._replace(remedy=remedy, spellings=tuple(dict.fromkeys(first.spellings + second.spellings)))


def _argument_names(decorator: str) -> list[str]:
    """Those that a `parametrize` decorator spells out."""
    call = parse_expression(decorator)
    if not isinstance(call, ast.Call) or not ast.unparse(call.func).endswith("parametrize"):
        return []
    given = [*call.args[:1], *(word.value for word in call.keywords if word.arg == "argnames")]
    texts = [str(node.value) for names in given for node in ast.walk(names) if isinstance(node, ast.Constant)]
    return [name.strip() for text in texts for name in text.split(",")]


def _is_idle(case: Case) -> bool:
    """A combination of parameters that is skipped with or without GPUs loses nothing to its test's mark."""
    return case.need is Need.NONE and all(seen.outcome is Outcome.SKIPS for seen in case.behaviours.values())


def _owners(test: Test) -> list[Symbol]:
    fixtures = [fixture.definition for fixture in test.fixtures]
    return [test.definition, *test.classes, *fixtures] if test.definition else []


def _is_generated(test: Test) -> bool:
    """Whether a decorator made the test from a function of another name, as absl's `parameters` does."""
    return test.definition is not None and test.id.rpartition("::")[2] != test.definition.name.rpartition(".")[2]
