"""`Metafunc.parametrize`, and pytest's own two uses of it: fixtures with parameters, and marks."""

from __future__ import annotations

from collections.abc import Sequence

from testgen import limits
from testgen.collect import ids as naming
from testgen.collect.fixtures import argument_names
from testgen.collect.grids import UNKNOWN_AXIS, CallSpec, size_of
from testgen.collect.marks import MarkValue, ParameterSet, Site, marks_named, named, site
from testgen.collect.nodes import Definition
from testgen.collect.pytest_api import HIDDEN
from testgen.interpret.containers import List
from testgen.interpret.core import Machine, Thing, Value
from testgen.interpret.facts import Unstable
from testgen.interpret.references import External
from testgen.interpret.strings import has_an_address
from testgen.interpret.values import (
    MISSING,
    Builtin,
    Maybe,
    OneOf,
    Unknown,
    expect,
    facts_of,
    is_exact,
    sure,
    unknown,
)


def split_names(m: Machine, argnames: Value) -> list[Value]:
    argnames = m.demand(argnames)
    return (
        [name.strip() for name in argnames.split(",") if name.strip()]
        if type(argnames) is str
        else m.elements(argnames)
    )


def parametrized_names(m: Machine, definition: Definition, direct_only: bool = False) -> set[str]:
    found: set[str] = set()
    for mark in marks_named(definition.marks(), "parametrize"):
        names = split_names(m, mark.args[0] if mark.args else mark.keywords.get("argnames", ""))
        texts = [name for name in names if type(name) is str]
        found.update(_direct(m, texts, mark.keywords.get("indirect", False)) if direct_only else texts)
    return found


def _direct(m: Machine, names: list[str], indirect: Value) -> list[str]:
    through_fixtures = names if indirect is True else m.elements(indirect or ())
    return [name for name in names if name not in through_fixtures]


class Metafunc(Thing):
    """`issued` has the ids that each mark gave to the last test of the file that had it."""

    __slots__ = ("definition", "id_hooks", "issued")

    def __init__(
        self, definition: Definition, id_hooks: Sequence[naming.IdHook], issued: dict[int, list[Value]]
    ) -> None:
        self.definition, self.id_hooks, self.issued = definition, id_hooks, issued

    def attr(self, m: Machine, name: str) -> Value:
        if name == "parametrize":
            return Builtin(self._parametrize)
        return self.definition if name == "definition" else self.definition.attr(m, name)

    def _parametrize(self, m: Machine, /, *args: Value, **keywords: Value) -> None:
        self.apply(m, site(m), args, keywords, m.in_doubt)

    def apply_fixtures(self, m: Machine) -> None:
        marked = parametrized_names(m, self.definition)
        for name, stack in self.definition.used_fixtures().items():
            for fixture in () if name in marked else reversed(stack):
                if fixture.params is not None:
                    self.apply(m, fixture.site, (name, fixture.params), {"indirect": True, "ids": fixture.ids})
                if fixture.params is not None or name not in argument_names(m, fixture.function, bound=False):
                    break

    def apply_marks(self, m: Machine) -> None:
        """A shared mark with `ids` hands its finished ids to the next test, where pytest escapes them again."""
        for entry in named(self.definition.marks(), "parametrize"):
            mark = expect(sure(entry), MarkValue)
            keywords, key = mark.keywords, id(mark.keywords)
            if key in self.issued:
                keywords = {**keywords, "ids": tuple(self.issued[key])}
            ids = self.apply(m, mark.site, mark.args, keywords, type(entry) is Maybe)
            if ids and all(type(each) is str for each in ids) and ("ids" in keywords or len(mark.args) > 3):
                self.issued[key] = ids

    def apply(
        self, m: Machine, where: Site, args: Sequence[Value], keywords: dict[str, Value], doubtful: bool = False
    ) -> list[Value]:
        """Returns the id of each parameter set."""
        given = {**dict(zip(("argnames", "argvalues", "indirect", "ids"), args, strict=False)), **keywords}
        definition = self.definition
        argnames = m.demand(given.get("argnames", unknown()))
        listed = split_names(m, argnames)
        names = [name for name in listed if type(name) is str]
        if len(names) < len(listed) or any(name in definition.sites for name in names):
            definition.complete = False
            definition.axes.append(UNKNOWN_AXIS)
            return []
        unordered = m.unordered
        values = _take(m, given.get("argvalues", unknown()))
        if m.unordered != unordered and len(values) > 1:
            definition.unstable = where, "a set, whose order changes from run to run"
        if len(values) * size_of(definition.axes) > limits.CASES.most:
            m.hit(limits.CASES)
            values = m.elements(unknown())
        single = type(argnames) is str and len(names) == 1 and not argnames.rstrip().endswith(",")
        sets = [_parameter_set(m, sure(value), len(names), single) for value in values]
        ids = self._ids(m, names, values, sets, m.demand(given.get("ids")), positional=m.unordered == unordered)
        if any(
            id_ is None and Unstable() in facts_of(each.id, *each.values) for each, id_ in zip(sets, ids, strict=True)
        ):
            definition.unstable = where, "a clock or a random source"
        if None in ids and _ids_hold_addresses(m, sets, m.demand(given.get("ids"))):
            definition.unstable = where, "objects whose text holds a memory address"
        if not values:
            sets, ids = [_empty_set(m, names, where)], ["NOTSET"]
        if doubtful or not is_exact(values):
            definition.complete = False
        definition.direct.update(_direct(m, names, given.get("indirect", False)))
        definition.sites.update(dict.fromkeys(names, where))
        for position, name in enumerate(names):
            definition.columns[name] = [(id_, each.values[position]) for each, id_ in zip(sets, ids, strict=True)]
        own = [
            CallSpec(
                dict(zip(names, each.values, strict=True)),
                tuple((name, n) for name in names),
                () if id_ is HIDDEN else (id_ if type(id_) is str and not doubtful else None,),
                tuple(each.marks),
            )
            for n, (each, id_) in enumerate(zip(sets, ids, strict=True))
        ]
        definition.axes.append(own)
        return ids

    def _ids(
        self,
        m: Machine,
        names: list[str],
        values: list[Value],
        sets: list[ParameterSet],
        given: Value,
        positional: bool,
    ) -> list[Value]:
        is_listed = isinstance(given, List | Unknown) or type(given) in (tuple, range) or hasattr(given, "factory")
        function = None if given is None or is_listed else given
        listed = m.elements(given) if is_listed else []
        if isinstance(function, External) and function.home is None and not m.model(function.name):
            function, listed = None, m.elements(unknown())
        ids: list[Value] = []
        for n, (value, each) in enumerate(zip(values, sets, strict=True)):
            positional = positional and type(value) is not Maybe
            explicit = m.demand(each.id)
            if explicit is None and listed:
                explicit = listed[n] if n < len(listed) and positional and is_exact(listed[: n + 1]) else unknown()
            if explicit is None:
                parts = [
                    naming.part_id(m, part, name, n if positional else None, function, self.id_hooks)
                    for name, part in zip(names, each.values, strict=True)
                ]
                ids.append(None if None in parts else "-".join(map(str, parts)))
            else:
                found = explicit if explicit is HIDDEN else naming.from_value(m, explicit)
                ids.append(found if found is HIDDEN or type(found) is str else None)
        doubtful = {id_ for value, id_ in zip(values, ids, strict=True) if type(value) is Maybe}
        return naming.unique([None if id_ in doubtful else id_ for id_ in ids])  # it may be there, or be repeated


