"""Names and calls that have not been looked into, so that a module is parsed only when its value matters."""

from __future__ import annotations

from collections.abc import Iterable

from testgen.interpret.core import Args, Attributes, Invocation, Keywords, Machine, Thing, Value
from testgen.interpret.facts import Facts
from testgen.interpret.values import is_class_name, sure


class External(Thing):
    """A dotted name. One in the repository has the `home` location and the `attrs` that lead from there to it."""

    __slots__ = ("attrs", "home", "imported", "inherited", "name")

    def __init__(self, name: str, home: str | None = None, attrs: tuple[str, ...] = ()) -> None:
        self.name, self.home, self.attrs = name, home, attrs
        self.imported = False
        """An import statement names it, so it is not None."""
        self.inherited = False
        """It is an attribute of a base class, and binds like a method."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, External) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def facts_within(self) -> Facts:
        return frozenset((self.name,))

    def attr(self, m: Machine, name: str) -> Value:
        if name == "__name__":
            resolved = m.demand(self)
            known = m.library.name_of(self.name) if resolved is self else m.find(resolved, name)
            if known is not None:
                return known
        return m.external(f"{self.name}.{name}", self.home, (*self.attrs, name))

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.heap.edit(m.patches)[f"{self.name}.{name}"] = value
        m.policy.stored(m.patches, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.dispatch(Invocation(self, self.name, args, keywords))

    def item(self, m: Machine, key: Value) -> Value:
        return self if self.name.startswith("typing.") else super().item(m, key)

    def truth(self, m: Machine) -> bool | None:
        last = self.name.rpartition(".")[2]
        is_object = self.name.startswith("builtins.") or (is_class_name(last) and not last.isupper())
        return True if is_object or m.model(self.name) or (self.imported and "." not in self.name) else None


class Deferred(Attributes):
    """A call that is evaluated when, and if, its result is needed."""

    __slots__ = ("invocation",)

    def __init__(self, m: Machine, invocation: Invocation) -> None:
        super().__init__(m.heap, {})
        self.invocation = invocation

    @property
    def name(self) -> str:
        return self.invocation.name

    def value(self, m: Machine) -> Value:
        if "value" not in self.data:
            callee, _, args, keywords = self.invocation
            value = m.force(callee, args, keywords)
            m.heap.edit(self)["value"] = value
        return sure(self.data["value"])

    def parts(self) -> Iterable[Value]:
        return self.data.values() if self.data else (self.invocation.callee, *self.invocation.given)

    def attr(self, m: Machine, name: str) -> Value:
        return m.find(self.value(m), name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.set_attr(self.value(m), name, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.dispatch(Invocation(self, "", args, keywords))
