"""The `config` that hooks and fixtures are given: options from the command line, and keys of pytest's own file."""

from __future__ import annotations

import shlex

from testgen.collect.events import PytestOption
from testgen.config.pytest_config import is_true
from testgen.interpret.containers import List
from testgen.interpret.core import Attributes, Keywords, Machine, Thing, Unsupported, Value
from testgen.interpret.library.paths import make_path
from testgen.interpret.modules import ROOT
from testgen.interpret.values import MISSING, UNKNOWN, Builtin, expect, sure, undecided

_SELECTING = ("markexpr", "-m", "keyword")
"""Options that differ from job to job."""


class Config(Attributes):
    """`data` has the attributes that hooks set on it."""

    __slots__ = ("keys", "manager", "options")

    def __init__(self, m: Machine, manager: Value) -> None:
        super().__init__(m.heap, {})
        self.manager = manager
        self.options: dict[str, tuple[tuple[str, ...], Keywords]] = {}
        self.keys: dict[str, tuple[Value, Value]] = {}
        self.addoption(m, "--doctest-modules", action="store_true", dest="doctestmodules")

    def set_attr(self, m: Machine, name: str, value: Value) -> None:
        m.store(self, name, value)

    def attr(self, m: Machine, name: str) -> Value:
        if name in self.data:
            return sure(self.data[name])
        if name in ("rootpath", "rootdir"):
            return make_path(m, ROOT)
        return {
            "getoption": Builtin(self.getoption),
            "getvalue": Builtin(self.getoption),
            "getini": Builtin(self.getini),
            "addinivalue_line": Builtin(lambda m, *args: None),
            "option": _Options(self),
            "pluginmanager": self.manager,
            "workerinput": MISSING,
        }.get(name, UNKNOWN)

    def addoption(self, m: Machine, /, *given: Value, **settings: Value) -> None:
        flags = tuple(expect(flag, str) for flag in given)
        if not flags:
            raise Unsupported
        longest = max(flags, key=len)
        for key in (*flags, settings.get("dest", longest.lstrip("-").replace("-", "_"))):
            self.options[expect(key, str)] = flags, settings

    def getoption(self, m: Machine, name: Value, default: Value = MISSING, skip: Value = False) -> Value:
        if type(name) is not str or name not in self.options:
            return undecided(PytestOption()) if default is MISSING or name in _SELECTING else default
        flags, settings = self.options[name]
        words = [*m.project.settings.pytest.addopts, *m.oracle.arguments()]
        given = [
            word.partition("=")[2] if "=" in word else following
            for word, following in zip(words, [*words[1:], ""], strict=False)
            if word.partition("=")[0] in flags
        ]
        action, initial = settings.get("action", "store"), settings.get("default")
        if action in ("store_true", "store_false"):
            return action == "store_true" if given else settings.get("default", action == "store_false")
        if not given and type(initial) is not str:
            return initial
        texts: list[Value] = [*given] or [initial]
        values = [m.call(settings["type"], [text], {}) if "type" in settings else text for text in texts]
        if given and ("nargs" in settings or action not in ("store", "append")):
            return UNKNOWN
        return List(m, [*m.elements(initial or ()), *values]) if given and action == "append" else values[-1]

    def addini(self, m: Machine, name: Value, help: Value, type: Value = None, default: Value = MISSING) -> None:
        self.keys[expect(name, str)] = type or "string", default

    def getini(self, m: Machine, name: Value) -> Value:
        if type(name) is not str or name not in self.keys:
            raise Unsupported
        kind, default = self.keys[name]
        written = dict(m.project.settings.pytest.others).get(name)
        if written is None and default is not MISSING:
            return default
        if kind in ("args", "linelist"):
            if not isinstance(written, tuple):
                written = tuple((shlex.split if kind == "args" else str.splitlines)(written or ""))
            return List(m, filter(None, map(str.strip, written)))
        return is_true(written) if kind == "bool" else written or "" if kind == "string" else UNKNOWN


class _Options(Thing):
    __slots__ = ("config",)

    def __init__(self, config: Config) -> None:
        self.config = config

    def attr(self, m: Machine, name: str) -> Value:
        return self.config.getoption(m, name)
