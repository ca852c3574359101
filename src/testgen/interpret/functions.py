"""Scopes, functions, and calls that are followed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from testgen.interpret import branching
from testgen.interpret.branching import Exit
from testgen.interpret.containers import Dict, List, anything
from testgen.interpret.heap import Mutable
from testgen.interpret.values import (
    MISSING,
    MORE,
    UNKNOWN,
    Args,
    Entered,
    Keywords,
    Maybe,
    Raised,
    Thing,
    Value,
    holding,
    is_exact,
    join,
    sure,
    unknown,
)
from testgen.model import Symbol
from testgen.syntax import ir

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine
    from testgen.interpret.modules import Module

MAX_CALL_DEPTH = 40
_MAX_RECURSION = 8


class Scope(Mutable):
    __slots__ = ("parent",)

    def __init__(self, m: Machine, parent: Scope | None, names: dict[str, Value]) -> None:
        self.data, self.layer, self.owner = names, m.heap.layer, m.heap.owner
        self.parent = parent


class Frame:
    """A module, class body or function under evaluation."""

    __slots__ = ("arguments", "cleanups", "closure", "function", "line", "module", "prefix", "scope", "yielded")

    def __init__(self, module: Module, scope: Scope, function: Function | None, prefix: str, line: int) -> None:
        self.module, self.scope, self.function, self.line = module, scope, function, line
        self.closure = scope
        """What functions defined here can see: a class body's own names are not part of it."""
        self.prefix = prefix
        """The start of the `__qualname__` of what is defined here."""
        self.yielded: List | None = None
        """None in a generator that stops at its first `yield`."""
        self.cleanups: list[Entered] = []
        self.arguments: Args = ()


