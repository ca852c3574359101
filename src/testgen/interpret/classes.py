"""Classes, instances, inheritance and descriptors."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from testgen import limits
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import (
    Args,
    Attributes,
    Entered,
    Frame,
    Invocation,
    Keywords,
    Machine,
    Module,
    OutOfSteps,
    Raised,
    Thing,
    Value,
)
from testgen.interpret.functions import Bound, Function, KeptOnItself, Wrapper
from testgen.interpret.references import Deferred, External
from testgen.interpret.values import MISSING, MORE, UNKNOWN, Builtin, OneOf, Unknown, anything, facts_of, sure, vaguely
from testgen.model import Symbol

EVERY_NAME = "<every name>"
"""Stands among the names that were read from a module, once code has got hold of them all."""
CONTENTS = "<contents>"
"""Where an instance keeps the tuple, dict or string that its class extends."""
DECORATORS = "<decorators>"
"""Where a class keeps the names of its decorators that were not followed."""
_HARMLESS_BASES = frozenset({"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol", "typing.NamedTuple"})
_OPERATORS = {
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "|": "or", "&": "and", "@": "matmul",
}  # fmt: skip


class Class(Attributes):
    """Bases in product code stay unresolved until an attribute is looked for in them."""

    __slots__ = ("bases", "line", "metaclass", "module", "name")
    lineage = ("type", "Callable")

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
        if not self.bases:
            return [self]
        if m.loader.stack or not self.owner:  # an import cycle, or the current case, may still change its bases
            return self._linearize(m, resolve, ())
        return m.orders.get((self, resolve), lambda: self._linearize_alone(m, resolve))

    def _linearize_alone(self, m: Machine, resolve: bool) -> list[Value]:
        """Apart from the evaluation that asks first, since later ones get the same answer."""
        with m.heap.pristine(), m.fresh(limits.COLLECTION_CALL_STEPS.most):
            m.frames.append(Frame(self.module, self.module, self.module, "", self.line))
            try:
                return self._linearize(m, resolve, ())
            except (OutOfSteps, Raised):
                return [self, UNKNOWN]

    def _linearize(self, m: Machine, resolve: bool, below: tuple[Class, ...]) -> list[Value]:
        if self in below or max(len(below), len(self.bases)) > limits.BASES.most:
            m.hit(limits.BASES)
            return [UNKNOWN] if below else [self, UNKNOWN]
        m.spend(1)
        given = (m.demand(base) if resolve else base for base in self.bases)
        bases: list[Value] = [
            base if isinstance(base, Class | External | Deferred | Unknown) else UNKNOWN for base in given
        ]
        lines: list[list[Value]] = []
        for base in bases:
            if not isinstance(base, Class):
                lines.append([base])
            elif base.owner and not self.owner and not m.loader.stack:  # a case's own class on a finished one
                lines.append(base.mro(m, resolve))
            else:
                lines.append(base._linearize(m, resolve, (*below, self)))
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

    def base_names(self, m: Machine, resolve: bool = True) -> list[str]:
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
                outside = inherited(m, base.name, name)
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
        found = self.member(m, name)
        if isinstance(found, External) and found.inherited and (method := self.dispatched(m, name)) is not MISSING:
            return Bound(method, UNKNOWN)  # the base supplies the first argument
        return bind(m, found, None, self)

    def dispatched(self, m: Machine, name: str) -> Value:
        """The method to which a base outside the repository passes a call of this name, or `MISSING`."""
        methods = (self.own(m, each) for each in m.library.dispatched(name))
        return next((method for method in methods if method is not MISSING), MISSING)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.store(self, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        return m.item(self.data["__members__"], key) if "__members__" in self.data else self

    def elements(self, m: Machine) -> list[Value]:
        members = self.data.get("__members__")
        return list(dict.fromkeys(members.data.values())) if isinstance(members, Dict) else super().elements(m)

    def text(self, m: Machine, conversion: str) -> Value:
        return UNKNOWN if self.module.support else f"<class '{self.qualified}'>"

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.dispatch(Invocation(self, self.qualified, args, keywords))


def construct(m: Machine, cls: Class, args: Args, keywords: Keywords) -> Value:
    if "<construct>" in cls.data:
        return m.call(cls.data["<construct>"], args, keywords)
    create = cls.own(m, "__new__", resolve=False)
    instance = Instance(m, cls) if create is MISSING else m.demand(m.call(create, [cls, *args], keywords))
    if isinstance(instance, OneOf) or not isinstance(instance, Unknown | Instance):
        return instance
    if isinstance(instance, Unknown):
        if cls.module.support:
            return instance
        instance = Instance(m, cls)  # a `__new__` that was not followed nearly always makes one
    initializer = cls.member(m, "__init__")
    if initializer is not MISSING:
        m.call(bind(m, initializer, instance, cls), args, keywords)
    return instance


def inherited(m: Machine, base: str, name: str) -> External:
    member = External(m.library.inherited(base, name))
    member.inherited = True
    return member


class Instance(Attributes):
    __slots__ = ("cls",)

    def __init__(self, m: Machine, cls: Class) -> None:
        super().__init__(m.heap, {})
        self.cls = cls

    def parts(self) -> Iterable[Value]:
        return self.data.values()

    def attr(self, m: Machine, name: str) -> Value:
        if name in self.data:
            return sure(self.data[name])
        if name == "__class__":
            return self.cls
        if name == "__dict__":
            return Namespace(self)
        found = self.cls.member(m, name)
        if isinstance(found, External | Unknown) and not name.startswith("__"):
            if CONTENTS in self.data and (inner := m.find(self.data[CONTENTS], name)) is not MISSING:
                return inner
            if found is MISSING and (fallback := self.special(m, "getattr")) is not MISSING:
                return m.call(fallback, [name], {})
        if MORE in self.data and not name.startswith("__") and not isinstance(found, Function | Wrapper | Descriptor):
            return vaguely(m, [found], facts_of(self.data[MORE]))
        return bind(m, found, self, self.cls)

    def special(self, m: Machine, name: str) -> Value:
        found = self.cls.own(m, f"__{name}__")
        return bind(m, found, self, self.cls)

    def _delegate(self, m: Machine, name: str, args: Args, otherwise: Callable[[Value], Value]) -> Value:
        if (method := self.special(m, name)) is not MISSING:
            return m.demand(m.call(method, args, {}))
        return otherwise(self.data.get(CONTENTS, UNKNOWN))

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        member = self.cls.member(m, name) if m.in_body and name not in self.data else None
        if isinstance(member, Descriptor) and member.setter is not None and value is not MISSING:
            m.call(member.setter, [self, value], {})
            return
        m.store(self, name, value)
        hook = self.special(m, "setattr") if m.in_body else None
        if isinstance(hook, Bound) and m.policy.intercepts_write(self, value):
            m.call(hook, [name, value], {})

    def forget(self, m: Machine) -> None:
        """Code that was not followed has had it, so its attributes are no longer known. Notable ones may remain."""
        if len(self.data) == 1 and MORE in self.data:
            return
        kept = {name: value for name, value in self.data.items() if m.in_body and m.policy.is_notable(value)}
        m.heap.apply({self: {**kept, MORE: UNKNOWN}})

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        method = self.special(m, "call")
        if method is MISSING:
            method = bind(m, self.cls.dispatched(m, "__call__"), self, self.cls)
        return super().call(m, args, keywords) if method is MISSING else m.call(method, args, keywords)

    def item(self, m: Machine, key: Value) -> Value:
        return self._delegate(m, "getitem", [key], lambda contents: m.item(contents, key))

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        def on_contents(contents: Value) -> None:
            m.set_item(contents, key, value)

        self._delegate(m, "setitem", [key, value], on_contents)

    def elements(self, m: Machine) -> list[Value]:
        source = self._delegate(m, "iter", [], lambda contents: contents)
        return m.elements(UNKNOWN if isinstance(source, Instance) else source)

    def contains(self, m: Machine, value: Value) -> Value:
        return self._delegate(m, "contains", [value], lambda contents: MISSING)

    def operate(self, m: Machine, op: str, other: Value) -> Value:
        def on_contents(contents: Value) -> Value:
            return MISSING if contents is UNKNOWN else m.operate(op, contents, m.contents(other))

        return self._delegate(m, _OPERATORS[op], [other], on_contents) if op in _OPERATORS else MISSING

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

        def suppresses(raised: Raised) -> bool:
            with m.heap.overlay():
                return m.truth(m.force(end, [UNKNOWN, raised.value, UNKNOWN], {})) is not False

        gives_nothing = isinstance(end, Bound) and isinstance(end.function, Function) and end.function.gives_nothing
        catches = None if gives_nothing else suppresses
        return Entered(m.call(start, [], {}), catches, lambda: m.call(end, [None, None, None], {}))


class Namespace(Thing):
    """`__dict__`, `globals()` or `locals()`: a dict whose writes reach the names."""

    __slots__ = ("holder",)

    def __init__(self, holder: Attributes) -> None:
        self.holder = holder
        if isinstance(holder, Module):
            holder.note_read(EVERY_NAME)

    def parts(self) -> Iterable[Value]:
        return self.holder.parts()

    def snapshot(self, m: Machine) -> Dict:
        return Dict(m, [entry for entry in self.holder.data.items() if not entry[0].startswith("<")])

    def attr(self, m: Machine, name: str) -> Value:
        return Builtin(self._update) if name == "update" else self.snapshot(m).attr(m, name)

    def _update(self, m: Machine, /, *args: Value, **keywords: Value) -> None:
        entries = Dict(m)
        entries.update(m, *args, **keywords)
        for key, value in entries.data.items():
            self.set_item(m, key, value)

    def item(self, m: Machine, key: Value) -> Value:
        return self.snapshot(m).item(m, key)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        m.store(self.holder, key if type(key) is str else MORE, value)

    def elements(self, m: Machine) -> list[Value]:
        return self.snapshot(m).elements(m)


class Descriptor(Thing):
    """`staticmethod`, `classmethod` or `property`."""

    __slots__ = ("function", "kind", "setter")

    def __init__(self, kind: str, function: Value, setter: Value = None) -> None:
        self.kind, self.function, self.setter = kind, function, setter

    def parts(self) -> Iterable[Value]:
        return self.function, self.setter

    def attr(self, m: Machine, name: str) -> Value:
        if name == "setter":
            return Builtin(lambda m, setter: Descriptor(self.kind, self.function, setter))
        if name == "fset":
            return self.setter
        if name == "deleter":
            return Builtin(lambda m, deleter: self)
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
        found = cls.member(m, name, self.after)
        if name == "__setattr__" and instance is not None and isinstance(found, External | Unknown):
            return Bound(m.external("builtins.object.__setattr__"), instance)
        if name == "__new__" and isinstance(found, External | Unknown):
            return Builtin(lambda m, cls, *args, **keywords: Instance(m, cls) if isinstance(cls, Class) else UNKNOWN)
        return Builtin(lambda m, *args, **keywords: None) if found is MISSING else bind(m, found, instance, cls)


def bind(m: Machine, member: Value, instance: Instance | None, cls: Class) -> Value:
    if type(member) is OneOf:
        return member.each(m, lambda option: bind(m, option, instance, cls))
    if isinstance(member, Descriptor):
        if member.kind == "property":
            return member if instance is None else _read_property(m, member, instance)
        return member.function if member.kind == "staticmethod" else Bound(member.function, cls)
    is_method = isinstance(member, Function | Wrapper) or (isinstance(member, External) and member.inherited)
    return Bound(member, instance) if is_method and instance is not None else member


def _read_property(m: Machine, member: Descriptor, instance: Instance) -> Value:
    before = {} if m.in_body else dict(instance.data)
    value = m.call(member.function, [instance], {})
    for name in () if m.in_body else instance.data:
        if before.get(name, MISSING) is not instance.data[name]:
            m.note(KeptOnItself(instance, name))
    return value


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
    return List(m, [anything() if name == MORE else name for name in sorted(names)])
