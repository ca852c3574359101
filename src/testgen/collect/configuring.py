"""Sets up the plugins of a test file. Files with the same conftest files share that, and so do most worlds."""

from __future__ import annotations

from functools import partial

from testgen import limits
from testgen.collect.collector import Collection
from testgen.collect.item_loops import Loops
from testgen.collect.plugins import Layout, Plugins
from testgen.interpret.core import Frame, Machine
from testgen.interpret.twins import are_alike
from testgen.project.memo import Memo


class Configurations:
    def __init__(self, m: Machine) -> None:
        self.m = m
        self.loops = Loops()
        self._results: Memo[Collection] = Memo(m.project.files, m.oracle.agrees)
        self._distinct: dict[Layout, list[Collection]] = {}

    def of(self, layout: Layout, base: Frame) -> Collection:
        """A collection that has only plugins so far. Worlds in which they come out the same get the same object."""
        return self._results.get(layout, partial(self._configure, layout, base))

    def _configure(self, layout: Layout, base: Frame) -> Collection:
        m = self.m
        with m.fresh(limits.MODULE_STEPS.most):
            m.heap.begin()
            try:
                plugins = Plugins(m, layout, base)
            finally:
                changes = m.heap.rollback()
        made = Collection(plugins, changes=changes)
        distinct = self._distinct.setdefault(layout, [])
        earlier = next((each for each in distinct if _are_interchangeable(each, made)), None)
        if earlier is None:
            distinct.append(made)
        return earlier or made


def _are_interchangeable(left: Collection, right: Collection) -> bool:
    """Whether they have the very same plugins, which have written the same plain data to the same places."""

    def identities(collection: Collection) -> list[object]:
        plugins = collection.plugins
        modules = plugins.all, plugins.conftests, plugins.packages, plugins.initial
        return [modules, plugins.noted(), list(collection.changes)]

    def data(collection: Collection) -> list[object]:
        config = collection.plugins.config
        return [*collection.changes.values(), config.data, config.options, config.keys]

    return identities(left) == identities(right) and are_alike(data(left), data(right))
