"""The few other files that a fix must look at, found without analysing the suite."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from testgen.collect.discovery import discover, matches
from testgen.config.filters import contains
from testgen.config.settings import Settings
from testgen.index.store import index_all
from testgen.index.tables import all_uses
from testgen.lint.outline import Outline, decode_source
from testgen.lint.survey.mentions import imports_any
from testgen.project.files import Files
from testgen.project.imports import parent

_MOST_EXAMPLES = 6
"""Files that are analysed to learn the spelling of a guard. With more, rarer guards are learned, more slowly."""
_NEVER_GUARDS = ("parametrize", "parameters", "fixture", "patch", "staticmethod", "classmethod", "property")


class Neighbours:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = Files(settings.rootdir)

    @cached_property
    def _sources(self) -> Mapping[str, bytes]:
        found = discover(self.settings, self.files, ["."], patterns=["*.py"])
        return {candidate.path: self.files.read(candidate.path) or b"" for candidate in found}

    @cached_property
    def _test_files(self) -> list[str]:
        return [path for path in self._sources if matches(self.settings.pytest.python_files, path)]

    def importers(self, paths: Iterable[str]) -> set[str]:
        """The files that may import one of these, directly or not."""
        found: set[str] = set()
        latest = set(paths)
        while latest:
            packages = [parent(path) for path in latest if posixpath.basename(path) == "__init__.py"]
            names = {*map(posixpath.basename, packages), *(posixpath.basename(p).removesuffix(".py") for p in latest)}
            names.discard("__init__")
            # A file cannot import a module without spelling its name, so only those that do are indexed.
            spelled = [name.encode() for name in names]
            sources = {path: text for path, text in self._sources.items() if any(name in text for name in spelled)}
            latest = {path for path, index in index_all(self.settings, sources).items() if imports_any(index, names)}
            latest |= {path for path in self._sources if any(contains(package, path) for package in packages)}
            latest -= found
            found |= latest
        return found

    def sharers(self, paths: Iterable[str], plugins: Iterable[str]) -> set[str]:
        """The test files that an edit to these files may reach."""
        reached = {*paths, *self.importers(paths)}
        folders = [parent(path) for path in reached if posixpath.basename(path) == "conftest.py"]
        if any(plugin in reached and posixpath.basename(plugin) != "conftest.py" for plugin in plugins):
            folders.append(".")
        return {path for path in self._test_files if path in reached or any(contains(f, path) for f in folders)}

    @cached_property
    def _decorators(self) -> Mapping[str, Counter[str]]:
        """By test file: how often each decorator that may be a guard is written on a test or a class."""
        found = {}
        for path in self._test_files:
            texts = Outline(decode_source(self._sources[path])).outer_decorators()
            found[path] = Counter(text for text in texts if not any(w in text.partition("(")[0] for w in _NEVER_GUARDS))
        return found

    @cached_property
    def written(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for counts in self._decorators.values():
            total.update(counts)
        return total

    def examples(self, hints: Iterable[str]) -> list[str]:
        """Small test files that between them have the commonest decorators. Only analysis says which are guards.

        Decorators that hold one of the `hints` are looked for first.
        """
        hints = [hint.lower() for hint in hints]
        ranked = sorted(self.written, key=lambda t: (not any(h in t.lower() for h in hints), -self.written[t], t))
        chosen: list[str] = []
        for text in ranked:
            if len(chosen) < _MOST_EXAMPLES and not any(text in self._decorators[path] for path in chosen):
                homes = (path for path, counts in self._decorators.items() if text in counts)
                chosen.append(min(homes, key=lambda path: len(self._sources[path])))
        return chosen

    def mention(self, paths: Iterable[str], name: str) -> bool:
        """Whether the code of any of these files refers to a name."""
        indexes = index_all(self.settings, {path: self._sources[path] for path in paths}).values()
        references = (found for index in indexes for uses in all_uses(index) for found in uses.references)
        return any(name in found.names for found in references) or any(imports_any(index, {name}) for index in indexes)
