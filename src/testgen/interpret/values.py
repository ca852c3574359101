"""Unknown values, from those of which nothing is known to those of which a little is; and modelled functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeGuard, TypeVar

from testgen import limits
from testgen.interpret.core import (
    Args,
    Entered,
    Invocation,
    Keywords,
    Machine,
    Model,
    Scalar,
    Thing,
    Unsupported,
    Value,
)
from testgen.interpret.facts import NO_FACTS, Facts, Marker, Term

T = TypeVar("T")

MORE = "**"
"""The key that stands for unknown further keys, in keyword arguments, dicts and namespaces."""
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...), range})


class Unknown(Thing):
    """A value that the source does not decide. Subclasses know a little about it."""

    __slots__ = ("facts", "term")

    def __init__(self, facts: Facts = NO_FACTS, term: Term | None = None) -> None:
        self.facts = facts
        self.term = term
        """How it follows from inputs that were left open. A subclass has none."""

    def facts_within(self) -> Facts:
        return self.facts

    def attr(self, m: Machine, name: str) -> Value:
        known = m.library.attribute_of(self, name)
        return unknown(self) if known is MISSING else known

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.policy.stored(self, value)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        m.policy.stored(self, value)

    def enter(self, m: Machine) -> Entered:
        m.policy.entered(self)
        return Entered(self)

    def truth(self, m: Machine) -> bool | None:
        answers = m.trace.answers
        return answers.get(self.term) if answers and type(self) is Unknown and self.term else None


UNKNOWN = Unknown()
MISSING = Unknown()
"""What a failed lookup gives."""


class Falsy(Unknown):
    """What `x and False` leaves of an unknown `x`."""

    __slots__ = ()

    def truth(self, m: Machine) -> bool:
        return False


class Truthy(Unknown):
    __slots__ = ()

    def truth(self, m: Machine) -> bool:
        return True


class Presumed(Unknown):
    """A truth that is not known, but that the policy has an assumption about. It says where that may be relied on."""

    __slots__ = ("likely",)

    def __init__(self, facts: Facts, likely: bool) -> None:
        self.facts, self.likely = facts, likely

    def truth(self, m: Machine) -> bool | None:
        return self.likely if m.policy.trusts_presumptions() else None


class Likely(Unknown):
    """A value that is presumed to be this one."""

    __slots__ = ("value",)

    def __init__(self, facts: Facts, value: Value) -> None:
        self.facts, self.value = facts, value

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        answer = m.compare(op, self.value, other) if op == "==" else None
        return Presumed(self.facts, answer) if type(answer) is bool else MISSING


class AtLeast(Unknown):
    """The length of a sequence of which some elements are sure."""

    __slots__ = ("minimum",)

    def __init__(self, facts: Facts, minimum: int) -> None:
        self.facts, self.minimum = facts, minimum

    def truth(self, m: Machine) -> bool | None:
        return True if self.minimum else None

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        if type(other) is int and (other < self.minimum or (other == self.minimum and op in ("<", ">="))):
            return {">": True, ">=": True, "!=": True, "<": False, "<=": False, "==": False}.get(op, MISSING)
        return MISSING


class Text(Unknown):
    """A string of which only the start is known."""

    __slots__ = ("prefix",)

    def __init__(self, facts: Facts, prefix: str) -> None:
        self.facts, self.prefix = facts, prefix

    def truth(self, m: Machine) -> bool | None:
        return True if self.prefix else None


class Result(Unknown):
    """What a call that was not followed returned. `origin` is the dotted name that was called."""

    __slots__ = ("args", "keywords", "origin")

    def __init__(self, facts: Facts, origin: str, args: Args, keywords: Keywords) -> None:
        self.facts, self.origin, self.args, self.keywords = facts, origin, args, keywords

    @property
    def constructed(self) -> bool:
        return is_class_name(self.origin)

    def elements(self, m: Machine) -> list[Value]:
        """More may have been added by a method that was not followed."""
        given = self.args if m.library.holds_arguments(self.origin) else ()
        first = [] if len(given) == 1 and type(given[0]) is not Result else given  # one may be a table of them
        return [*first, anything(self)]

    def item(self, m: Machine, key: Value) -> Value:
        if m.library.describes_part(self.origin, "[]"):
            return m.external(f"{self.origin}[]")
        return self if m.library.keeps_type(self.origin, "[]") else unknown(self, key)


class Member(Unknown):
    """An attribute of an unknown object, got by name. Calling it is calling that method."""

    __slots__ = ("name",)

    def __init__(self, facts: Facts, name: str) -> None:
        self.facts, self.name = facts, name

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.unfollowed(Invocation(self, f".{self.name}", args, keywords))


class Embedded(Unknown):
    """A function or class that a decorator has compiled as another language. Its body never runs as Python."""

    __slots__ = ("name",)

    def __init__(self, name: Value) -> None:
        self.facts, self.name = NO_FACTS, name

    def attr(self, m: Machine, name: str) -> Value:
        return self.name if name == "__name__" else UNKNOWN


class Maybe(Unknown):
    """An element or entry that may be absent or, with `many`, may stand for any number of them."""

    __slots__ = ("many", "value")

    def __init__(self, value: Value, facts: Facts, many: bool = False) -> None:
        if type(value) is Maybe:
            facts, many = facts | value.facts, many or value.many
            value = value.value
        self.value: Value = value
        self.facts = facts
        self.many: bool = many

    def parts(self) -> Iterable[Value]:
        return (self.value,)


class OneOf(Unknown):
    __slots__ = ("options",)

    def __init__(self, facts: Facts, options: tuple[Value, ...]) -> None:
        self.facts, self.options = facts, options

    def each(self, m: Machine, operation: Callable[[Value], Value]) -> Value:
        """The operation on whichever option is the true one."""
        m.spend(len(self.options))
        return m.choose(self.facts, [partial(operation, option) for option in self.options])

    def parts(self) -> Iterable[Value]:
        return self.options

    def attr(self, m: Machine, name: str) -> Value:
        return self.each(m, lambda option: m.attr(option, name))

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return self.each(m, lambda option: m.call(option, args, dict(keywords)))

    def item(self, m: Machine, key: Value) -> Value:
        return self.each(m, lambda option: m.item(option, key))

    def elements(self, m: Machine) -> list[Value]:
        return merge_sequences([m.elements(option) for option in self.options], self.facts)

    def truth(self, m: Machine) -> bool | None:
        truths = {m.truth(option) for option in self.options}
        return truths.pop() if len(truths) == 1 else None


class Builtin(Thing):
    """A callable that testgen models."""

    __slots__ = ("function", "name")

    def __init__(self, function: Model, name: str = "") -> None:
        self.function, self.name = function, name

    def attr(self, m: Machine, name: str) -> Value:
        return self.name if name == "__name__" and self.name else UNKNOWN

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return run_model(m, self.function, args, keywords)


def run_model(m: Machine, model: Model, args: Args, keywords: Keywords) -> Value:
    """Arguments that a model cannot handle give an unknown result. Any other error in it is a bug, and stays one."""
    if MORE in keywords:
        keywords = {name: value for name, value in keywords.items() if name != MORE}
    try:
        return call_if_fitting(model, m, *args, **keywords)
    except Unsupported:
        return unknown(*args)


def call_if_fitting(function: Callable[..., T], /, *args: object, **keywords: object) -> T:
    """Call one of testgen's own functions with the user's arguments, which may not fit its signature."""
    try:
        return function(*args, **keywords)
    except TypeError as error:
        never_entered = error.__traceback__ is not None and error.__traceback__.tb_next is None
        if never_entered:
            raise Unsupported from None
        raise


def expect(value: object, kind: type[T]) -> T:
    """For a model that can handle only this kind of value."""
    if not isinstance(value, kind):
        raise Unsupported
    return value


def holding(value: Value, managers: Sequence[Entered], resume: Callable[[], None] = lambda: None) -> Entered:
    """A manager that holds others open, innermost first. It calls `resume` before it leaves them."""

    def leave() -> None:
        resume()
        for entered in managers:
            if entered.leave:
                entered.leave()

    return Entered(value, lambda raised: any(each.catches and each.catches(raised) for each in managers), leave)


def is_scalar(value: Value) -> TypeGuard[Scalar]:
    return type(value) in SCALARS


def is_class_name(dotted: str) -> bool:
    name = dotted.rpartition(".")[2].lstrip("_")
    return name[:1].isupper() and not ("_" in name and name.isupper())


def facts_of(*values: Value) -> Facts:
    facts = NO_FACTS
    for value in values:
        if isinstance(value, Thing):
            more = value.facts_within()
        elif type(value) is tuple:
            more = facts_of(*_leaves(value))
        else:
            continue
        if more and more is not facts:
            facts = facts | more if facts else more
    return facts


def _leaves(value: tuple[Value, ...]) -> list[Value]:
    """Each nested tuple is opened once: `t = (t, t)` in a loop makes more paths than could be walked."""
    leaves, pending, seen = [], [value], set()
    while pending:
        for part in pending.pop():
            if type(part) is not tuple:
                leaves.append(part)
            elif id(part) not in seen:
                seen.add(id(part))
                pending.append(part)
    return leaves


def unknown(*values: Value) -> Unknown:
    """The unknown result of an operation on these values."""
    if len(values) == 1 and type(values[0]) is Unknown and not values[0].facts:
        return UNKNOWN
    facts = facts_of(*values)
    return Unknown(facts) if facts else UNKNOWN


def undecided(*sources: str | Marker) -> Unknown:
    """An unknown value that depends on these facts."""
    return Unknown(frozenset(sources))


def anything(*sources: Value) -> Maybe:
    """Any number of unknown elements."""
    return Maybe(unknown(*sources), facts_of(*sources), many=True)


def vaguely(m: Machine, candidates: Iterable[Value], facts: Facts) -> Value:
    """An unknown value that may be one of the candidates. Only those that the policy cares about are kept."""
    notable = [each for each in map(sure, candidates) if m.policy.is_notable(each)] if m.in_body else []
    if not notable:
        return Unknown(facts) if facts else UNKNOWN
    return join([*notable[: limits.OPTIONS.most - 1], UNKNOWN], facts)


def sure(value: Value) -> Value:
    """An element or entry, given that it is there."""
    return value.value if type(value) is Maybe else value


def is_exact(elements: Iterable[Value]) -> bool:
    return Maybe not in map(type, elements)


def same(left: Value, right: Value) -> bool:
    if left is right:
        return True
    if type(left) is tuple and type(right) is tuple:
        return len(left) == len(right) and all(map(same, left, right))
    return type(left) is type(right) and left == right


def join(values: Sequence[Value], facts: Facts) -> Value:
    """One value that stands for any of these, the choice depending on `facts`."""
    if len(values) == 1:
        return values[0]
    options: list[Value] = []
    for value in values:
        if type(value) is OneOf:  # whose own options are distinct
            options += [option for option in value.options if not _is_among(option, options)]
        elif not _is_among(value, options):
            options.append(value)
    if len(options) == 1:
        return options[0]
    rows = [each for each in options if type(each) is tuple and is_exact(each)] if type(options[0]) is tuple else []
    if len(rows) == len(options) and len(set(map(len, rows))) == 1:
        return tuple(join(column, facts) for column in zip(*rows, strict=True))
    facts |= facts_of(*values)
    known = [option for option in options if type(option) not in (Unknown, Result)]
    if not known:
        origins = {option.origin if type(option) is Result else "" for option in options}
        return Result(facts, origins.pop(), (), {}) if len(origins) == 1 and "" not in origins else Unknown(facts)
    if len(known) > limits.OPTIONS.most:
        return Crowd(facts, tuple(known))
    return OneOf(facts, tuple(known) if len(known) == len(options) else (*known, UNKNOWN))


def _is_among(value: Value, others: list[Value]) -> bool:
    kind = type(value)
    for other in others:  # noqa: SIM110 (a generator would take thrice as long)
        if other is value or (type(other) is kind and same(other, value)):
            return True
    return False


class Crowd(Unknown):
    """One of more values than are worth trying in turn. What they hold can still be reached through it."""

    __slots__ = ("members",)

    def __init__(self, facts: Facts, members: tuple[Value, ...]) -> None:
        self.facts, self.members = facts, members

    def parts(self) -> Iterable[Value]:
        return self.members


def merge_sequences(sequences: Sequence[Sequence[Value]], facts: Facts) -> list[Value]:
    """Their common start, then every other element as one that may be there."""
    first = sequences[0]
    common = min(map(len, sequences))
    for other in sequences[1:]:
        common = next((n for n in range(common) if first[n] is not other[n] and not same(first[n], other[n])), common)
    rest = [value for sequence in sequences for value in sequence[common:]]
    if len(rest) > limits.ENDLESS_ELEMENTS.most:
        return [*first[:common], Maybe(Unknown(facts), facts, many=True)]
    return [*first[:common], *(Maybe(value, facts) for value in rest)]
