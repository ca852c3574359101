"""What a value is, and what the machine that evaluates it can do.

These types name each other: a value's operations take the machine, and the machine's take values. So they stand
together here, with no behaviour to speak of. `evaluator.Evaluator` joins the modules that implement the operations.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum
from types import EllipsisType
from typing import Generic, NamedTuple, NoReturn, Protocol, TypeAlias

from testgen.interpret.facts import NO_FACTS, Facts
from testgen.interpret.heap import Changes, Data, Heap
from testgen.interpret.trace import Event, Note, Trace
from testgen.interpret.world import Oracle
from testgen.limits import Limit
from testgen.model import Evidence, LimitHit
from testgen.project.files import Files, Question, Reads
from testgen.project.memo import Memo
from testgen.project.sources import Project
from testgen.syntax import ir

Scalar: TypeAlias = "bool | int | float | complex | str | bytes | range | EllipsisType | None"
Value: TypeAlias = "Scalar | slice | tuple[Value, ...] | Thing"
"""Known numbers, strings and tuples are Python's own. Anything else, and anything unknown, is a `Thing`."""
Args: TypeAlias = Sequence[Value]
Keywords: TypeAlias = dict[str, Value]
Model: TypeAlias = Callable[..., Value]
"""Stands for a function outside the repository. It takes the machine, then the call's own arguments."""


class Thing:
    """A value that is not plain data. Each operation that a subclass leaves alone gives an unknown result."""

    __slots__ = ()
    lineage: tuple[str, ...] = ()
    """For a modelled object: the last names of the classes that it is an instance of."""

    def facts_within(self) -> Facts:
        """What the unknown parts of this value depend on."""
        return NO_FACTS

    def parts(self) -> Iterable[Value]:
        """The values that this one holds, and that code which is given it can reach."""
        return ()

    def attr(self, m: Machine, name: str) -> Value:
        """The attribute, or `MISSING` if it surely has none."""
        return m.unknown(self)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        """Passing `MISSING` deletes it."""

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.unfollowed(Invocation(self, "", args, keywords))

    def item(self, m: Machine, key: Value) -> Value:
        return m.unknown(self, key)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        """Passing `MISSING` deletes it."""

    def as_key(self, m: Machine) -> Value:
        """It is put into a dict or a set, or looked for in one."""
        return self

    def elements(self, m: Machine) -> list[Value]:
        return [m.anything(self)]

    def round_runner(self, m: Machine, loop: ir.For, frame: Frame) -> RoundRunner | None:
        """For a sequence that knows how to spare some rounds of a loop over it."""
        return None

    def contains(self, m: Machine, value: Value) -> Value:
        """`MISSING` asks for a search of the elements."""
        return m.missing

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        """A binary operator or comparison with this value on the left, or `MISSING` if it has no such operator."""
        return m.missing

    def truth(self, m: Machine) -> bool | None:
        return True

    def text(self, m: Machine, conversion: str) -> Value:
        """`str` for the conversion `s`, and `repr` for `r`."""
        return m.unknown(self)

    def enter(self, m: Machine) -> Entered:
        return Entered(self)


class Mutable(Thing, Generic[Data]):
    """An object on the heap."""

    __slots__ = ("data", "layer", "owner")

    def __init__(self, heap: Heap, data: Data) -> None:
        self.data, self.layer, self.owner = data, heap.layer, heap.owner


class Attributes(Mutable[dict[str, Value]]):
    """An object whose data are its attributes. Names that start with `<` are the evaluator's own."""

    __slots__ = ()


class Scope(Attributes):
    __slots__ = ("parent",)

    def __init__(self, heap: Heap, parent: Scope | None, names: dict[str, Value]) -> None:
        self.data, self.layer, self.owner = names, heap.layer, heap.owner
        self.parent = parent


