"""Indexes of source files, cached by the bytes that were parsed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from testgen.config.settings import Settings
from testgen.index.indexer import index_module
from testgen.index.tables import ModuleIndex
from testgen.project.cache import Cache, code_version
from testgen.project.files import digest
from testgen.project.sources import Project
from testgen.project.workers import run_tasks


def index_of(project: Project, source: bytes) -> ModuleIndex:
    """This may parse, so call it only in a task of `workers.run_tasks`."""
    index: ModuleIndex | None = project.cache.get(_key(source))
    if index is None:
        index = index_module(project.syntax_of(source))
        project.cache.put(_key(source), index)
    return index


def index_all(settings: Settings, sources: Mapping[str, bytes]) -> dict[str, ModuleIndex]:
    """By path. Workers index the files that are not cached, largest first."""
    cache = Cache(settings.cache)
    indexes: dict[str, ModuleIndex] = {path: cache.get(_key(source)) for path, source in sources.items()}
    missing = sorted((path for path in sources if indexes[path] is None), key=lambda path: -len(sources[path]))
    made = run_tasks(settings, _start, [sources[path] for path in missing], "reading")
    return indexes | dict(zip(missing, made, strict=True))


def _key(source: bytes) -> str:
    return f"index {code_version()} {digest(source)}"


def _start(project: Project) -> Callable[[bytes], ModuleIndex]:
    return partial(index_of, project)
