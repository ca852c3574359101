"""Classes whose constructors Python generates: dataclasses, named tuples and enums."""

from __future__ import annotations

from testgen.interpret import strings
from testgen.interpret.classes import CONTENTS, Class, Descriptor, Instance
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Args, Keywords, Machine, Model, Thing, Unsupported, Value
from testgen.interpret.functions import Bound, Function, Wrapper
from testgen.interpret.values import MISSING, MORE, UNKNOWN, Builtin, expect, is_exact, sure

FIELDS = "<fields>"
_ENUMS = {"enum.Enum", "enum.IntEnum", "enum.StrEnum", "enum.Flag", "enum.IntFlag"}
_AUTO = Thing()


class Field(Thing):
    __slots__ = ("default", "factory", "init", "shown")

    def __init__(self, m: Machine, /, default: Value = UNKNOWN, **options: Value) -> None:
        self.default, self.factory = default, options.get("default_factory", options.get("factory"))
        self.init, self.shown = options.get("init", True) is True, options.get("repr", True) is True


class Synthesized(Builtin):
    """A method that Python writes for a record or an enum. It reaches only its class and its arguments."""

    __slots__ = ()


def method(m: Machine, function: Model) -> Wrapper:
    """A model that binds to an instance as a function does."""
    return Wrapper(m, Synthesized(function))


def _methods(m: Machine, **functions: Model) -> dict[str, Wrapper]:
    return {name: method(m, function) for name, function in functions.items()}


def _fields(m: Machine, cls: Class) -> dict[str, Value]:
    """Each with its default, or `MISSING`."""
    classes = [base for base in reversed(cls.mro(m)) if isinstance(base, Class)]
    names = [name for base in classes for name in m.elements(sure(base.data.get(FIELDS, ())))]
    return {name: cls.member(m, name) for name in names if type(name) is str}


def _class_of(value: Value) -> Class:
    return value if isinstance(value, Class) else expect(value, Instance).cls


def _initialize(m: Machine, target: Value, args: Args, keywords: Keywords) -> Instance:
    instance, given = expect(target, Instance), iter(args)
    for name, default in _fields(m, instance.cls).items():
        value = MISSING if isinstance(default, Field) and not default.init else next(given, keywords.get(name, MISSING))
        if value is MISSING and isinstance(default, Field):
            value = default.default if default.factory is None else m.call(default.factory, [], {})
        m.store(instance, name, sure(value) if value is not MISSING else UNKNOWN if default is MISSING else default)
    if not is_exact(args):
        instance.forget(m)
    return instance


def _describe(m: Machine, target: Value) -> Value:
    instance = expect(target, Instance)
    shown = [name for name, field in _fields(m, instance.cls).items() if getattr(field, "shown", True)]
    parts = [strings.concatenate([f"{name}=", strings.to_text(m, m.attr(instance, name), "r")]) for name in shown]
    return strings.concatenate([instance.cls.name, "(", strings.separated(", ", parts), ")"])


def _values(m: Machine, instance: Value) -> Dict:
    return Dict(m, [(name, m.attr(instance, name)) for name in _fields(m, _class_of(instance))])


def _replace(m: Machine, instance: Value, /, **changes: Value) -> Value:
    values = {name: m.attr(instance, name) for name in _fields(m, _class_of(instance))}
    return m.call(_class_of(instance), [], {**values, **changes})


def _dataclass(m: Machine, cls: Value = None, **options: Value) -> Value:
    if cls is None:
        return Builtin(lambda m, cls: _dataclass(m, cls, **options))

    if not isinstance(cls, Class):
        raise Unsupported

    def initialize(m: Machine, target: Value, /, *args: Value, **keywords: Value) -> None:
        instance = _initialize(m, target, args, keywords)
        if isinstance(hook := instance.special(m, "post_init"), Bound):
            m.call(hook, [], {})

    def equals(m: Machine, left: Value, right: Value) -> Value:
        comparable = isinstance(right, Instance) and right.cls is _class_of(left)
        return comparable and m.compare("==", _values(m, left), _values(m, right))

    generated: dict[str, Model] = {"init": initialize, "repr": _describe, "eq": equals}
    for name, function in generated.items():
        if f"__{name}__" not in cls.data and options.get(name, True):
            cls.set_attr(m, f"__{name}__", method(m, function))
    return cls


def _make_named_tuple(m: Machine, cls: Class) -> Class:
    def initialize(m: Machine, target: Value, /, *args: Value, **keywords: Value) -> None:
        instance = _initialize(m, target, args, keywords)
        instance.set_attr(m, CONTENTS, tuple(_values(m, instance).data.values()))

    made = _methods(m, __init__=initialize, __repr__=_describe, _replace=_replace, _asdict=_values)
    cls.data.update({**made, **cls.data})
    cls.data["_fields"] = cls.data.get(FIELDS, ())
    cls.bases = (*cls.bases, m.builtin("tuple"))
    return cls


