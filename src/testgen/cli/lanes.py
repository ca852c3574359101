"""`testgen lanes`."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from testgen.analysis.absences import absences
from testgen.analysis.lane_counts import LaneCount, count_lanes
from testgen.analysis.lane_paths import check_lane_paths, repository_paths
from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection, Status
from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.lanes import assumed_lanes
from testgen.lint.placement import judged_worlds
from testgen.plan.durations import Durations, stored_durations
from testgen.plan.estimates import Timings

_COLUMNS = {
    "run": (Status.RUNS,),
    "fail": (Status.FAILS,),
    "skip": (Status.SKIPS, Status.RETURNS),
    "deselected": (Status.DESELECTED,),
    "undecided": (Status.UNDECIDED,),
}
_FACTS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if not settings.lanes:
        print("testgen: no lane is configured, so two are assumed; `testgen init` proposes some", file=sys.stderr)
    lanes = settings.lanes or assumed_lanes(settings.base)
    steps = [step for lane in lanes for step in lane.steps]
    selections = [Selection(settings, step) for step in steps]
    paths = [settings.relative(path) for path in args.paths] or repository_paths(settings)
    suite = analyse(settings, paths, judged_worlds(settings.base, steps))
    if not any("::" in path for path in paths):
        check_lane_paths(settings, steps, suite)
    counts = count_lanes(suite, lanes, selections)
    deliberate = Counter(absence.deliberate for absence in absences(settings, suite, selections))
    summary = {
        "cases": sum(len(test.cases) for test in suite.tests),
        "only_outside_gating": len({position for count in counts for position in count.ungated}),
        "never_run": deliberate.total(),
        "deliberate": deliberate[True],
        "incomplete_tests": sum(not test.complete for test in suite.tests),
    }
    durations = stored_durations(settings)
    rows = [_row(count, durations) for count in counts]
    document = {"version": 1, "lanes": rows, "summary": summary}
    print(json.dumps(document, indent=2) if args.format == "json" else "\n".join(_text(rows, summary)))
    if args.format == "text" and settings.lanes:
        print("".join(f"{line}\n" for line in _idle_lines(rows)), end="")
    return 0


def _row(count: LaneCount, durations: Durations) -> dict[str, Any]:
    timings = {step.label: Timings(durations, step.label).cases for step in count.lane.steps}
    seconds = [timings[label][node] for label, node in count.idle if node in timings[label]]
    return {
        "name": count.lane.name,
        "gating": count.lane.gating,
        **{column: sum(count.statuses[status] for status in statuses) for column, statuses in _COLUMNS.items()},
        "only_outside_gating": len(count.ungated),
        "need_no_gpu": len(count.idle),
        "need_no_gpu_seconds": round(sum(seconds), 3) if seconds else None,
        "facts": dict(count.facts.most_common()),
    }


def _idle_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    if idle := [row for row in rows if row["need_no_gpu"]]:
        yield "\nCases that run on a GPU and need none, which a lane's `needs` can leave out:"
    for row in idle:
        seconds = row["need_no_gpu_seconds"]
        time = "" if seconds is None else f" ({seconds:,.1f} s recorded)"
        yield f"{row['need_no_gpu']:>8,}  {row['name']}{time}"


def _text(rows: list[dict[str, Any]], summary: dict[str, int]) -> Iterator[str]:
    table = [["lane", *_COLUMNS, "only outside gating"]]
    for row in rows:
        ungated = "-" if row["gating"] else f"{row['only_outside_gating']:,}"
        table.append([row["name"], *(f"{row[column]:,}" for column in _COLUMNS), ungated])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    yield (
        "\nCases: {cases:,}. Run only outside gating lanes: {only_outside_gating:,}. "
        "Run in no lane: {never_run:,} ({deliberate:,} on purpose)."
    ).format_map(summary)
    if summary["incomplete_tests"]:
        yield f"Tests that may have more cases than were counted: {summary['incomplete_tests']:,}."
    facts: Counter[str] = Counter()
    for row in rows:
        facts |= Counter(row["facts"])
    if facts:
        yield "\nFacts that would decide most cases of a lane:"
        yield from (f"{cases:>8,}  {fact}" for fact, cases in facts.most_common(_FACTS_SHOWN))
