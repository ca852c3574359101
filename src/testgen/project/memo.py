"""Results that stay valid while what they read is the same.

A computation runs with its inputs watched: each look at a file, and each question about the world, lands in a `Reads`.
Its result is stored with those, and is used again wherever the answers agree. So twenty lanes share all that does not
read what they differ in. `Memo` does this within a process, and `remembered` between runs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from testgen import stats
from testgen.config.settings import Settings
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files, Reads
from testgen.project.garbage import uncollected

T = TypeVar("T")


class Memo(Generic[T]):
    """`agrees` says whether the world now gives the answers in some reads. Files are the same throughout a run."""

    def __init__(self, files: Files, agrees: Callable[[Reads], bool] = lambda reads: True) -> None:
        self._files, self._agrees = files, agrees
        self._entries: dict[Hashable, list[tuple[Reads, T]]] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Whoever asks depends on all that the computation read, whether or not it ran for them."""
        for reads, result in self._entries.get(key, ()):
            if not reads.facts or self._agrees(reads):
                self._files.reads.include(reads)
                return result
        asker = self._files.reads
        with self._files.recording() as reads:
            try:
                result = compute()
            finally:
                asker.include(reads)
        self.store(key, reads, result)
        return result

    def reuse(self, key: Hashable, is_usable: Callable[[T], bool]) -> T | None:
        """For a caller that computes and stores the result itself, if there is none."""
        for reads, result in self._entries.get(key, ()):
            if (not reads.facts or self._agrees(reads)) and is_usable(result):
                self._files.reads.include(reads)
                return result
        return None

    def find(self, key: Hashable, is_usable: Callable[[T], bool]) -> T | None:
        """For a caller that records the reads itself."""
        for reads, result in self._entries.get(key, ()):
            if (not reads.facts or self._agrees(reads)) and is_usable(result):
                return result
        return None

    def store(self, key: Hashable, reads: Reads, result: T) -> None:
        self._entries.setdefault(key, []).append((reads, result))

    def forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def clear(self) -> None:
        self._entries.clear()


def remembered(settings: Settings, request: str, compute: Callable[[Files], T]) -> T:
    """`compute` must read only through the `Files` that it is given, and return what the cache can store."""
    cache, files = Cache(settings.cache), Files(settings.rootdir, settings.drafts)
    places = os.path.relpath(settings.cwd, settings.rootdir), settings.relative(settings.top)
    key = f"run {code_version()} {request} {places} {settings.pytest} {settings.options} {settings.base}"
    entry = cache.get(key)
    if entry is not None and files.unchanged(entry[0]):
        stats.count_cached_result()
        stats.add_limits(entry[2])
        result: T = entry[1]
        return result
    with files.recording() as reads, uncollected():
        steps = [step for lane in settings.lanes for step in lane.steps]
        for pattern in (*settings.pytest.testpaths, *(path for step in steps for path in (*step.paths, *step.ignore))):
            files.look("glob", pattern.partition("::")[0].replace("\\", "/"))  # configuration expands these by itself
        result = compute(files)
    cache.put(key, (reads.footprint(), result, tuple(reads.limits)))
    return result