class Module(Scope):
    __slots__ = (
        "effects", "imports", "name", "path", "problem", "questions", "raised", "reads", "support", "trace",
        "watcher",
    )  # fmt: skip
    lineage = ("ModuleType",)

    def __init__(self, m: Machine, path: str) -> None:
        super().__init__(m.heap, None, {})
        self.path, self.name = path, m.project.imports.name_of(path)
        self.support = m.policy.is_support(path)
        """Support code is evaluated as soon as it is imported. Other code waits until a value needs it."""
        self.reads = Reads()
        self.trace = Trace()
        self.imports: set[str] = set()
        """Every module that its evaluation looked into."""
        self.effects: Changes = {}
        """What importing it writes to the objects of other modules."""
        self.questions: set[Question] = set()
        """For product code, those that it asked by itself as it was imported."""
        self.watcher: Files | None = None
        """If there are any, this records the names that are read from it."""
        self.raised: Raised | None = None
        self.problem: ir.Problem | None = None

    def note_read(self, name: str) -> None:
        if self.watcher is not None:
            self.watcher.reads.names.add((self, name))

    def attr(self, m: Machine, name: str) -> Value:
        return m.module_attr(self, name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.store(self, name, value)


@dataclass(slots=True, eq=False)
class Frame:
    """A module, class body or function under evaluation."""

    module: Module
    scope: Scope
    closure: Scope
    """What functions defined here can see: a class body's own names are not part of it."""
    prefix: str
    """The start of the `__qualname__` of what is defined here."""
    line: int
    function: Thing | None = None
    code: ir.Code | None = None
    first_line: int = 0
    given: Args = ()
    """The values of its arguments."""
    on_yield: Callable[[Value], Value] | None = None
    """Is given what a generator yields, and gives what it is sent. Without it, the generator pauses at a `yield`."""
    cleanups: tuple[Entered, ...] = ()
    """The `with` and `try` blocks around the `yield` at which it paused, innermost first."""


class Entered(NamedTuple):
    """What entering a context manager gives."""

    value: Value
    catches: Callable[[Raised], bool] | None = None
    leave: Callable[[], object] | None = None


class Expectation(NamedTuple):
    """The error that a block of code must raise."""

    classes: Sequence[str]
    """Dotted names. An unknown class has an empty one."""
    pattern: Value
    """What its message must match, or None."""
    blind_calls: int
    """`Trace.blind_calls` where the block starts."""


class Raised(Exception):
    """An exception in the user's code. `lineage` has the dotted names of its class and bases."""

    precedence = 0
    """Where every path raises, the exception with the highest one stands for them all.

    An ordinary error has 0. It may be the evaluator's own mistake, so it ends neither a module nor a caller's test.
    """

    def __init__(self, lineage: Sequence[str], value: Value, message: str, evidence: tuple[Evidence, ...]) -> None:
        self.lineage, self.value, self.message, self.evidence = lineage, value, message, evidence

    def matches(self, name: str) -> bool:
        return name in self.lineage

    def satisfies(self, expectation: Expectation) -> bool:
        """An ordinary error does: a call that was not followed may have raised the right one first."""
        return True


class OutOfSteps(Exception):
    """The budget of the module, case or call under evaluation is spent."""


class Unsupported(Exception):
    """A model was given arguments that it cannot handle, so its result is unknown."""


class Exit(NamedTuple):
    """How a block ended: `next`, `continue`, `break`, `return`, `yield` or `raise`."""

    kind: str
    value: Value = None
    raised: Raised | None = None


RoundRunner: TypeAlias = Callable[[Value, Callable[[], Exit]], Exit]
"""Is given each element of a loop, and the round that it would run."""


class Path(NamedTuple):
    exit: Exit
    changes: Changes


class Fork(NamedTuple):
    """The ways in which a piece of code can end, and what the choice between them depends on."""

    paths: list[Path]
    facts: Facts


class Invocation(NamedTuple):
    callee: Value
    name: str
    """Dotted, or `.method` on an unknown object, which is then the callee; or empty."""
    args: Args
    keywords: Keywords

    @property
    def given(self) -> list[Value]:
        return [*self.args, *self.keywords.values()]


class Follow(NamedTuple):
    """Evaluate the callee: within its caller's budget or, given a number of steps, within one of its own."""

    steps: int | None = None
    limit: Limit | None = None
    """Where that number comes from."""
    for_value: bool = False
    """Its value is wanted, so all that it calls is followed too."""
    contains_errors: bool = False
    """An ordinary error that nothing would catch ends this call alone."""


class Apply(NamedTuple):
    """The call is known to do nothing but give this result."""

    result: Value


class Leave(Enum):
    UNKNOWN = "the result is unknown"
    FOR_LATER = "it is followed if its result is ever needed"


Route: TypeAlias = Follow | Apply | Leave


class Policy(Protocol):
    """Decides what is followed, and hears what was not."""

    def is_support(self, path: str) -> bool: ...

    def may_be_support(self, last_name: str) -> bool:
        """Whether a package's attribute of this name is worth looking up as a support module."""

    def route(self, call: Invocation) -> Route:
        """What to do with a call of a function, a class or a name."""

    def route_for_value(self, call: Invocation) -> Follow:
        """How to follow a call whose result is needed."""

    def route_decorator(self, decorator: Value, target: Value) -> Route:
        """What to do with a decorator in code that is not support code."""

    def unfollowed(self, call: Invocation) -> Value:
        """See a call that is not followed. Returns its result, or `MISSING`."""

    def cut_short(self, call: Invocation, why: Limit | Raised) -> None: ...

    def is_notable(self, value: Value) -> bool:
        """Whether the value is worth keeping where others are merged into an unknown one."""

    def stored(self, holder: Value, value: Value) -> None:
        """A value is put where code can find it without being given it, or into an unknown object."""

    def waits_for(self, facts: Facts) -> bool:
        """Whether the evaluation will be repeated with these inputs known, so that it need not try all they can be."""

    def is_omitted(self, facts: Facts) -> bool:
        """Whether a value is unknown only because code was left out, so that nothing may be assumed of it."""

    def entered(self, manager: Value) -> None:
        """A `with` block starts whose manager is unknown, and is taken to catch nothing."""

    def intercepts_write(self, instance: Value, value: Value) -> bool:
        """Whether to run the instance's own `__setattr__`, which is otherwise taken to only store."""

    def looked_for(self, key: str) -> None:
        """A module's table lacks a key. This is the moment to import whatever would add it."""

    def statements(self, frame: Frame, body: ir.Block) -> Iterable[ir.Statement]:
        """Those of a function that are worth evaluating. The next is asked for when the last one is done."""

    def hurries_loops(self) -> bool: ...

    def may_be_empty(self, facts: Facts) -> bool:
        """Whether a loop of unknown length cannot be taken to run at least once."""

    def asserted(self, holds: bool | None, facts: Facts) -> None: ...

    def presume(self, unknown: Value, op: str, known: Value) -> bool | None:
        """The likely answer to a comparison that has no known one."""

    def trusts_presumptions(self) -> bool: ...


class Library(Protocol):
    """What is known of names outside the repository."""

    def model(self, name: str) -> Model | None:
        """The model of the callable with this dotted name."""

    def constant(self, name: str) -> Model | None:
        """What gives the value of the attribute with this dotted name."""

    def inherited(self, base: str, name: str) -> str:
        """The dotted name of an attribute that a class gets from this base."""

    def dispatched(self, name: str) -> Sequence[str]:
        """The methods that an outside base's method of this name may pass its call on to."""

    def name_of(self, name: str) -> Value:
        """An object's `__name__`: `MISSING` if it has none, None if that is unknown."""

    def outside_part(self, name: str) -> str | None:
        """For a name that leads through a lazy import, as `lib.lazy.numpy.ones` may, the third party's part."""

    def is_absent(self, package: str) -> bool:
        """Whether a third-party package is one that this machine would not have."""

    def is_opaque(self, name: str) -> bool:
        """Whether this part of the repository counts as outside it, and is never evaluated."""

    def is_instance(self, origin: str, cls: str) -> bool | None:
        """Whether what the call `origin` returns is of this class."""

    def has_attribute(self, origin: str, name: str) -> bool:
        """True if what the call `origin` returns surely has it."""

    def describes_part(self, origin: str, part: str) -> bool:
        """Whether it matters that this attribute, or `[]`, is taken of what `origin` returns."""

    def keeps_type(self, origin: str, operation: str) -> bool:
        """Whether a method or operator of what the call `origin` returns gives another of its kind."""

    def holds_arguments(self, origin: str) -> bool:
        """Whether what the call `origin` returns is a sequence of its arguments."""

    def attribute_of(self, unknown: Value, name: str) -> Value:
        """What is known of an unknown object's attribute, or `MISSING`."""

    def raised_type(self, lineage: Sequence[str]) -> type[Raised]: ...


@dataclass
class Loader:
    """In an import cycle, a module's value depends on where the cycle was entered. Such a module is kept only until
    the cycle ends, and a finished one is not used while any module that it imports is under evaluation."""

    finished: Memo[Module]
    applied: Mutable[dict[Hashable, bool]]
    """The modules, and the groups of them, whose effects are on the heap."""
    provisional: dict[str, Module] = field(default_factory=dict)
    active: dict[str, Module] = field(default_factory=dict)
    stack: list[Module] = field(default_factory=list)
    rounds: dict[str, int] = field(default_factory=dict)
    """How often each module has been evaluated since the stack was last empty."""
    askers: list[Module] = field(default_factory=list)
    """The evaluations of product modules that have `questions`."""


class Machine(ABC):
    project: Project
    policy: Policy
    library: Library
    oracle: Oracle
    any_machine: bool
    """Results must hold whatever the variables and the platform are, so those are unknown."""
    heap: Heap
    loader: Loader
    patches: Attributes
    """Mocks and other writes to what is outside the repository, by dotted name."""
    orders: Memo[list[Value]]
    """Each class with its bases."""
    missing: Thing

    # The state of the current evaluation, which `fresh` sets aside.
    steps: int
    in_body: bool
    """A function is being run, as opposed to modules being imported and their contents inspected."""
    trace: Trace
    frames: list[Frame]
    pending: list[Fork]
    """The paths that have left early, and wait for the construct that they jump to."""
    doubts: list[Facts]
    """The unknown conditions around the current statement."""
    catchers: list[Callable[[Raised], bool]]
    searching: set[tuple[Module, str]]
    forcing: int
    """How many calls on the stack are followed because their value is needed."""
    unordered: int
    """Goes up whenever a set's order is relied on."""
    last_unfollowed: Facts

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OutOfSteps

    def hit(self, limit: Limit) -> None:
        """Record that the current line went past a limit."""
        frame = next((frame for frame in reversed(self.frames) if frame.line), None)
        if frame is not None:
            self.project.files.reads.limits.add(LimitHit(str(limit), frame.module.path, frame.line))

    @property
    def in_doubt(self) -> bool:
        """Whether the current path depends on an unknown condition."""
        return bool(self.doubts or self.pending)

    def doubt(self) -> Facts:
        return NO_FACTS.union(*self.doubts, *(fork.facts for fork in self.pending))

    def evidence(self, message: str) -> tuple[Evidence, ...]:
        """The calls that lead to the current line, and that line with the message."""
        chain = []
        for caller, callee in zip(self.frames, self.frames[1:], strict=False):
            if callee.code is not None and caller.line:
                chain.append(Evidence(caller.module.path, caller.line, f"{callee.code.name}() is called"))
            elif callee.code is not None:
                chain.append(Evidence(callee.module.path, callee.first_line, f"pytest calls {callee.code.name}()"))
        return (*chain, Evidence(self.frames[-1].module.path, self.frames[-1].line, message))

    def note(self, event: Event, message: str = "", evidence: tuple[Evidence, ...] = ()) -> None:
        evidence = self.evidence(message) if message else evidence
        self.trace.add(Note(event, evidence, self.doubt() if self.in_doubt else None))

    def would_catch(self, raised: Raised) -> bool:
        catchers, self.catchers = self.catchers, []
        try:
            return any(catches(raised) for catches in catchers)
        finally:
            self.catchers = catchers

    def store(self, target: Attributes, name: str, value: Value) -> None:
        """Passing `MISSING` deletes."""
        if value is self.missing:
            self.heap.edit(target).pop(name, None)
        else:
            self.heap.edit(target)[name] = value

    @abstractmethod
    def fresh(self, steps: int, in_body: bool = False) -> AbstractContextManager[Trace]:
        """An evaluation with its own budget, stack and trace."""

    @abstractmethod
    def end_file(self, path: str) -> None:
        """Drop what holds a test file's own objects, which no other file needs."""

    # Values.
    @abstractmethod
    def unknown(self, *sources: Value) -> Thing: ...
    @abstractmethod
    def anything(self, *sources: Value) -> Thing: ...
    @abstractmethod
    def builtin(self, name: str) -> Value: ...
    @abstractmethod
    def model(self, name: str) -> Model | None: ...
    @abstractmethod
    def constant(self, name: str) -> Model | None: ...
    @abstractmethod
    def fact(self, key: str) -> Value:
        """What the world says of a name, or `MISSING`."""

    # Syntax.
    @abstractmethod
    def eval(self, node: ir.Expr, frame: Frame) -> Value: ...
    @abstractmethod
    def block(self, block: Iterable[ir.Statement], frame: Frame) -> Exit: ...
    @abstractmethod
    def assign(self, target: ir.Expr, value: Value, frame: Frame) -> None: ...

    # Calls and errors.
    @abstractmethod
    def call(self, callee: Value, args: Args, keywords: Keywords) -> Value: ...
    @abstractmethod
    def dispatch(self, call: Invocation) -> Value:
        """Call a function, class or name, in the way that the policy chooses."""

    @abstractmethod
    def remembered(self, function: Value, args: Args, keywords: Keywords) -> Value:
        """Follow a call, or make its result again from that of an earlier one."""

    @abstractmethod
    def force(self, callee: Value, args: Args, keywords: Keywords) -> Value:
        """Call something whose result is needed."""

    @abstractmethod
    def unfollowed(self, call: Invocation) -> Value: ...
    @abstractmethod
    def choose(self, facts: Facts, computations: Sequence[Callable[[], Value]]) -> Value:
        """Make one of the computations, not knowing which."""

    @abstractmethod
    def throw(self, builtin: str, message: str) -> NoReturn: ...
    @abstractmethod
    def fail(self, builtin: str) -> Value:
        """An operation went wrong. Unless the code expects that, the mistake is likely the evaluator's own."""

    # Names.
    @abstractmethod
    def demand(self, value: Value) -> Value: ...
    @abstractmethod
    def external(self, name: str, home: str | None = None, attrs: tuple[str, ...] = ()) -> Value: ...
    @abstractmethod
    def module_attr(self, module: Module, name: str) -> Value: ...

    # Operators.
    @abstractmethod
    def find(self, value: Value, name: str) -> Value: ...
    @abstractmethod
    def attr(self, value: Value, name: str) -> Value: ...
    @abstractmethod
    def set_attr(self, target: Value, name: str, value: Value) -> None: ...
    @abstractmethod
    def item(self, value: Value, key: Value) -> Value: ...
    @abstractmethod
    def set_item(self, target: Value, key: Value, value: Value) -> None: ...
    @abstractmethod
    def elements(self, value: Value) -> list[Value]: ...
    @abstractmethod
    def contents(self, value: Value) -> Value: ...
    @abstractmethod
    def key(self, value: Value) -> Value: ...
    @abstractmethod
    def truth(self, value: Value) -> bool | None: ...
    @abstractmethod
    def negate(self, value: Value) -> Value: ...
    @abstractmethod
    def operate(self, op: str, *operands: Value) -> Value: ...
    @abstractmethod
    def compare(self, op: str, left: Value, right: Value) -> Value: ...
