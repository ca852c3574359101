"""The evaluator's immutable values. Known numbers, strings and tuples are Python's own; the rest are `Thing`s."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from testgen.model import Evidence

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

Value = Any
Args = Sequence[Value]
Keywords = dict[str, Value]
Facts = frozenset[str]
"""What an unknown value depends on: names that a lane's `facts` could answer, and markers that start with `<`."""

NO_FACTS: Facts = frozenset()
MORE = "**"
"""The key that stands for unknown further keys, in keyword arguments, dicts and namespaces."""
PLACEMENT = "<placement>"
"""Marks what comes from asking an unknown object which device it is on."""
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...), range})
_MAX_OPTIONS = 8


class Entered(NamedTuple):
    """What entering a context manager gives."""

    value: Value
    catches: Callable[[Raised], bool] | None = None
    leave: Callable[[], None] | None = None


def holding(value: Value, managers: Sequence[Entered], resume: Callable[[], None] = lambda: None) -> Entered:
    """A manager that holds others open, innermost first. It calls `resume` before it leaves them."""

    def leave() -> None:
        resume()
        for entered in managers:
            if entered.leave:
                entered.leave()

    return Entered(value, lambda raised: any(each.catches and each.catches(raised) for each in managers), leave)


class Thing:
    """A value that is not plain data. Each operation that a subclass leaves alone gives an unknown result."""

    __slots__ = ()

    def attr(self, m: Machine, name: str) -> Value:
        """The attribute, or `MISSING` if it surely has none."""
        return unknown(self)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        """Passing `MISSING` deletes it."""

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.unfollowed(self, "", args, keywords)

    def item(self, m: Machine, key: Value) -> Value:
        return unknown(self, key)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        """Passing `MISSING` deletes it."""

    def elements(self, m: Machine) -> list[Value]:
        return [Maybe(unknown(self), facts_of(self), many=True)]

    def contains(self, m: Machine, value: Value) -> Value:
        """`NotImplemented` asks for a search of the elements."""
        return NotImplemented

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        """A binary operator or comparison, with this value on the left."""
        return NotImplemented

    def truth(self, m: Machine) -> bool | None:
        return True

    def text(self, m: Machine, conversion: str) -> Value:
        """`str` for the conversion `s`, and `repr` for `r`."""
        return unknown(self)

    def enter(self, m: Machine) -> Entered:
        return Entered(self)


class Unknown(Thing):
    """A value that the source does not decide. Subclasses know a little about it."""

    __slots__ = ("facts",)

    def __init__(self, facts: Facts = NO_FACTS) -> None:
        self.facts = facts

    def attr(self, m: Machine, name: str) -> Value:
        return Unknown(self.facts | {PLACEMENT}) if name in m.placements else unknown(self)

    def truth(self, m: Machine) -> bool | None:
        return None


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


class AtLeast(Unknown):
    """The length of a sequence of which some elements are sure."""

    __slots__ = ("minimum",)

    def __init__(self, facts: Facts, minimum: int) -> None:
        self.facts, self.minimum = facts, minimum

    def truth(self, m: Machine) -> bool | None:
        return True if self.minimum else None

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        if type(other) is int and (other < self.minimum or (other == self.minimum and op in ("<", ">="))):
            return {">": True, ">=": True, "!=": True, "<": False, "<=": False, "==": False}.get(op, NotImplemented)
        return NotImplemented


class Text(Unknown):
    """A string of which only the start is known."""

    __slots__ = ("prefix",)

    def __init__(self, facts: Facts, prefix: str) -> None:
        self.facts, self.prefix = facts, prefix

    def truth(self, m: Machine) -> bool | None:
        return True if self.prefix else None


class Result(Unknown):
    """What a call that was not followed returned."""

    __slots__ = ("args", "keywords", "origin")

    def __init__(self, facts: Facts, origin: str, args: Args, keywords: Keywords) -> None:
        self.facts, self.origin, self.args, self.keywords = facts, origin, args, keywords

    @property
    def constructed(self) -> bool:
        return is_class_name(self.origin)


class Member(Unknown):
    """An attribute of an unknown object, got by name. Calling it is calling that method."""

    __slots__ = ("name",)

    def __init__(self, facts: Facts, name: str) -> None:
        self.facts, self.name = facts, name

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.unfollowed(self, f".{self.name}", args, keywords)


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
            value, facts, many = value.value, facts | value.facts, many or value.many
        self.value: Value = value
        self.facts = facts
        self.many: bool = many


