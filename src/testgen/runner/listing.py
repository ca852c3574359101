"""Asks real pytest for a step's items, carrying on past files that crash or hang when they are imported."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from testgen.runner.child import Child, Limits
from testgen.runner.journal import Configured, Event, Item, ListJob, Uncollected
from testgen.runner.launch import Launcher
from testgen.runner.results import Refusal, Result, StepFailure, Subject
from testgen.runner.services import Services

_USAGE_ERROR = 4
"""pytest's exit status."""


class Listed(NamedTuple):
    configured: Configured
    items: list[Item]
    uncollected: list[Result]


def list_items(launcher: Launcher, job: ListJob, scratch: Path, limits: Limits, services: Services) -> Listed:
    killers: list[Result] = []
    while True:
        child = Child(launcher, job._replace(avoid=[killer.id for killer in killers]), scratch, limits)
        events = follow(child, services.pause)
        if configured := [event for event in events if isinstance(event, Configured)]:
            items = [event for event in events if isinstance(event, Item)]
            return Listed(configured[0], items, killers + _uncollected(events))
        ending = child.ending("during collection")
        if child.collecting is None or any(killer.id == child.collecting for killer in killers):
            if child.status == _USAGE_ERROR:
                raise Refusal("pytest", "did not accept its arguments or configuration", ending.details)
            raise StepFailure("pytest", ending.message, ending.details)
        killers.append(Result(child.collecting, (ending,), Subject.COLLECTOR))
        services.reset()


def _uncollected(events: list[Event]) -> list[Result]:
    """One result an id, a failure if there is any: with doctests, a file has two collectors."""
    found = sorted((event for event in events if isinstance(event, Uncollected)), key=lambda e: e.attempt.status.bad)
    return [Result(name, (attempt,), Subject.COLLECTOR) for name, attempt in dict(found).items()]


def follow(child: Child, pause: Callable[[], None]) -> list[Event]:
    """All that a child says until it ends."""
    events: list[Event] = []
    try:
        while not child.ended:
            pause()
            events += child.poll()
    finally:
        child.process.kill()
    return events
