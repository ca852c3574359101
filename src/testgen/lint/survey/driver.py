"""Surveys files in workers, and caches each result with the files that it read."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from testgen.collect.discovery import matches
from testgen.config.settings import Settings
from testgen.lint.scopes import END, Scopes, before, names_bound
from testgen.lint.survey.definitions import Definitions
from testgen.lint.survey.effects import ImportEffects, forks
from testgen.lint.survey.marks import ignored_marks, string_conditions
from testgen.lint.survey.records import Kind, Remark, Surveyed
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files, Footprint
from testgen.project.sources import Project

_CHOOSE_FILES = ("collect_ignore", "collect_ignore_glob", "pytest_ignore_collect", "pytest_collect_file")


def survey(settings: Settings, files: Files, paths: Iterable[str], deep: bool = False) -> dict[str, Surveyed]:
    """By path. `deep` is as for `ImportEffects`."""
    cache = Cache(settings.cache)
    context = code_version(), settings.pytest, settings.options.source_roots, settings.relative(settings.top), deep
    keys = {path: f"survey {context} {path} {files.look('read', path)}" for path in paths}
    entries = {path: cache.get(key) for path, key in keys.items()}
    if missing := [path for path, entry in entries.items() if entry is None or not files.unchanged(entry[0])]:
        from testgen.project.workers import run_tasks

        for path, entry in zip(missing, run_tasks(settings, partial(_start, deep), missing, "surveying"), strict=True):
            files.reads.files.update(entry[0])
            if entry[0].get(("read", path)) == files.look("read", path):  # or it was saved in the meantime
                cache.put(keys[path], entry)
            entries[path] = entry
    return {path: entry[1] for path, entry in entries.items()}


def _start(deep: bool, project: Project) -> Callable[[str], tuple[Footprint, Surveyed]]:
    def handle(path: str) -> tuple[Footprint, Surveyed]:
        with project.files.recording() as reads:
            scopes = Scopes(project)
            effects = ImportEffects(scopes, path, deep)
            surveyed = Surveyed((*effects.remarks, *_remarks(scopes, path)), tuple(effects.imports))
        project.forget(path)
        return reads.footprint(), surveyed

    return handle


def _remarks(scopes: Scopes, path: str) -> Iterator[Remark]:
    definitions = Definitions(scopes, path)
    is_collected = matches(scopes.project.settings.pytest.python_files, path)
    for remark in definitions.remarks():
        if remark.kind is not Kind.TEST or (not is_collected and not definitions.is_used(remark.name)):
            yield remark
    yield from ignored_marks(scopes, path)
    yield from string_conditions(scopes, path)
    if b"fork" in (scopes.project.files.read(path) or b""):  # which spares most files a walk
        yield from forks(scopes, path)
    if posixpath.basename(path) == "conftest.py":
        for statement, _ in before(scopes.body(path), END):
            names = [name for name in names_bound(statement) if name in _CHOOSE_FILES]
            yield from (Remark(Kind.IGNORES_FILES, path, statement.line, name) for name in names)
