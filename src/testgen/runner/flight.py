"""A batch in its child: which test each event and each death belongs to, and what is left to run afterwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from testgen.runner.batches import Batch, units
from testgen.runner.child import Child
from testgen.runner.journal import Event, Finished, Item, Missing, Uncollected
from testgen.runner.results import Attempt, Status

_CLEAN_EXITS, _FAILING_EXITS = (0, 5), (1, 2)
"""pytest's statuses: passed or found nothing, and failed or stopped at `--maxfail`."""


class Flight:
    def __init__(self, batch: Batch, child: Child, devices: Sequence[str], narrowed: bool) -> None:
        """`narrowed` says that the child sees only some of the GPUs."""
        self.batch = batch
        self.child = child
        self.devices = devices
        self.attempts: dict[Item, Attempt] = {}
        self.culprit: Item | None = None
        """The test that is blamed for a death at exit."""
        self._narrowed = narrowed
        self._alone = len(units(batch.items)) == 1
        self._untold: list[Item] = []
        self._starved: set[Item] = set()
        """Skipped or not collected, perhaps for want of the other GPUs."""
        self._needs_every_file = False
        self._complained = False

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Uncollected):
                self._complained = True
            elif isinstance(event, Finished | Missing):
                item = self.batch.items[event.number]
                is_unforeseen_skip = event.attempt.status is Status.SKIPPED and not item.skips
                if self._narrowed and (isinstance(event, Missing) or is_unforeseen_skip):
                    self._starved.add(item)
                elif isinstance(event, Missing) and not (self._complained or self.batch.every_file):
                    self._needs_every_file = True
                elif item not in self.attempts:  # each of pytest-xdist's workers says what is missing
                    self._record(item, event.attempt)

    def news(self, final: bool) -> list[tuple[Item, Attempt]]:
        """The attempts since the last call. One that the child's exit could still overturn waits until `final`."""
        if self._alone and len(self.attempts) == len(self.batch.items) and not final:
            return []
        untold, self._untold = self._untold, []
        return [(item, self.attempts[item]) for item in untold]

    def judge_exit(self) -> Attempt | None:
        """Blame a death that came while no test was running. Returns it if any of several tests could be the cause."""
        child, items = self.child, self.batch.items
        if self._starved or self._needs_every_file or any(attempt.status.fatal for attempt in self.attempts.values()):
            return None
        if not self.attempts:  # whatever its status
            ending = child.ending("before the test started")
            inside = [item for item in items if child.collecting and item.is_in(child.collecting)]
            for item in inside or items:
                self._record(item, ending)
            return None
        if child.status in _CLEAN_EXITS or (self._complained and child.status in _FAILING_EXITS):
            return None
        if not (self._alone and self._untold):
            return child.ending(f"after {len(self.attempts)} of its tests had finished")
        item = self.culprit = self._untold.pop()
        earlier = self.attempts[item]
        ending = child.ending(f"after the test {'failed' if earlier.status.bad else 'finished'}")
        self._record(item, ending._replace(seconds=earlier.seconds))
        return None

    def follow_up(self, reruns: Callable[[Item], int]) -> list[Batch]:
        """The reruns, then the items that the child did not reach."""
        batch = self.batch
        if self._needs_every_file:
            return [batch._replace(every_file=True)]
        again: list[Batch] = []
        rest: set[Item] = set()
        starved: list[Item] = []
        for unit in units(batch.items):
            failed = [item for item in unit if item in self.attempts and self.attempts[item].status.bad]
            left = [item for item in unit if item not in self.attempts]
            if any(batch.rerun < reruns(item) for item in failed):
                again.append(batch._replace(items=tuple(unit), spread=False, rerun=batch.rerun + 1))
            elif left and not failed and self._starved.intersection(unit):
                starved += unit
            elif left:
                rest.update(left if failed else unit)  # a group that another test cut short starts again
        if starved:
            again.append(batch._replace(items=tuple(starved), spread=False, all_gpus=True))
        return [*again, batch._replace(items=tuple(item for item in batch.items if item in rest))] if rest else again

    def _record(self, item: Item, attempt: Attempt) -> None:
        self.attempts[item] = attempt
        self._untold.append(item)
        self._complained |= attempt.status.bad
