"""Classes, instances, inheritance and descriptors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from testgen.interpret.containers import Dict, List
from testgen.interpret.functions import Bound, Frame, Function, Wrapper, store
from testgen.interpret.heap import Mutable
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import (
    MISSING,
    MORE,
    UNKNOWN,
    Args,
    Builtin,
    Entered,
    Keywords,
    Maybe,
    Thing,
    Unknown,
    Value,
    sure,
)
from testgen.model import Symbol

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine

CONTENTS = "<contents>"
"""Where an instance keeps the tuple, dict or string that its class extends."""
_MOST_BASES = 50
_HARMLESS_BASES = frozenset({"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol", "typing.NamedTuple"})
_OPERATORS = {
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "|": "or", "&": "and",
}  # fmt: skip


class Class(Mutable):
    """Bases in product code stay unresolved until an attribute is looked for in them."""

    __slots__ = ("bases", "line", "metaclass", "module", "name")

    def __init__(self, m: Machine, name: str, bases: Args, names: dict[str, Value], frame: Frame) -> None:
        super().__init__(m.heap, {key if type(key) is str else MORE: value for key, value in names.items()})
        self.name, self.bases, self.module, self.line = frame.prefix + name, tuple(bases), frame.module, frame.line
        self.metaclass: Value = None

    @property
    def symbol(self) -> Symbol:
        return Symbol(self.module.path, self.name, self.line)

    @property
    def qualified(self) -> str:
        return f"{self.module.name}.{self.name}"

    def mro(self, m: Machine, resolve: bool = True) -> list[Value]:
        """The class and its bases. One that is not in the repository is an `External` or an `Unknown`."""
        return m.once((self, resolve), lambda: self._linearize(m, resolve, ())) if self.bases else [self]

    def _linearize(self, m: Machine, resolve: bool, below: tuple[Class, ...]) -> list[Value]:
        if self in below or len(below) > _MOST_BASES or len(self.bases) > _MOST_BASES:
            return [UNKNOWN] if below else [self, UNKNOWN]
        m.spend(1)
        given = (m.demand(base) if resolve else base for base in self.bases)
        bases = [base if isinstance(base, Class | External | Deferred | Unknown) else UNKNOWN for base in given]
        lines = [b._linearize(m, resolve, (*below, self)) if isinstance(b, Class) else [b] for b in bases]
        if len(lines) < 2:
            return [self, *(lines[0] if lines else ())]
        order: list[Value] = [self]
        lines.append(bases)
        while lines := [line for line in lines if line]:
            m.spend(sum(map(len, lines)) >> 5)
            heads = (line[0] for line in lines)
            head = next((h for h in heads if not any(h in line[1:] for line in lines)), lines[0][0])
            order.append(head)
            lines = [[base for base in line if base != head] for line in lines]
        return order

    def lineage(self, m: Machine, resolve: bool = True) -> list[str]:
        """The dotted names of the class and its bases."""
        return [
            b.qualified if isinstance(b, Class) else b.name if isinstance(b, External) else ""
            for b in self.mro(m, resolve)
        ]

    def member(self, m: Machine, name: str, after: Class | None = None, resolve: bool = True) -> Value:
        """An attribute before binding: `MISSING` if no base can have it, and an `External` if one outside may."""
        if after is None and name in self.data:
            return sure(self.data[name])
        order = self.mro(m, resolve)
        outside: Value = MISSING
        for base in order[order.index(after) + 1 :] if after in order else order:
            if isinstance(base, Class):
                if name in base.data:
                    return sure(base.data[name])
                if MORE in base.data:
                    outside = UNKNOWN
            elif not isinstance(base, External):
                outside = UNKNOWN
            elif base.name not in _HARMLESS_BASES and outside is MISSING:
                outside = m.inherited(base.name, name)
        return outside

    def own(self, m: Machine, name: str, resolve: bool = True) -> Value:
        """An attribute that the repository defines, or `MISSING`."""
        found = self.member(m, name, resolve=resolve)
        return MISSING if isinstance(found, External | Unknown) else found

    def attr(self, m: Machine, name: str) -> Value:
        if name.startswith("__") and name not in self.data:
            known = {
                "__name__": self.name.rpartition(".")[2],
                "__qualname__": self.name,
                "__module__": self.module.name,
            }
            if name in known:
                return known[name]
            if name == "__dict__":
                return Dict(m, [entry for entry in self.data.items() if not entry[0].startswith("<")])
            if name in ("__mro__", "__bases__"):
                return tuple(self.mro(m)) if name == "__mro__" else self.bases
        return bind(m, self.member(m, name), None, self)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        store(m, self, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        return self.data["__members__"].item(m, key) if "__members__" in self.data else self

    def elements(self, m: Machine) -> list[Value]:
        members = self.data.get("__members__")
        return list(dict.fromkeys(members.data.values())) if isinstance(members, Dict) else super().elements(m)

    def text(self, m: Machine, conversion: str) -> Value:
        return UNKNOWN if self.module.support else f"<class '{self.qualified}'>"

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        if model := m.model(self.qualified):
            return Builtin(model).call(m, args, keywords)
        if not self.module.support and m.observer.is_described(self.qualified):
            return m.unfollowed(self, self.qualified, args, keywords)
        if "<construct>" in self.data:
            return m.call(self.data["<construct>"], args, keywords)
        create = self.own(m, "__new__", resolve=False)
        instance = Instance(m, self) if create is MISSING else m.demand(m.call(create, [self, *args], keywords))
        if not isinstance(instance, Instance):
            return instance
        initializer = self.member(m, "__init__", resolve=not m.in_body or self.module.support)
        if initializer is not MISSING:
            m.call(bind(m, initializer, instance, self), args, keywords)
        return instance


class Instance(Mutable):
    __slots__ = ("cls",)

    def __init__(self, m: Machine, cls: Class) -> None:
        super().__init__(m.heap, {})
        self.cls = cls

    def attr(self, m: Machine, name: str) -> Value:
        if name in self.data:
            return sure(self.data[name])
        if name == "__class__":
            return self.cls
        if name == "__dict__":
            return Namespace(self)
        found = self.cls.member(m, name, resolve=not m.in_body or self.cls.module.support)
        if isinstance(found, External | Unknown) and not name.startswith("__"):
            if CONTENTS in self.data and (inner := m.find(self.data[CONTENTS], name)) is not MISSING:
                return inner
            if found is MISSING and (fallback := self.special(m, "getattr")) is not MISSING:
                return m.call(fallback, [name], {})
        if MORE in self.data and not name.startswith("__") and not isinstance(found, Function | Wrapper | Descriptor):
            return UNKNOWN
        return bind(m, found, self, self.cls)

    def special(self, m: Machine, name: str) -> Value:
        found = self.cls.own(m, f"__{name}__", resolve=not m.in_body)
        return bind(m, found, self, self.cls)

    def _delegate(self, m: Machine, name: str, args: Args, otherwise: Callable[[Value], Value]) -> Value:
        if (method := self.special(m, name)) is not MISSING:
            return m.demand(m.call(method, args, {}))
        return otherwise(self.data.get(CONTENTS, UNKNOWN))

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        store(m, self, name, value)

    def forget(self, m: Machine) -> None:
        """Code that was not followed has had it, so its attributes are no longer known."""
        data = m.heap.edit(self)
        data.clear()
        data[MORE] = UNKNOWN

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        method = self.special(m, "call")
        if method is MISSING:  # a framework's base class, which dispatches to the method that does the work
            method = next(
                (f for name in m.dispatched if (f := self.cls.own(m, name, resolve=False)) is not MISSING), MISSING
            )
            method = bind(m, method, self, self.cls)
        return super().call(m, args, keywords) if method is MISSING else m.call(method, args, keywords)

    def item(self, m: Machine, key: Value) -> Value:
        return self._delegate(m, "getitem", [key], lambda contents: m.item(contents, key))

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        self._delegate(m, "setitem", [key, value], lambda contents: m.set_item(contents, key, value))

    def elements(self, m: Machine) -> list[Value]:
        source = self._delegate(m, "iter", [], lambda contents: contents)
        return m.elements(UNKNOWN if isinstance(source, Instance) else source)

    def contains(self, m: Machine, value: Value) -> Value:
        return self._delegate(m, "contains", [value], lambda contents: NotImplemented)

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        def on_contents(contents: Value) -> Value:
            return NotImplemented if contents is UNKNOWN else m.operate(op, contents, m.contents(other))

        return self._delegate(m, _OPERATORS[op], [other], on_contents) if op in _OPERATORS else NotImplemented

    def truth(self, m: Machine) -> bool | None:
        for name in ("bool", "len"):
            if (method := self.special(m, name)) is not MISSING:
                return m.truth(m.force(method, [], {}))
        if CONTENTS in self.data:
            return m.truth(self.data[CONTENTS])
        return True if self.cls.member(m, "__bool__") is MISSING or "_name_" in self.data else None

    def text(self, m: Machine, conversion: str) -> Value:
        for name in ("str", "repr") if conversion == "s" else ("repr",):
            if (method := self.special(m, name)) is not MISSING:
                return m.force(method, [], {})
        return UNKNOWN

    def enter(self, m: Machine) -> Entered:
        start, end = self.special(m, "enter"), self.special(m, "exit")
        if start is MISSING or end is MISSING:
            return Entered(UNKNOWN)

        def suppresses(raised: Value) -> bool:
            with m.heap.overlay():
                return m.truth(m.force(end, [UNKNOWN, raised.value, UNKNOWN], {})) is not False

        return Entered(m.call(start, [], {}), suppresses, lambda: m.call(end, [None, None, None], {}))


class Namespace(Thing):
    """`__dict__`, `globals()` or `locals()`: a dict whose writes reach the names."""

    __slots__ = ("holder",)

    def __init__(self, holder: Mutable) -> None:
        self.holder = holder

    def snapshot(self, m: Machine) -> Dict:
        return Dict(m, [entry for entry in self.holder.data.items() if not entry[0].startswith("<")])

    def attr(self, m: Machine, name: str) -> Value:
        return Builtin(self._update) if name == "update" else self.snapshot(m).attr(m, name)

    def _update(self, m: Machine, *args: Value, **keywords: Value) -> None:
        entries = Dict(m)
        entries.update(m, *args, **keywords)
        for key, value in entries.data.items():
            self.set_item(m, key, value)

    def item(self, m: Machine, key: Value) -> Value:
        return self.snapshot(m).item(m, key)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        store(m, self.holder, key if type(key) is str else MORE, value)

    def elements(self, m: Machine) -> list[Value]:
        return self.snapshot(m).elements(m)


class Descriptor(Thing):
    """`staticmethod`, `classmethod` or `property`."""

    __slots__ = ("function", "kind")

    def __init__(self, kind: str, function: Value) -> None:
        self.kind, self.function = kind, function

    def attr(self, m: Machine, name: str) -> Value:
        if name in ("setter", "deleter"):
            return Builtin(lambda m, function: self)
        return self.function if name in ("__func__", "fget") else m.find(self.function, name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.set_attr(self.function, name, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.call(self.function, args, keywords)


class Super(Thing):
    __slots__ = ("after", "receiver")

    def __init__(self, after: Class, receiver: Instance | Class) -> None:
        self.after, self.receiver = after, receiver

    def attr(self, m: Machine, name: str) -> Value:
        instance = self.receiver if isinstance(self.receiver, Instance) else None
        cls = self.receiver.cls if isinstance(self.receiver, Instance) else self.receiver
        found = cls.member(m, name, self.after, resolve=not m.in_body or cls.module.support)
        if name == "__new__" and isinstance(found, External | Unknown):
            return Builtin(lambda m, cls, *args, **keywords: Instance(m, cls) if isinstance(cls, Class) else UNKNOWN)
        return Builtin(lambda m, *args, **keywords: None) if found is MISSING else bind(m, found, instance, cls)


def bind(m: Machine, member: Value, instance: Instance | None, cls: Class) -> Value:
    if isinstance(member, Descriptor):
        if member.kind == "property":
            return member if instance is None else m.call(member.function, [instance], {})
        return member.function if member.kind == "staticmethod" else Bound(member.function, cls)
    is_method = isinstance(member, Function | Wrapper) or (isinstance(member, External) and member.inherited)
    return Bound(member, instance) if is_method and instance is not None else member


def has_abstract_methods(m: Machine, cls: Class) -> bool:
    order = cls.mro(m)
    classes = [base for base in order if isinstance(base, Class)]
    if not any(getattr(getattr(base, "metaclass", base), "name", "") in ("abc.ABC", "abc.ABCMeta") for base in order):
        return False
    members = {name: value for base in reversed(classes) for name, value in base.data.items()}
    candidates = (value for value in members.values() if isinstance(value, Function | Wrapper | Descriptor))
    return any(m.find(value, "__isabstractmethod__") is True for value in candidates)


def attribute_names(m: Machine, cls: Class) -> List:
    """`dir`, for what the repository defines."""
    names = {name for base in cls.mro(m) if isinstance(base, Class) for name in base.data if not name.startswith("<")}
    return List(m, [Maybe(UNKNOWN, frozenset(), many=True) if name == MORE else name for name in sorted(names)])
