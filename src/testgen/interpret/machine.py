"""The evaluator's state, and the operations that its parts call on each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn, Protocol

from testgen.interpret import branching, calls, exceptions, expressions, names, operators, shortcuts, statements
from testgen.interpret.branching import Fork
from testgen.interpret.functions import Frame
from testgen.interpret.heap import Heap, Mutable
from testgen.interpret.modules import Loader, Module
from testgen.interpret.references import External
from testgen.interpret.shortcuts import Uneventful
from testgen.interpret.trace import Note, Trace
from testgen.interpret.values import MISSING, NO_FACTS, UNKNOWN, Args, Facts, Keywords, OutOfSteps, Raised, Value
from testgen.model import Evidence, World
from testgen.project.files import Reads
from testgen.project.sources import Project
from testgen.project.texts import Texts

Model = Callable[..., Value]
Question = tuple[str, str]
_EVALUATION_STATE = (
    "steps",
    "in_body",
    "trace",
    "frames",
    "pending",
    "doubts",
    "catchers",
    "searching",
    "forcing",
    "unordered",
    "last_unfollowed",
)


class Observer(Protocol):
    """What the layers above know about frameworks and devices."""

    def model(self, name: str) -> Model | None:
        """The model of the callable with this dotted name."""

    def constant(self, name: str) -> Model | None:
        """What gives the value of the attribute with this dotted name."""

    def inherited(self, base: str, name: str) -> str:
        """The dotted name of an attribute that a class gets from a base outside the repository."""

    def call(self, name: str, callee: Value, args: Args, keywords: Keywords) -> Value:
        """See a call that is not followed; return its result, or `MISSING`."""

    def name_of(self, name: str) -> Value:
        """The `__name__` of an object outside the repository: `MISSING` if it has none, None if that is unknown."""

    def is_opaque(self, name: str) -> bool:
        """Whether this part of the repository is described by a profile, and never evaluated."""

    def carries_device(self, args: Args, keywords: Keywords) -> bool: ...
    def mentions_device(self, values: Args) -> bool: ...
    def is_about_devices(self, words: Iterable[str]) -> bool: ...
    def concerns(self, function: Value) -> bool: ...
    def concerns_definition(self, path: str, name: str) -> bool: ...
    def queries_device(self, kinds: str, what: str) -> None: ...
    def entering(self, name: str) -> None: ...
    def lists_targets(self, name: str) -> bool: ...
    def is_described(self, name: str) -> bool: ...
    def gave_up(self, name: str, args: Args, keywords: Keywords) -> None: ...


class Machine:
    observer: Observer
    dispatched: tuple[str, ...] = ()
    """Methods that a framework's base class calls when an instance is called."""
    placements: tuple[str, ...] = ()
    """Attributes that tell which device an object is on."""

    def __init__(
        self, project: Project, worlds: Iterable[World], models: Mapping[str, Model], constants: Mapping[str, Model]
    ) -> None:
        self.project, self.files = project, project.files
        self.heap = Heap()
        self.loader = Loader()
        self._answers: dict[World, dict[Question, Value]] = {}
        self.enter(project.settings.base)
        self.answerable = frozenset(key for world in worlds for key, _ in world.facts)
        """The facts that some world gives. Only questions about these are worth recording."""
        self.test_file = ""
        self.uneventful: dict[Hashable, list[Uneventful]] = {}
        self.asserting = Counter[tuple[Value, World]]()
        """The steps that each assertion helper has taken."""
        self.resolved: dict[Hashable, list[tuple[Reads, Value]]] = {}
        self.patches = Mutable(self.heap, {})
        """Mocks and other writes to what is outside the repository, by dotted name."""
        self.applied = Mutable(self.heap, {})
        self.heap.begin()
        self._models: dict[str, Model | None] = dict(models)
        self._constants: dict[str, Model | None] = dict(constants)
        self.texts = Texts(self.files)
        self._start(0, in_body=False)

    def enter(self, world: World) -> None:
        self.world = world
        self._replies = self._answers.setdefault(world, {})

    def begin_file(self, path: str) -> None:
        """What is remembered ends with the test file, so that no result depends on the files before it."""
        self.test_file = path
        self.uneventful.clear()
        self.asserting.clear()
        self.resolved.clear()

    def _start(self, steps: int, in_body: bool) -> None:
        self.steps, self.in_body = steps, in_body
        self.trace = Trace()
        self.frames: list[Frame] = []
        self.pending: list[Fork] = []
        self.doubts: list[Facts] = []
        self.catchers: list[Callable[[Raised], bool]] = []
        self.searching: set[tuple[Module, str]] = set()
        self.forcing = 0
        self.unordered = 0
        """Goes up whenever a set's order is relied on."""
        self.last_unfollowed = NO_FACTS

    @contextmanager
    def fresh(self, steps: int, in_body: bool = False) -> Iterator[Trace]:
        """An evaluation with its own budget, stack and trace."""
        outer = {name: getattr(self, name) for name in _EVALUATION_STATE}
        self._start(steps, in_body)
        try:
            yield self.trace
        finally:
            branching.abandon(self, 0)
            vars(self).update(outer)

    eval = expressions.evaluate
    block = statements.run_block
    assign = statements.assign
    decide = statements.decide
    each = branching.each
    call = calls.call
    call_function = calls.call_function
    call_external = calls.call_external
    force = calls.force
    unfollowed = calls.unfollowed
    once = shortcuts.once
    demand = names.demand
    external = names.external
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

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OutOfSteps

    @property
    def in_doubt(self) -> bool:
        """Whether the current path depends on an unknown condition."""
        return bool(self.doubts or self.pending)

    def doubt(self) -> Facts:
        return NO_FACTS.union(*self.doubts, *(fork.facts for fork in self.pending))

    def evidence(self, message: str) -> tuple[Evidence, ...]:
        """The calls that lead to the current line, and that line with the message."""
        chain = [
            Evidence(caller.module.path, caller.line, f"{callee.function.code.name}() is called")
            if caller.line
            else Evidence(callee.module.path, callee.function.line, f"pytest calls {callee.function.code.name}()")
            for caller, callee in zip(self.frames, self.frames[1:], strict=False)
            if callee.function is not None
        ]
        return (*chain, Evidence(self.frames[-1].module.path, self.frames[-1].line, message))

    def note(self, kind: str, value: Value, message: str = "", evidence: tuple[Evidence, ...] = ()) -> None:
        evidence = self.evidence(message) if message else evidence
        self.trace.notes.append(Note(kind, value, evidence, self.doubt() if self.in_doubt else None))

    def would_catch(self, raised: Raised) -> bool:
        catchers, self.catchers = self.catchers, []
        try:
            return any(catches(raised) for catches in catchers)
        finally:
            self.catchers = catchers

    def throw(self, builtin: str, message: str) -> NoReturn:
        raise Raised(exceptions.builtin_lineage(f"builtins.{builtin}"), UNKNOWN, message, self.evidence(message))

    def fail(self, builtin: str) -> Value:
        """An operation went wrong. Unless the code expects that, the mistake is likely the evaluator's own."""
        if self.catchers:
            raised = Raised(exceptions.builtin_lineage(f"builtins.{builtin}"), UNKNOWN, "", ())
            if self.would_catch(raised):
                raise raised
        return UNKNOWN

    def builtin(self, name: str) -> Value:
        return names.BUILTINS[name]

    def model(self, name: str) -> Model | None:
        if name not in self._models:
            self._models[name] = self.observer.model(name)
        return self._models[name]

    def constant(self, name: str) -> Model | None:
        if name not in self._constants:
            self._constants[name] = self.observer.constant(name)
        return self._constants[name]

    def inherited(self, base: str, name: str) -> External:
        member = External(self.observer.inherited(base, name))
        member.inherited = True
        return member

    def is_overridden(self, name: str) -> bool:
        """Whether a patch, a profile or a fact replaces this attribute of a module in the repository."""
        return name in self.patches.data or self.constant(name) is not None or self.is_answered(name)

    def text_of(self, path: str) -> bytes:
        return self.texts.of(path)

    def ask(self, topic: str, subject: str) -> Value:
        """Every question about the world goes through here, so that a result is shared by worlds that agree."""
        self.files.reads.facts[topic, subject] = reply = answer(self.world, (topic, subject))
        return reply

    def fact(self, key: str) -> Value:
        reply = self.ask("fact", key) if key in self.answerable else None
        return MISSING if reply is None else reply

    def is_answered(self, key: str) -> bool:
        return self.fact(key) is not MISSING

    def missing_packages(self) -> tuple[str, ...]:
        listed = self.fact("missing-packages")
        return () if listed is MISSING else listed if isinstance(listed, tuple) else (listed,)

    def agrees(self, reads: Reads) -> bool:
        """Whether the current world gives the answers that a finished computation got."""
        if not reads.facts.keys() <= self._replies.keys():
            self._replies.update((question, answer(self.world, question)) for question in reads.facts)
        return reads.facts.items() <= self._replies.items()


def answer(world: World, question: Question) -> Value:
    """A subject about devices is a kind, or several joined by `|`; for `has`, a colon and a count follow."""
    topic, subject = question
    if topic in ("env", "fact"):
        return next((value for key, value in (world.env if topic == "env" else world.facts) if key == subject), None)
    if topic in ("args", "environment"):
        return world.args if topic == "args" else world.env
    kinds, _, least = subject.partition(":")
    if topic == "capability":
        return next((device.capability for device in world.gpus if device.kind in kinds.split("|")), None)
    count = max(map(world.count_of, kinds.split("|")))
    return count >= int(least) if topic == "has" else count