class Function(Mutable):
    """`data` has the attributes set on it. Those whose names start with `<` are the evaluator's own notes."""

    __slots__ = ("closure", "code", "defaults", "line", "module", "name")

    def __init__(self, m: Machine, code: ir.Code, defaults: dict[str, Value], frame: Frame) -> None:
        super().__init__(m.heap, {})
        self.code, self.defaults = code, defaults
        self.closure, self.module, self.line, self.name = (
            frame.closure,
            frame.module,
            frame.line,
            frame.prefix + code.name,
        )

    @property
    def symbol(self) -> Symbol:
        return Symbol(self.module.path, self.name, self.line)

    def attr(self, m: Machine, name: str) -> Value:
        if name in self.data:
            return sure(self.data[name])
        if name.startswith("__"):
            known = {"__name__": self.code.name, "__qualname__": self.name, "__module__": self.module.name}
            return known.get(name, MISSING if name in ("__test__", "__wrapped__") else UNKNOWN)
        return MISSING

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        store(m, self, name, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.call_function(self, args, keywords)


class Bound(Thing):
    __slots__ = ("function", "receiver")

    def __init__(self, function: Value, receiver: Value) -> None:
        self.function, self.receiver = function, receiver

    def attr(self, m: Machine, name: str) -> Value:
        return {"__self__": self.receiver, "__func__": self.function}.get(name) or m.find(self.function, name)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.call(self.function, [self.receiver, *args], keywords)


class Wrapper(Mutable):
    """A function under a decorator that is modelled or not followed. It binds like one, and shares its attributes.

    `run` takes the machine, the arguments and the keywords. `by` names a decorator that was not followed.
    """

    __slots__ = ("by", "run", "wrapped")

    def __init__(
        self, m: Machine, wrapped: Value, run: Callable[[Machine, Args, Keywords], Value] | None = None, by: str = ""
    ) -> None:
        super().__init__(m.heap, {"__wrapped__": wrapped})
        self.wrapped, self.run, self.by = wrapped, run, by

    def attr(self, m: Machine, name: str) -> Value:
        return sure(self.data[name]) if name in self.data else m.find(self.wrapped, name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        store(m, self, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        return m.external(f"{self.by}[]") if self.by else UNKNOWN

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return self.run(m, args, keywords) if self.run else m.call(self.wrapped, args, keywords)


def store(m: Machine, target: Mutable, name: str, value: Value) -> None:
    m.trace.writes += type(target) is not Scope
    if value is MISSING:
        m.heap.edit(target).pop(name, None)
    else:
        m.heap.edit(target)[name] = value


def layers(value: Value) -> list[Value]:
    """A decorated function, then each one that it wraps, as `inspect.unwrap` sees them."""
    found = [value]
    while len(found) < 100:
        if isinstance(value, Bound):
            value = value.function
        elif isinstance(value, Function | Wrapper) and "__wrapped__" in value.data:
            value = sure(value.data["__wrapped__"])
        else:
            break
        found.append(value)
    return found


def invoke(m: Machine, function: Function, args: Args, keywords: Keywords, suspend: bool = False) -> Value:
    """Evaluate a call. A generator runs to its end and gives a list; with `suspend`, it stops at its first
    `yield` and gives an `Entered`, with the `with` and `try` blocks around that `yield` still in force."""
    frames = m.frames
    # Recursion under an unknown condition would never reach its base case.
    repeats = [frame.function for frame in frames].count(function)
    if len(frames) > MAX_CALL_DEPTH or repeats > _MAX_RECURSION or (repeats and m.in_doubt and m.in_body):
        return Entered(UNKNOWN) if suspend else UNKNOWN
    m.spend(2)
    scope = Scope(m, function.closure, _bind(m, function, args, keywords))
    frame = Frame(function.module, scope, function, f"{function.name}.<locals>.", function.line)
    frame.arguments = [*args, *keywords.values()]
    if function.code.generator and not suspend:
        frame.yielded = List(m, ())
        frame.yielded.name = function.code.name
    m.trace.entered.add(function)
    mark = len(m.pending)
    frames.append(frame)
    try:
        exit = m.block(function.code.body, frame)
    except Raised as raised:
        exit = Exit("raise", raised)
    except BaseException:
        branching.abandon(m, mark)
        raise
    finally:
        frames.pop()
    value = branching.settle(m, mark, Exit("next") if exit.kind == "next" else exit, ("return", "yield")).value
    paused_at = frame.line if exit.kind == "yield" else 0
    if not suspend:
        return value if frame.yielded is None else frame.yielded

    def resume() -> None:
        rest = _after(function.code.body, paused_at)
        m.frames.append(frame)
        try:
            branching.settle(m, len(m.pending), branching.attempt(m, lambda: m.block(rest, frame)), ("return", "yield"))
        finally:
            m.frames.pop()

    return holding(value, frame.cleanups, resume)


def _after(block: ir.Block, line: int) -> ir.Block:
    """What is left to run of a generator that is paused on this line."""
    position = max((n for n, node in enumerate(block) if node.line <= line), default=-1)
    if position < 0:
        return ()
    node = block[position]
    inside: ir.Block = ()
    if isinstance(node, ir.If | ir.With | ir.Try):
        otherwise = getattr(node, "otherwise", ())
        holder = otherwise if otherwise and otherwise[0].line <= line else node.body
        inside = (*_after(holder, line), *getattr(node, "final", ()))
    return (*inside, *block[position + 1 :])


def _bind(m: Machine, function: Function, args: Args, keywords: Keywords) -> dict[str, Value]:
    """A call that does not fit the signature leaves the parameters unknown: it may be the evaluator's mistake."""
    names: dict[str, Value] = {}
    rest = dict(keywords)
    position, count = 0, len(args)
    exact = count if is_exact(args) else [type(arg) for arg in args].index(Maybe)
    for name, kind, _, _ in function.code.parameters:
        if kind == "*":
            names[name], position = tuple(args[position:]), count
        elif kind == "**":
            names[name] = Dict(m, rest.items())
        elif position < exact and kind != "keyword-only":
            names[name] = args[position]
            position += 1
        elif name in rest:
            value = rest.pop(name)
            doubtful = type(value) is Maybe
            names[name] = (
                join([value.value, function.defaults.get(name, value.value)], value.facts) if doubtful else value
            )
        elif position < count and kind != "keyword-only":
            names[name] = unknown(*args[position:])
        else:
            names[name] = unknown(rest[MORE]) if MORE in rest else function.defaults.get(name, UNKNOWN)
    return names


def unknown_arguments() -> tuple[Args, Keywords]:
    return [anything()], {MORE: anything()}