def _listed(m: Machine, names: Value) -> list[Value]:
    return list(names.replace(",", " ").split()) if type(names) is str else m.elements(names)


def _namedtuple(m: Machine, typename: Value, field_names: Value, *, defaults: Value = (), **options: Value) -> Value:
    names = [expect(name[0] if type(name) is tuple and name else name, str) for name in _listed(m, field_names)]
    members = dict(zip(reversed(names), reversed(m.elements(defaults or ())), strict=False))
    return _make_named_tuple(m, Class(m, expect(typename, str), (), {**members, FIELDS: tuple(names)}, m.frames[-1]))


def _make_enum(m: Machine, cls: Class, lineage: list[str]) -> None:
    members: dict[str, Instance] = {}
    mixed = any(
        base in lineage for base in ("builtins.str", "builtins.int", "enum.IntEnum", "enum.StrEnum", "enum.IntFlag")
    )
    last: Value = 0
    for name, value in list(cls.data.items()):
        if name.startswith(("_", "<", "*")) or isinstance(value, Function | Wrapper | Descriptor):
            continue
        if value is _AUTO and "enum.StrEnum" in lineage:
            value = name.lower()
        elif value is _AUTO:
            value = m.operate("+", last, last or 1 if any("Flag" in base for base in lineage) else 1)
        last = value
        member = next((old for old in members.values() if m.compare("==", old.data["value"], value) is True), None)
        if member is None:
            member = Instance(m, cls)
            member.data.update({"name": name, "_name_": name, "value": value, **({CONTENTS: value} if mixed else {})})
        cls.data[name] = members[name] = member

    def by_value(m: Machine, value: Value) -> Value:
        matches = (e for e in members.values() if e is value or m.compare("==", e.data["value"], value) is True)
        return next(matches, UNKNOWN)

    def text(m: Machine, member: Value) -> Value:
        plain = {"enum.IntEnum", "enum.StrEnum", "enum.IntFlag"}.intersection(lineage)
        if plain:
            return strings.to_text(m, m.attr(member, "value"))
        return strings.concatenate([m.attr(cls, "__name__"), ".", m.attr(member, "name")])

    cls.data.update({"__members__": Dict(m, members.items()), "<construct>": Synthesized(by_value)})
    if cls.own(m, "__str__", resolve=False) is MISSING:
        cls.data["__str__"] = method(m, text)


def finish_class(m: Machine, cls: Class) -> None:
    """Do what the metaclass of a class that has just been defined would."""
    lineage = cls.base_names(m, resolve=False) if cls.bases else []
    if "typing.NamedTuple" in lineage[:2]:
        _make_named_tuple(m, cls)
    elif _ENUMS.intersection(lineage):
        _make_enum(m, cls, lineage)


def _functional_enum(m: Machine, name: Value, names: Value) -> Class:
    members: dict[str, Value] = {}
    for entry in names.data.items() if isinstance(names, Dict) else _listed(m, names):
        key, value = entry if type(entry) is tuple and len(entry) == 2 else (entry, _AUTO)
        members[key if type(key) is str else MORE] = value
    cls = Class(m, expect(name, str), (m.external("enum.Enum"),), members, m.frames[-1])
    finish_class(m, cls)
    return cls


def _namespace(m: Machine, /, **values: Value) -> Instance:
    instance = Instance(m, Class(m, "SimpleNamespace", (), {}, m.frames[-1]))
    instance.data.update(values)
    return instance


def _extend(make: str) -> Model:
    def initialize(m: Machine, instance: Value, /, *args: Value, **keywords: Value) -> None:
        m.set_attr(instance, CONTENTS, m.call(m.builtin(make), args, keywords))

    return initialize


MODELS: dict[str, Model] = {
    **dict.fromkeys(
        ("dataclasses.dataclass", "attr.dataclass", "attrs.define", "attrs.frozen", "attr.define"), _dataclass
    ),
    **dict.fromkeys(("dataclasses.field", "attrs.field"), Field),
    "dataclasses.replace": _replace,
    "dataclasses.asdict": _values,
    "dataclasses.astuple": lambda m, instance: tuple(_values(m, instance).data.values()),
    "dataclasses.fields": lambda m, cls: List(m, [_namespace(m, name=name) for name in _fields(m, _class_of(cls))]),
    "collections.namedtuple": _namedtuple,
    "typing.NamedTuple": _namedtuple,
    "enum.Enum": _functional_enum,
    "enum.auto": lambda m: _AUTO,
    "enum.unique": lambda m, cls: cls,
    "types.SimpleNamespace": _namespace,
    "argparse.Namespace": _namespace,
    **{f"builtins.{name}.__init__": _extend(name) for name in ("dict", "list", "tuple", "str")},
}
