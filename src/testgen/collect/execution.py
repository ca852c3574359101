"""Evaluates one case as pytest would run it: hooks, set-up, fixtures, the test, and tear-down."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from testgen import limits
from testgen.collect import fixtures
from testgen.collect.collector import Collection
from testgen.collect.events import CaseState, OutsideFixture, ReachesFar, SeenEnough
from testgen.collect.generated_methods import Generated
from testgen.collect.marks import UNITTEST_SKIP, FixtureValue, definition_of
from testgen.collect.nodes import Definition, Item
from testgen.collect.plugins import call_around, call_hook, hook_options
from testgen.collect.pytest_api import Mocker, Record, monkeypatch
from testgen.collect.set_ups import Made, SetUps, Stage
from testgen.collect.unittest_api import call_afterwards
from testgen.interpret import branching, exceptions
from testgen.interpret.branching import NEXT
from testgen.interpret.classes import Class, Instance, bind
from testgen.interpret.core import Exit, Machine, Module, OutOfSteps, Raised, Thing, Value
from testgen.interpret.events import Defined, ReturnsEarly
from testgen.interpret.functions import Bound, Function, unknown_arguments
from testgen.interpret.library.functional import suspended
from testgen.interpret.modules import top_frame
from testgen.interpret.trace import Note, Trace
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, OneOf, Truthy, Unknown, facts_of, sure, undecided
from testgen.model import Evidence

_RECORDED_MARKS = ("parametrize", "skip", "skipif", "xfail", UNITTEST_SKIP)


class Run(NamedTuple):
    trace: Trace
    raised: Raised | None
    finished: bool
    """False if the steps ran out."""
    steps: int


def arguments_of(item: Item) -> dict[str, Value]:
    """The values that tell a case from the others of its definition."""
    method = item.obj
    if not isinstance(method, Generated):
        return item.call_spec.params
    return {
        **item.call_spec.params,
        **{f"*{n}": arg for n, arg in enumerate(method.args)},
        **{f"={key}": arg for key, arg in method.keywords.items()},
    }


def inputs_of(m: Machine, collection: Collection, definition: Definition) -> list[object]:
    """All that a case of this test starts from, besides its arguments and marks, unless it notes `ReachesFar`."""
    test, names = definition.obj, definition.module.data
    set_ups = [sure(names.get(name)) for name in ("setUpModule", "setup_module", "setup_function")]
    # `setup_module` is given the module.
    takes_module = any((function := definition_of(each)) and function.code.parameters for each in set_ups[:2])
    return [
        test.wrapped if isinstance(test, Generated) else test,
        _own_function(definition),
        definition.cls,
        definition.module if takes_module else None,
        *set_ups,
        definition.closure,
        sorted(definition.direct),
        definition.used_fixtures(),
        collection.plugins.hooks(m, "pytest_runtest_setup"),
        collection.plugins.hooks(m, "pytest_runtest_call"),
        # What a mark holds is not all in its record. A condition's truth is.
        [mark for mark in definition.marks() if getattr(mark, "name", "") not in _RECORDED_MARKS],
    ]


def _own_function(definition: Definition) -> Function | None:
    """The test's own function. A decorator may have handed it to code that is not followed."""
    function = definition.function
    if function is not None and function.code.name != definition.name and not isinstance(definition.obj, Generated):
        for note in definition.module.trace.notes_of(Defined):
            if note.event.decorated is definition.obj and isinstance(note.event.made, Function):
                return note.event.made
    return function


class Start(NamedTuple):
    """What the evaluation of a case is given."""

    arguments: dict[str, Value]
    argument_keys: Mapping[str, Hashable]
    """Each is the same wherever the evaluation is told the same of that argument."""
    prepare: Callable[[Trace], None]
    """Is given the new trace before anything is evaluated."""
    key: Hashable
    """Is the same wherever `prepare` does the same, but for answers about arguments."""


def run_case(m: Machine, collection: Collection, item: Item, start: Start, set_ups: SetUps) -> Run:
    steps = limits.CASE_STEPS.most
    with m.heap.overlay(), m.fresh(steps, in_body=True) as trace:
        start.prepare(trace)
        if item in collection.item_marks:
            m.heap.apply({item: collection.item_marks[item]})
        m.frames.append(collection.plugins.base)
        raised, finished = None, True
        try:
            branching.run_to_end(m, _Execution(m, collection, item, start, set_ups).run)
        except Raised as error:
            raised = error.with_traceback(None)
        except SeenEnough:
            pass
        except (OutOfSteps, RecursionError):
            m.frames[:] = [top_frame(item.module, item.definition.line)]
            m.hit(limits.CASE_STEPS)
            finished = False
        return Run(trace, raised, finished, steps - m.steps)


class _Running:
    """Set-ups are shared, so what they keep of a case must find the current one by itself."""

    execution: _Execution


