"""`str`, `repr`, f-strings and the other ways of making text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from string import Formatter

from testgen import limits
from testgen.interpret.containers import Dict, List, in_order
from testgen.interpret.core import Frame, Machine, Mutable, Thing, Unsupported, Value
from testgen.interpret.facts import Unstable, facts
from testgen.interpret.values import SCALARS, UNKNOWN, OneOf, Text, facts_of, is_exact, join, unknown
from testgen.syntax import ir

_HUGE_WIDTH = re.compile(r"\d{5}|\*")
_PERCENT = re.compile(r"%(?:\((\w+)\))?([-#0 +\d.]*)([a-zA-Z%])")


def charged(m: Machine, made: Value) -> Value:
    """A long text or tuple costs steps, so that the limit on steps also bounds memory."""
    if isinstance(made, str | bytes | tuple) and len(made) > 64:
        m.spend(len(made) >> (4 if type(made) is tuple else 7))
    return made


def concatenate(pieces: Iterable[Value]) -> Value:
    text = ""
    pieces = list(pieces)
    for position, piece in enumerate(pieces):
        if type(piece) is OneOf and sum(type(each) is not str for each in pieces) == 1:
            return join([concatenate([text, option, *pieces[position + 1 :]]) for option in piece.options], piece.facts)
        if type(piece) is not str or len(text) + len(piece) > limits.CHARACTERS.most:
            return Text(facts_of(*pieces), text + (piece.prefix if isinstance(piece, Text) else ""))
        text += piece
    return text


def to_text(m: Machine, value: Value, conversion: str = "s", depth: int = 0) -> Value:
    value = m.demand(value)
    if type(value) in SCALARS:
        try:
            return charged(m, str(value) if conversion == "s" else repr(value) if conversion == "r" else ascii(value))
        except ValueError:  # a number of thousands of digits
            return UNKNOWN
    m.spend(1)
    if type(value) is OneOf:
        return join([to_text(m, option, conversion, depth + 1) for option in value.options], value.facts)
    if isinstance(value, Text) and conversion == "s":
        return value
    if has_an_address(m, value):
        return Text(facts(Unstable()), "<")
    if depth > 10:
        return UNKNOWN
    if type(value) is Dict and is_exact(value.data.values()):
        entries = [(to_text(m, k, "r", depth + 1), ": ", to_text(m, v, "r", depth + 1)) for k, v in value.data.items()]
        return concatenate(["{", separated(", ", map(concatenate, entries)), "}"])
    if (type(value) is tuple or (type(value) is List and value.is_list)) and is_exact(elements := in_order(m, value)):
        inside = separated(", ", [to_text(m, element, "r", depth + 1) for element in elements])
        return concatenate(
            ["[", inside, "]"] if type(value) is List else ["(", inside, "," * (len(elements) == 1), ")"]
        )
    return value.text(m, conversion) if isinstance(value, Thing) else UNKNOWN


def has_an_address(m: Machine, value: Value) -> bool:
    """Whether its text is Python's default, such as `<object object at 0x7f…>`."""
    is_plain = isinstance(value, Thing) and value.lineage[:1] in (("FunctionType",), ("MethodType",), ("object",))
    return is_plain and m.truth(value) is not None  # what a base outside the repository has need not be a method


def separated(separator: str, pieces: Iterable[Value]) -> Value:
    return concatenate([each for piece in pieces for each in (separator, piece)][1:])


def format_value(m: Machine, value: Value, spec: Value = "", conversion: str | None = None) -> Value:
    if m.in_body and not m.forcing and isinstance(value, Mutable) and not m.policy.is_notable(value):
        return unknown(value)  # most text in a test's body is a message, and not worth following code for
    value = to_text(m, value, conversion) if conversion else m.demand(value)
    if spec == "":
        return to_text(m, value)
    if type(value) not in SCALARS or type(spec) is not str or _HUGE_WIDTH.search(spec):
        return unknown(value, spec)
    try:
        return format(value, spec)
    except (TypeError, ValueError, OverflowError):
        return UNKNOWN


def evaluate_format(m: Machine, node: ir.Format, frame: Frame) -> Value:
    pieces = (
        part
        if isinstance(part, str)
        else format_value(
            m, m.eval(part.value, frame), evaluate_format(m, part.spec, frame) if part.spec else "", part.conversion
        )
        for part in node.parts
    )
    return charged(m, concatenate(pieces))


def format_method(m: Machine, template: str, /, *args: Value, **keywords: Value) -> Value:
    try:
        fields = list(Formatter().parse(template))
    except ValueError:
        raise Unsupported from None
    given: dict[str, Value] = {**{str(n): arg for n, arg in enumerate(args)}, **keywords}
    pieces: list[Value] = []
    automatic = iter(args)
    for literal, field, spec, conversion in fields:
        pieces.append(literal)
        if field is not None:
            first, *attributes = field.split(".")
            value = given.get(first, UNKNOWN) if first else next(automatic, UNKNOWN)
            for name in attributes:
                value = m.attr(value, name)
            pieces.append(format_value(m, value, UNKNOWN if spec and "{" in spec else spec, conversion))
    return charged(m, concatenate(pieces))


def percent(m: Machine, template: str, values: Value) -> Value:
    spread = m.contents(values)
    remaining = iter(spread if type(spread) is tuple else (values,))
    if (type(spread) is tuple and not is_exact(spread)) or "%" in _PERCENT.sub("", template):
        return Text(facts_of(values), template.partition("%")[0])
    pieces: list[Value] = []
    position = 0
    for field in _PERCENT.finditer(template):
        pieces.append(template[position : field.start()])
        position = field.end()
        name, flags, kind = field.groups()
        if kind == "%":
            pieces.append("%")
            continue
        value = m.item(values, name) if name else next(remaining, UNKNOWN)
        if kind in "sr":
            value, kind = format_value(m, value, "", kind), "s"
        try:
            known = type(value) in SCALARS and not _HUGE_WIDTH.search(flags)
            pieces.append(f"%{flags}{kind}" % value if known else unknown(value))
        except (TypeError, ValueError, OverflowError):
            pieces.append(UNKNOWN)
    return charged(m, concatenate([*pieces, template[position:]]))
