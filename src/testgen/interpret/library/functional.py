"""`functools`, `contextlib`, `operator` and `copy`."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from testgen.interpret import branching, exceptions
from testgen.interpret.classes import Class, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import (
    Args,
    Attributes,
    Entered,
    Exit,
    Follow,
    Frame,
    Invocation,
    Keywords,
    Machine,
    Model,
    Mutable,
    Thing,
    Value,
)
from testgen.interpret.events import KeepsStateOffHeap
from testgen.interpret.functions import Bound, Function, Wrapper, layers, start
from testgen.interpret.references import External
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, Maybe, expect, holding, sure


class Partial(Attributes):
    __slots__ = ("args", "function", "keywords")
    lineage = ("partial", "Callable")

    def __init__(self, m: Machine, function: Value, /, *args: Value, **keywords: Value) -> None:
        super().__init__(m.heap, {})
        self.function, self.args, self.keywords = function, args, keywords

    def parts(self) -> Iterable[Value]:
        return self.function, *self.args, *self.keywords.values()

    def attr(self, m: Machine, name: str) -> Value:
        if name == "keywords":
            return Dict(m, self.keywords.items())
        return sure(self.data.get(name, self.function if name == "func" else self.args if name == "args" else MISSING))

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.heap.edit(self)[name] = value

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        m.spend(1)
        return m.call(self.function, [*self.args, *args], {**self.keywords, **keywords})


class Manager(Thing):
    """A context manager that can also decorate a function."""

    __slots__ = ("start",)

    def __init__(self, start: Callable[[Machine], Entered]) -> None:
        self.start = start

    def attr(self, m: Machine, name: str) -> Value:
        return MISSING if name == "__name__" else UNKNOWN

    def enter(self, m: Machine) -> Entered:
        return self.start(m)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        wrapped = args[0] if args else UNKNOWN
        return Wrapper(m, wrapped, lambda m, args, keywords: call_within(m, self.enter(m), wrapped, args, keywords))


def call_within(m: Machine, entered: Entered, function: Value, args: Args, keywords: Keywords) -> Value:
    return exceptions.within(m, entered, lambda: Exit("next", m.call(function, args, keywords))).value


def suspended(m: Machine, callee: Value, args: Args, keywords: Keywords) -> Entered:
    """Call a fixture or a context manager's generator, and stop at its `yield`."""
    if isinstance(callee, Bound):
        return suspended(m, callee.function, [callee.receiver, *args], keywords)
    if isinstance(callee, Function) and callee.code.generator:
        return start(m, callee, args, keywords)
    value = m.call(callee, args, keywords)
    inner = layers(callee)[-1]
    if isinstance(inner, Function) and inner.code.generator and isinstance(value, List) and value.data:
        return Entered(sure(value.data[0]))
    return Entered(value)


def _contextmanager(m: Machine, function: Value) -> Value:
    def manager(m: Machine, args: Args, keywords: Keywords) -> Manager:
        def enter(m: Machine) -> Entered:
            name = f"{function.module.name}.{function.name}" if isinstance(function, Function) else ""
            if name and not isinstance(m.policy.route(Invocation(function, name, args, keywords)), Follow):
                return Entered(UNKNOWN)
            return suspended(m, function, args, keywords)

        return Manager(enter)

    return ContextFunction(m, function, manager)


class ContextFunction(Wrapper):
    """What `contextmanager` makes. It runs no code but the generator's."""

    __slots__ = ()


class _SingleDispatch(Wrapper):
    """Each implementation is kept, with its class, under an attribute of its own: modules add to it one by one."""

    __slots__ = ("position",)

    def __init__(self, m: Machine, default: Value, position: int) -> None:
        super().__init__(m, default)
        self.position = position
        """Of the argument whose class decides."""

    def parts(self) -> Iterable[Value]:
        return self.data.values()

    def attr(self, m: Machine, name: str) -> Value:
        return Builtin(self._register) if name == "register" else super().attr(m, name)

    def _register(self, m: Machine, cls: Value, func: Value = None) -> Value:
        if isinstance(cls, Function):
            annotations = [each.annotation for each in cls.code.parameters if each.annotation is not None]
            frame = Frame(cls.module, cls.closure, cls.closure, "", cls.line)
            return self._register(m, m.eval(annotations[0], frame) if annotations else UNKNOWN, cls)
        if func is None:
            return Builtin(lambda m, func: self._register(m, cls, func))
        label = cls.name if isinstance(cls, External | Class) else len(self.data)
        m.store(self, f"<for {label}>", (cls, func))
        return func

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        subject = args[self.position] if len(args) > self.position else UNKNOWN
        registered = [sure(entry) for name, entry in self.data.items() if name.startswith("<for ")]

        def try_from(count: int) -> Exit:
            """The latest first, as the one for a subclass is usually registered after the one for its base."""
            if not count:
                return Exit("next", m.call(self.wrapped, args, keywords))
            cls, implementation = m.item(registered[count - 1], 0), m.item(registered[count - 1], 1)
            fits = m.call(m.builtin("isinstance"), [subject, cls], {})
            return branching.decide(
                m, fits, lambda: Exit("next", m.call(implementation, args, keywords)), lambda: try_from(count - 1)
            )

        return try_from(len(registered)).value


