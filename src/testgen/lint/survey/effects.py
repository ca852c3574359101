"""What importing a module does to the whole pytest process: it may choose devices, or start CUDA."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from testgen.lint.scopes import Scopes, blocks_of, called, modules_of, variables, words_in
from testgen.lint.survey.names import known_names
from testgen.lint.survey.records import Kind, Remark
from testgen.model import Evidence
from testgen.syntax import ir

_HOLD_WITH_A_GPU = ("cuda", "gpu", "is_available")
"""A condition with one of these words is taken to hold on a machine with a GPU. Code under any other is passed over."""


class _Place(NamedTuple):
    path: str
    line: int
    calls: tuple[Evidence, ...]
    """The calls that lead here from the top level."""


class ImportEffects:
    """With `deep`, calls are followed into other modules, and not only within the file."""

    def __init__(self, scopes: Scopes, path: str, deep: bool) -> None:
        self.scopes, self.path, self.deep = scopes, path, deep
        self.imports: dict[str, None] = {}
        self._starts: list[Remark] = []
        self._settings: dict[str, Remark | None] = {}
        """The last word on each setting. It is None where the module has put the default back."""
        self._followed: set[tuple[str, int]] = set()
        self._block(scopes.body(path), path, ())

    @property
    def remarks(self) -> list[Remark]:
        return [*self._starts[:1], *filter(None, self._settings.values())]

    def _block(self, block: ir.Block, path: str, calls: tuple[Evidence, ...]) -> None:
        for statement in block:
            place = _Place(path, statement.line, calls)
            if isinstance(statement, ir.Def | ir.ClassDef):
                for decorator in statement.decorators:
                    self._expression(decorator.value, place._replace(line=decorator.line))
            elif isinstance(statement, ir.Import | ir.ImportFrom):
                found = modules_of(self.scopes, statement, path)
                self.imports.update(dict.fromkeys(module for module in found if module.endswith(".py")))
            elif isinstance(statement, ir.If):
                self._expression(statement.test, place)
                if self._holds(statement.test, path):
                    self._block(statement.body, path, calls)
                elif self._holds(_negated(statement.test), path):
                    self._block(statement.otherwise, path, calls)
                elif any(isinstance(each, ir.Jump) for each in statement.body):
                    return
                continue
            elif isinstance(statement, ir.Eval | ir.Assign | ir.Delete | ir.Jump):
                self._expression(statement, place)
            if isinstance(statement, ir.Try):
                self._block(statement.body + statement.otherwise + statement.final, path, calls)
            elif isinstance(statement, ir.ClassDef | ir.For):  # a `with` block may well undo what is done in it
                self._block(blocks_of(statement)[0], path, calls)

    def _expression(self, node: object, place: _Place) -> None:
        if not isinstance(node, tuple) or isinstance(node, ir.Code | ir.Const | ir.Name):
            return
        parts = list(node)
        if isinstance(node, ir.Op) and node.op in ("and", "or"):
            parts = []
            for operand in node.operands:
                parts.append(operand)
                if not self._holds(operand if node.op == "and" else _negated(operand), place.path):
                    break
        elif isinstance(node, ir.Choice):
            parts = [node.test, *[node.then] * self._holds(node.test, place.path)]
        for part in parts:
            self._expression(part, place)
        if isinstance(node, ir.Call):
            self._call(node, place)
        elif isinstance(node, ir.Assign | ir.Delete):
            for target in node.targets if isinstance(node, ir.Assign) else (node.target,):
                if isinstance(target, ir.Item) and self._name(target.value, place) == "os.environ":
                    self._variable(target.key, node.value if isinstance(node, ir.Assign) else None, place)

    def _call(self, call: ir.Call, place: _Place) -> None:
        name, known = self._name(call.function, place), known_names()
        if name in known["starts-cuda"]:
            self._starts.append(self._remark(Kind.STARTS_CUDA, place, f"{name}()", f"{name}() starts CUDA"))
        elif name in ("os.environ.setdefault", "os.putenv", "os.environ.pop") and call.args:
            self._variable(call.args[0], None if called(call) == "pop" else call.args[-1], place)
        for setter in (setter for setter in known["setters"] if name in setter["calls"]):
            words = words_in((call.args, call.keywords))
            is_about_devices = "only" not in setter or bool(words.intersection(setter["only"]))
            restores = words.intersection(word.lower() for word in setter.get("unless", ()))
            if is_about_devices and (not restores or any("cuda" in word for word in words)):
                self._settings[setter["what"]] = self._remark(Kind.SETS_DEVICES, place, setter["what"], f"{name}()")
            elif restores:
                self._settings[setter["what"]] = None
        scope, dotted = self.scopes.at(place.path), ir.dotted(call.function) or ""
        if self.deep or any(found.module == place.path for found in scope.get(dotted, ())):
            for found in self.scopes.definitions(dotted, scope):
                function, key = found.statement, (found.module, found.statement.line)
                if isinstance(function, ir.Def) and not function.code.generator and key not in self._followed:
                    self._followed.add(key)
                    step = Evidence(place.path, place.line, f"{dotted}() is called")
                    self._block(function.code.body, found.module, (*place.calls, step))

    def _variable(self, key: ir.Expr, value: ir.Expr | None, place: _Place) -> None:
        if isinstance(key, ir.Const) and key.value in known_names()["visible-devices"]:
            name = str(key.value)
            # A computed value after an earlier change is likely the one that was saved.
            restores = value is None or (name in self._settings and not isinstance(value, ir.Const))
            self._settings[name] = None if restores else self._remark(Kind.SETS_DEVICES, place, name, f"{name} is set")

    def _holds(self, test: ir.Expr, path: str) -> bool:
        """Whether a condition only asks if there is a GPU. An argument or a variable may be off, whatever its name."""
        if isinstance(test, ir.Op) and test.op in ("and", "or", "not"):
            combine = {"and": all, "or": any}.get(test.op)
            return combine is not None and combine(self._holds(operand, path) for operand in test.operands)
        if isinstance(test, ir.Compare) and test.rest[0][0] not in (">", ">=", "is not"):
            return False
        words = words_in(test)
        is_fixed = variables(test) <= self.scopes.at(path).keys() and words.isdisjoint(("environ", "getenv"))
        return is_fixed and any(part in word for word in words for part in _HOLD_WITH_A_GPU)

    def _name(self, value: ir.Expr, place: _Place) -> str:
        return self.scopes.qualified(value, self.scopes.at(place.path))

    def _remark(self, kind: Kind, place: _Place, name: str, message: str) -> Remark:
        steps = (*place.calls, Evidence(place.path, place.line, message))
        return Remark(kind, self.path, steps[0].line, name, evidence=steps if place.calls else ())


def _negated(test: ir.Expr) -> ir.Expr:
    return test.operands[0] if isinstance(test, ir.Op) and test.op == "not" else ir.Op("not", (test,))


def forks(scopes: Scopes, path: str) -> Iterator[Remark]:
    """Calls that ask for a forked process by name. Tests that pytest-forked runs are known by their mark."""
    for statement in (node for node in ir.walk(scopes.body(path)) if isinstance(node, ir.Def)):
        for call in ir.walk(statement.code.body):
            if isinstance(call, ir.Call) and _asks_for_a_fork(call):
                yield Remark(Kind.FORKS, path, statement.line, statement.code.name)
                break


def _asks_for_a_fork(call: ir.Call) -> bool:
    methods = [value for key, value in call.keywords if key == "start_method"]
    methods += call.args[:1] if called(call) in ("get_context", "set_start_method") else ()
    return ir.dotted(call.function) == "os.fork" or any(isinstance(m, ir.Const) and m.value == "fork" for m in methods)
