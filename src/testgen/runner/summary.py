"""The closing summary, as text and for GitHub's job summary."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from testgen.runner.logs import Logs
from testgen.runner.report import StepReport
from testgen.runner.request import Request
from testgen.runner.results import Result, Status, Subject

_DETAILED = 20
_DETAIL_LINES = 120
_MESSAGE_LENGTH = 300
_GITHUB_LENGTH = 200_000
"""Characters. GitHub drops a summary of more than 1 MiB."""


class Failure(NamedTuple):
    """A result with a failed attempt, flaky ones included."""

    suite: str
    result: Result
    command: str
    log: Path


def log_failures(request: Request, reports: Sequence[StepReport], logs: Logs) -> Iterator[Failure]:
    for report in reports:
        companions = _companions(report)
        for result in report.results:
            command = ""
            if result.failures and result.subject is not Subject.LANE:
                command = request.command_for(report.label, [result.id, *companions.get(result.id, ())])
            if log := logs.update(report.label, result, command):
                yield Failure(report.name, result, command, log)


def _companions(report: StepReport) -> dict[str, list[str]]:
    """For each member of a group, one from each of the group's other files: a file brings in its own members."""
    files: dict[str, dict[str, str]] = {}
    for item in report.items:
        if item.group is not None:
            files.setdefault(item.group, {}).setdefault(item.path, item.id)
    return {
        item.id: [node_id for path, node_id in files[item.group].items() if path != item.path]
        for item in report.items
        if item.group is not None
    }


def text_summary(failures: Sequence[Failure], totals: str) -> str:
    lasting = [failure.result for failure in failures if failure.result.status.bad]
    # A hang leaves no traceback elsewhere, so its stack is shown however many tests fail.
    shown = lasting[:_DETAILED] + [result for result in lasting[_DETAILED:] if result.status is Status.TIMED_OUT]
    parts = [f"=== {result.id} ===\n{text}" for result in shown if (text := _shortened(result.decisive.details))]
    return "\n\n".join(filter(None, (*parts, _listing(failures), totals)))


def github_summary(failures: Sequence[Failure], title: str, totals: str) -> str:
    """Only HTML blocks, in which nothing is read as Markdown."""
    listing = _listing(failures)
    if len(listing) > _GITHUB_LENGTH:
        listing = f"{listing[:_GITHUB_LENGTH]}\n… the rest is in the job's log"
    heading = f"<h3>{html.escape(' '.join(title.split()))}</h3>\n<p>{html.escape(totals)}</p>\n\n"
    return heading + (f"<pre>{html.escape(listing, quote=False)}</pre>\n\n" if listing else "")


def _listing(failures: Sequence[Failure]) -> str:
    lines = []
    suite = None
    for failure in failures:
        if failure.suite != suite:
            suite = failure.suite
            lines.append(f"Failures in {suite}:")
        result = failure.result
        message = result.failures[-1].message.partition("\n")[0][:_MESSAGE_LENGTH]
        lines.append(f"  {result.status.value.upper()} {result.id}: {message}")
        lines += [f"    reproduce: {failure.command}"] if failure.command else []
        lines.append(f"    log: {os.path.relpath(failure.log)}")
    return "\n".join(lines)


def _shortened(details: str) -> str:
    lines = details.rstrip().splitlines()
    half = _DETAIL_LINES // 2
    if len(lines) > _DETAIL_LINES:
        lines[half:-half] = [f"… {len(lines) - _DETAIL_LINES} more lines are in the log …"]
    return "\n".join(lines)