class _ExitStack(Thing):
    """Only the stack that a `with` gives keeps what it enters, since any other may outlive the evaluation."""

    __slots__ = ("held",)

    def __init__(self, held: list[Entered] | None = None) -> None:
        self.held = held

    def attr(self, m: Machine, name: str) -> Value:
        if name == "pop_all" and self.held:
            self.held.clear()
        return Builtin(self._hold) if name in ("enter_context", "enter_async_context") else UNKNOWN

    def _hold(self, m: Machine, manager: Value) -> Value:
        entered = exceptions.enter(m, manager)
        if self.held is not None:
            self.held.insert(0, entered._replace(leave=None) if m.in_doubt else entered)
        return entered.value

    def enter(self, m: Machine) -> Entered:
        m.note(KeepsStateOffHeap())
        held: list[Entered] = []
        return holding(_ExitStack(held), held)


def update_wrapper(m: Machine, wrapper: Value, wrapped: Value, *args: Value, **keywords: Value) -> Value:
    for layer in reversed(layers(wrapped)):
        if isinstance(layer, Function | Wrapper | Partial):
            for name, value in layer.data.items():
                m.set_attr(wrapper, name, value)
    if isinstance(wrapper, Function | Wrapper | Partial | Instance):
        for name in ("__name__", "__qualname__"):
            m.set_attr(wrapper, name, m.attr(wrapped, name))
        m.set_attr(wrapper, "__wrapped__", wrapped)
    return wrapper


def transparent(m: Machine, *args: Value, **keywords: Value) -> Value:
    """A decorator, bare or with arguments, that changes nothing that matters here."""
    return (
        args[0]
        if args and isinstance(args[0], Mutable | Bound) and not isinstance(args[0], List | Dict)
        else Builtin(transparent)
    )


def _abstract(m: Machine, function: Value) -> Value:
    m.set_attr(function, "__isabstractmethod__", True)
    return function


def _copy(m: Machine, value: Value, depth: int) -> Value:
    m.spend(1)
    value = m.demand(value) if not m.in_body else value

    def inner(part: Value) -> Value:
        return _copy(m, part, depth - 1) if depth and type(part) is not Maybe else part

    if type(value) is tuple or isinstance(value, List):
        parts = map(inner, m.elements(value))
        return tuple(parts) if type(value) is tuple else List(m, parts)
    if isinstance(value, Dict):
        return type(value)(m, [(key, inner(entry)) for key, entry in value.data.items()], value.factory)
    if isinstance(value, Instance) and "_name_" not in value.data:
        twin = Instance(m, value.cls)
        twin.data.update(value.data)
        return twin
    return value


_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "or_": "|", "and_": "&", "eq": "==", "ne": "!=",
              "lt": "<", "le": "<=", "gt": ">", "ge": ">="}  # fmt: skip


def _operator(op: str) -> Model:
    return lambda m, left, right: m.operate(op, left, right)


MODELS: dict[str, Model] = {
    "functools.singledispatch": lambda m, function: _SingleDispatch(m, function, 0),
    "functools.singledispatchmethod": lambda m, function: _SingleDispatch(m, function, 1),
    "functools.partial": Partial,
    "functools.update_wrapper": update_wrapper,
    "functools.wraps": lambda m, wrapped, *args, **keywords: Builtin(lambda m, new: update_wrapper(m, new, wrapped)),
    **dict.fromkeys(
        ("functools.lru_cache", "functools.cache", "functools.total_ordering", "typing.final"), transparent
    ),
    "abc.abstractmethod": _abstract,
    "contextlib.contextmanager": _contextmanager,
    "contextlib.asynccontextmanager": _contextmanager,
    "contextlib.nullcontext": lambda m, enter_result=None: Manager(lambda m: Entered(enter_result)),
    "contextlib.suppress": lambda m, *classes: Manager(lambda m: Entered(None, exceptions.catcher(m, classes))),
    **dict.fromkeys(("contextlib.ExitStack", "contextlib.AsyncExitStack"), lambda m: _ExitStack()),
    "copy.copy": lambda m, value: _copy(m, value, 0),
    "copy.deepcopy": lambda m, value, memo=None: _copy(m, value, 8),
    "operator.itemgetter": lambda m, key: Builtin(lambda m, value: m.item(value, key)),
    "operator.methodcaller": lambda m, name, /, *args, **keywords: Builtin(
        lambda m, value: m.call(m.call(m.builtin("getattr"), [value, name], {}), args, keywords)
    ),
    "operator.attrgetter": lambda m, name: Builtin(lambda m, value: m.attr(value, expect(name, str))),
    **{f"operator.{name}": _operator(op) for name, op in _OPERATORS.items()},
}
