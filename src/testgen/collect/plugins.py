"""Conftest files, the repository's own plugins, and their hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from fnmatch import fnmatchcase
from typing import NamedTuple

from testgen import limits
from testgen.collect.config import Config
from testgen.collect.discovery import Candidate
from testgen.collect.marks import definition_of
from testgen.collect.pytest_api import HOOK_OPTIONS, Record
from testgen.index.outlines import may_skip_on_import
from testgen.interpret import branching
from testgen.interpret.classes import Instance
from testgen.interpret.core import Exit, Frame, Machine, Module, OutOfSteps, Raised, Value
from testgen.interpret.events import FileRead
from testgen.interpret.functions import Bound, Function, Wrapper, invoke
from testgen.interpret.library.paths import as_text, make_path
from testgen.interpret.modules import ROOT, load
from testgen.interpret.trace import Trace
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, sure
from testgen.project.imports import join, parent


class Layout(NamedTuple):
    """All that a test file's plugins depend on, of where it lies."""

    packages: tuple[str, ...]
    """Those around it that may skip it when they are imported."""
    conftests: tuple[str, ...]
    initial: int
    """How many of the conftest files are read before the session starts."""


def layout_of(m: Machine, candidate: Candidate) -> Layout:
    files = m.project.files
    packages, conftests, initial = [], [], 0
    for folder in _folders(candidate.path):
        if files.kind(path := join(folder, "__init__.py")) == "file" and may_skip_on_import(m.project, path):
            packages.append(path)
        if files.kind(path := join(folder, "conftest.py")) == "file":
            conftests.append(path)
        below = parent(folder) == candidate.start and folder.rpartition("/")[2].startswith("test")
        if below or folder == "." or f"{candidate.start}/".startswith(f"{folder}/"):
            initial = len(conftests)
    return Layout(tuple(packages), tuple(conftests), initial)


