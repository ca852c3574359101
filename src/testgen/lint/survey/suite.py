"""Puts the surveys of single files together with what the analysis knows of the suite."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from testgen.collect.discovery import default_paths, discover, matches
from testgen.config.filters import contains
from testgen.config.settings import Settings
from testgen.lint.survey.driver import survey
from testgen.lint.survey.mentions import Mentions
from testgen.lint.survey.records import Kind, Remark, Surveyed
from testgen.model import Evidence, Need, Suite, Test
from testgen.project.files import Files
from testgen.project.imports import join, parent

_TEST_FOLDERS = ("test", "tests", "testing", "unittests")


class Leak(NamedTuple):
    """Something that an import does, with a test or a file that suffers from it."""

    remark: Remark
    victim: Evidence


class Survey:
    """Each question surveys only the files that it needs."""

    def __init__(self, settings: Settings, files: Files, suite: Suite, scope: Iterable[str]) -> None:
        self.settings, self.files, self.suite = settings, files, suite
        self.scope = [path.partition("::")[0] for path in scope or default_paths(settings)]
        self._tested = {file.path: file for file in suite.files}
        self._mentions = Mentions(settings, files, [*self._tested, *self._plugins])

    def of(self, kind: Kind) -> list[Remark]:
        """In the test files, their plugins and the helpers beside them."""
        return [remark for surveyed in self._own.values() for remark in surveyed.of(kind)]

    def ignored_marks(self) -> Iterator[Remark]:
        for remark in self.of(Kind.IGNORED_MARKS):
            if not self._mentions.takes(remark.path, remark.name):
                yield remark

    def uncollected(self) -> Iterator[Remark]:
        for path, surveyed in self._own.items():
            file = self._tested.get(path)
            if path in self._strays and (tests := surveyed.of(Kind.TEST)):
                if not self._may_be_ignored(path) and not self._mentions.has_file(path):
                    yield self._misnamed(tests)
            elif (file and file.complete and not file.skipped) or (
                path in self._empty and not self._may_be_ignored(path)
            ):
                yield from surveyed.of(Kind.NEVER_CALLED)
                collected = {symbol.name for test in file.tests for symbol in test.classes} if file else set()
                for remark in surveyed.of(Kind.SKIPPED_CLASS):
                    if remark.name not in collected and not self._mentions.takes(path, remark.name):
                        yield remark

    def device_settings(self) -> Iterator[Leak]:
        """Those that a test file does not ask for, and gets all the same when it is run with the others."""
        remarks = self.of(Kind.SETS_DEVICES)
        loaded = {path: self._loaded_by(path) for path, file in self._tested.items() if remarks and file.tests}
        for remark in remarks:
            asking = {each.path for each in remarks if each.name == remark.name}
            others = [path for path, modules in loaded.items() if not modules & asking]
            if others and any(remark.path in modules for modules in loaded.values()):
                yield Leak(remark, Evidence(others[0], 1, "this file does not ask for that"))

    def cuda_before_forks(self, all_fork: bool) -> Iterator[Leak]:
        """`all_fork` is whether pytest is told to fork for every test."""
        forking = {(remark.path, remark.line) for remark in self.of(Kind.FORKS)}
        victim = next((test for test in self.suite.tests if _forks_for_a_gpu(test, forking, all_fork)), None)
        if victim is not None:
            loaded = self._closure([*self._tested, *self._plugins], lambda path: True, deep=True)
            step = Evidence(victim.path, victim.line, f"{victim.id.partition('::')[2]} uses a GPU in a forked process")
            # Many files may call one helper, and one finding is enough for that.
            by_call: dict[object, Remark] = {}
            for remark in (remark for each in loaded.values() for remark in each.of(Kind.STARTS_CUDA)):
                by_call.setdefault(remark.evidence[-1] if remark.evidence else remark, remark)
            yield from (Leak(remark, step) for remark in by_call.values())

    @cached_property
    def _plugins(self) -> list[str]:
        return sorted({plugin for file in self.suite.files for plugin in file.plugins})

    @cached_property
    def _unlisted(self) -> list[str]:
        """The Python files in scope that may hold tests, and of which the analysis lists none."""
        found = discover(self.settings, self.files, self.scope, patterns=["*.py"])
        folders = {parent(path) for path, file in self._tested.items() if file.tests}
        return [
            path for path, _ in found if path not in self._tested and (parent(path) in folders or _is_under_tests(path))
        ]

    @cached_property
    def _empty(self) -> set[str]:
        return {path for path in self._unlisted if matches(self.settings.pytest.python_files, path)}

    @cached_property
    def _strays(self) -> set[str]:
        """A name that starts with an underscore is hidden on purpose."""
        named = (path for path in self._unlisted if path not in self._empty and posixpath.basename(path)[0] != "_")
        return {path for path in named if _may_define_tests(self.files.read(path) or b"")}

    @cached_property
    def _own(self) -> dict[str, Surveyed]:
        packages = {join(parent(path), "__init__.py") for path in self._tested}
        marking = [path for path in packages if b"pytestmark" in (self.files.read(path) or b"")]
        starts = [*self._tested, *self._plugins, *sorted({*self._empty, *self._strays, *marking})]
        folders = {parent(path) for path in self._tested}
        return self._closure(starts, lambda path: "test" in path or (parent(path) in folders and self._is_loose(path)))

    def _is_loose(self, path: str) -> bool:
        """A module beside the tests is a helper, unless they lie in the product's own package."""
        return not self.files.kind(join(parent(path), "__init__.py"))

    def _closure(self, starts: list[str], follow: Callable[[str], bool], deep: bool = False) -> dict[str, Surveyed]:
        found: dict[str, Surveyed] = {}
        while starts:
            latest = survey(self.settings, self.files, starts, deep)
            found |= latest
            imported = {path for surveyed in latest.values() for path in surveyed.imports}
            starts = sorted(filter(follow, imported - found.keys()))
        return found

    def _loaded_by(self, path: str) -> set[str]:
        loaded = [path, *self._tested[path].plugins]
        for module in loaded:
            loaded += [each for each in self._own.get(module, Surveyed()).imports if each not in loaded]
        return set(loaded)

    def _may_be_ignored(self, path: str) -> bool:
        """Whether a conftest above the file has its own say in which files are collected."""
        return any(contains(parent(remark.path), path) for remark in self.of(Kind.IGNORES_FILES))

    def _misnamed(self, tests: list[Remark]) -> Remark:
        first = tests[0]
        patterns = " or ".join(self.settings.pytest.python_files)
        names = first.name + (f" and {len(tests) - 1} more" if tests[1:] else "")
        evidence = (Evidence(first.path, first.line, f"it defines {names}"),)
        message = f"{first.path} has tests, but is not collected: its name does not match {patterns}"
        return first._replace(name="", message=message, help="rename it, or add to python_files", evidence=evidence)


def _is_under_tests(path: str) -> bool:
    """In a folder with no tests of its own, only a file whose name speaks of tests is taken for one."""
    *folders, name = path.split("/")
    return "test" in name.lower() and any(folder in _TEST_FOLDERS for folder in folders)


def _may_define_tests(source: bytes) -> bool:
    """This spares most helpers and product files a parse."""
    return b"def test" in source


def _forks_for_a_gpu(test: Test, forking: set[tuple[str, int]], all_fork: bool) -> bool:
    definition = test.definition
    by_itself = definition is not None and (definition.path, definition.line) in forking
    on_gpus = [case for case in test.cases if case.need is Need.REQUIRED or case.surely_adapts]
    tables = {id(case.behaviours): case.behaviours for case in on_gpus}.values()  # most cases of a grid share one
    marks = (mark.name for table in tables for seen in table.values() for mark in seen.marks)
    return bool(on_gpus) and (all_fork or by_itself or "forked" in marks)
