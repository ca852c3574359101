"""Joins the evaluator to the profiles."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from testgen.collect import generated_methods, pytest_api, unittest_api
from testgen.devices import probes
from testgen.devices.catalog import Catalog
from testgen.devices.handles import Handle, Place, Target, spelled
from testgen.devices.uses import inspect_call, suspect, use
from testgen.devices.vocabulary import (
    GPU_WORD,
    definitions_worth_following,
    is_device_name,
    is_worth_following,
    words_of,
)
from testgen.interpret.classes import Instance, Namespace
from testgen.interpret.containers import Dict, List
from testgen.interpret.functions import Bound, Function, store
from testgen.interpret.library import functional, iteration, mocks, paths, records, reflection, system
from testgen.interpret.machine import Machine, Model
from testgen.interpret.modules import looks_like_support
from testgen.interpret.references import External
from testgen.interpret.values import (
    MISSING,
    MORE,
    Args,
    Keywords,
    Maybe,
    OneOf,
    Result,
    Text,
    Unknown,
    Value,
    is_class_name,
)
from testgen.model import World
from testgen.project.sources import Project

_LIBRARIES = (
    iteration,
    reflection,
    functional,
    records,
    system,
    paths,
    mocks,
    pytest_api,
    unittest_api,
    generated_methods,
)


_ABOUT_DEVICES = re.compile(rf"{GPU_WORD.pattern}|^(?:get|pick|select|default|best|infer)_\w*device", re.IGNORECASE)
_is_about_devices = cache(_ABOUT_DEVICES.search)
_PLAIN = frozenset({int, float, bool, type(None), Unknown, Result})


def make_machine(project: Project, worlds: Iterable[World]) -> Machine:
    models = {name: model for library in _LIBRARIES for name, model in library.MODELS.items()}
    constants = {name: model for library in _LIBRARIES for name, model in getattr(library, "CONSTANTS", {}).items()}
    machine = Machine(project, worlds, models, constants)
    observer = machine.observer = Observer(machine, Catalog(project.settings))
    machine.dispatched = observer.catalog.names("dispatch")
    machine.placements = observer.catalog.names("placements")
    return machine


class Observer:
    def __init__(self, m: Machine, catalog: Catalog) -> None:
        self.m, self.catalog = m, catalog
        self._opaque = frozenset(catalog.names("opaque"))
        self._target_lists = catalog.names("target_lists")
        self._functions: dict[tuple[str | None, int, str], bool] = {}
        self._definitions: dict[str, set[str]] = {}

    def _made(self, makers: dict[str, probes.Maker], name: str) -> Model | None:
        return next(
            (make(name, entry) for table, make in makers.items() if (entry := self.catalog.find(table, name))), None
        )

    def model(self, name: str) -> Model | None:
        return self._made(probes.CALLABLES, name)

    def constant(self, name: str) -> Model | None:
        return self._made(probes.ATTRIBUTES, name)

    def inherited(self, base: str, name: str) -> str:
        return f"{unittest_api.TEST_CASE if self.catalog.find('test_cases', base) else base}.{name}"

    def call(self, name: str, callee: Value, args: Args, keywords: Keywords) -> Value:
        m = self.m
        inspect_call(m, self.catalog, name, callee, args, keywords)
        if m.in_body:
            return MISSING
        for value in args:
            if isinstance(value, Namespace):  # globals(), given to code that may add tests to it
                store(m, value.holder, MORE, MISSING)
        if entry := self.catalog.find("random", name):
            is_array = len(args) > entry.value or "size" in keywords  # whose id is its position, whatever it holds
            return MISSING if is_array else Result(system.random(m).facts, name, args, keywords)
        return MISSING

    def gave_up(self, name: str, args: Args, keywords: Keywords) -> None:
        if self.m.in_body and self.carries_device(args, keywords):
            suspect(self.m, f"{name}() is given a GPU, and is too long to follow")

    def name_of(self, name: str) -> Value:
        if entry := self.catalog.find("renamed", name):
            return entry.value
        if self.catalog.find("nameless", name):
            return MISSING
        last = name.rpartition(".")[2]
        if name.endswith("()"):
            return MISSING if is_class_name(last) else None
        is_member = is_class_name(name.rpartition(".")[0])  # perhaps of an enum, whose id depends on its kind
        if (last.isupper() and "_" in last) or last.startswith("__") or is_member:
            return None
        return last if (is_class_name(last) and not last.isupper()) or self.catalog.find("named", name) else None

    def queries_device(self, kinds: str, what: str) -> None:
        """A question about a device's properties, which fails with an error of any type if there is none."""
        if self.m.in_body and not self.m.catchers:
            use(self.m, Place(kinds, 1, ""), f"{what} needs a GPU", housekeeping=True)

    def entering(self, name: str) -> None:
        if self.m.in_body and not self.m.trace.setting_up and self.lists_targets(name):
            self.m.note("adapts", None, "it goes through whichever targets the machine has")

    def lists_targets(self, name: str) -> bool:
        return name.endswith(self._target_lists)

    def is_opaque(self, name: str) -> bool:
        return name.partition(".")[0] in self._opaque and not looks_like_support(
            name.rpartition(".")[0].replace(".", "/")
        )

    def is_described(self, name: str) -> bool:
        """Whether a profile says what a call does, so that the repository's own code for it need not be followed."""
        role = self.catalog.role(name)
        return bool(role.rules or role.use or self.catalog.find("methods", name.rpartition(".")[2]))

    def carries_device(self, args: Args, keywords: Keywords) -> bool:
        return any(type(v) not in _PLAIN and self._names_gpu(v, 1) for v in (*args, *keywords.values()))

    def mentions_device(self, values: Args) -> bool:
        return any(self._names_gpu(value, 3, or_cpu=True) for value in values)

    def _names_gpu(self, value: Value, depth: int, or_cpu: bool = False) -> bool:
        kind = type(value)
        if kind is str or kind is Text or kind is Handle or kind is Target:
            word = (spelled(self.m, value) or ("", None))[0]
            return word in self.catalog.spellings or (or_cpu and word in ("cpu", "llvm"))
        if kind is External:
            return or_cpu and GPU_WORD.search(value.name) is not None
        if kind is Maybe or kind is OneOf:
            parts = [value.value] if kind is Maybe else value.options
        elif depth and (kind is tuple or kind is List):
            parts = (value if kind is tuple else value.data)[:50]
        elif depth and (kind is Dict or (kind is Instance and or_cpu)):
            parts = list(value.data.values())[:50]
        elif depth and kind is Instance and (not value.cls.module.support or records.FIELDS in value.cls.data):
            parts = [part for name, part in value.data.items() if is_device_name(name)]
        else:
            return False
        return any(self._names_gpu(part, depth - (kind not in (Maybe, OneOf)), or_cpu) for part in parts)

    def is_about_devices(self, words: Iterable[str]) -> bool:
        return any(map(GPU_WORD.search, words))

    def concerns(self, function: Value) -> bool:
        function = function.function if isinstance(function, Bound) else function
        if not isinstance(function, Function):
            return False
        if "<" in function.name or function.module.support:
            key = self.m.files.look("read", function.module.path), function.line, function.name
            if key not in self._functions:
                words = words_of(function.code)
                self._functions[key] = is_worth_following(words) or not words.isdisjoint(("device", "dev"))
            return self._functions[key]
        return self.concerns_definition(function.module.path, function.name)

    def concerns_definition(self, path: str, name: str) -> bool:
        self.m.files.look("read", path)
        if path not in self._definitions:
            self._definitions[path] = definitions_worth_following(self.m.text_of(path))
        return (
            name in self._definitions[path]
            or looks_like_support(path)
            or _is_about_devices(name.rpartition(".")[2]) is not None
        )
