"""Symbolic links: a change to a file is a change to each other name that it has."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from testgen.analysis.changes import Change
from testgen.analysis.graph.data import walk
from testgen.config.settings import Settings
from testgen.project.imports import join, parent

_LONGEST_CHAIN = 8


def through_links(settings: Settings, changes: Sequence[Change]) -> list[Change]:
    """The changes, and the same under every path that leads to a changed one."""
    links = dict(_links(settings)) if changes else {}
    found = {change.path: change for change in changes}
    newest = list(changes)
    for _ in range(_LONGEST_CHAIN):
        aliases = [
            change._replace(path=link + change.path.removeprefix(target))
            for change in newest
            for link, target in links.items()
            # A link to a folder above itself gives endless names, and nothing that is found by them alone.
            if change.path == target or (change.path.startswith(f"{target}/") and not link.startswith(f"{target}/"))
        ]
        newest = [alias for alias in aliases if found.setdefault(alias.path, alias) is alias]
    return list(found.values())


def _links(settings: Settings) -> Iterator[tuple[str, str]]:
    for path, entry in walk(settings):
        if entry.is_symlink():
            target = os.readlink(entry.path)
            yield path, settings.relative(target) if os.path.isabs(target) else join(parent(path), target)
