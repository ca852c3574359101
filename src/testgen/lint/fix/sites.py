"""Chooses where a mark goes: the widest place that covers no case that can do without it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from testgen.lint.context import Context
from testgen.lint.findings import Finding
from testgen.lint.fix.defaults import default_spellings
from testgen.lint.fix.edits import Marking, Refusal, Site
from testgen.lint.placement import Placement
from testgen.lint.remedy import Remedy, devices_of
from testgen.model import Case, Need, Outcome, Symbol, Test

MARK_RULES = ("unmarked-gpu-test", "gpu-test-never-runs", "gpu-case-never-runs", "unguarded-gpu-test")
_UNITTEST_SKIP = re.compile(r"(unittest\.)?skip(If|Unless)\(")


class Planner:
    """`context` must hold the whole suite, since a base class or a fixture is shared with tests in other files."""

    def __init__(self, context: Context, findings: Sequence[Finding]) -> None:
        self.context = context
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
            id(placement.case): context.conventions.remedy(test, placement)
            for test in self.tests
            for placement in self._faulty[test.id]
        }
        self._covered: dict[Site, list[Case]] = defaultdict(list)
        self._safe: dict[tuple[Site, Remedy], bool] = {}
        files = {symbol.path for test in self.tests for symbol in _owners(test)}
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
            spellings = self.context.conventions.spellings_for(remedy) if learned else []
            spellings += default_spellings(remedy, case.evidence, site.path, self.context.outlines)
            if not self._is_unittest(test):
                spellings = [spelling for spelling in spellings if not _UNITTEST_SKIP.match(spelling.text)]
            markings[site, remedy] = Marking(site, remedy, tuple(spellings), _is_generated(test))
        return list(markings.values())

    def _is_unittest(self, test: Test) -> bool:
        """Whether unittest's own skips would do. They come after any fixture, and mean nothing on a plain class."""
        if not test.classes or test.fixtures:
            return False
        outline = self.context.outlines[test.classes[-1].path]
        return "TestCase" in "".join(map(outline.line, outline.statement(test.classes[-1].line)))

    def _is_safe(self, site: Site, remedy: Remedy) -> bool:
        if (site, remedy) not in self._safe:
            self._safe[site, remedy] = all(self._can_take(case, remedy) for case in self._covered[site])
        return self._safe[site, remedy]

    def _can_take(self, case: Case, remedy: Remedy) -> bool:
        if all(behaviour.unconditional for behaviour in case.behaviours.values()):
            return True
        if case.need is Need.UNKNOWN:  # it is not proven to reach the device, but it is seen to use the same one
            return bool(case.devices) and devices_of(case) == remedy.devices
        if not remedy.guard:
            return case.need is Need.REQUIRED or id(case) in self._remedies
        return case.need is Need.REQUIRED and devices_of(case) == remedy.devices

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
        names_it = re.compile(rf"""parametrize\(\s*(argnames\s*=\s*)?[\[("'\w\s,]*?["', ]{re.escape(name)}["', ]""")
        for mark in next(iter(case.behaviours.values())).marks:
            if mark.name == "parametrize" and mark.path and names_it.search(outlines[mark.path].decorator(mark.line)):
                return Site(mark.path, mark.line)
        for path, _, line in (fixture.definition for fixture in test.fixtures if fixture.name == name):
            outline = outlines[path]
            for number in range(outline.extent(outline.statement(line)).start, line):
                if re.search(r"\bparams\s*=", outline.decorator(number)):
                    return Site(path, number)
        return None


def merge(first: Marking, second: Marking) -> Marking:
    """One edit that does for a site what two would."""
    if first.remedy == second.remedy:
        return first
    marks = tuple(sorted({*first.remedy.marks, *second.remedy.marks}))
    remedy = (first if first.remedy.guard else second).remedy._replace(marks=marks)
    return first._replace(remedy=remedy, spellings=tuple(dict.fromkeys(first.spellings + second.spellings)))


def _is_idle(case: Case) -> bool:
    """A combination of parameters that is skipped with or without GPUs loses nothing to its test's mark."""
    return case.need is Need.NONE and all(seen.outcome is Outcome.SKIPS for seen in case.behaviours.values())


def _owners(test: Test) -> list[Symbol]:
    fixtures = [fixture.definition for fixture in test.fixtures]
    return [test.definition, *test.classes, *fixtures] if test.definition else []


def _is_generated(test: Test) -> bool:
    """Whether a decorator made the test from a function of another name, as absl's `parameters` does."""
    return test.definition is not None and test.id.rpartition("::")[2] != test.definition.name.rpartition(".")[2]
