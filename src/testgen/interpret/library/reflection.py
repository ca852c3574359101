"""Builtins that convert values, or look at their types and attributes."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import islice

from testgen.interpret import names, strings
from testgen.interpret.classes import (
    Class,
    Descriptor,
    Instance,
    Namespace,
    Super,
    attribute_names,
    has_abstract_methods,
)
from testgen.interpret.containers import Dict, List, Set
from testgen.interpret.core import Attributes, Machine, Model, Module, Thing, Value
from testgen.interpret.events import Breakpoint
from testgen.interpret.exceptions import builtin_lineage
from testgen.interpret.functions import Bound, Function, Wrapper
from testgen.interpret.host import pure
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
    Presumed,
    Result,
    Text,
    Unknown,
    anything,
    call_if_fitting,
    expect,
    facts_of,
    is_class_name,
    join,
    unknown,
    vaguely,
)
from testgen.syntax import ir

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
    slice: ("slice",),
}
_OF_PYTHON_ITSELF = (List, Dict, Function, Wrapper, Bound, Class, Module, Text)
"""Unlike other modelled objects, these are never instances of a third party's class that has the same last name."""
_STANDARD = ("builtins.", "collections.", "typing.", "numbers.", "types.")
_FEW_ATTRIBUTES = 3
"""More than this many are not all tried, if their name can be had."""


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
    is_vague = m.in_body and type(value) is Result and not m.library.has_attribute(value.origin, "__class__")
    if is_vague or type(value) is Unknown:  # the classes need not be looked into
        listed = classes if type(classes) is tuple and classes else (classes,)
        unlikely = m.in_body and all(m.policy.presume(value, "isinstance", each) is False for each in listed)
        return Presumed(facts_of(value), likely=False) if unlikely else unknown(value)
    value = m.demand(value)
    if type(value) is OneOf:
        return join([_isinstance(m, option, classes) for option in value.options], value.facts)
    return _any_class(m, classes, lambda cls: _is_instance_of(m, value, cls))


def _is_instance_of(m: Machine, value: Value, cls: Value) -> Value:
    if isinstance(value, Instance):
        return _is_subclass_of(m, value.cls, cls)
    if isinstance(value, Descriptor):
        return cls == m.builtin(value.kind)
    lineage = _LINEAGES.get(type(value)) or (value.lineage if isinstance(value, Thing) else ())
    if type(value) is List and not value.is_list:
        lineage = (
            ("Iterable", "Iterator", *["GeneratorType"] * (value.name is not MISSING)) if value.is_iterator else _SIZED
        )
    if isinstance(value, Result):
        cls = m.demand(cls)
    if not isinstance(cls, External | Class):
        return False if cls is None else unknown(value, cls)
    if isinstance(value, Result):
        known = m.library.is_instance(value.origin, cls.name if isinstance(cls, External) else "")
        if known is not None:
            return known
    if lineage:
        last = cls.name.rpartition(".")[2]
        of_python = not isinstance(value, Thing) or isinstance(value, _OF_PYTHON_ITSELF)
        modelled = not of_python or cls.name.startswith(_STANDARD)
        return isinstance(cls, External) and (cls.name == "builtins.object" or (modelled and last in lineage))
    if isinstance(value, External) and is_class_name(value.name) and cls.name.startswith("builtins."):
        return cls.name in ("builtins.type", "builtins.object")
    if isinstance(value, Result) and value.constructed and value.origin == cls.name:
        return True
    nameless = isinstance(value, External) and m.library.name_of(value.name) is not None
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
    lineage = cls.base_names(m) if isinstance(cls, Class) else [cls.name]
    if name == "builtins.object" or any(
        name in builtin_lineage(each)[: 1 if "Error" not in each else None] for each in lineage
    ):
        return True
    outside = [each for each in (cls.mro(m) if isinstance(cls, Class) else [cls]) if not isinstance(each, Class)]
    described = [m.library.is_instance(each.name, name) if isinstance(each, External) else None for each in outside]
    if described and isinstance(base, External) and (True in described or None not in described):
        return any(described)
    decided = all(
        isinstance(each, External) and (isinstance(base, Class) or each.name.startswith((*_STANDARD, "abc.", "enum.")))
        for each in outside
    )
    return False if decided and not name.startswith(("collections.", "typing.")) else UNKNOWN


