"""Which of a mark's two roles a test lacks, and which decorators would supply them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from testgen.config.expressions import terms
from testgen.lint.placement import Placement
from testgen.model import ANY_GPU, Case, Device, Mark, Need, Outcome, Test

if TYPE_CHECKING:
    from testgen.lint.context import Context


class Remedy(NamedTuple):
    marks: tuple[str, ...]
    """The selecting marks to add."""
    guard: bool
    """Whether to add a guard."""
    devices: tuple[Device, ...]


class Spelling(NamedTuple):
    """A decorator with which the repository marks its GPU tests."""

    text: str
    marks: frozenset[str]
    """The selecting marks that it adds."""
    guards: tuple[Device, ...] | None
    """The devices that most of the tests that it guards need, or None if it is no guard."""
    uses: int
    examples: tuple[tuple[str, int], ...]
    """Its first line in each file that has it."""


class Conventions:
    """How a suite marks its GPU tests, learned from those that are marked."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.selecting = sorted({term.name for selection in context.selections for term in terms(selection.marks)})
        self._popularity: Counter[tuple[str, int]] = Counter()
        """Of each selecting mark, among the tests that need this many devices."""
        self.spellings = self._learn()

    def remedy(self, test: Test, placement: Placement) -> Remedy | None:
        """What the case lacks, or None if no mark can bring it into a lane that has its devices."""
        case = placement.case
        base = case.behaviours.get(self.context.suite.base)
        guard = bool(placement.failing) or (base is not None and base.outcome is Outcome.FAILS)
        devices = _plain(case.devices)
        ranked = sorted(self.selecting, key=lambda name: -self._popularity[name, _most(devices)])
        options = [names for size in (0, 1, 2) for names in combinations(ranked, size)]
        scores = {names: self._score(test, placement, names) for names in options}
        best = max(options, key=scores.__getitem__)
        if not placement.capable:
            return Remedy((), guard, devices)
        return Remedy(best, guard, devices) if scores[best][0] else None

    def spell(self, remedy: Remedy, among: Sequence[Spelling] | None = None) -> tuple[list[Spelling], Remedy]:
        """The repository's commonest decorators for a remedy, and the part of it for which it has none."""
        chosen: list[Spelling] = []
        spellings = self.spellings if among is None else among
        marks = set(remedy.marks)
        guard = next((s for s in spellings if remedy.guard and self._suits(s, remedy)), None)
        if guard:
            marks -= guard.marks
        for spelling in spellings:
            if spelling.guards is None and spelling.marks and spelling.marks <= marks:
                chosen.append(spelling)
                marks -= spelling.marks
        rest = Remedy(tuple(sorted(marks)), remedy.guard and not guard, remedy.devices)
        return [*chosen, guard] if guard else chosen, rest

    def advice(self, test: Test, placement: Placement) -> str:
        remedy = self.remedy(test, placement)
        if remedy is None:
            return "no mark would bring it into a lane with that GPU; move the test, or widen the lane"
        chosen, rest = self.spell(remedy)
        words = [f"@pytest.mark.{name}" for name in rest.marks] + [f"@{' '.join(s.text.split())}" for s in chosen]
        words += ["a guard that skips it without the device"] * rest.guard
        uses = min((spelling.uses for spelling in chosen), default=0)
        precedent = f", as {uses} other tests here do" if uses > 1 and len(chosen) == len(words) else ""
        return f"add {' and '.join(words)}{precedent} (testgen lint --fix)" if words else ""

    def _suits(self, spelling: Spelling, remedy: Remedy) -> bool:
        """It guards for the right devices, and moves the test to no lane that was not asked for."""
        kinds = {device.kind for device in spelling.guards or ()}
        wanted = {device.kind for device in remedy.devices}
        return (
            spelling.guards is not None
            and _most(spelling.guards) == _most(remedy.devices)
            and (kinds == wanted or wanted == {ANY_GPU} or (kinds, wanted) == ({ANY_GPU}, {"cuda"}))
            and (spelling.marks <= set(remedy.marks) or not remedy.marks)
        )

    def _score(self, test: Test, placement: Placement, names: tuple[str, ...]) -> tuple[bool, bool]:
        """With these marks added: whether a step with its devices selects it, and whether no failing step does."""
        case = _with_marks(placement.case, names)
        steps = [selection.step for selection in self.context.selections if selection.selects(test, case)]
        return any(step in steps for step in placement.capable), not any(step in steps for step in placement.failing)

    def _learn(self) -> list[Spelling]:
        uses: dict[str, set[str]] = defaultdict(set)
        marks: dict[str, set[str]] = defaultdict(set)
        guards: dict[str, Counter[tuple[Device, ...]]] = defaultdict(Counter)
        examples: dict[str, dict[str, int]] = defaultdict(dict)
        for test in self.context.tests:
            for (path, line), role in dict.fromkeys(self._roles(test)):
                text = self.context.outlines[path].decorator(line)
                if not text or "parametrize" in text.partition("(")[0]:
                    continue
                uses[text].add(test.id)
                examples[text].setdefault(path, line)
                if isinstance(role, str):
                    marks[text].add(role)
                else:
                    guards[text][role] += 1
        spellings = [
            Spelling(
                text,
                frozenset(marks[text]),
                guards[text].most_common(1)[0][0] if guards[text] else None,
                len(tests),
                tuple(examples[text].items()),
            )
            for text, tests in uses.items()
        ]
        return sorted(spellings, key=lambda spelling: (-spelling.uses, len(spelling.text), spelling.text))

    def _roles(self, test: Test) -> Iterator[tuple[tuple[str, int], str | tuple[Device, ...]]]:
        """Each line that gives the test a selecting mark or a guard, with the mark's name or the devices."""
        for placement in self.context.placements.get(test.id, ()):
            case = placement.case
            base = case.behaviours.get(self.context.suite.base)
            if base is None or base.unconditional:
                continue
            for mark in base.marks:
                if mark.name in self.selecting:
                    self._popularity[mark.name, _most(case.devices)] += 1
                    yield (mark.path, mark.line), mark.name
            runs = any(placement.behaviour(step).outcome is Outcome.RUNS for step in placement.capable)
            if base.outcome is Outcome.SKIPS and base.evidence and case.need is Need.REQUIRED and runs:
                yield (base.evidence[0].path, base.evidence[0].line), _plain(case.devices)


def _with_marks(case: Case, names: Sequence[str]) -> Case:
    marks = tuple(Mark(name) for name in names)
    behaviours = {world: seen._replace(marks=marks + seen.marks) for world, seen in case.behaviours.items()}
    return case._replace(behaviours=behaviours)


def _plain(devices: Sequence[Device]) -> tuple[Device, ...]:
    return tuple(sorted({Device(device.kind, device.count) for device in devices})) or (Device(),)


def _most(devices: Sequence[Device]) -> int:
    return max((device.count for device in devices), default=1)
