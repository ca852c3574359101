"""Lists what importing a module evaluates, in order, and which of it may fail."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable

from testgen.index.digests import digests
from testgen.index.expressions import bound_names, callee, chain, last_name
from testgen.index.references import bindings, find, imported_by, is_main_guard
from testgen.index.tables import GLOBAL, LoadStep, Reference
from testgen.syntax import ir

# Decorators and calls that only wrap or store what they are given.
_HARMLESS = frozenset({
    "staticmethod", "classmethod", "property", "setter", "getter", "deleter", "abstractmethod", "cached_property",
    "overload", "final", "override", "contextmanager", "asynccontextmanager", "lru_cache", "cache", "wraps", "partial",
    "getLogger", "TypeVar", "ParamSpec", "object", "fixture", "skip", "skipIf", "skipUnless", "no_grad",
    "auto", "field",
})  # fmt: skip
_CONTAINERS = frozenset({"set", "dict", "list", "tuple", "frozenset"})
# Decorators that compile the function's body there and then.
_COMPILERS = frozenset({"script", "prim_func", "ir_module"})
_PLACEHOLDERS = re.compile(r"%\S*|\{\w*\}?|\}")


def load_steps(module: ir.Module) -> tuple[LoadStep, ...]:
    lazy = any(
        isinstance(node, ir.ImportFrom) and node.module == "__future__" and "annotations" in dict(node.names)
        for node in module.body
    )
    lister = _Lister(lazy)
    lister.block(module.body, None, conditional=False)
    return tuple(lister.steps)


class _Evaluation:
    """The names that some expressions read, and whether they do anything else that can raise."""

    def __init__(self) -> None:
        self.reads: set[Reference] = set()
        self.may_fail = False

    def all(self, nodes: Iterable[ir.Expr | None], typing: bool = False) -> None:
        for node in nodes:
            self.one(node, typing)

    def one(self, node: ir.Expr | None, typing: bool = False) -> None:
        if node is None or isinstance(node, ir.Const) or _is_number(node):
            return
        if reference := chain(node):
            self.reads.add(reference)
        elif isinstance(node, ir.Display) and node.kind != "set":
            self.all(node.items, typing)
        elif isinstance(node, ir.Display) and all(isinstance(item, ir.Const) for item in node.items):
            return
        elif isinstance(node, ir.DictDisplay) and all(isinstance(key, ir.Const) for key, _ in node.items):
            self.all(value for _, value in node.items)
        elif isinstance(node, ir.Code):
            self.all(parameter.default for parameter in node.parameters)
        elif isinstance(node, ir.Call) and _is_harmless(node):
            self.all((node.function, *node.args, *(value for _, value in node.keywords)))
        elif typing and isinstance(node, ir.Item):
            self.all((node.value, node.key), typing)
        elif typing and isinstance(node, ir.Op) and node.op == "|" and not any(map(_is_quoted, node.operands)):
            self.all(node.operands, typing)
        else:
            self.anything(node)

    def anything(self, node: object) -> None:
        self.may_fail = True
        references = find((node,)).uses().references
        self.reads.update(Reference(GLOBAL, each.names) for each in references if each.origin == GLOBAL and each.names)

    def decorators(self, decorators: Iterable[ir.Decorator]) -> None:
        for _, value in decorators:
            self.one(ir.Call(value, (), ()) if chain(value) else value)


def _is_harmless(call: ir.Call) -> bool:
    name = ir.dotted(call.function) or ""
    is_empty = name in _CONTAINERS and not call.args
    return (
        is_empty
        or _is_valid_pattern(call)
        or last_name(call.function) in _HARMLESS
        or name.startswith(("pytest.mark.", "pytest.param"))
    )


def _is_valid_pattern(call: ir.Call) -> bool:
    pattern = call.args[0] if ir.dotted(call.function) == "re.compile" and call.args else None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return isinstance(pattern, ir.Const) and isinstance(pattern.value, str) and bool(re.compile(pattern.value))
    except (re.error, RecursionError, OverflowError):
        return False


def _is_quoted(node: ir.Expr) -> bool:
    return isinstance(node, ir.Const) and node.value is not None


def _is_number(node: ir.Expr) -> bool:
    if not isinstance(node, ir.Op):
        return isinstance(node, ir.Const) and isinstance(node.value, int | float)
    divisor = node.operands[-1] if node.op in ("/", "//") else None
    is_total = node.op in ("+", "-", "*", "neg", "pos") or (isinstance(divisor, ir.Const) and bool(divisor.value))
    return is_total and all(map(_is_number, node.operands))


def _is_plain_dataclass(node: ir.ClassDef) -> bool:
    if node.bases or [last_name(callee(value)) for _, value in node.decorators] != ["dataclass"]:
        return False
    return _has_plain_fields(node)


def _has_plain_fields(node: ir.ClassDef) -> bool:
    """Public and distinct, with defaults that come last and are not mutable."""
    fields = [each for each in node.body if isinstance(each, ir.Assign)]
    names = [name for each in fields for name in bound_names(each.targets[0]) if not name.startswith("_")]
    given = [each.value is not None for each in fields]
    defaults = (each.value for each in fields if each.value is not None)
    return len(set(names)) == len(fields) and given == sorted(given) and all(map(_is_plain_default, defaults))


def _is_plain_default(node: ir.Expr) -> bool:
    if not isinstance(node, ir.Call):
        return isinstance(node, ir.Const)
    return last_name(node.function) == "auto" or "default_factory" in dict(node.keywords)


def _placeholders(body: ir.Block) -> tuple[str, ...] | None:
    """What of a docstring can make a decorator fail that fills it in."""
    first = body[0].value if body and isinstance(body[0], ir.Eval) else None
    if isinstance(first, ir.Const) and isinstance(first.value, str):
        return tuple(sorted(set(_PLACEHOLDERS.findall(first.value))))
    return None


class _Lister:
    """`members` are the names bound so far in the class body that is running, or None at the top level."""

    def __init__(self, lazy_annotations: bool) -> None:
        self.lazy_annotations = lazy_annotations
        self.steps: list[LoadStep] = []

    def block(self, block: ir.Block, members: set[str] | None, conditional: bool) -> None:
        for node in block:
            if isinstance(node, ir.If | ir.While | ir.For | ir.With | ir.Try):
                self.compound(node, members)
            else:
                self.add(self.statement(node, conditional), members, conditional)

    def add(self, step: LoadStep, members: set[str] | None, conditional: bool) -> None:
        if members is not None:
            reads = tuple(each for each in step.reads if each.names[0] not in members)
            members.update(step.binds)
            step = step._replace(reads=reads, binds=())
        if step != LoadStep():
            self.steps.append(step._replace(conditional=conditional))

    def statement(self, node: ir.Statement, conditional: bool) -> LoadStep:
        if isinstance(node, ir.Import | ir.ImportFrom):
            bound = bindings(node)
            names, targets = tuple(name for name, _ in bound), tuple(target for _, target in bound)
            return LoadStep(binds=names, imports=tuple(imported_by(node)), targets=targets)
        if isinstance(node, ir.Def):
            return self.function(node)
        if isinstance(node, ir.ClassDef):
            return self.klass(node, conditional)
        evaluation = _Evaluation()
        if isinstance(node, ir.Assign) and all(isinstance(target, ir.Name) for target in node.targets):
            evaluation.one(node.value)
            self.annotations(evaluation, [node.annotation])
        elif isinstance(node, ir.Update) and ir.dotted(node.target) == "__all__":
            evaluation.one(node.value)
        elif not (isinstance(node, ir.Eval) and isinstance(node.value, ir.Const)):
            evaluation.anything(node)
        assigned = node.targets if isinstance(node, ir.Assign) and node.value else ()
        step = _step(evaluation, node, [name for target in assigned for name in bound_names(target)])
        return step._replace(deletes=tuple(bound_names(node.target))) if isinstance(node, ir.Delete) else step

    def annotations(self, evaluation: _Evaluation, annotations: Iterable[ir.Expr | None]) -> None:
        if not self.lazy_annotations:
            evaluation.all(annotations, typing=True)

    def function(self, node: ir.Def) -> LoadStep:
        evaluation, code = _Evaluation(), node.code
        evaluation.decorators(node.decorators)
        evaluation.all(parameter.default for parameter in code.parameters)
        self.annotations(evaluation, (node.returns, *(parameter.annotation for parameter in code.parameters)))
        compiled = any(last_name(callee(value)) in _COMPILERS for _, value in node.decorators)
        header = node if compiled else node._replace(code=code._replace(body=()))
        docs = _placeholders(code.body) if node.decorators and evaluation.may_fail else None
        return _step(evaluation, (header, docs), [code.name])

    def klass(self, node: ir.ClassDef, conditional: bool) -> LoadStep:
        self.block(node.body, set(), conditional)
        evaluation = _Evaluation()
        if _is_plain_dataclass(node):
            evaluation.one(callee(node.decorators[0].value))
        else:
            evaluation.decorators(node.decorators)
        evaluation.all(node.bases, typing=True)
        for _, value in node.keywords:
            evaluation.anything(value)
        parents = (chain(base.value if isinstance(base, ir.Item) else base) for base in node.bases)
        bases = tuple(filter(None, parents))
        # A decorator, a metaclass or a hook of a base sees the fields and the names of the methods.
        fields = tuple(each for each in node.body if isinstance(each, ir.Assign))
        methods = tuple(each.code.name for each in node.body if isinstance(each, ir.Def))
        compiled = any(last_name(callee(value)) in _COMPILERS for _, value in node.decorators)
        header = node if compiled else (node._replace(body=fields), tuple(filter(_is_special, methods)))
        step = _step(evaluation, header, [node.name])
        is_enum = any(base.names[-1].endswith(("Enum", "Flag")) for base in bases)
        declares = is_enum or any(each.annotation or "__slots__" in bound_names(each.targets[0]) for each in fields)
        if len(bases) == 1 and bases[0].names[-1] in ("Enum", "NamedTuple") and _has_plain_fields(node):
            return step
        return step._replace(bases=bases, digest=digests(header).code, declares=declares) if bases else step

    def compound(self, node: ir.If | ir.While | ir.For | ir.With | ir.Try, members: set[str] | None) -> None:
        if isinstance(node, ir.If) and (is_main_guard(node) or last_name(node.test) == "TYPE_CHECKING"):
            evaluation = _Evaluation()
            evaluation.one(chain(node.test) and node.test)
            self.add(_step(evaluation, node.test, []), members, conditional=False)
            self.block(node.otherwise, members, conditional=True)
            return
        header, evaluation = getattr(node, "test", None), _Evaluation()
        if isinstance(node, ir.For | ir.With):
            header = node.iterable if isinstance(node, ir.For) else node.manager
        if header is not None:
            evaluation.anything(header)
        self.add(_step(evaluation, header, bound_names(getattr(node, "target", None))), members, conditional=True)
        handlers = [handler.body for handler in getattr(node, "handlers", ())]
        for block in (node.body, *handlers, getattr(node, "otherwise", ()), getattr(node, "final", ())):
            self.block(block, members, conditional=True)


def _is_special(name: str) -> bool:
    return name.startswith("__")


def _step(evaluation: _Evaluation, evaluated: object, binds: list[str]) -> LoadStep:
    digest = digests(evaluated).code if evaluation.may_fail else ""
    return LoadStep(tuple(binds), tuple(sorted(evaluation.reads)), evaluation.may_fail, digest)
