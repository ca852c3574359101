"""Imports the product modules that fill a registry. Python has run them all by the time that a test starts."""

from __future__ import annotations

from testgen.devices.summaries import REGISTRARS, Summaries
from testgen.index.outlines import outline_of
from testgen.index.packages import Words, root_of
from testgen.interpret.core import Machine
from testgen.interpret.modules import load
from testgen.project.memo import Memo


class Registries:
    def __init__(self, m: Machine, summaries: Summaries) -> None:
        self.m, self.summaries = m, summaries
        self._words: Memo[Words] = Memo(m.project.files)
        self._registrars: Memo[list[str]] = Memo(m.project.files)

    def import_risky(self, location: str) -> None:
        """Those that register something risky, in reach of the package at this location."""
        m, leads = self.m, self.summaries.named(location, REGISTRARS)
        key = REGISTRARS, id(leads)
        if leads and key not in m.loader.applied.data:
            m.heap.edit(m.loader.applied)[key] = True
            for lead in leads:
                load(m, lead.path)

    def import_keyed(self, location: str, key: str) -> None:
        """Those that register something under this key."""
        root = root_of(self.m.project, location)
        for path in self._registrars.get((root, key), lambda: self._registering(root, key)):
            load(self.m, path)

    def _registering(self, root: str, key: str) -> list[str]:
        project = self.m.project
        words = self._words.get(root, lambda: Words(project, root))
        first_word = key.replace("-", " ").replace(".", " ").split()[:1]
        return [
            path
            for path in words.files_with_any(first_word)
            if any(key in each.values.strings for each in outline_of(project, path).registrations)
        ]
