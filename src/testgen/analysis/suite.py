"""Analyses a suite: the one entry to everything that the evaluator knows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from testgen import stats
from testgen.collect.discovery import Candidate, default_paths, discover
from testgen.config.settings import Settings
from testgen.devices.summaries import PackageSummaries, agrees, stored_summaries, variables_of
from testgen.errors import UserError
from testgen.model import Suite, TestFile, World
from testgen.project.cache import Cache, code_version, decode, encode
from testgen.project.files import Files, digest, merge
from testgen.project.sources import Project

_LONG_FILES_PER_JOB = 8
_Start = Callable[[Project], Callable[[Any], Any]]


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
    with stats.phase("finding files"):
        candidates = discover(settings, files, paths)
    found = _assess_all(settings, files, candidates, asked, needs)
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
    context_digest = digest(ascii(context).encode())
    keys = {each: f"file {context_digest} {each!r} {files.look('read', each.path)}" for each in candidates}
    start = partial(_start, worlds, needs)
    packages = _Packages(settings, files, start, variables_of(worlds))
    results: dict[Candidate, bytes] = {}  # records take far more memory, and can wait until the workers are gone
    with stats.phase("reading the cache"):
        for candidate in candidates:
            entry = cache.get(keys[candidate])
            if entry is not None:
                file, footprint, asked = entry
                if files.unchanged(footprint) and agrees(asked, packages.summaries_of):
                    results[candidate] = file
    missing = [candidate for candidate in candidates if candidate not in results]
    stats.count_files(cached=len(results), analysed=len(missing))
    if missing:
        from testgen.project.workers import stream_tasks

        # No long file starts last. The others stay beside their neighbours, whose imports a worker still holds.
        sizes = {each: (settings.rootdir / each.path).stat().st_size for each in missing}
        long = sorted(missing, key=sizes.__getitem__, reverse=True)[: settings.jobs * _LONG_FILES_PER_JOB]
        missing = list(dict.fromkeys([*long, *missing]))
        tasks = [(candidate, keys[candidate]) for candidate in missing]
        with stats.phase("analysing"):
            for index, result in stream_tasks(settings, start, tasks, "analysing", len(long)):
                file, footprint, asked = decode(result)
                merge(files.reads.files, footprint)
                results[missing[index]] = file
                if settings.cache and not agrees(asked, packages.summaries_of):
                    files.spoil()  # product code changed while this file was analysed
        cache.tidy(len(missing))
    found: list[TestFile] = [decode(results[candidate]) for candidate in candidates]
    files.reads.limits.update(*(file.limits for file in found), *(each.limits for each in packages.known.values()))
    stats.add_limits(files.reads.limits)
    return found


class _Packages:
    """The summaries of product code, for checking cached results. What they read is recorded in `files`."""

    def __init__(self, settings: Settings, files: Files, start: _Start, variables: object) -> None:
        self.settings, self.files, self.start, self.variables = settings, files, start, variables
        self.known: dict[str, PackageSummaries] = {}

    def summaries_of(self, root: str) -> PackageSummaries:
        if root not in self.known:
            found = stored_summaries(self.settings, self.files, root, self.variables)
            if found is None:
                from testgen.project.workers import run_tasks

                with stats.phase("summarising product code"):
                    [found] = run_tasks(self.settings, self.start, [root], "summarising")
                if stored_summaries(self.settings, self.files, root, self.variables) is None:
                    self.files.spoil()  # what they read is not known here
            self.known[root] = found
        return self.known[root]


def _start(worlds: tuple[World, ...], needs: bool, project: Project) -> Callable[[Any], Any]:
    """A task is a package to summarise, or a file to assess with its key in the cache, whose entry it gives."""
    from testgen.analysis.assessment import Assessor

    assess = Assessor(worlds, needs, project)

    def handle(task: str | tuple[Candidate, str]) -> object:
        if isinstance(task, str):
            return assess.summaries_of(task)
        candidate, key = task
        file, footprint, asked = assess(candidate)
        result = encode((encode(file), footprint, asked))
        project.cache.put_encoded(key, result)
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
