"""Keeps what `quiet` found of the functions and classes that modules made, since most tests name the same few."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from testgen.devices.cargo import Inspector
from testgen.devices.events import DeviceState
from testgen.devices.gists import Gist, Gists
from testgen.devices.quiet import Finished, Search
from testgen.devices.quiet_names import QuietNames
from testgen.interpret.core import Module, Value
from testgen.interpret.functions import Function
from testgen.project.memo import Memo
from testgen.syntax import ir

_MOST_RESULTS = 12
"""For one function. One whose surroundings differ in each case is searched anew."""


class _Kept(NamedTuple):
    found: Finished
    data: list[Any]
    """A copy of what each of its objects held."""
    patches: dict[str, Value]


class _Shelf:
    def __init__(self, inspector: Inspector) -> None:
        self.gists = Gists(inspector.signs)
        self.results: Memo[_Kept] = Memo(inspector.m.project.files, inspector.m.oracle.agrees)
        self.counts = Counter[Hashable]()


class Searches:
    def __init__(self, inspector: Inspector, is_harmless: Callable[[Function], bool]) -> None:
        self.m, self.inspector, self._is_harmless = inspector.m, inspector, is_harmless
        self._shared = _Shelf(inspector)
        self._names = QuietNames(self.m, inspector, {})
        self.turn_to("")

    def turn_to(self, test_file: str) -> None:
        """Drops what was kept of the test file before it."""
        self._test_file = test_file
        self._own, self._names = _Shelf(self.inspector), self._names.afresh()

    def new(self) -> Search:
        return Search(self, self._names)

    def gists(self, module: Module) -> Gists:
        return self._shelf(module).gists

    def gist_of(self, code: ir.Code, module: Module) -> Gist:
        return self._shelf(module).gists.of_function(code)

    def is_harmless(self, helper: Function) -> bool:
        """Showing that is worth it only for a helper that many files share."""
        return self._shelf(helper.module) is self._shared and self._is_harmless(helper)

    def finished(self, key: Hashable, module: Module, search: Callable[[], Finished]) -> Finished:
        m, shelf = self.m, self._shelf(module)
        key = key, *m.trace.state(DeviceState).used.items()
        patches = {name: value for name, value in m.patches.data.items() if name[0] != "<"}
        if kept := shelf.results.reuse(key, lambda kept: kept.patches == patches and self._holds(kept)):
            return kept.found
        asker = m.project.files.reads
        with m.project.files.recording() as reads:
            try:
                found = search()
            finally:
                asker.include(reads)
        if shelf.counts[key] < _MOST_RESULTS:
            shelf.counts[key] += 1
            shelf.results.store(key, reads, _Kept(found, [each.data.copy() for each in found.objects], patches))
        return found

    def _holds(self, kept: _Kept) -> bool:
        is_unchanged = [each.data for each in kept.found.objects] == kept.data
        return is_unchanged and all(self.is_harmless(each) is was for each, was in kept.found.excuses.items())

    def _shelf(self, module: Module) -> _Shelf:
        return self._own if module.path == self._test_file else self._shared
