"""What a lane does with a case."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from testgen.config.expressions import EVERYTHING, Expression, Term, all_of, any_of, evaluate, negate, parse, terms
from testgen.config.filters import contains, filters_of
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.model import Behaviour, Case, Need, Outcome, Test


class Status(Enum):
    RUNS = "runs"
    FAILS = "fails"
    """It is selected, and uses a device that the step lacks."""
    SKIPS = "skips"
    RETURNS = "returns"
    UNDECIDED = "undecided"
    """It may be deselected, or may skip."""
    DESELECTED = "deselected"
    """By path, mark, keyword or need."""
    ABSENT = "absent"
    """pytest does not collect it in the step's world."""


class Verdict(NamedTuple):
    status: Status
    reason: str = ""
    behaviour: Behaviour | None = None


OUTSIDE = "outside its paths"
"""The reason of a case that is deselected because the step never looks at it."""

_STATUS = {
    Outcome.RUNS: Status.RUNS,
    Outcome.FAILS: Status.FAILS,
    Outcome.SKIPS: Status.SKIPS,
    Outcome.RETURNS: Status.RETURNS,
    Outcome.UNKNOWN: Status.UNDECIDED,
}
_MISSING = object()


class _Reach(NamedTuple):
    """How a step's paths bear on one file."""

    refusal: str = ""
    only: tuple[str, ...] = ()
    """The node ids that it is limited to, if any."""
    ignored: tuple[str, ...] = ()


class Selection:
    """One step's paths, expressions and arguments. The suite must have been analysed in `step.world`."""

    def __init__(self, settings: Settings, step: Step, by_need: bool = True) -> None:
        self.step = step
        self._by_need = by_need
        self.filters = filters_of(settings, step)
        try:
            self.marks: Expression = parse(self.filters.select or "")
            self.keywords: Expression = parse(self.filters.keyword or "", keywords=True)
        except ValueError as error:
            raise UserError(str(error)) from None
        self._settings = settings
        # A step that was made up for a command line covers whatever that named, even a file that pytest would not find.
        self._discovers = any(step in lane.steps for lane in settings.lanes)
        self._reaches: dict[str, _Reach] = {}
        self._by_marks: dict[tuple[bool, tuple[str, ...]], bool | None] = {}
        self._reads_arguments = any(term.kwargs for term in terms(self.marks))

    def reaches(self, path: str) -> bool:
        """Whether the step collects this file, or some part of it."""
        return not self._reach(path).refusal

    def reads_ids(self, path: str) -> bool:
        """Whether two cases of this file with the same marks and need can get different verdicts."""
        reach, by_text = self._reach(path), self.filters.deselect or self.keywords is not EVERYTHING
        return bool(by_text or reach.only or reach.ignored or self.step.needs)

    def selects(self, test: Test, case: Case) -> bool | None:
        """Whether the step's pytest call selects the case, or None if that cannot be known."""
        behaviour = case.behaviours.get(self.step.world)
        return False if behaviour is None else self._decide(test, case, behaviour)[0]

    def verdict(self, test: Test, case: Case) -> Verdict:
        behaviour = case.behaviours.get(self.step.world)
        if behaviour is None:
            return Verdict(Status.ABSENT, self._reach(test.path).refusal or "not collected")
        selected, reason = self._decide(test, case, behaviour)
        if selected is False:
            return Verdict(Status.DESELECTED, reason, behaviour)
        if selected is None and behaviour.outcome in (Outcome.RUNS, Outcome.FAILS):
            return Verdict(Status.UNDECIDED, f"may be {reason}", behaviour)
        return Verdict(_STATUS[behaviour.outcome], behaviour.reason, behaviour)

    def _decide(self, test: Test, case: Case, behaviour: Behaviour) -> tuple[bool | None, str]:
        """The answer, and the filter that refuses the case or leaves it in doubt."""
        reach, filters = self._reach(test.path), self.filters
        if reach.refusal:
            return False, reach.refusal
        answers: list[tuple[bool | None, str]] = []
        if reach.only:
            answers.append((any_of(_names(node, test, case) for node in reach.only), OUTSIDE))
        for node in reach.ignored:
            answers.append((negate(_names(node, test, case)), f"ignored with {node}"))
        for prefix in filters.deselect:
            answers.append((negate(_begins(prefix, test, case)), f"deselected by --deselect {prefix}"))
        if self.marks is not EVERYTHING:
            answers.append((self._match_marks(behaviour), f"deselected by -m {filters.select!r}"))
        if self.keywords is not EVERYTHING:
            answers.append((self._match_keywords(test, case, behaviour), f"deselected by -k {filters.keyword!r}"))
        if self._by_need and not wants(self.step, test, case):
            answers.append((False, f"left out by `needs`, since its need is {case.need.value}"))
        if self.step.guess:
            answers.append((None, "left out by the call that the step only guesses at"))
        doubt: tuple[bool | None, str] = True, ""
        for answer in answers:
            if answer[0] is False:
                return answer
            if answer[0] is None:
                doubt = answer
        return doubt

    def _match_marks(self, behaviour: Behaviour) -> bool | None:
        key = behaviour.open_marks, tuple([mark.name for mark in behaviour.marks])
        if self._reads_arguments or key not in self._by_marks:
            self._by_marks[key] = evaluate(self.marks, partial(has_mark, behaviour))
        return self._by_marks[key]

    def _match_keywords(self, test: Test, case: Case, behaviour: Behaviour) -> bool | None:
        parameters = (case.id or test.id)[len(test.id) :]
        nodes = test.id.replace("/", "\n").replace("::", "\n") + parameters
        text = "\n".join([nodes, *(mark.name for mark in behaviour.marks)]).lower()
        otherwise = None if _is_open(test, case) or behaviour.open_marks else False
        return evaluate(self.keywords, lambda term: term.name.lower() in text or otherwise)

    def _reach(self, path: str) -> _Reach:
        if path not in self._reaches:
            self._reaches[path] = self._find_reach(path)
        return self._reaches[path]

    def _find_reach(self, path: str) -> _Reach:
        filters = self.filters
        refusals = [self._refusal(start, path) for start in filters.paths if contains(start, path)]
        ignored = tuple(node for node in filters.ignore_ids if contains(path, node))
        if "" in refusals:
            return _Reach(ignored=ignored)
        only = tuple(node for node in filters.paths if contains(path, node))
        return _Reach("" if only else next(iter(refusals), OUTSIDE), only, ignored)

    def _refusal(self, start: str, path: str) -> str:
        """Why pytest, walking down from `start`, does not come to the file."""
        parts, config = path.split("/"), self._settings.pytest
        for depth in range(1 if start == "." else start.count("/") + 2, len(parts) + 1):
            entry = "/".join(parts[:depth])
            if entry in self.filters.ignore:
                return f"ignored with {entry}"
            for pattern in self.filters.ignore_glob:
                if fnmatchcase(entry, pattern):
                    return f"ignored with {pattern}"
            if self._discovers and (
                not _fits(entry, config.python_files) if entry == path else _fits(entry, config.norecursedirs)
            ):
                return OUTSIDE
        return ""


