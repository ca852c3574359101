"""The edits that are asked of a worker, and its answers."""

from __future__ import annotations

from typing import NamedTuple

from testgen.lint.remedy import Remedy, Spelling
from testgen.model import Symbol


class Site(NamedTuple):
    """A place for a mark: a definition or, with `index`, one value in the list of the decorator on that line."""

    path: str
    line: int
    index: int = -1  # type: ignore[assignment]


class Marking(NamedTuple):
    site: Site
    remedy: Remedy
    spellings: tuple[Spelling, ...]
    """Best first. The worker takes those whose names can be had in the file."""
    innermost: bool = False
    """The decorators above it make other objects of the function, so the mark must come below them."""
    plugins: tuple[str, ...] = ()
    """The conftest files and plugins that may register its marks."""
    holder: Symbol | None = None
    """The test's class, if it has no fixtures. If that is a TestCase, unittest's own skips would do."""
    uses: tuple[tuple[str, int], ...] = ()
    """The files and lines on the way from the test to its device."""
    weak_guard: int = 0
    """The line of a guard that asks for too few devices, to be raised in place of adding another."""


class Unrolling(NamedTuple):
    """A loop over targets, to be made into a parametrization."""

    site: Site
    fixtures: tuple[str, ...]
    calls: bool
    """Whether its values may come from a call."""


Edit = Marking | Unrolling


class Edited(NamedTuple):
    content: bytes
    done: dict[Site, str]
    """What was done at each site."""
    refused: dict[Site, str]
    """Why nothing was done at each of the others."""


class Refusal(Exception):
    """An edit cannot be made safely. The message says why."""
