"""Names and calls that have not been looked into, so that product code is parsed only when its value matters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from testgen.interpret.heap import Mutable
from testgen.interpret.values import Args, Facts, Keywords, Thing, Unknown, Value, is_class_name, sure

if TYPE_CHECKING:
    from testgen.interpret.machine import Machine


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

    @property
    def facts(self) -> Facts:
        return frozenset((self.name,))

    def attr(self, m: Machine, name: str) -> Value:
        if name == "__name__" and (resolved := m.demand(self)) is not self:
            return m.find(resolved, name)
        if name == "__name__" and (known := m.observer.name_of(self.name)) is not None:
            return known
        return m.external(f"{self.name}.{name}", self.home, (*self.attrs, name))

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.heap.edit(m.patches)[f"{self.name}.{name}"] = value

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.call_external(self, args, keywords)

    def item(self, m: Machine, key: Value) -> Value:
        return self if self.name.startswith("typing.") else super().item(m, key)

    def truth(self, m: Machine) -> bool | None:
        last = self.name.rpartition(".")[2]
        is_object = self.name.startswith("builtins.") or (is_class_name(last) and not last.isupper())
        return True if is_object or m.model(self.name) or (self.imported and "." not in self.name) else None


class Deferred(Mutable):
    """A call of product code that is evaluated when, and if, its result is needed."""

    __slots__ = ("args", "callee", "keywords", "name")

    def __init__(self, m: Machine, callee: Value, name: str, args: Args, keywords: Keywords) -> None:
        super().__init__(m.heap, {})
        self.callee, self.name, self.args, self.keywords = callee, name, args, keywords

    def value(self, m: Machine) -> Value:
        if "value" not in self.data:
            value = m.force(self.callee, self.args, self.keywords)
            m.heap.edit(self)["value"] = value
        return sure(self.data["value"])

    def attr(self, m: Machine, name: str) -> Value:
        return m.find(self.value(m), name)

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.set_attr(self.value(m), name, value)

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        if any(isinstance(arg, Unknown) for arg in args) and not m.observer.carries_device(args, keywords):
            return m.unfollowed(self, "", args, keywords)
        return m.call(self.value(m), args, keywords)