class Plugins:
    """Those that apply to one test file, in the order in which pytest registers them."""

    def __init__(self, m: Machine, layout: Layout, base: Frame) -> None:
        self.all: list[Module | Instance] = []
        self.conftests: list[Module] = []
        self.initial = 0
        """How many were registered before the session started, and so before pytest's fixture manager."""
        self.packages = [load(m, package) for package in layout.packages]
        self.config = Config(m, self._manager())
        self.traces: list[Trace] = []
        self.base = base
        """The frame from which pytest itself calls hooks and tests."""
        words = m.project.settings.pytest.addopts
        early = [b if a == "-p" else a[2:] for a, b in zip(words, [*words[1:], ""], strict=False) if a.startswith("-p")]
        for name in (*early, *m.project.imports.plugins):
            self.add_named(m, name, "conftest.py")
        self.initial = len(self.all)
        for count, conftest in enumerate(layout.conftests, 1):
            self.conftests.append(load(m, conftest))
            self.register(m, self.conftests[-1])
            if count <= layout.initial:
                self.initial = len(self.all)
        parser = Record(addoption=self.config.addoption, addini=self.config.addini)
        parser.attributes["getgroup"] = Builtin(lambda m, *args, **keywords: parser)
        for plugin in list(self.all):
            self.run(m, hook_of(m, plugin, "pytest_addoption"), parser=parser)
        for plugin in list(self.all):
            self.run(m, hook_of(m, plugin, "pytest_configure"))

    def continued(self, base: Frame) -> Plugins:
        """A copy, which takes whatever hooks do from now on."""
        plugins = copy(self)
        plugins.base = base
        plugins.all, plugins.traces = list(self.all), list(self.traces)
        self.config.manager = plugins._manager()
        return plugins

    def noted(self) -> frozenset[object]:
        """The kinds of events that hooks have left, and the files that they have read."""
        paths = [note.event.path for trace in self.traces for note in trace.notes_of(FileRead)]
        return frozenset([*paths, *(kind for trace in self.traces for kind in trace.notes)])

    def _manager(self) -> Record:
        return Record(register=self.register, import_plugin=lambda m, name: self.add_named(m, name, "conftest.py"))

    @property
    def modules(self) -> list[Module]:
        return [plugin for plugin in self.all if isinstance(plugin, Module)]

    def register(self, m: Machine, plugin: Value, name: Value = None) -> None:
        if not isinstance(plugin := m.demand(plugin), Module | Instance) or plugin in self.all:
            return
        self.initial += self.initial == len(self.all) and isinstance(plugin, Instance)
        self.all.append(plugin)
        if isinstance(plugin, Module):
            self.add_listed(m, plugin)

    def add_listed(self, m: Machine, module: Module) -> None:
        listed = sure(module.data.get("pytest_plugins", ()))
        for name in listed.split(",") if type(listed) is str else m.elements(listed):
            self.add_named(m, sure(name), module.path)

    def add_named(self, m: Machine, name: Value, importer: str) -> None:
        if type(name) is str and name and (location := m.project.imports.locate(name.partition(":")[0], importer)):
            self.register(m, load(m, location))

    def hooks(self, m: Machine, name: str, plugins: Sequence[Value] | None = None) -> list[Value]:
        """A hook's implementations, in the order of their calls."""
        found = [
            hook for plugin in reversed(self.all if plugins is None else plugins) if (hook := hook_of(m, plugin, name))
        ]
        return sorted(found, key=lambda hook: priority(m, hook))

    def run(self, m: Machine, hook: Value, steps: int = limits.HOOK_STEPS.most, **arguments: Value) -> Value:
        """Call a hook with a budget of its own. If it does not finish, the result is `MISSING`."""
        if hook is None:
            return None
        with m.fresh(steps) as trace:
            self.traces.append(trace)
            m.frames.append(self.base)
            try:
                return branching.run_to_end(
                    m, lambda: Exit("next", call_hook(m, hook, config=self.config, **arguments))
                ).value
            except (OutOfSteps, RecursionError):
                m.hit(limits.HOOK_STEPS)
                return MISSING
            except Raised:
                return MISSING

    def ignores(self, m: Machine, candidate: Candidate) -> bool:
        """`collect_ignore`, `collect_ignore_glob` and `pytest_ignore_collect`. An unknown answer ignores nothing."""
        steps = [*_folders(candidate.path), candidate.path]
        for path in steps[steps.index(candidate.start) + 1 :] if candidate.start in steps else ():
            above = [each for each in self.conftests if parent(each.path) in _folders(path)]
            for name in ("collect_ignore", "collect_ignore_glob"):
                for conftest in [each for each in above if name in each.data][-1:]:
                    entries = [as_text(m, entry) for entry in m.elements(conftest.data[name])]
                    patterns = [join(ROOT, parent(conftest.path), entry) for entry in entries if type(entry) is str]
                    full = join(ROOT, path)
                    if any(fnmatchcase(full, each) if name.endswith("glob") else full == each for each in patterns):
                        return True
            hooks = self.hooks(
                m, "pytest_ignore_collect", [each for each in self.all if each in above or each not in self.conftests]
            )
            given = make_path(m, ROOT, path)
            if any(self.run(m, hook, collection_path=given, path=given) is True for hook in hooks):
                return True
        return False


def hook_of(m: Machine, plugin: Value, name: str) -> Value:
    found = m.demand(sure(plugin.data.get(name)) if isinstance(plugin, Module) else m.find(plugin, name))
    return found if isinstance(found, Function | Wrapper | Bound) and definition_of(found) else None


def priority(m: Machine, hook: Value) -> int:
    options = hook_options(m, hook)
    return -1 if "tryfirst" in options else 1 if "trylast" in options else 0


def call_hook(m: Machine, hook: Value, **arguments: Value) -> Value:
    """Pass the arguments that the hook names."""
    return m.call(hook, [], _wanted(hook, arguments))


def call_around(m: Machine, hook: Value, inner: Callable[[Value], Value], **arguments: Value) -> None:
    """Call a hook that wraps others. `inner` runs at its `yield`, and gives what that evaluates to."""
    function = definition_of(hook)
    assert function is not None
    invoke(m, function, [hook.receiver] if isinstance(hook, Bound) else [], _wanted(hook, arguments), inner)


def hook_options(m: Machine, hook: Value) -> tuple[Value, ...]:
    """The names of the flags that `pytest.hookimpl` was given."""
    options = m.find(hook, HOOK_OPTIONS)
    return options if type(options) is tuple else ()


def _wanted(hook: Value, arguments: dict[str, Value]) -> dict[str, Value]:
    function = definition_of(hook)
    parameters = function.code.parameters[isinstance(hook, Bound) :] if function else ()
    return {each.name: arguments.get(each.name, UNKNOWN) for each in parameters}


def _folders(path: str) -> list[str]:
    """From the rootdir down to the folder that holds the path."""

    def upward(folder: str) -> Iterator[str]:
        yield folder
        if folder != "." and not folder.endswith(".."):
            yield from upward(parent(folder))

    return list(upward(parent(path)))[::-1]