def _any_attribute(m: Machine, value: Value, name: Value) -> Value:
    """An attribute of which at most the start of the name is known."""
    prefix = name.prefix if isinstance(name, Text) else ""
    value = m.demand(value) if m.in_body else None
    holders = [value, *value.cls.mro(m)] if isinstance(value, Instance) else [value]
    members = {
        each: member for holder in holders if isinstance(holder, Attributes) for each, member in holder.data.items()
    }
    named = (each for each in members if each.startswith(prefix) and not each.startswith(("<", "*", "__")))
    notable = (each for each in named if m.policy.is_notable(members[each]))
    possible = list(islice(notable, _FEW_ATTRIBUTES + 1))
    if len(possible) > _FEW_ATTRIBUTES and m.policy.waits_for(facts_of(name)):
        return unknown(name)
    return vaguely(m, [m.attr(value, each) for each in (*possible, *notable)], facts_of(name))


def _getattr(m: Machine, value: Value, name: Value, default: Value = MISSING) -> Value:
    if type(name := m.demand(name)) is OneOf:
        return name.each(m, lambda option: _getattr(m, value, option, default))
    if type(name) is not str:
        return _any_attribute(m, value, name)
    if default is MISSING:
        return Member(facts_of(value), name) if m.in_body and type(value) in (Unknown, Result) else m.attr(value, name)
    found = m.find(m.demand(value), name)
    if (
        isinstance(found, External)
        and not isinstance(value, Module)
        and m.library.name_of(found.name) is None
        and not m.model(found.name)
    ):
        return join([found, default], facts_of(found))
    if found is MISSING:
        return default
    if isinstance(found, Bound) and isinstance(found.function, External) and not m.model(found.function.name):
        return default if _is_private(name) else join([found, default], facts_of(found.function))
    return vaguely(m, [default], found.facts) if type(found) is Unknown else found


def _is_private(name: str) -> bool:
    """Code that looks for such a name looks for its own, and not for one that a base outside the repository has."""
    is_special = name.startswith("__") and name.endswith("__")
    return not is_special and (name.startswith("_") or name.endswith("_") or "__" in name)


def _hasattr(m: Machine, value: Value, name: Value) -> Value:
    value = m.demand(value)
    if type(value) is Result and type(name) is str and m.library.has_attribute(value.origin, name):
        return True
    if type(name) is not str or (isinstance(value, Unknown) and type(value) is not OneOf):
        return unknown(value, name)
    if type(value) is OneOf:
        return join([_hasattr(m, option, name) for option in value.options], value.facts)
    if isinstance(value, Attributes) and name in value.data:
        return Dict(m, [(name, value.data[name])]).contains(m, name)
    found = m.find(value, name)
    if isinstance(found, Bound) and isinstance(found.function, External):
        if _is_private(name):
            return False
        found = found.function
    if isinstance(found, External) and found.inherited and m.library.has_attribute(found.name.rpartition(".")[0], name):
        return True
    if isinstance(found, External):
        return True if m.model(found.name) or m.library.name_of(found.name) is not None else unknown(found)
    return False if found is MISSING else unknown(found) if type(found) is Unknown else True


def _setattr(m: Machine, target: Value, name: Value, value: Value) -> None:
    name = m.demand(name)
    m.set_attr(target, name if type(name) is str else MORE, value)


def _store(m: Machine, target: Value, name: Value, value: Value) -> None:
    m.store(expect(target, Instance), name if type(name) is str else MORE, value)


def _callable(m: Machine, value: Value) -> Value:
    value = m.demand(value)
    if isinstance(value, Instance):
        return _hasattr(m, value, "__call__")
    if isinstance(value, External):
        return True if type(m.library.name_of(value.name)) is str else unknown(value)
    if isinstance(value, Unknown):
        return unknown(value)
    return isinstance(value, Thing) and type(value).call is not Thing.call


