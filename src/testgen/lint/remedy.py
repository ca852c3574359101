"""Which of a mark's two roles a test lacks, and which decorators would supply them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from testgen.config.expressions import terms
from testgen.config.lanes import Step
from testgen.lint.placement import (
    Placement,
    fails,
    most,
    name_lanes,
    why_left_out,
    with_many_gpus,
    with_one_gpu,
    wrong_guard,
)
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
    uses: int = 0
    homes: tuple[str, ...] = ()
    """The files that have it."""
    imports: str = ""
    """For one that was not learned: the statements that bind its names."""
    condition: str = ""
    """For a default guard: the part of its text that says when to skip."""


class Conventions:
    """How a suite marks its GPU tests, learned from those that are marked.

    If `context` is only a part of the suite, `written` says how often each decorator is written in all of it.
    """

    def __init__(self, context: Context, written: Mapping[str, int] | None = None) -> None:
        self.context = context
        self._written = written or {}
        self.selecting = sorted({term.name for selection in context.selections for term in terms(selection.marks)})
        self._popularity: Counter[tuple[str, int]] = Counter()
        """Of each selecting mark, among the tests that need this many devices."""
        self._learned = self._learn()

    def remedy(self, test: Test, placement: Placement) -> Remedy | None:
        """What the case lacks, or None if no mark can bring it into a lane that has its devices."""
        case = placement.case
        base = case.behaviours.get(self.context.suite.base)
        guard = fails(base) and any(rule.name == "unguarded-gpu-test" for rule in self.context.active_rules)
        guard = guard or wrong_guard(placement, self.context.suite.base) is not None
        devices = devices_of(case)
        if not placement.capable:
            return Remedy((), guard or bool(placement.failing), devices)
        # With no lanes, a `-m` in addopts is all there is, and a mark from it would take the test out of every run.
        useful = [name for name in self.selecting if self.context.split and self._is_about_gpus(name, placement)]
        ranked = sorted(useful, key=lambda name: -self._popularity[name, most(devices)])
        with_guard = None
        for names in (names for size in (0, 1, 2) for names in combinations(ranked, size)):
            steps = self._selecting_steps(test, _with_marks(case, names))
            if any(step in steps for step in placement.capable):
                if not any(step in steps for step in placement.failing):
                    return Remedy(names, guard, devices)
                with_guard = with_guard or Remedy(names, True, devices)
        return with_guard

    def spellings_for(self, remedy: Remedy) -> list[Spelling]:
        """Those that are configured, then those that were learned, commonest first."""
        options = self.context.settings.options.lint.fix
        imports = "\n".join(options.imports)
        mark, guard = (fill(text.strip().removeprefix("@"), remedy) for text in (options.mark, options.guard))
        configured = [
            Spelling(guard, frozenset(remedy.marks if guard == mark else ()), remedy.devices, imports=imports),
            Spelling(mark, frozenset(remedy.marks), None, imports=imports),
        ]
        return [spelling for spelling in configured if spelling.text] + self._learned

    def absence(self, test: Test, placement: Placement) -> str:
        """Why no lane with the case's devices selects it, as a predicate."""
        remedy = self.remedy(test, placement)
        if remedy and remedy.marks:
            return f"has no mark that selects it for {name_lanes(placement.capable)}"
        return why_left_out(test, placement, self.context.selections)

    def advice(self, test: Test, placement: Placement) -> str:
        remedy = self.remedy(test, placement)
        if remedy is None:
            why = self.absence(test, placement)
            return (
                f"no mark would bring it into a lane with that GPU, since it {why}; change the lane, or move the test"
            )
        chosen, rest = spell(remedy, self.spellings_for(remedy))
        words = [f"@pytest.mark.{name}" for name in rest.marks] + [f"@{' '.join(s.text.split())}" for s in chosen]
        words += ["a guard that skips it without the device"] * rest.guard
        uses = min((spelling.uses for spelling in chosen), default=0)
        precedent = f", as {uses} other tests here do" if uses > 1 and len(chosen) == len(words) else ""
        return f"add {' and '.join(words)}{precedent} (testgen lint --fix)" if words else ""

    def _is_about_gpus(self, mark: str, placement: Placement) -> bool:
        """`slow` would get a test out of a CPU lane that selects `not slow`, but that is not what it means."""
        wanted = (term.name for s in self.context.selections if s.step in placement.capable for term in terms(s.marks))
        kinds = (ANY_GPU, *(device.kind for device in placement.case.devices))
        return mark in wanted or any(kind in mark.lower() for kind in kinds)

    def _selecting_steps(self, test: Test, case: Case) -> list[Step]:
        return [selection.step for selection in self.context.selections if selection.selects(test, case)]

    def _learn(self) -> list[Spelling]:
        uses: dict[str, set[str]] = defaultdict(set)
        marks: dict[str, set[str]] = defaultdict(set)
        guards: dict[str, Counter[tuple[Device, ...]]] = defaultdict(Counter)
        sites: dict[str, set[tuple[str, int]]] = defaultdict(set)
        for test in self.context.tests:
            for (path, line), role in dict.fromkeys(self._roles(test)):
                text = self.context.outlines[path].decorator(line)
                if not text or "parametrize" in text.partition("(")[0]:
                    continue
                uses[text].add(test.id)
                sites[text].add((path, line))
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
                tuple(sorted({path for path, _ in sites[text]})),
            )
            for text, tests in uses.items()
        ]
        # By how often it is written, since one decorator on a large class says little of the house style.
        counts = {text: max(len(found), self._written.get(text, 0)) for text, found in sites.items()}
        return sorted(spellings, key=lambda found: (-counts[found.text], len(found.text), found.text))

    def _roles(self, test: Test) -> Iterator[tuple[tuple[str, int], str | tuple[Device, ...]]]:
        """Each line that gives the test a selecting mark or a guard, with the mark's name or the devices."""
        for placement in self.context.placements.get(test.id, ()):
            case = placement.case
            base = case.behaviours.get(self.context.suite.base)
            if base is None or base.unconditional:
                continue
            for mark in base.marks:
                if mark.name in self.selecting:
                    self._popularity[mark.name, most(case.devices)] += 1
                    yield (mark.path, mark.line), mark.name
            if base.outcome is Outcome.SKIPS and base.evidence and self._asks_for_no_more(case):
                yield (base.evidence[0].path, base.evidence[0].line), devices_of(case)

    def _asks_for_no_more(self, case: Case) -> bool:
        """Whether the case runs on any machine that has its devices, so that its guard can be copied."""
        base = self.context.suite.base
        seen = case.behaviours.get(with_one_gpu(base) if most(case.devices) == 1 else with_many_gpus(base))
        return case.need is Need.REQUIRED and seen is not None and seen.outcome is Outcome.RUNS


