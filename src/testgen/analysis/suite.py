"""Analyses a suite: the one entry to everything that the evaluator knows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from testgen.collect.discovery import Candidate, default_paths, discover
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.model import Suite, TestFile, World
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files, Footprint, merge
from testgen.project.sources import Project

_LONG_FILES_PER_JOB = 8


def analyse(
    settings: Settings,
    paths: Sequence[str] = (),
    worlds: Iterable[World] = (),
    needs: bool = True,
    files: Files | None = None,
) -> Suite:
    """The tests under `paths`, with each case's behaviour in `settings.base` and in each of `worlds`.

    `paths` are folders, files or node ids relative to the rootdir; `["."]` is the whole repository. With none,
    they are what a bare `pytest` in the working folder would collect. Paths that hold no tests are an error.
    Without `needs`, no fixture or test body is evaluated: needs are unknown, and only marks decide outcomes.
    Everything that the result depends on is recorded in `files`.
    """
    files = files or Files(settings.rootdir, settings.drafts)
    paths = list(paths) or default_paths(settings)
    asked = tuple(dict.fromkeys((settings.base, *worlds)))
    found = _assess_all(settings, files, discover(settings, files, paths), asked, needs)
    chosen = [_narrowed(file, paths) for file in found if file.tests or file.observations or file.skipped]
    if not chosen:
        raise UserError(f"no tests under {', '.join(paths)}; check pytest's python_files and testpaths")
    return Suite(tuple(chosen), settings.base)


def _assess_all(
    settings: Settings, files: Files, candidates: list[Candidate], worlds: tuple[World, ...], needs: bool
) -> list[TestFile]:
    cache = Cache(settings.cache)
    options, top = settings.options, settings.relative(settings.top)
    context = code_version(), settings.pytest, options.source_roots, options.profile, top, worlds, needs
    keys = {each: f"file {context} {each!r} {files.look('read', each.path)}" for each in candidates}
    results: dict[Candidate, TestFile] = {}
    for candidate in candidates:
        entry = cache.get(keys[candidate])
        if entry is not None and files.unchanged(entry[0]):
            results[candidate] = entry[1]
    if missing := [candidate for candidate in candidates if candidate not in results]:
        from testgen.project.workers import run_tasks

        # No long file starts last. The others stay beside their neighbours, whose imports a worker still holds.
        sizes = {each: (settings.rootdir / each.path).stat().st_size for each in missing}
        long = sorted(missing, key=sizes.__getitem__, reverse=True)[: settings.jobs * _LONG_FILES_PER_JOB]
        missing = list(dict.fromkeys([*long, *missing]))
        start = partial(_start, worlds, needs)
        tasks = [(candidate, keys[candidate]) for candidate in missing]
        for candidate, (footprint, file) in zip(missing, run_tasks(settings, start, tasks, "analysing"), strict=True):
            merge(files.reads.files, footprint)
            results[candidate] = file
        cache.tidy(len(missing))
    return [results[candidate] for candidate in candidates]


def _start(
    worlds: tuple[World, ...], needs: bool, project: Project
) -> Callable[[tuple[Candidate, str]], tuple[Footprint, TestFile]]:
    from testgen.devices.assessment import Assessor

    assess = Assessor(worlds, needs, project)

    def handle(task: tuple[Candidate, str]) -> tuple[Footprint, TestFile]:
        result = assess(task[0])
        project.cache.put(task[1], result)
        return result

    return handle


def _narrowed(file: TestFile, paths: Sequence[str]) -> TestFile:
    """Keep the tests that node ids name, if only node ids lead to this file."""
    ids = [path for path in paths if path.startswith(f"{file.path}::")]
    if not ids or any(path in (".", file.path) or file.path.startswith(f"{path}/") for path in paths):
        return file
    tests = []
    for test in file.tests:
        whole = test.id == file.path or any(test.id == each or test.id.startswith(f"{each}::") for each in ids)
        partly = any(each.startswith(f"{test.id}[") for each in ids)
        cases = tuple(case for case in test.cases if whole or case.id in ids or (partly and case.id is None))
        tests += [test._replace(cases=cases)] * bool(cases)
    if not tests:
        raise UserError(f"{ids[0]}: no such test; `testgen collect {file.path}` lists them")
    kept = {None, *(test.id for test in tests)}
    return file._replace(tests=tuple(tests), observations=tuple(o for o in file.observations if o.test in kept))
