"""Ends the evaluation of a test or a helper as soon as the rest of it is quiet. Most are so from their first line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

from testgen.collect.events import CaseState, SeenEnough
from testgen.devices.cargo import Inspector
from testgen.devices.events import Adapts, Depends, DeviceState, Omitted
from testgen.devices.gists import Gist
from testgen.devices.omissions import can_stand_in, checks_matter, is_gpu_around, may_depend_on_devices, stand_in
from testgen.devices.quiet import Search
from testgen.devices.searches import Searches
from testgen.devices.summaries import UNFOLLOWED_FACTORIES
from testgen.interpret.branching import MayRaise
from testgen.interpret.classes import Instance
from testgen.interpret.core import Frame
from testgen.interpret.functions import Function
from testgen.syntax import ir

_RESULT = ir.Name("<omitted>")
_WORTH_OMITTING = 8
"""In names. Shorter code costs less to evaluate than the chance of having to start again."""


def statements(
    searches: Searches, frame: Frame, function: Function, note_adapts: Callable[[str], None]
) -> Iterator[ir.Statement]:
    """Those of the function, up to its quiet tail."""
    m, state = searches.m, searches.m.trace.state(DeviceState)
    last_loud, searched_at = -1, None
    for position, statement in enumerate(function.code.body):
        # A GPU's name is quiet once that GPU is used, and a helper's early return once anything is called.
        progress = len(state.used), bool(m.trace.calls)
        if position > last_loud or progress != searched_at:
            tail, searched_at = _Tail(searches, frame, function), progress
            last_loud = tail.last_loud(position)
            if last_loud < position:
                tail.leave_out(note_adapts)
                if tail.needs_stand_in:
                    m.assign(_RESULT, stand_in(m, tail.search, tail.omitted), frame)
                    yield ir.Jump(statement.line, "return", _RESULT if tail.returns else None)
                return
        yield statement
        if function is m.trace.state(CaseState).test:
            state.raises_so_far.append(len(m.trace.notes_of(MayRaise)))
            if len(state.raises_so_far) == state.statements_wanted:
                raise SeenEnough


def may_be_cut(inspector: Inspector, function: Function) -> bool:
    m = inspector.m
    case, state = m.trace.state(CaseState), m.trace.state(DeviceState)
    if function is case.test:
        return state.may_be_cut
    is_around_test = case.test is not None and case.test not in m.trace.entered
    is_plain = function.module.support and not (function.code.generator or m.catchers or m.forcing or is_around_test)
    return state.may_omit and is_plain and _omitted(function) not in state.kept_whole and not checks_matter(inspector)


class _Tail:
    """One look at the rest of a function."""

    def __init__(self, searches: Searches, frame: Frame, function: Function) -> None:
        self.searches, self.m, self.frame, self.function = searches, searches.m, frame, function
        self.state = self.m.trace.state(DeviceState)
        self.is_test = function is self.m.trace.state(CaseState).test
        self.omitted = _omitted(function)
        self.search = searches.new()
        self.returns = self.needs_stand_in = False
        self._line = function.line
        """The first that names product code which may use a GPU where there is one."""

    def last_loud(self, first: int) -> int:
        """The position of the last statement that must be evaluated, or one before `first`."""
        code = self.function.code
        gists, last = self.searches.gists(self.frame.module), len(code.body) - 1
        if is_gpu_around(self.m):
            return last
        if first == 0:
            if self._is_all_quiet(gists.of_function(code)):
                return self._end_if_short(-1, last)
            self.search, self.returns = self.searches.new(), False
        reach = self.search.reach
        for position in range(last, first - 1, -1):
            gist, reach.adapting, adapting = gists.from_the_end(code, last - position), "", reach.adapting
            if not (self.search.is_quiet_code(gist, self.frame) and self._is_harmless(gist)):
                return self._end_if_short(position, last) if not self.is_test else position
            self._line = code.body[position].line if reach.adapting else self._line
            reach.adapting = reach.adapting or adapting
        return self._end_if_short(first - 1, last)

    def _is_all_quiet(self, gist: Gist) -> bool:
        """One look at the whole function costs less than one at each statement, but gives no line as evidence."""
        if self.is_test and gist.has_sign:
            return False
        is_quiet = self.search.is_quiet_call(self.frame, self.function, is_shared=not self.is_test)
        wants_line = self.search.reach.adapting and not self.m.trace.notes_of(Adapts)
        return is_quiet and not wants_line and self._is_harmless(gist)

    def _end_if_short(self, position: int, last: int) -> int:
        is_short = self.needs_stand_in and self.search.reach.size < _WORTH_OMITTING
        return last if is_short and not self.is_test else position

    def _is_harmless(self, gist: Gist) -> bool:
        """Whether leaving out all that has been searched, of which this was the last, loses nothing."""
        m, reach = self.m, self.search.reach
        self.returns |= gist.returns
        if (self.is_test and gist.exits_early) or self._may_call_risky_method():
            return False
        # With no call before it, an early return makes the test count as doing nothing.
        may_end_idly = reach.returns_early and not m.trace.state(CaseState).setting_up
        if may_end_idly and (not m.trace.calls or may_depend_on_devices(m.trace, self.searches.inspector)):
            return False
        if reach.checks and self._checks_matter:
            return False
        if self.is_test and not ((reach.stores or self.returns) and self._is_followed_up):
            return True
        self.needs_stand_in = bool(self.returns or reach.stores or self.search.objects)
        is_allowed = self.state.may_omit and self.omitted not in self.state.kept_whole and not self._checks_matter
        return is_allowed and can_stand_in(m, self.search, self.frame)

    @cached_property
    def _checks_matter(self) -> bool:
        return checks_matter(self.searches.inspector)

    @cached_property
    def _is_followed_up(self) -> bool:
        """Whether code that is not quiet runs after the test, and may go by what the test has changed."""
        m, search = self.m, self.searches.new()
        case, receiver = m.trace.state(CaseState), self.frame.scope.data.get("self")
        if case.cleanups or len(m.frames) > 2:  # the frames of decorators and hooks around it
            return True
        is_quiet = search.are_quiet(case.paused) and all(
            search.is_quiet_member(name, receiver) for name in case.tear_downs
        )
        return not is_quiet or (search.reach.checks and self._checks_matter)

    def _may_call_risky_method(self) -> bool:
        """On an object that was lost track of, or that came from a factory which is not followed."""
        reach, inspector, objects = self.search.reach, self.searches.inspector, self.state.objects
        homes = self._homes_of_factories(self.search, *self.state.left_factories.values())
        if not homes and not objects:
            return False
        if reach.takes_any_method:
            return True
        methods, reach.methods = reach.methods, set()
        for instance in objects:
            members = [instance.cls.own(self.m, name) for name in methods] if isinstance(instance, Instance) else ()
            if inspector.cargo(members).code:
                return True
        leads = (lead for home in homes for name in methods for lead in inspector.summaries.named(home, name))
        return any(lead.summary.risky and "." in lead.name for lead in leads)

    def _homes_of_factories(self, search: Search, *more: str) -> list[str]:
        summaries = self.searches.inspector.summaries
        return [home for home in search.reach.homes.union(more) if summaries.named(home, UNFOLLOWED_FACTORIES)]

    def leave_out(self, note_adapts: Callable[[str], None]) -> None:
        m, reach = self.m, self.search.reach
        self.state.is_cut = True
        m.trace.checks += reach.checks
        m.trace.calls += 1
        if reach.numbers:
            m.note(Depends(reach.numbers, numbers_only=True))
        if reach.adapting:
            self.frame.line = self._line
            note_adapts(reach.adapting)
        if self.needs_stand_in and (homes := self._homes_of_factories(self.search)):
            self.state.left_factories[self.omitted] = min(homes)


def _omitted(function: Function) -> Omitted:
    return Omitted(function.module.path, function.name)
