"""Libraries that make one test method per case: absl's `parameterized`, and the `parameterized` package."""

from __future__ import annotations

import re
from collections.abc import Iterator

from testgen.collect.marks import Unreached
from testgen.interpret import names, strings
from testgen.interpret.classes import Class
from testgen.interpret.containers import Dict, List
from testgen.interpret.core import Args, Keywords, Machine, Model, Thing, Value
from testgen.interpret.functions import Function, Wrapper, unknown_arguments
from testgen.interpret.values import MORE, UNKNOWN, Builtin, Maybe, Unknown, expect, is_exact, sure

UNLISTED = "<unlisted>"
"""A note on a method that stands for generated ones whose names are unknown."""


class Generated(Wrapper):
    """A method with its case's arguments filled in."""

    __slots__ = ("args", "keywords")

    def __init__(self, m: Machine, function: Value, args: Args, keywords: Keywords) -> None:
        super().__init__(m, function)
        self.args, self.keywords = args, keywords

    @property
    def is_plain(self) -> bool:
        """Whether it has no attributes, and so no marks, besides those of its function."""
        return self.data.keys() == {"__wrapped__"} and self.data["__wrapped__"] is self.wrapped

    def call(self, m: Machine, args: Args, keywords: Keywords) -> Value:
        return m.call(self.wrapped, [*args, *self.args], {**self.keywords, **keywords})


def _by_name(table: Dict) -> Keywords:
    return {key if type(key) is str else MORE: value for key, value in table.data.items()}


def _placeholder(m: Machine, function: Value) -> Generated:
    method = Generated(m, function, *unknown_arguments())
    method.data[UNLISTED] = True
    return method


class Expansion(Unreached):
    """What an absl decorator returns. The class's metaclass replaces it with methods."""

    __slots__ = ("cases", "function", "named")

    def __init__(self, m: Machine, function: Value, cases: list[Value], named: bool) -> None:
        super().__init__(m.heap, {})
        self.function, self.cases, self.named = function, cases, named

    def methods(self, m: Machine, name: str) -> Iterator[tuple[str, Value]]:
        counted = True
        for position, case in enumerate(self.cases):
            counted = counted and type(case) is not Maybe
            label, args, keywords = self._split(m, sure(case))
            if type(case) is Maybe or type(label) is not str or not (self.named or counted):
                yield name, _placeholder(m, self.function)
                continue
            separator = "_" if self.named and name.startswith("test_") and label and label[0] != "_" else ""
            yield f"{name}{separator}{label if self.named else position}", Generated(m, self.function, args, keywords)

    def _split(self, m: Machine, case: Value) -> tuple[Value, Args, Keywords]:
        case = m.contents(case) if self.named or not isinstance(case, Unknown) else case
        if type(case) is Dict:
            keywords = _by_name(case)
            return m.demand(keywords.pop("testcase_name", UNKNOWN)) if self.named else "", (), keywords
        if type(case) is not tuple and not isinstance(case, List):
            return UNKNOWN if self.named else "", (case,), {}
        args = m.elements(case)
        return (m.demand(args[0]) if args else UNKNOWN, args[1:], {}) if self.named else ("", args, {})


def _absl(m: Machine, cases: Args, named: bool) -> Builtin:
    listed = list(cases)
    if len(listed) == 1 and type(lone := m.contents(listed[0])) not in (tuple, Dict, Maybe):
        listed = m.elements(lone)

    def decorate(m: Machine, target: Value) -> Value:
        if not isinstance(target, Class):
            return Expansion(m, target, listed, named)
        for name, member in list(target.data.items()):
            if name.startswith("test") and isinstance(member, Function | Wrapper):
                target.set_attr(m, name, Expansion(m, member, listed, named))
        return target

    return Builtin(decorate)


def _product(m: Machine, /, *groups: Value, **grid: Value) -> Builtin:
    columns = [
        *groups,
        *(tuple(e if type(e) is Maybe else Dict(m, [(key, e)]) for e in m.elements(v)) for key, v in grid.items()),
    ]
    cases: list[Value] = []
    for row in m.elements(m.call(m.external("itertools.product"), columns, {})):
        merged = Dict(m)
        for part in row if type(row) is tuple else ():
            merged.update(m, part)
        cases.append(merged if type(row) is tuple else row)
    return _absl(m, [List(m, cases)], named=False)


