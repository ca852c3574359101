"""Analyses a suite: the one entry to everything that the evaluator knows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from testgen.config.settings import Settings
from testgen.model import Suite, World


def analyse(settings: Settings, paths: Sequence[str] = (), worlds: Iterable[World] = (), needs: bool = True) -> Suite:
    """The tests under `paths`, with each case's behaviour in `settings.base` and in each of `worlds`.

    `paths` are folders, files or node ids relative to the rootdir; `["."]` is the whole repository. With none,
    they are what a bare `pytest` in the working folder would collect. Paths that hold no tests are an error.
    Without `needs`, no fixture or test body is evaluated: needs are unknown, and only marks decide outcomes.
    """
    raise NotImplementedError