def wants(step: Step, test: Test, case: Case) -> bool:
    """Whether the step's `needs` let the case through."""
    if not step.needs or _is_open(test, case) or case.need in (*step.needs, Need.UNKNOWN):
        return True
    # An id that is only a position may stand for another value in another process, so such a test is judged whole.
    ids = (case.id or "")[len(test.id) :]
    positional = not test.stable or any(f"{name}{position}" in ids for name, position in case.parameters)
    return positional and (not test.complete or any(each.need in (*step.needs, Need.UNKNOWN) for each in test.cases))


def _fits(path: str, patterns: Iterable[str]) -> bool:
    """A pattern with no slash is for the last name, and any other for the end of the path."""
    name = path.rpartition("/")[2]
    return any(fnmatchcase(f"/{path}", f"*/{p}") if "/" in p else fnmatchcase(name, p) for p in patterns)


def _names(node: str, test: Test, case: Case) -> bool | None:
    """Whether a node id names the case, its test or one of its classes."""
    if contains(node, test.id) or node == case.id:
        return True
    return None if _is_open(test, case) and contains(test.id, node) else False


def _begins(prefix: str, test: Test, case: Case) -> bool | None:
    if (case.id or test.id).startswith(prefix):
        return True
    return None if _is_open(test, case) and contains(test.id, prefix) else False


def _is_open(test: Test, case: Case) -> bool:
    """Whether the case's id is unknown, or stands for a whole file."""
    return case.id is None or test.id == test.path


def has_mark(behaviour: Behaviour, term: Term) -> bool | None:
    answers = []
    for mark in behaviour.marks:
        if mark.name == term.name:
            given = dict(mark.kwargs)
            answers.append(all_of(None if given.get(k) is ... else given.get(k, _MISSING) == v for k, v in term.kwargs))
    return any_of([*answers, None if behaviour.open_marks else False])
