"""What the selecting and the sharding plugin both do with pytest's nodes."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from testgen.runtime.ids import file_of


@cache
def path_from_root(root: Path, path: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def id_from_root(root: Path, item: pytest.Item) -> str:
    """An item's id as testgen spells it, even where pytest chose another rootdir or a plugin chose the id."""
    file = next((node for node in item.listchain() if isinstance(node, pytest.File)), item)
    return path_from_root(root, file.path) + item.nodeid[len(file_of(item.nodeid)) :]


def keep_items(config: pytest.Config, items: list[pytest.Item], keep: Callable[[pytest.Item], bool]) -> None:
    kept: list[pytest.Item] = []
    dropped: list[pytest.Item] = []
    for item in items:
        (kept if keep(item) else dropped).append(item)
    if dropped:
        config.hook.pytest_deselected(items=dropped)
        items[:] = kept


def show_as_partial(config: pytest.Config) -> None:
    """Some plugins take a run that was given no path for the whole suite, and delete the snapshots of the rest."""
    config.option.file_or_dir = config.option.file_or_dir or list(config.args)


def skip_reason(report: pytest.CollectReport | pytest.TestReport) -> str:
    return report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else report.longreprtext
