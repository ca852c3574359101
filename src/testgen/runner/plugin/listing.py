"""The child that lists the items which a step selects, and runs none."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from testgen.runner.journal import Configured, Item, Journal, ListJob
from testgen.runner.plugin.collecting import Collection, stop_xdist
from testgen.runtime.assignment import Assignment
from testgen.runtime.ids import clean_id, file_of, holds_id
from testgen.runtime.nodes import id_from_root
from testgen.runtime.plugin import job_of
from testgen.runtime.sharding import ShardPlugin, item_groups

_REFUSED = {
    "usepdb": "--pdb",
    "trace": "--trace",
    "looponfail": "--looponfail",
    # None of these runs a test's body.
    "collectonly": "--collect-only",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
    "showfixtures": "--fixtures",
    "show_fixtures_per_test": "--fixtures-per-test",
}
_SHUFFLERS = ("randomly_reorganize", "random_order_enabled")


class Listing:
    def __init__(self, job: ListJob, journal: Journal, collection: Collection) -> None:
        self._job = job
        self._root = Path(job.root)
        self._journal = journal
        self._collection = collection
        self._configured = Configured()
        self._selected: list[pytest.Item] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        options = config.option
        for name, flag in _REFUSED.items():
            if getattr(options, name, False):
                raise pytest.UsageError(f"`testgen run` cannot pass on {flag}; give it to pytest itself")
        if getattr(options, "testgen_record", None):
            raise pytest.UsageError("each child would replace that record; use `testgen run --write-record FILE`")
        junit = getattr(options, "xmlpath", None)
        self._configured = Configured(
            maxfail=options.maxfail or 0,
            reruns=_default_reruns(config),
            xdist=any(getattr(options, name, None) for name in ("numprocesses", "tx")),
            captures=getattr(options, "capture", "no") in ("fd", "sys"),
            junit=junit and os.path.abspath(os.path.expanduser(os.path.expandvars(junit))),
            junit_prefix=getattr(options, "junitprefix", None),
        )
        options.xmlpath = None
        stop_xdist(config)
        return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager
        for plugin in plugins.get_plugins():
            if self._job.every_shard and isinstance(plugin, ShardPlugin):
                plugins.unregister(plugin)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if collector.nodeid in self._job.avoid:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Other plugins must see that nothing is to run, or one of snapshots would delete them all as unused."""
        self._selected, session.items[:] = list(session.items), []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Used in place of `--collect-only`, so that a check for the lane's GPU fails here, and only once."""
        for item in self._selected:
            self._collection.place(item)  # a plugin may have added it
        self._check_node_ids()
        for listed in self._items(session):
            self._journal.write(listed)
        job = job_of(session.config)
        self._journal.write(self._configured._replace(properties=job.properties.to_junit() if job else None))
        return True

    def _items(self, session: pytest.Session) -> Iterator[Item]:
        config, items = session.config, self._selected
        job = job_of(config)
        assignment = job.assignment if job else Assignment(1, keep_together=tuple(map(tuple, self._job.together)))
        shuffled = any(config.getoption(name, False) for name in _SHUFFLERS)
        collected = {item: number for number, item in enumerate(self._collection.places)}
        places = {item: place for place, item in enumerate(items)}
        chosen: dict[int, Item] = {}
        for unit in item_groups(items, assignment, self._root):
            if not self._job.paths or any(self._holds(path, item) for path in self._job.paths for item in unit):
                members = sorted(unit, key=collected.__getitem__) if shuffled else unit
                group = members[0].nodeid if len(unit) > 1 else None
                for place, item in zip(map(places.__getitem__, unit), members, strict=True):
                    test, position = self._collection.place(item)
                    chosen[place] = Item(
                        item.nodeid, str(item.path), test, position, group, _reruns(item), _skips(item)
                    )
        return (chosen[place] for place in sorted(chosen))

    def _holds(self, path: str, item: pytest.Item) -> bool:
        node_id = id_from_root(self._root, item)
        return holds_id(path, node_id) or holds_id(clean_id(path), node_id)

    def _check_node_ids(self) -> None:
        """Only in the files that were collected: the others have failed, skipped, or belong elsewhere."""
        items = self._collection.places
        files = {file_of(id_from_root(self._root, item)) for item in items} if self._job.paths else set()
        for path in self._job.paths:
            if file_of(path) in files and not any(self._holds(path, item) for item in items):
                raise pytest.UsageError(f"not found: {path}")


def _default_reruns(config: pytest.Config) -> int:
    """What pytest-rerunfailures would have done with an unmarked test."""
    if not config.pluginmanager.has_plugin("rerunfailures"):
        return 0
    given = config.option.reruns
    return int(config.getini("reruns") or 0) if given is None else int(given)


def _reruns(item: pytest.Item) -> int | None:
    mark = item.get_closest_marker("flaky")
    if mark is None or not mark.kwargs.get("condition", True):
        return None
    count = mark.kwargs.get("reruns", mark.args[0] if mark.args else 1)
    return count if isinstance(count, int) else None


def _skips(item: pytest.Item) -> bool:
    conditions = (condition for mark in item.iter_markers("skipif") for condition in mark.args)
    return item.get_closest_marker("skip") is not None or any(condition is True for condition in conditions)