class _CurrentItem(Thing):
    __slots__ = ()
    lineage = Item.lineage

    def attr(self, m: Machine, name: str) -> Value:
        return m.trace.state(_Running).execution.item.attr(m, name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.trace.state(_Running).execution.item.set_attr(m, name, value)


class _Request(Thing):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def attr(self, m: Machine, name: str) -> Value:
        execution = m.trace.state(_Running).execution
        if name == "param":
            return execution.arguments.get(self.name, MISSING)
        if name == "getfixturevalue":
            m.note(ReachesFar())
            return Builtin(lambda m, name: execution.value_of(name) if type(name) is str else Unknown(facts_of(name)))
        if name == "applymarker":
            return execution.item.attr(m, "add_marker")
        if name == "addfinalizer":
            return Builtin(call_afterwards)
        known: dict[str, Value] = {"node": _CurrentItem(), "instance": execution.instance, "fixturename": self.name}
        return known[name] if name in known else execution.item.attr(m, name)


class _Execution:
    def __init__(self, m: Machine, collection: Collection, item: Item, start: Start, set_ups: SetUps) -> None:
        self.m, self.collection, self.item, self.start, self.set_ups = m, collection, item, start, set_ups
        self.definition, self.arguments = item.definition, start.arguments
        self.made = Made()
        self.depths: dict[str, int] = {}

    @property
    def instance(self) -> Instance | None:
        return self.made.instance

    def _stages(self) -> Iterator[Stage]:
        item, definition = self.item, self.definition

        def stage(key: Hashable, action: Callable[[], object]) -> Stage:
            return Stage(key, partial(self._as_current, action))

        holder, name = (item.cls, "setup_method") if item.cls else (item.module, "setup_function")
        yield stage(item.parent, self._set_up_class)
        if definition_of(self._member(holder, name)):
            yield stage(id(item.obj), lambda: self._call_first(self.instance or item.module, name, argument=item.obj))
        for name in definition.closure:
            if name not in definition.direct:
                given = [(each, self.start.argument_keys[each]) for each in self._arguments_of(name)]
                yield stage((name, *given), partial(self.value_of, name))
        if definition.unittest:
            yield stage("setUp()", self._set_up_test_case)

    def _as_current(self, action: Callable[[], object]) -> None:
        running = self.m.trace.state(_Running)
        running.execution = self
        try:
            action()
        finally:
            del running.execution

    def _arguments_of(self, fixture: str) -> list[str]:
        """The case's arguments that the fixture is given, directly or through other fixtures."""
        if not self.arguments:
            return []
        names = [fixture]
        for name in names:  # which grows
            stack = () if name in self.definition.direct else self.definition.fixtures.get(name, ())
            names += {each: None for value in stack for each in fixtures.requested(self.m, value) if each not in names}
        return [name for name in names if name in self.arguments]

    def _set_up_class(self) -> None:
        m, item, is_unittest = self.m, self.item, self.definition.unittest
        m.trace.state(CaseState).setting_up = True
        instance = self.made.instance = Instance(m, cls) if (cls := item.cls) else None
        for hook in self.collection.plugins.hooks(m, "pytest_runtest_setup"):
            call_hook(m, hook, item=_CurrentItem())
        self._call_first(item.module, "setUpModule", "setup_module", argument=item.module)
        if instance is not None:
            self._call_first(instance, *["setUpClass"] * is_unittest, "setup_class", argument=instance.cls)
            self._call_first(instance, *["__init__"] * is_unittest, argument=UNKNOWN)

    def _set_up_test_case(self) -> None:
        if self.instance is not None:
            self._call_first(self.instance, "setUp")
            self._call_first(self.instance, "asyncSetUp")

    def run(self) -> Exit:
        self.set_ups.run(self.item, self.start.key, self._stages(), self.made)
        self._as_current(self._run_after_set_up)
        return NEXT

    def _run_after_set_up(self) -> None:
        m, item, definition = self.m, self.item, self.definition
        state = m.trace.state(CaseState)
        state.setting_up = False
        state.tear_downs = [*["tearDown"] * definition.unittest, "teardown_method"] if self.instance else []
        m.trace.checks = m.trace.calls = 0
        m.trace.notes.pop(ReturnsEarly, None)
        self._call_within(self.collection.plugins.hooks(m, "pytest_runtest_call"))
        if self.instance is not None:
            self._call_first(self.instance, *state.tear_downs, argument=item.obj)
        for cleanup in state.cleanups[::-1]:
            cleanup()
        for finish, patches in reversed(self.made.finalizers):
            m.heap.apply({m.patches: patches})
            finish()

    def _call_within(self, hooks: list[Value]) -> None:
        """Call the test inside these `pytest_runtest_call` hooks. A wrapper may turn an error into a skip."""
        m = self.m
        if not hooks:
            self._call_test()
            return
        hook, inner = hooks[0], hooks[1:]
        function = definition_of(hook)
        if function is None or not function.code.generator:
            call_hook(m, hook, item=self.item)
            self._call_within(inner)
        elif "hookwrapper" in hook_options(m, hook):
            self._call_in_old_wrapper(hook, inner)
        else:
            call_around(m, hook, lambda yielded: self._call_within(inner), item=self.item)

    def _call_in_old_wrapper(self, hook: Value, inner: list[Value]) -> None:
        """Such a wrapper is sent an outcome, and runs to its end even where the test has failed."""
        m = self.m
        ending: list[Raised] = []

        def get_result(m: Machine) -> None:
            if ending:
                raise ending[-1]

        def force_exception(m: Machine, error: Value) -> None:
            raise exceptions.exception(m, error)

        def run(yielded: Value) -> Value:
            try:
                self._call_within(inner)
            except Raised as raised:
                ending.append(raised)
            failure = Truthy() if ending else None
            return Record(get_result=get_result, force_exception=force_exception, excinfo=failure, exception=failure)

        call_around(m, hook, run, item=self.item)
        get_result(m)

    def _call_test(self) -> None:
        m, definition, test = self.m, self.definition, self.item.obj
        if isinstance(test, Generated):
            args = [value for key, value in self.arguments.items() if key[0] == "*" and key != "**"]
            keywords = {key[1:]: value for key, value in self.arguments.items() if key[0] == "="}
            test = Generated(m, test.wrapped, args, keywords)
        keywords = {name: self.value_of(name) for name in definition.arguments}
        if self.instance is not None:
            test = (
                Bound(test, self.instance) if type(test) is OneOf else bind(m, test, self.instance, self.instance.cls)
            )
        hidden = _own_function(definition)
        m.trace.state(CaseState).test = None if hidden and hidden.code.generator else hidden
        m.call(test, [], keywords)
        trace = m.trace
        if hidden is None or hidden in trace.entered or trace.notes_of(ReturnsEarly):
            return
        if trace.calls or trace.checks or not isinstance(wrapper := getattr(test, "function", test), Function):
            m.call(hidden, [self.instance] * (self.instance is not None), {**unknown_arguments()[1], **keywords})
        elif wrapper.module.support:
            where = Evidence(wrapper.module.path, wrapper.line, f"{wrapper.code.name}() does not call the test")
            trace.add(Note(ReturnsEarly(wrapper, 0, 0), (where,), None))

    def _member(self, holder: Module | Class | Instance, name: str) -> Value:
        cls = holder.cls if isinstance(holder, Instance) else holder
        return cls.own(self.m, name) if isinstance(cls, Class) else sure(cls.data.get(name))

    def _call_first(self, holder: Module | Instance, *names: str, argument: Value = MISSING) -> None:
        """Call the first of these set-up functions that the repository defines."""
        m = self.m
        for name in names:
            found = self._member(holder, name)
            if (function := definition_of(found)) is None:
                continue
            if isinstance(holder, Instance):
                found = Bound(function, holder.cls) if name == "setup_class" else bind(m, found, holder, holder.cls)
            takes = len(function.code.parameters) > isinstance(found, Bound) and argument is not MISSING
            m.call(found, [argument] * takes, {})
            return

    def value_of(self, name: str, asker: str = "") -> Value:
        if name in self.definition.direct and name in self.arguments:
            return self.arguments[name]
        if name == "request":
            return _Request(asker)
        stack, depth = self.definition.fixtures.get(name, []), self.depths.get(name, 0)
        if (name, depth) not in self.made.values:
            self.depths[name] = depth + 1
            try:
                self.made.values[name, depth] = (
                    self._set_up(name, stack[-1 - depth]) if depth < len(stack) else self._built_in(name)
                )
            finally:
                self.depths[name] = depth
        return self.made.values[name, depth]

    def _set_up(self, name: str, fixture: FixtureValue) -> Value:
        m = self.m
        keywords = {each: self.value_of(each, name) for each in fixtures.requested(m, fixture)}
        function, owner = fixture.function, sure(fixture.data.get(fixtures.OWNER))
        instance = self.instance if isinstance(owner, Class) else owner
        if isinstance(instance, Instance):
            function = bind(m, function, instance, instance.cls)
        defined = definition_of(function)
        in_product = defined is not None and not defined.module.support
        m.forcing += in_product
        state = m.trace.state(CaseState)
        state.ambient = bool(fixture.autouse) and defined is not None and defined.module is not self.item.module
        try:
            entered = suspended(m, function, [], keywords)
        finally:
            m.forcing -= in_product
            state.ambient = False
        if entered.leave and m.policy.is_notable(defined):
            state.paused.append(defined)
            self.made.finalizers.append((entered.leave, dict(m.patches.data)))
        return entered.value

    def _built_in(self, name: str) -> Value:
        if name == "monkeypatch":
            return monkeypatch(self.m)
        if name in ("mocker", "class_mocker", "module_mocker", "session_mocker"):
            return Mocker()
        if name == "benchmark":
            return Builtin(lambda m, function, /, *args, **keywords: m.call(function, args, keywords))
        return self.item.config if name == "pytestconfig" else undecided(OutsideFixture(name))
