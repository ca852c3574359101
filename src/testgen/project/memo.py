"""Caches a whole command's result with everything that it read, so that an unchanged project is not analysed."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar

from testgen.config.settings import Settings
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files
from testgen.project.garbage import uncollected

T = TypeVar("T")


def remembered(settings: Settings, request: str, compute: Callable[[Files], T]) -> T:
    """`compute` must read only through the `Files` that it is given, and return what the cache can store."""
    cache, files = Cache(settings.cache), Files(settings.rootdir, settings.drafts)
    places = os.path.relpath(settings.cwd, settings.rootdir), settings.relative(settings.top)
    key = f"run {code_version()} {request} {places} {settings.pytest} {settings.options} {settings.base}"
    entry = cache.get(key)
    if entry is not None and files.unchanged(entry[0]):
        result: T = entry[1]
        return result
    with files.recording() as reads, uncollected():
        steps = [step for lane in settings.lanes for step in lane.steps]
        for pattern in (*settings.pytest.testpaths, *(path for step in steps for path in (*step.paths, *step.ignore))):
            files.look("glob", pattern.partition("::")[0].replace("\\", "/"))  # configuration expands these by itself
        result = compute(files)
    cache.put(key, (reads.footprint(), result))
    return result