class Param(Thing):
    """`parameterized.param`."""

    __slots__ = ("args", "keywords")

    def __init__(self, m: Machine, /, *args: Value, **keywords: Value) -> None:
        self.args, self.keywords = args, keywords

    def attr(self, m: Machine, name: str) -> Value:
        return self.args if name == "args" else Dict(m, self.keywords.items()) if name == "kwargs" else UNKNOWN


def _to_safe_name(m: Machine, text: Value) -> Value:
    return _safe(strings.to_text(m, text))


def _safe(text: Value) -> Value:
    return re.sub("[^a-zA-Z0-9_]+", "_", text) if type(text) is str else UNKNOWN


def _cases(m: Machine, source: Value) -> list[Value]:
    source = m.demand(source)
    return m.elements(m.call(source, [], {}) if isinstance(source, Function | Wrapper) else source)


def _expand(m: Machine, input: Value, name_func: Value = None, *args: Value, **options: Value) -> Builtin:
    name_func = name_func or options.get("testcase_func_name")

    def name_of(function: Value, number: str, case: Param) -> Value:
        if name_func is not None:
            return m.demand(m.call(name_func, [function, number, case], {}))
        first = m.demand(case.args[0]) if case.args else None
        if isinstance(first, Unknown) and not getattr(first, "constructed", False):
            return UNKNOWN
        suffix = ["_", _safe(first)] if type(first) is str else []
        return strings.concatenate([m.attr(function, "__name__"), f"_{number}", *suffix])

    def decorate(m: Machine, function: Value) -> Value:
        cases, frame = _cases(m, input), m.frames[-1]
        listed = is_exact(cases)
        if not cases:  # with `skip_on_empty`, a test of the same name that skips
            return Wrapper(
                m, function, lambda m, *_: m.call(m.external("pytest.skip"), ["its parameters are empty"], {})
            )
        for position, value in enumerate(cases if listed else ()):
            value = m.contents(value)
            spread = type(value) is tuple or isinstance(value, List | Dict | Unknown)
            case = value if isinstance(value, Param) else Param(m, *(m.elements(value) if spread else [value]))
            name = name_of(function, f"{position:0>{len(str(len(cases) - 1))}}", case)
            if type(name) is str:
                names.bind(m, name, Generated(m, function, case.args, case.keywords), frame)
            else:
                listed = False
        return None if listed else _placeholder(m, function)

    return Builtin(decorate)


def _parameterized_class(m: Machine, attrs: Value, input_values: Value = None, **options: Value) -> Builtin:
    keys: list[Value] = [attrs] if type(attrs) is str else m.elements(attrs)
    rows = keys if input_values is None else m.elements(input_values)
    if input_values is not None:
        rows = [row if type(row) is Maybe else Dict(m, zip(keys, m.elements(row), strict=False)) for row in rows]

    def name_of(base: Class, position: int, row: Dict) -> Value:
        if function := options.get("class_name_func"):
            return m.demand(m.call(function, [base, position, row], {}))
        texts = (value for value in map(m.demand, row.data.values()) if isinstance(value, str | Unknown))
        label = _safe(strings.to_text(m, row.data["name"]) if "name" in row.data else next(texts, ""))
        return strings.concatenate([m.attr(base, "__name__"), f"_{position}", "_" * bool(label), label])

    def decorate(m: Machine, target: Value) -> Class:
        base = expect(target, Class)
        tests = {name: member for name, member in base.data.items() if name.startswith("test")}
        frame, listed = m.frames[-1], is_exact(rows) and "classname_func" not in options
        for position, row in enumerate(rows):
            if listed and isinstance(row, Dict) and type(name := name_of(base, position, row)) is str:
                names.bind(m, name, Class(m, name, (base,), {**tests, **_by_name(row)}, frame), frame)
            else:
                names.bind(m, MORE, UNKNOWN, frame)
        for name in tests:
            m.heap.edit(base).pop(name)
        return base

    return Builtin(decorate)


MODELS: dict[str, Model] = {
    "absl.testing.parameterized.parameters": lambda m, *cases: _absl(m, cases, named=False),
    "absl.testing.parameterized.named_parameters": lambda m, *cases: _absl(m, cases, named=True),
    "absl.testing.parameterized.product": _product,
    "parameterized.parameterized.expand": _expand,
    "parameterized.parameterized.to_safe_name": _to_safe_name,
    "parameterized.param": Param,
    "parameterized.parameterized_class": _parameterized_class,
}
