"""The reasons for which a test may be absent from a CI run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from testgen.analysis.absences import Excuses
from testgen.analysis.verdicts import Selection, Status
from testgen.config.lanes import Lane
from testgen.config.settings import Settings
from testgen.lint.findings import about
from testgen.lint.outline import Outlines
from testgen.lint.suppressions import Suppressions
from testgen.model import Case, Test
from testgen.project.files import Files
from testgen.runtime.manifest import Manifest
from testgen.verify.findings import Discrepancy
from testgen.verify.jobs import Report

_ABSENCE_RULES = ("test-never-runs", "gpu-test-never-runs")
_MAY_RUN = (Status.RUNS, Status.UNDECIDED)


class Allowances:
    def __init__(
        self, settings: Settings, absent: Sequence[Lane], reports: Sequence[Report], manifest: Manifest | None
    ) -> None:
        """`absent` are the lanes that had no need to run, or that are not being audited."""
        self._absent = [Selection(settings, step) for lane in absent for step in lane.steps]
        used = manifest and any(report.job.manifest == manifest.digest for report in reports)
        self._plans = list(manifest.lanes.values()) if manifest and used else []
        self._excuses = Excuses(settings)
        self._suppressions = Suppressions(Outlines(Files(settings.rootdir)))

    def judged(
        self, fault: Discrepancy, test: Test, cases: Sequence[Case], reasons: list[str]
    ) -> Iterator[Discrepancy]:
        """Nothing if the absence was planned or accepted, a note if a plain skip explains it, or else the fault."""
        if any(plan.assignment.leaves_out(fault.id) for plan in self._plans):
            return
        if any(selection.verdict(test, case).status in _MAY_RUN for selection in self._absent for case in cases):
            return
        if any(self._suppressions.hides(about(test, "")._replace(rule=rule)) for rule in _ABSENCE_RULES):
            return
        behaviours = [behaviour for case in cases for behaviour in case.behaviours.values()]
        reasons = reasons + [behaviour.reason for behaviour in behaviours]  # JUnit has none for a file's skip
        if all(self._excuses.cover(test, case, reasons) for case in cases):
            return
        if all(behaviour.unconditional for behaviour in behaviours):
            fault = fault._replace(message=f"{fault.message}; its skip has no condition", error=False)
        yield fault

    def may_run_elsewhere(self, path: str) -> bool:
        return any(selection.reaches(path) for selection in self._absent)
