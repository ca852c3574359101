"""The finished facts that rules ask their questions of."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from testgen.analysis.verdicts import Selection
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.devices.catalog import Catalog
from testgen.lint.findings import Finding
from testgen.lint.outline import Outlines
from testgen.lint.placement import Placement, place, switched_on
from testgen.lint.remedy import Conventions
from testgen.lint.rule import Rule
from testgen.lint.suppressions import Suppressions
from testgen.lint.survey.suite import Survey
from testgen.model import Case, Need, Outcome, Sighting, Suite, Test
from testgen.project.files import Files


@dataclass(frozen=True)
class Context:
    settings: Settings
    suite: Suite
    lanes: tuple[Lane, ...]
    selections: tuple[Selection, ...]
    """One for each step of each lane."""
    files: Files
    configured: bool
    """The lanes are the project's own, and not assumed."""
    scope: tuple[str, ...]
    """The folders, files and node ids that were asked for. With none, the suite is what a bare `pytest` collects."""
    rules: tuple[Rule, ...]
    elsewhere: Suite | None = None
    """The ids of the whole repository, if `suite` is only a part of it and a list of tests may name the rest."""

    @property
    def active_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.active(self)]

    @cached_property
    def tests(self) -> list[Test]:
        return self.suite.tests

    @cached_property
    def outlines(self) -> Outlines:
        return Outlines(self.files)

    @cached_property
    def suppressions(self) -> Suppressions:
        return Suppressions(self.outlines)

    @cached_property
    def conventions(self) -> Conventions:
        return Conventions(self)

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.settings, self.files, self.suite, self.scope)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.settings)

    @property
    def split(self) -> bool:
        """Whether it is known what the GPU jobs select. If not, a test is asked for a guard only."""
        return self.configured or any(selection.step.select for selection in self.selections)

    @cached_property
    def placements(self) -> dict[str, list[Placement]]:
        """By test id, for each case that has to do with a GPU."""
        found: dict[str, list[Placement]] = {}
        for file in self.suite.files:
            by_ids = any(selection.reads_ids(file.path) for selection in self.selections)
            known: dict[object, Placement | None] = {}
            for test in file.tests:
                for case in test.cases:
                    # Most cases of a file share their behaviours, as one object.
                    key = id(case) if by_ids else (id(case.behaviours), case.need, case.devices, id(case.switch))
                    judged = case if self.configured else switched_on(case)
                    if key not in known:
                        known[key] = self._place(test, judged)
                    if placement := known[key]:
                        found.setdefault(test.id, []).append(Placement(judged, *placement[1:]))
        return found

    def _place(self, test: Test, case: Case) -> Placement | None:
        if case.need is Need.NONE and all(each.outcome is not Outcome.FAILS for each in case.behaviours.values()):
            return None
        return place(test, case, self.selections, self.suite.base, self.configured)

    def placed(self, question: Callable[[Placement], object]) -> Iterator[tuple[Test, list[Placement]]]:
        """Each test that has cases of which this is true, with those cases."""
        for test in self.tests:
            if matching := list(filter(question, self.placements.get(test.id, ()))):
                yield test, matching

    def faulty_cases(self, test: Test) -> list[Case]:
        """The cases that run nowhere for a reason that a GPU rule reports."""
        return [found.case for found in self.placements.get(test.id, ()) if found.stranded or found.failing]

    def sightings(self, kind: Sighting, help: str) -> Iterator[Finding]:
        """The observations of one kind as findings, each once, although a helper's may come with many files."""
        tests = {test.id: test for test in self.tests}
        for seen in dict.fromkeys(seen for file in self.suite.files for seen in file.observations if seen.kind is kind):
            definition = tests[seen.test].definition if seen.test in tests else None
            yield Finding(
                seen.path, seen.line, seen.message, seen.test, (), seen.evidence, help, seen.column, definition
            )
