"""The results of a run so far."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from testgen.runner.journal import Configured, Item
from testgen.runner.results import Attempt, Result, Status
from testgen.runtime.manifest import DEFAULT_LANE
from testgen.runtime.properties import JobProperties


@dataclass
class StepReport:
    """One suite of the JUnit file. What goes wrong around the steps has a report of its own, with the lane's label."""

    label: str
    """`LANE` or `LANE/STEP`; empty with no lane."""
    job: JobProperties
    platform: str = ""
    started: datetime = field(default_factory=lambda: datetime.now().astimezone())
    configured: Configured = field(default_factory=Configured)
    items: list[Item] = field(default_factory=list)
    attempts: dict[Item, list[Attempt]] = field(default_factory=dict)
    others: list[Result] = field(default_factory=list)

    @property
    def name(self) -> str:
        shard = "" if self.job.shard is None else f"shard-{self.job.shard}"
        return "-".join(filter(None, (self.label or DEFAULT_LANE, shard, self.platform)))

    @property
    def results(self) -> list[Result]:
        cases = [Result(item.id, tuple(self.attempts[item])) for item in self.items if item in self.attempts]
        return cases + self.others


def tally(reports: Iterable[StepReport]) -> str:
    """Such as `3 passed, 1 crashed, 2 not run`."""
    counts: Counter[str] = Counter()
    for report in reports:
        counts.update(result.status.value for result in report.results)
        counts["not run"] += len(report.items) - len(report.attempts)
    words = [*(status.value for status in Status), "not run"]
    plural = {Status.ERROR.value: "errors"} if counts[Status.ERROR.value] > 1 else {}
    return ", ".join(f"{counts[word]} {plural.get(word, word)}" for word in words if counts[word]) or "no tests"
