"""Builtins that convert values, or look at their types and attributes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from testgen.interpret import branching, names, strings
from testgen.interpret.classes import (
    Class,
    Descriptor,
    Instance,
    Namespace,
    Super,
    attribute_names,
    has_abstract_methods,
)
from testgen.interpret.containers import Dict, List, Set, anything
from testgen.interpret.exceptions import builtin_lineage
from testgen.interpret.functions import Bound, Function, Wrapper, store
from testgen.interpret.heap import Mutable
from testgen.interpret.host import pure
from testgen.interpret.modules import Module
from testgen.interpret.references import External
from testgen.interpret.values import (
    MISSING,
    MORE,
    SCALARS,
    UNKNOWN,
    Builtin,
    Embedded,
    Member,
    OneOf,
    Result,
    Text,
    Thing,
    Unknown,
    Value,
    is_class_name,
    join,
    unknown,
)
from testgen.syntax import ir

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

_SIZED = ("Iterable", "Collection", "Sized", "Container")
_LINEAGES: dict[type, tuple[str, ...]] = {
    type(None): ("NoneType",),
    bool: ("bool", "int", "Integral", "Real", "Number"),
    int: ("int", "Integral", "Real", "Number"),
    float: ("float", "Real", "Number"),
    complex: ("complex", "Number"),
    str: ("str", "Sequence", *_SIZED),
    Text: ("str", "Sequence", *_SIZED),
    bytes: ("bytes", "Sequence", *_SIZED),
    range: ("range", "Sequence", *_SIZED),
    tuple: ("tuple", "Tuple", "Sequence", *_SIZED),
    List: ("list", "List", "Sequence", "MutableSequence", *_SIZED),
    Dict: ("dict", "Dict", "Mapping", "MutableMapping", *_SIZED),
    Set: ("set", "frozenset", "Set", *_SIZED),
    Function: ("FunctionType", "Callable"),
    Wrapper: ("FunctionType", "Callable"),
    Bound: ("MethodType", "Callable"),
    Class: ("type", "Callable"),
    Module: ("ModuleType",),
    slice: ("slice",),
}
_STANDARD = ("builtins.", "collections.", "typing.", "numbers.", "types.")


class Sentinel(Thing):
    """`object()`."""

    __slots__ = ()
    lineage = ("object",)

    def attr(self, m: Machine, name: str) -> Value:
        return MISSING


def _any_class(m: Machine, classes: Value, test: Callable[[Value], Value]) -> Value:
    if type(classes) is not tuple:
        return test(classes)
    answers = [_any_class(m, each, test) for each in classes]
    return True if any(a is True for a in answers) else False if all(a is False for a in answers) else unknown(*answers)


def _isinstance(m: Machine, value: Value, classes: Value) -> Value:
    if type(value) is Unknown or (m.in_body and type(value) is Result):
        return unknown(value)
    value = m.demand(value)
    if type(value) is OneOf:
        return join([_isinstance(m, option, classes) for option in value.options], value.facts)
    return _any_class(m, classes, lambda cls: _is_instance_of(m, value, cls))


def _is_instance_of(m: Machine, value: Value, cls: Value) -> Value:
    if isinstance(value, Instance):
        return _is_subclass_of(m, value.cls, cls)
    if isinstance(value, Descriptor):
        return cls == m.builtin(value.kind)
    lineage = _LINEAGES.get(type(value)) or getattr(value, "lineage", None)
    if type(value) is List and not value.is_list:
        lineage = (
            ("Iterable", "Iterator", *["GeneratorType"] * (value.name is not MISSING)) if value.is_iterator else _SIZED
        )
    if not isinstance(cls, External | Class):
        return False if cls is None else unknown(value, cls)
    if lineage is not None:
        last = cls.name.rpartition(".")[2]
        modelled = type(value) not in _LINEAGES or cls.name.startswith(_STANDARD)
        return isinstance(cls, External) and (cls.name == "builtins.object" or (modelled and last in lineage))
    if isinstance(value, External) and is_class_name(value.name) and cls.name.startswith("builtins."):
        return cls.name in ("builtins.type", "builtins.object")
    if isinstance(value, Result) and value.constructed and value.origin == cls.name:
        return True
    nameless = isinstance(value, External) and m.observer.name_of(value.name) is not None
    return (
        False
        if nameless and cls.name in ("builtins.str", "builtins.tuple", "builtins.list", "builtins.dict")
        else unknown(value)
    )


def _is_subclass_of(m: Machine, cls: Value, base: Value) -> Value:
    cls, base = m.demand(cls), m.demand(base)
    if not isinstance(cls, Class | External) or not isinstance(base, Class | External):
        return unknown(cls, base)
    name = base.qualified if isinstance(base, Class) else base.name
    lineage = cls.lineage(m) if isinstance(cls, Class) else [cls.name]
    if name == "builtins.object" or any(
        name in builtin_lineage(each)[: 1 if "Error" not in each else None] for each in lineage
    ):
        return True
    outside = [each for each in (cls.mro(m) if isinstance(cls, Class) else [cls]) if not isinstance(each, Class)]
    decided = all(
        isinstance(each, External) and (isinstance(base, Class) or each.name.startswith((*_STANDARD, "abc.", "enum.")))
        for each in outside
    )
    return False if decided and not name.startswith(("collections.", "typing.")) else UNKNOWN


def _getattr(m: Machine, value: Value, name: Value, default: Value = MISSING) -> Value:
    if type(name := m.demand(name)) is OneOf:
        return m.each(name, lambda option: _getattr(m, value, option, default))
    if type(name) is not str:
        return unknown(name)
    if default is MISSING:
        return Member(value.facts, name) if m.in_body and type(value) in (Unknown, Result) else m.attr(value, name)
    found = m.find(m.demand(value), name)
    if (
        isinstance(found, External)
        and not isinstance(value, Module)
        and m.observer.name_of(found.name) is None
        and not m.model(found.name)
    ):
        return join([found, default], found.facts)
    return default if found is MISSING else found


def _hasattr(m: Machine, value: Value, name: Value) -> Value:
    value = m.demand(value)
    if type(name) is not str or (isinstance(value, Unknown) and type(value) is not OneOf):
        return unknown(value, name)
    if type(value) is OneOf:
        return join([_hasattr(m, option, name) for option in value.options], value.facts)
    if (
        isinstance(value, Mutable)
        and isinstance(value.data, dict)
        and not isinstance(value, Dict)
        and name in value.data
    ):
        return Dict(m, [(name, value.data[name])]).contains(m, name)
    found = m.find(value, name)
    if isinstance(found, Bound) and isinstance(found.function, External):
        found = found.function
    if isinstance(found, External):
        return True if m.model(found.name) or m.observer.name_of(found.name) is not None else unknown(found)
    return False if found is MISSING else unknown(found) if type(found) is Unknown else True


def _setattr(m: Machine, target: Value, name: Value, value: Value) -> None:
    name = m.demand(name)
    m.set_attr(target, name if type(name) is str else MORE, value)


def _callable(m: Machine, value: Value) -> Value:
    value = m.demand(value)
    if isinstance(value, Instance):
        return _hasattr(m, value, "__call__")
    if isinstance(value, External):
        return True if type(m.observer.name_of(value.name)) is str else unknown(value)
    if isinstance(value, Unknown):
        return unknown(value)
    return isinstance(value, Thing) and type(value).call is not Thing.call


def _type(m: Machine, value: Value, bases: Value = MISSING, members: Value = None) -> Value:
    if bases is not MISSING:
        if not isinstance(members := m.contents(members), Dict):
            return UNKNOWN
        cls = Class(m, "", m.elements(bases), dict(members.data), m.frames[-1])
        cls.name = value if type(value) is str else "<unknown>"
        return cls
    value = m.demand(value)
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Result) and value.constructed:
        return External(value.origin)
    return (
        External(f"builtins.{_LINEAGES[type(value)][0]}")
        if type(value) in (*SCALARS - {type(...)}, tuple, List, Dict, Set)
        else unknown(value)
    )


def _super(m: Machine, cls: Value = None, receiver: Value = None) -> Value:
    frame = m.frames[-1]
    if cls is None and frame.function and frame.function.code.parameters:
        cls = names.lookup(m, ir.Name("__class__"), frame)
        receiver = frame.scope.data.get(frame.function.code.parameters[0].name)
    return Super(cls, receiver) if isinstance(cls, Class) and isinstance(receiver, Instance | Class) else UNKNOWN


def _vars(m: Machine, value: Value = MISSING) -> Value:
    return Namespace(m.frames[-1].scope) if value is MISSING else m.attr(m.demand(value), "__dict__")


def _dir(m: Machine, value: Value) -> Value:
    value = m.demand(value)
    if isinstance(value, Class):
        return attribute_names(m, value)
    if isinstance(value, Module) and value.support:
        return List(m, [anything() if name == MORE else name for name in sorted(value.data) if name[0] != "<"])
    return unknown(value)


def _getmembers(m: Machine, value: Value, predicate: Value = None) -> Value:
    names = m.elements(_dir(m, value))
    pairs = List(m, [(name, m.attr(value, name)) if type(name) is str else anything(name) for name in names])
    wanted = Builtin(lambda m, pair: m.call(predicate, [m.item(pair, 1)], {}))
    return pairs if predicate is None else m.call(m.builtin("filter"), [wanted, pairs], {})


def _bool(m: Machine, value: Value = False) -> Value:
    return m.negate(m.negate(value))


def _str(m: Machine, value: Value = "", *encoding: Value) -> Value:
    return UNKNOWN if encoding else strings.format_value(m, value, conversion="s")


def _exec(m: Machine, *args: Value) -> Value:
    store(m, m.frames[-1].scope, MORE, UNKNOWN)
    return None


def _breakpoint(m: Machine, *args: Value, **keywords: Value) -> None:
    m.note("breakpoint", None, "the debugger starts")


def _number(convert: Callable[..., Value]) -> Callable[..., Value]:
    def model(m: Machine, *args: Value) -> Value:
        if len(args) == 1 and type(value := m.demand(args[0])) is OneOf:
            return branching.each(m, value, lambda option: model(m, option))
        return pure(convert)(m, *args)

    return model


def _is_a(*types: type) -> Callable[..., Value]:
    def model(m: Machine, value: Value) -> Value:
        value = m.demand(value)
        return unknown(value) if isinstance(value, Unknown | External) else isinstance(value, types)

    return model


_MATH = "ceil floor sqrt log log2 log10 exp sin cos tan isnan isinf isfinite gcd fabs radians pow"
MODELS: dict[str, Callable[..., Value]] = {
    "builtins.isinstance": _isinstance,
    "builtins.issubclass": lambda m, cls, bases: _any_class(m, bases, lambda base: _is_subclass_of(m, cls, base)),
    "builtins.getattr": _getattr,
    "builtins.hasattr": _hasattr,
    "builtins.setattr": _setattr,
    "builtins.object.__setattr__": _setattr,
    "builtins.delattr": lambda m, target, name: _setattr(m, target, name, MISSING),
    "builtins.callable": _callable,
    "builtins.type": _type,
    "builtins.super": _super,
    "builtins.object.__new__": lambda m, cls: Instance(m, cls) if isinstance(cls, Class) else UNKNOWN,
    "builtins.object": lambda m: Sentinel(),
    "builtins.globals": lambda m: Namespace(m.frames[-1].module),
    "builtins.locals": _vars,
    "builtins.vars": _vars,
    "builtins.dir": _dir,
    "builtins.exec": _exec,
    "builtins.print": lambda m, *args, **keywords: None,
    "builtins.slice": lambda m, *bounds: slice(*map(m.demand, bounds)),
    "builtins.bool": _bool,
    "builtins.str": _str,
    "builtins.repr": lambda m, value: strings.format_value(m, value, conversion="r"),
    "builtins.format": strings.format_value,
    "builtins.pow": lambda m, base, exponent: m.operate("**", base, exponent),
    "builtins.round": pure(
        lambda value, digits=None: round(value, digits if digits is None or abs(digits) < 99 else 0)
    ),
    "builtins.staticmethod": lambda m, function: Descriptor("staticmethod", function),
    "builtins.classmethod": lambda m, function: Descriptor("classmethod", function),
    "builtins.property": lambda m, fget=None, *others, **keywords: Descriptor("property", fget),
    "functools.cached_property": lambda m, function: Descriptor("property", function),
    "inspect.getmembers": _getmembers,
    "inspect.isclass": _is_a(Class),
    "inspect.isfunction": _is_a(Function, Wrapper),
    "inspect.ismethod": _is_a(Bound),
    "inspect.isroutine": _is_a(Function, Wrapper, Bound, Builtin),
    "inspect.isabstract": lambda m, cls: has_abstract_methods(m, m.demand(cls)),
    "inspect.isgeneratorfunction": lambda m, function: function.code.generator,
    "inspect.iscoroutinefunction": lambda m, function: function.code.coroutine,
    "asyncio.iscoroutinefunction": lambda m, function: function.code.coroutine,
    "asyncio.run": lambda m, result, **keywords: result,
    **{f"typing.{name}": lambda m, name, *args, **keywords: Embedded(name) for name in ("TypeVar", "NewType")},
    "typing.cast": lambda m, cls, value: value,
    **{f"builtins.{f.__name__}": _number(f) for f in (int, float, complex, abs, chr, ord, hex, bin, divmod)},
    **{f"builtins.str.{name}": pure(getattr(str, name)) for name in ("lower", "upper", "strip")},
    **{f"math.{name}": pure(getattr(math, name)) for name in _MATH.split()},
    **dict.fromkeys(
        ("builtins.breakpoint", *(f"{m}.set_trace" for m in ("pdb", "ipdb", "pudb", "pytest"))), _breakpoint
    ),
}
CONSTANTS: dict[str, Callable[..., Value]] = {
    "typing.TYPE_CHECKING": lambda m: False,
    "math.pi": lambda m: math.pi,
    "math.e": lambda m: math.e,
    "math.inf": lambda m: math.inf,
    "math.nan": lambda m: math.nan,
}
