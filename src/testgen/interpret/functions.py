"""Functions, and calls that are followed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from testgen import limits
from testgen.interpret import branching
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import (
    Args,
    Attributes,
    Entered,
    Frame,
    Invocation,
    Keywords,
    Machine,
    Raised,
    Scope,
    Thing,
    Value,
)
from testgen.interpret.facts import NO_FACTS
from testgen.interpret.references import External
from testgen.interpret.trace import Event
from testgen.interpret.values import (
    MISSING,
    MORE,
    UNKNOWN,
    Maybe,
    Result,
    Unknown,
    anything,
    facts_of,
    holding,
    is_exact,
    join,
    same,
    sure,
    vaguely,
)
from testgen.model import Symbol
from testgen.syntax import ir

_ENDS_OF_A_CALL = ("return", "yield")


class Function(Attributes):
    __slots__ = ("closure", "code", "defaults", "line", "module", "name")
    lineage = ("FunctionType", "Callable")

    def __init__(self, m: Machine, code: ir.Code, defaults: dict[str, Value], frame: Frame) -> None:
        super().__init__(m.heap, {})
        self.code, self.defaults = code, defaults
        self.closure, self.module, self.line = frame.closure, frame.module, frame.line
        self.name = frame.prefix + code.name

    @property
    def symbol(self) -> Symbol:
        return Symbol(self.module.path, self.name, self.line)

    @property
    def is_nested(self) -> bool:
        """Whether it is a lambda, or is defined inside another function."""
        return "<" in self.name

    @property
    def gives_nothing(self) -> bool:
        code = self.code
        return not (code.generator or code.coroutine or any(map(_returns_a_value, ir.walk(code.body))))

    def attr(self, m: Machine, name: str) -> Value:
        if name in self.data:
            return sure(self.data[name])
        if name.startswith("__"):
            known = {"__name__": self.code.name, "__qualname__": self.name, "__module__": self.module.name}
            return known.get(name, MISSING if name in ("__test__", "__wrapped__") else UNKNOWN)
        return MISSING

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        if m.frames and m.frames[-1].function is self and name not in self.data:
            m.note(KeptOnItself(self, name))
        m.store(self, name, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.dispatch(Invocation(self, f"{self.module.name}.{self.name}", args, keywords))


def _returns_a_value(node: object) -> bool:
    return type(node) is ir.Jump and node.kind == "return" and node.value is not None


class Bound(Thing):
    __slots__ = ("function", "receiver")
    lineage = ("MethodType", "Callable")

    def __init__(self, function: Value, receiver: Value) -> None:
        self.function, self.receiver = function, receiver

    def parts(self) -> Iterable[Value]:
        return self.function, self.receiver

    def truth(self, m: Machine) -> bool | None:
        """What a base outside the repository may have need not be a method, or be there at all."""
        return None if isinstance(self.function, External) else True

    def attr(self, m: Machine, name: str) -> Value:
        return {"__self__": self.receiver, "__func__": self.function}.get(name) or m.find(self.function, name)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.call(self.function, [self.receiver, *args], keywords)


class Wrapper(Attributes):
    """A function under a decorator that is modelled or not followed. It binds like one, and shares its attributes.

    `run` takes the machine, the arguments and the keywords. `by` names a decorator that was not followed.
    """

    __slots__ = ("by", "run", "wrapped")
    lineage = Function.lineage

    def __init__(
        self, m: Machine, wrapped: Value, run: Callable[[Machine, Args, Keywords], Value] | None = None, by: str = ""
    ) -> None:
        super().__init__(m.heap, {"__wrapped__": wrapped})
        self.wrapped, self.run, self.by = wrapped, run, by

    def parts(self) -> Iterable[Value]:
        return (self.wrapped,)

    def attr(self, m: Machine, name: str) -> Value:
        if name in self.data:
            return sure(self.data[name])
        if self.by and m.library.describes_part(self.by, name):
            return Result(NO_FACTS, self.by, [], {})
        return m.find(self.wrapped, name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.store(self, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        return m.external(f"{self.by}[]") if self.by else UNKNOWN

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return self.run(m, args, keywords) if self.run else m.call(self.wrapped, args, keywords)


@dataclass(slots=True)
class KeptOnItself(Event):
    """A function has given itself a new attribute, or a property has set one. That is taken to cache its result."""

    holder: Attributes
    name: str


def layers(value: Value) -> list[Value]:
    """A decorated function, then each one that it wraps, as `inspect.unwrap` sees them."""
    found = [value]
    while len(found) < limits.REFERENCE_HOPS.most:
        if isinstance(value, Bound):
            value = value.function
        elif isinstance(value, Function | Wrapper) and "__wrapped__" in value.data:
            value = sure(value.data["__wrapped__"])
        else:
            break
        found.append(value)
    return found


def invoke(
    m: Machine, function: Function, args: Args, keywords: Keywords, on_yield: Callable[[Value], Value] | None = None
) -> Value:
    """Evaluate a call. A generator runs to its end: it calls `on_yield` or, without one, gives a list."""
    frame = _frame_for(m, function, args, keywords)
    if frame is None:
        return UNKNOWN
    if on_yield is not None or not function.code.generator:
        frame.on_yield = on_yield
        return _run(m, frame, function.code.body)[0]
    yielded = List(m, ())
    yielded.name = function.code.name
    frame.on_yield = lambda value: m.heap.edit(yielded).append(value)
    _run(m, frame, function.code.body)
    return yielded


def start(m: Machine, generator: Function, args: Args, keywords: Keywords) -> Entered:
    """Run a generator to its first `yield`, with the `with` and `try` blocks around that still in force."""
    frame = _frame_for(m, generator, args, keywords)
    if frame is None:
        return Entered(UNKNOWN)
    value, paused = _run(m, frame, generator.code.body)
    rest = _after(generator.code.body, frame.line) if paused else ()

    def resume() -> None:
        _run(m, frame, rest)

    entered = holding(value, frame.cleanups, resume)
    return entered if any(each.catches for each in frame.cleanups) else entered._replace(catches=None)


def _frame_for(m: Machine, function: Function, args: Args, keywords: Keywords) -> Frame | None:
    """None if the call goes too deep."""
    repeats = [frame for frame in m.frames if frame.function is function]
    given = [*args, *keywords.values()]
    if repeats and m.in_body and any(_is_covered(given, frame.given) for frame in repeats):
        return None  # the call that is under way goes down every path that this one could
    # Under an unknown condition, recursion reaches its base case only by taking known data apart.
    endless = m.in_body and m.in_doubt and len(repeats) > (2 if _holds_containers(given) else 1)
    if endless or len(repeats) > limits.RECURSION.most or len(m.frames) > limits.CALL_DEPTH.most:
        limit = limits.RECURSION if repeats else limits.CALL_DEPTH
        m.hit(limit)
        m.policy.cut_short(Invocation(function, f"{function.module.name}.{function.name}", args, keywords), limit)
        return None
    m.spend(2)
    m.trace.entered.add(function)
    scope = Scope(m.heap, function.closure, _bind(m, function, args, keywords))
    prefix = f"{function.name}.<locals>."
    return Frame(function.module, scope, scope, prefix, function.line, function, function.code, function.line, given)


def _is_covered(given: Args, earlier: Args) -> bool:
    if len(given) != len(earlier) or Unknown not in map(type, earlier):
        return False
    return all(same(now, then) or type(now) is type(then) is Unknown for now, then in zip(given, earlier, strict=True))


def _holds_containers(args: Args) -> bool:
    return any(isinstance(arg, List | Dict | tuple) for arg in args)


def _run(m: Machine, frame: Frame, body: ir.Block) -> tuple[Value, bool]:
    """The value that it returns or yields, and whether it has paused at a `yield`."""
    mark = len(m.pending)
    m.frames.append(frame)
    try:
        exit = m.block(m.policy.statements(frame, body), frame)
    except Raised as raised:
        exit = branching.ending_in(raised)
    except BaseException:
        branching.abandon(m, mark)
        raise
    finally:
        m.frames.pop()
    ended = branching.settle(m, mark, branching.NEXT if exit.kind == "next" else exit, _ENDS_OF_A_CALL)
    return ended.value, exit.kind == "yield"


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
            if type(value) is Maybe:
                value = join([value.value, function.defaults.get(name, value.value)], value.facts)
            names[name] = value
        elif position < count and kind != "keyword-only":
            names[name] = vaguely(m, [*args[position:], function.defaults.get(name)], facts_of(*args[position:]))
        elif MORE in rest:
            names[name] = vaguely(m, [rest[MORE], function.defaults.get(name)], facts_of(rest[MORE]))
        else:
            names[name] = function.defaults.get(name, UNKNOWN)
    return names


def unknown_arguments() -> tuple[Args, Keywords]:
    return [anything()], {MORE: anything()}