def _ids_hold_addresses(m: Machine, sets: list[ParameterSet], given: Value) -> bool:
    if isinstance(given, List) or type(given) is tuple:
        texts = m.elements(given)
    else:
        parts = [part for each in sets if each.id is None for part in each.values if has_an_address(m, part)]
        texts = [m.force(given, [part], {}) for part in parts[:1] if given is not None]
    return Unstable() in facts_of(*texts, *(each.id for each in sets))


def _take(m: Machine, source: Value) -> list[Value]:
    """An iterator has nothing left for the next test that shares the mark."""
    values = m.elements(source := m.demand(source))
    if isinstance(source, List) and source.is_iterator:
        m.heap.edit(source).clear()
    return values


def _parameter_set(m: Machine, value: Value, count: int, single: bool) -> ParameterSet:
    if isinstance(value, OneOf) and any(isinstance(option, ParameterSet) for option in value.options):
        options = [_parameter_set(m, option, count, single) for option in value.options]
        marks = [Maybe(mark, value.facts) for option in options for mark in option.marks]
        return ParameterSet(m, *[unknown(value)] * count, marks=tuple(marks))
    if single and not isinstance(value, ParameterSet):
        return ParameterSet(m, value)
    value = m.demand(value)
    parts = value.values if isinstance(value, ParameterSet) else m.elements(value)
    if len(parts) != count or not is_exact(parts):
        return ParameterSet(m, *[unknown(value, *parts)] * count)
    return value if isinstance(value, ParameterSet) else ParameterSet(m, *parts)


def _empty_set(m: Machine, names: list[str], where: Site) -> ParameterSet:
    name = "xfail" if m.project.settings.pytest.empty_parameter_set_mark == "xfail" else "skip"
    empty = ParameterSet(m, *[MISSING] * len(names))
    empty.marks = [MarkValue(name, (), {"reason": f"got empty parameter set for ({', '.join(names)})"}, where)]
    return empty
