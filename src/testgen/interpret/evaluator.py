"""The machine, with each of its operations taken from the module that implements it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from testgen.interpret import branching, calls, exceptions, expressions, modules, names, operators, statements, values
from testgen.interpret.core import Args, Attributes, Keywords, Loader, Machine, Model, Mutable, Thing, Value
from testgen.interpret.facts import NO_FACTS
from testgen.interpret.functions import Function
from testgen.interpret.heap import Heap
from testgen.interpret.pure_calls import PureCalls
from testgen.interpret.trace import Trace
from testgen.interpret.world import Oracle
from testgen.model import World
from testgen.project.memo import Memo
from testgen.project.sources import Project


class Evaluator(Machine):
    """Set `policy` and `library` before using it: they need the machine, so it cannot be given them."""

    def __init__(
        self, project: Project, worlds: tuple[World, ...], models: Mapping[str, Model], constants: Mapping[str, Model]
    ) -> None:
        self.project = project
        self.oracle = Oracle(project.files, worlds)
        self.any_machine = False
        self.missing = values.MISSING
        self.heap = Heap()
        self.loader = Loader(Memo(project.files, self.oracle.agrees), Mutable(self.heap, {}))
        self.orders = Memo(project.files, self.oracle.agrees)
        self.patches = Attributes(self.heap, {})
        self._pure_calls = PureCalls(self)
        self.heap.begin()
        self._models: dict[str, Model | None] = dict(models)
        self._constants: dict[str, Model | None] = dict(constants)
        self._start(0, in_body=False)

    def _start(self, steps: int, in_body: bool) -> None:
        self.steps, self.in_body, self.trace = steps, in_body, Trace()
        self.frames, self.pending, self.doubts, self.catchers = [], [], [], []
        self.searching, self.forcing, self.unordered, self.last_unfollowed = set(), 0, 0, NO_FACTS

    @contextmanager
    def fresh(self, steps: int, in_body: bool = False) -> Iterator[Trace]:
        budget = self.steps, self.in_body, self.trace
        stacks = self.frames, self.pending, self.doubts, self.catchers
        rest = self.searching, self.forcing, self.unordered, self.last_unfollowed
        self._start(steps, in_body)
        try:
            yield self.trace
        finally:
            branching.abandon(self, 0)
            self.steps, self.in_body, self.trace = budget
            self.frames, self.pending, self.doubts, self.catchers = stacks
            self.searching, self.forcing, self.unordered, self.last_unfollowed = rest

    def end_file(self, path: str) -> None:
        self.loader.finished.forget(path)
        self.orders.clear()
        self._pure_calls.clear()

    def remembered(self, function: Value, args: Args, keywords: Keywords) -> Value:
        return self._pure_calls.call(values.expect(function, Function), args, keywords)

    def unknown(self, *sources: Value) -> Thing:
        return values.unknown(*sources)

    def anything(self, *sources: Value) -> Thing:
        return values.anything(*sources)

    def builtin(self, name: str) -> Value:
        return names.BUILTINS[name]

    def model(self, name: str) -> Model | None:
        if name not in self._models:
            self._models[name] = self.library.model(name)
        return self._models[name]

    def constant(self, name: str) -> Model | None:
        if name not in self._constants:
            self._constants[name] = self.library.constant(name)
        return self._constants[name]

    def fact(self, key: str) -> Value:
        reply = self.oracle.fact(key)
        return values.MISSING if reply is None else reply

    eval = expressions.evaluate
    block = statements.run_block
    assign = statements.assign
    call = calls.call
    dispatch = calls.dispatch
    force = calls.force
    unfollowed = calls.unfollowed
    choose = branching.choose
    throw = exceptions.throw
    fail = exceptions.fail
    demand = names.demand
    external = names.external
    module_attr = modules.attribute
    find = operators.find
    attr = operators.attr
    set_attr = operators.set_attr
    item = operators.item
    set_item = operators.set_item
    elements = operators.elements
    contents = operators.contents
    key = operators.key
    truth = operators.truth
    negate = operators.negate
    operate = operators.operate
    compare = operators.compare
