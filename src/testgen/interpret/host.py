"""Runs pure functions of the standard library on plain data, and brings their results back as values."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from testgen import limits
from testgen.interpret import strings
from testgen.interpret.containers import Dict, List, Set, in_order
from testgen.interpret.core import Machine, Model, Thing, Value
from testgen.interpret.values import MISSING, SCALARS, UNKNOWN, Builtin, Maybe, call_if_fitting, is_exact, unknown

_GROWING = frozenset(
    {"center", "ljust", "rjust", "zfill", "expandtabs", "to_bytes", "replace", "format_map", "translate"}
)
_READABLE: dict[type, frozenset[str]] = {
    re.Pattern: frozenset({"pattern", "flags"}),
    re.Match: frozenset({"group", "groups", "groupdict", "start", "end", "span"}),
}


class NotPlain(ValueError):
    pass


class Host(Thing):
    """An immutable object of the standard library, such as a regular expression's match."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def attr(self, m: Machine, name: str) -> Value:
        if isinstance(self.value, re.Pattern) and (model := m.model(f"re.{name}")):
            pattern, flags = self.value.pattern, self.value.flags
            return Builtin(
                lambda m, /, *args, **keywords: call_if_fitting(
                    model, m, pattern, *args, **{**keywords, "flags": flags}
                )
            )
        if name not in _READABLE.get(type(self.value), ()):
            return MISSING if name == "__name__" else UNKNOWN
        found = getattr(self.value, name)
        return Builtin(pure(found)) if callable(found) else from_python(m, found)

    def item(self, m: Machine, key: Value) -> Value:
        return m.call(self.attr(m, "group"), [key], {})


def to_python(m: Machine, value: Value, depth: int = 0) -> Any:
    if type(value) in SCALARS:
        strings.charged(m, value)
        if type(value) is range and value[limits.ELEMENTS.most :]:
            raise NotPlain
        return value
    m.spend(1)
    value = m.contents(value)
    if type(value) in SCALARS or isinstance(value, Host):
        return getattr(value, "value", value)
    if depth < 20 and (type(value) is tuple or isinstance(value, List | Set)):
        found = [to_python(m, element, depth + 1) for element in m.elements(value)]
        return tuple(found) if type(value) is tuple else found
    if depth < 20 and isinstance(value, Dict):
        if any(isinstance(key, Thing) for key in value.data):
            raise NotPlain
        return {key: to_python(m, entry, depth + 1) for key, entry in value.data.items()}
    raise NotPlain


def from_python(m: Machine, value: Any) -> Value:
    if type(value) in SCALARS:
        return (
            UNKNOWN
            if isinstance(value, str | bytes) and len(value) > limits.CHARACTERS.most
            else strings.charged(m, value)
        )
    if isinstance(value, list | tuple):
        m.spend(len(value) >> 4)
        found = [from_python(m, element) for element in value]
        return List(m, found) if isinstance(value, list) else tuple(found)
    if isinstance(value, dict):
        return Dict(m, [(key, from_python(m, entry)) for key, entry in value.items()])
    return Host(value) if type(value) in _READABLE else UNKNOWN


def pure(function: Callable[..., Any]) -> Model:
    """The model of a function that has no effects, and whose cost is bounded by the size of its arguments."""

    def model(m: Machine, /, *args: Value, **keywords: Value) -> Value:
        try:
            plain = [to_python(m, arg) for arg in args], {name: to_python(m, arg) for name, arg in keywords.items()}
        except NotPlain:
            return unknown(*args, *keywords.values())
        try:
            result = function(*plain[0], **plain[1])
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            return m.fail(next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins"))
        except (re.error, RuntimeError, ArithmeticError):
            return UNKNOWN
        return from_python(m, result)

    return model


def scalar_attribute(value: Value, name: str) -> Value:
    if name.startswith("_") or not hasattr(value, name):
        return MISSING if name != "__class__" else UNKNOWN
    if type(value) is str and name == "format":
        return Builtin(lambda m, /, *args, **keywords: strings.format_method(m, value, *args, **keywords))
    if type(value) is str and name == "join":
        return Builtin(lambda m, pieces: _join(m, value, pieces))
    found = getattr(value, name)
    if not callable(found):
        return found if isinstance(found, int | float) else UNKNOWN
    if type(value) is range and value[limits.ELEMENTS.most :]:  # `count` and `index` may walk all of it
        return UNKNOWN
    return Builtin(pure(_bounded(value, found) if name in _GROWING else found), name)


def _join(m: Machine, separator: str, source: Value) -> Value:
    pieces = in_order(m, source)
    known = pieces if is_exact(pieces) else pieces[: [type(piece) for piece in pieces].index(Maybe)]
    text = strings.charged(m, strings.separated(separator, map(m.contents, known)))
    return text if known is pieces else strings.concatenate([text, unknown(*pieces)])


def _bounded(value: Value, method: Callable[..., Any]) -> Callable[..., Any]:
    def bounded(*args: Any, **keywords: Any) -> Any:
        sizes = [len(arg) if isinstance(arg, str | bytes) else arg for arg in (*args, *keywords.values())]
        if (
            not all(type(size) is int for size in sizes)
            or max(sizes, default=1) * len(str(value)) > 10 * limits.CHARACTERS.most
        ):
            raise RuntimeError
        return method(*args, **keywords)

    return bounded