def _type(m: Machine, value: Value, bases: Value = MISSING, members: Value = None) -> Value:
    if bases is not MISSING:
        if not isinstance(members := m.contents(members), Dict):
            return UNKNOWN
        cls = Class(
            m, "", m.elements(bases), {k if type(k) is str else MORE: v for k, v in members.data.items()}, m.frames[-1]
        )
        cls.name = value if type(value) is str else "<unknown>"
        return cls
    value = m.demand(value)
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Result) and value.constructed:
        return External(value.origin)
    if type(value) is List or type(value) is Dict or type(value) is Set:
        return External(f"builtins.{value.lineage[0]}")
    return External(f"builtins.{type(value).__name__}") if type(value) in (*SCALARS, tuple) else unknown(value)


def _super(m: Machine, cls: Value = None, receiver: Value = None) -> Value:
    frame = m.frames[-1]
    if cls is None and frame.code and frame.code.parameters:
        cls = names.lookup(m, ir.Name("__class__"), frame)
        receiver = frame.scope.data.get(frame.code.parameters[0].name)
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
    m.store(m.frames[-1].scope, MORE, UNKNOWN)
    return None


def _breakpoint(m: Machine, *args: Value, **keywords: Value) -> None:
    m.note(Breakpoint(), "the debugger starts")


def _number(convert: Model) -> Model:
    def model(m: Machine, *args: Value) -> Value:
        if len(args) == 1 and type(value := m.demand(args[0])) is OneOf:
            return value.each(m, lambda option: model(m, option))
        return pure(convert)(m, *args)

    return model


def _is_a(*types: type) -> Model:
    def model(m: Machine, value: Value) -> Value:
        value = m.demand(value)
        return unknown(value) if isinstance(value, Unknown | External) else isinstance(value, types)

    return model


_MATH = "ceil floor sqrt log log2 log10 exp sin cos tan isnan isinf isfinite gcd fabs radians pow"
MODELS: dict[str, Model] = {
    "builtins.isinstance": _isinstance,
    "builtins.issubclass": lambda m, cls, bases: _any_class(m, bases, lambda base: _is_subclass_of(m, cls, base)),
    "builtins.getattr": _getattr,
    "builtins.hasattr": _hasattr,
    "builtins.setattr": _setattr,
    "builtins.object.__setattr__": _store,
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
    "builtins.slice": lambda m, *bounds: call_if_fitting(slice, *map(m.demand, bounds)),
    "builtins.bool": _bool,
    "builtins.str": _str,
    "builtins.repr": lambda m, value: strings.format_value(m, value, conversion="r"),
    "builtins.format": lambda m, value, spec="": strings.format_value(m, value, spec),
    "builtins.pow": lambda m, base, exponent: m.operate("**", base, exponent),
    "builtins.round": pure(
        lambda value, digits=None: round(value, digits if digits is None or abs(digits) < 99 else 0)
    ),
    "builtins.staticmethod": lambda m, function: Descriptor("staticmethod", function),
    "builtins.classmethod": lambda m, function: Descriptor("classmethod", function),
    "builtins.property": lambda m, fget=None, fset=None, *others, **keywords: Descriptor("property", fget, fset),
    "functools.cached_property": lambda m, function: Descriptor("property", function),
    "inspect.getmembers": _getmembers,
    "inspect.isclass": _is_a(Class),
    "inspect.isfunction": _is_a(Function, Wrapper),
    "inspect.ismethod": _is_a(Bound),
    "inspect.isroutine": _is_a(Function, Wrapper, Bound, Builtin),
    "inspect.isabstract": lambda m, cls: has_abstract_methods(m, expect(m.demand(cls), Class)),
    "inspect.isgeneratorfunction": lambda m, function: expect(function, Function).code.generator,
    "inspect.iscoroutinefunction": lambda m, function: expect(function, Function).code.coroutine,
    "asyncio.iscoroutinefunction": lambda m, function: expect(function, Function).code.coroutine,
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
CONSTANTS: dict[str, Model] = {
    "typing.TYPE_CHECKING": lambda m: False,
    "math.pi": lambda m: math.pi,
    "math.e": lambda m: math.e,
    "math.inf": lambda m: math.inf,
    "math.nan": lambda m: math.nan,
}