class OneOf(Unknown):
    __slots__ = ("options",)

    def __init__(self, facts: Facts, options: tuple[Value, ...]) -> None:
        self.facts, self.options = facts, options

    def attr(self, m: Machine, name: str) -> Value:
        return m.each(self, lambda option: m.attr(option, name))

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.each(self, lambda option: m.call(option, args, dict(keywords)))

    def item(self, m: Machine, key: Value) -> Value:
        return m.each(self, lambda option: m.item(option, key))

    def elements(self, m: Machine) -> list[Value]:
        return merge_sequences([m.elements(option) for option in self.options], self.facts)

    def truth(self, m: Machine) -> bool | None:
        truths = {m.truth(option) for option in self.options}
        return truths.pop() if len(truths) == 1 else None


class Builtin(Thing):
    """A callable that testgen models. `function` takes the machine, then the call's own arguments."""

    __slots__ = ("function", "name")

    def __init__(self, function: Callable[..., Value], name: str = "") -> None:
        self.function, self.name = function, name

    def attr(self, m: Machine, name: str) -> Value:
        return self.name if name == "__name__" and self.name else UNKNOWN

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return run_model(m, self.function, args, keywords)


def run_model(m: Machine, model: Callable[..., Value], args: Args, keywords: Keywords) -> Value:
    """Models assume well-formed arguments: those that the real function would refuse give an unknown result."""
    if MORE in keywords:
        keywords = {name: value for name, value in keywords.items() if name != MORE}
    try:
        return model(m, *args, **keywords)
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        return unknown(*args)


class Raised(Exception):
    """An exception in the user's code. `lineage` has the dotted names of its class and bases."""

    precedence = 0
    """Where every path raises, the exception with the highest one stands for them all."""

    def __init__(self, lineage: Sequence[str], value: Value, message: str, evidence: tuple[Evidence, ...]) -> None:
        self.lineage, self.value, self.message, self.evidence = lineage, value, message, evidence

    def matches(self, name: str) -> bool:
        return name in self.lineage


class OutOfSteps(Exception):
    """The budget of the module, case or call under evaluation is spent."""


def is_class_name(dotted: str) -> bool:
    name = dotted.rpartition(".")[2].lstrip("_")
    return name[:1].isupper() and not ("_" in name and name.isupper())


def facts_of(*values: Value) -> Facts:
    facts = NO_FACTS
    for value in values:
        more = facts_of(*_leaves(value)) if type(value) is tuple else getattr(value, "facts", None)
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
    facts = facts_of(*values)
    return Unknown(facts) if facts else UNKNOWN


def sure(value: Value) -> Value:
    """An element or entry, given that it is there."""
    return value.value if type(value) is Maybe else value


def is_exact(elements: Iterable[Value]) -> bool:
    return Maybe not in map(type, elements)


def same(left: Value, right: Value) -> bool:
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if type(left) is tuple:
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right)


def join(values: Sequence[Value], facts: Facts) -> Value:
    """One value that stands for any of these, the choice depending on `facts`."""
    options: list[Value] = []
    for value in values:
        for option in value.options if type(value) is OneOf else (value,):
            if not any(same(option, other) for other in options):
                options.append(option)
    if len(options) == 1:
        return options[0]
    if all(type(option) is tuple and len(option) == len(options[0]) and is_exact(option) for option in options):
        return tuple(join(column, facts) for column in zip(*options, strict=True))
    facts |= facts_of(*values)
    known = [option for option in options if type(option) not in (Unknown, Result)]
    if not known or len(known) > _MAX_OPTIONS:
        return Unknown(facts)
    return OneOf(facts, tuple(known) if len(known) == len(options) else (*known, UNKNOWN))


def merge_sequences(sequences: Sequence[Sequence[Value]], facts: Facts) -> list[Value]:
    """Their common start, then every other element as one that may be there."""
    first = sequences[0]
    common = min(map(len, sequences))
    for other in sequences[1:]:
        common = next((n for n in range(common) if first[n] is not other[n] and not same(first[n], other[n])), common)
    rest = [value for sequence in sequences for value in sequence[common:]]
    if len(rest) > 1000:
        return [*first[:common], Maybe(Unknown(facts), facts, many=True)]
    return [*first[:common], *(Maybe(value, facts) for value in rest)]