def spell(remedy: Remedy, spellings: Iterable[Spelling]) -> tuple[list[Spelling], Remedy]:
    """The first of these decorators that supply a remedy, and the part of it that none does."""
    spellings = list(spellings)
    guards = [spelling for spelling in spellings if remedy.guard and _guards_for(spelling, remedy)][:1]
    marks = set(remedy.marks).difference(*(guard.marks for guard in guards))
    chosen = []
    for spelling in spellings:
        if spelling.guards is None and spelling.marks and spelling.marks <= marks:
            chosen.append(spelling)
            marks -= spelling.marks
    return chosen + guards, Remedy(tuple(sorted(marks)), remedy.guard and not guards, remedy.devices)


def fill(template: str, remedy: Remedy) -> str:
    return template.replace("{count}", str(most(remedy.devices))).replace("{kind}", remedy.devices[0].kind)


def _guards_for(spelling: Spelling, remedy: Remedy) -> bool:
    """It guards for the right devices, and moves the test to no lane that was not asked for."""
    if spelling.guards is None or most(spelling.guards) != most(remedy.devices):
        return False
    kinds, wanted = ({device.kind for device in devices} for devices in (spelling.guards, remedy.devices))
    same_kind = kinds == wanted or kinds | wanted == {ANY_GPU, "cuda"}
    return same_kind and (spelling.marks <= set(remedy.marks) or not remedy.marks)


def _with_marks(case: Case, names: Sequence[str]) -> Case:
    marks = tuple(Mark(name) for name in names)
    behaviours = {world: seen._replace(marks=marks + seen.marks) for world, seen in case.behaviours.items()}
    return case._replace(behaviours=behaviours)


def devices_of(case: Case) -> tuple[Device, ...]:
    return tuple(sorted({Device(device.kind, device.count) for device in case.devices})) or (Device(),)
