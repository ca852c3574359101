"""Tells the evaluator what the profiles know of third-party names."""

from __future__ import annotations

from collections.abc import Sequence

from testgen.collect import events, unittest_api
from testgen.devices import probes
from testgen.devices.catalog import Catalog
from testgen.devices.events import DataPlacement, Placement
from testgen.devices.handles import QUERY, has
from testgen.index.support import has_support_name
from testgen.interpret.core import Machine, Model, Raised, Value
from testgen.interpret.values import MISSING, Presumed, Result, Unknown, facts_of, is_class_name

_PROTOCOLS = ("Iterable", "Sized", "Container", "Collection", "Callable", "Hashable", "Reversible")
"""Classes that an object belongs to by having certain methods."""


class ProfileLibrary:
    def __init__(self, m: Machine, catalog: Catalog) -> None:
        self.m, self.catalog = m, catalog
        self._opaque = frozenset(catalog.names("opaque"))
        self._is_opaque: dict[str, bool] = {}
        self._placements = frozenset(catalog.names("placements"))

    def model(self, name: str) -> Model | None:
        if name == QUERY:
            return probes.query_capability
        for each in self.catalog.types:
            if name in each.tested_by:
                return lambda m, value, cls=each.name: m.call(m.builtin("isinstance"), [value, m.external(cls)], {})
        return self._made(probes.CALLABLES, name)

    def constant(self, name: str) -> Model | None:
        return self._made(probes.ATTRIBUTES, name)

    def _made(self, makers: dict[str, probes.Maker], name: str) -> Model | None:
        for table, make in makers.items() if self.catalog.lists(name) else ():
            if entry := self.catalog.find(table, name):
                return make(name, entry)
        return None

    def inherited(self, base: str, name: str) -> str:
        # Whatever the base is, a method of this name is unittest's.
        is_unittest = self.catalog.find("test_cases", base) or name.startswith(("assertRaises", "skipTest"))
        return f"{unittest_api.TEST_CASE if is_unittest else base}.{name}"

    def dispatched(self, name: str) -> Sequence[str]:
        if name == "__call__":
            return self.catalog.names("dispatch")
        entry = self.catalog.find("class_dispatch", name)
        return (entry.value,) if entry else ()

    def name_of(self, name: str) -> Value:
        if entry := self.catalog.find("renamed", name):
            return str(entry.value)
        if self.catalog.find("nameless", name):
            return MISSING
        last = name.rpartition(".")[2]
        if name.endswith("()"):
            return MISSING if is_class_name(last) else None
        is_member = is_class_name(name.rpartition(".")[0])  # perhaps of an enum, whose id depends on its kind
        if (last.isupper() and "_" in last) or last.startswith("__") or is_member:
            return None
        return last if (is_class_name(last) and not last.isupper()) or self.catalog.find("named", name) else None

    def outside_part(self, name: str) -> str | None:
        parts = name.split(".")
        start = next((n for n, part in enumerate(parts[:-1]) if n and part in self.catalog.packages), None)
        return ".".join(parts[start:]) if start and parts[0] not in self.catalog.packages else None

    def is_absent(self, package: str) -> bool:
        entry = self.catalog.find("device_packages", package)
        return entry is not None and not has(self.m, entry.value)

    def is_opaque(self, name: str) -> bool:
        if name not in self._is_opaque:
            in_package = name.partition(".")[0] in self._opaque
            self._is_opaque[name] = in_package and not has_support_name(name.rpartition(".")[0].replace(".", "/"))
        return self._is_opaque[name]

    def is_instance(self, origin: str, cls: str) -> bool | None:
        made = self.catalog.type_made_by(origin)
        if made is None or cls.endswith(_PROTOCOLS):
            return None
        if cls in (origin, made.name, "builtins.object"):
            return True
        # One subclass may extend another, but a function gives the plain type.
        return None if self.catalog.type_made_by(cls) is made and is_class_name(origin) else False

    def has_attribute(self, origin: str, name: str) -> bool:
        made = self.catalog.type_made_by(origin)
        return made is not None and (name == "__class__" or name in made.kept_by)

    def describes_part(self, origin: str, part: str) -> bool:
        table, name = ("uses", f"{origin}[]") if part == "[]" else ("result_uses", f"{origin}().{part}")
        return self.catalog.find(table, name) is not None

    def keeps_type(self, origin: str, operation: str) -> bool:
        made = self.catalog.type_made_by(origin)
        return made is not None and operation in made.kept_by

    def holds_arguments(self, origin: str) -> bool:
        return self.catalog.find("sequences", origin) is not None

    def attribute_of(self, unknown: Value, name: str) -> Value:
        if name not in self._placements:
            return MISSING
        facts = facts_of(unknown) | {Placement()}
        if type(unknown) is Result and self.catalog.type_made_by(unknown.origin):
            facts |= {DataPlacement()}
        return Presumed(facts, likely=False) if name.startswith("is_") else Unknown(facts)

    def raised_type(self, lineage: Sequence[str]) -> type[Raised]:
        return events.raised_type(lineage)
