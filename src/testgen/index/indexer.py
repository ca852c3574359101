"""Splits a module into the names that it binds and the code that runs when it is imported."""

from __future__ import annotations

from typing import Any

from testgen.index.closures import closure_digests, part_run_by
from testgen.index.digests import digests, is_docstring
from testgen.index.expressions import annotated_with, bound_names, callee, chain, last_name
from testgen.index.loading import load_steps
from testgen.index.references import Finder, bindings, find, imported_by, is_main_guard, references_in
from testgen.index.tables import (
    CALL,
    EXPORTED,
    GLOBAL,
    SELF,
    TOUCH,
    Argument,
    Definition,
    Handover,
    ModuleIndex,
    Reference,
    Uses,
    part_name,
)
from testgen.index.traits import of_decorator, only_written
from testgen.project.files import digest
from testgen.syntax import ir

MAIN = "__main__"
"""The name given to the code under `if __name__ == "__main__"`."""


def index_module(module: ir.Module) -> ModuleIndex:
    splitter = _Splitter()
    splitter.block(module.body, "", ())
    definitions, exports = splitter.definitions, splitter.exports
    for name in {*(exports or ())} & definitions.keys():  # leaving `__all__` changes a name for those who import `*`
        definitions[name] = definitions[name]._replace(digest=definitions[name].digest + EXPORTED)
    problem = module.problem and module.problem.message
    code, docs = digests(*splitter.effects, exports is None, problem)
    uses = splitter.body.uses()
    run = {*uses.references, *splitter.runs}
    uses = uses._replace(references=tuple(sorted({*run, *splitter.factories})))
    imported = {name for name, each in definitions.items() if each.aliases or each.kind == "constant"}
    known: dict[object, Any] = {}

    def stored(each: Definition) -> Definition:
        return each._replace(uses=_shared(_without_inner_calls(each, imported), known))

    index = ModuleIndex(
        {name: stored(each) for name, each in definitions.items()},
        Definition("module", 1, code, docs + digests(*module.body[:1]).docs, uses),
        tuple(splitter.stars),
        exports,
        tuple(splitter.handovers),
        tuple(splitter.required),
        splitter.acts,
        problem,
        parts={name: stored(each) for name, each in splitter.parts.items()},
        factories=tuple(sorted(each for each in splitter.factories.items() if each[0] not in run)),
    )
    links, outline = _links(index, bodies=True), _links(index, bodies=False)
    return index._replace(links=links, outline=outline, steps=load_steps(module))


def _without_inner_calls(definition: Definition, imported: set[str]) -> Uses:
    """A function's arguments matter only where they may leave the repository, through an import or a constant."""
    uses = definition.uses
    if definition.kind != "function":
        return uses
    leaving = (each for each in uses.arguments if each.callee.origin != GLOBAL or each.callee.names[0] in imported)
    return uses._replace(arguments=tuple(leaving))


def _links(index: ModuleIndex, bodies: bool) -> str:
    def linked(definition: Definition) -> Definition:
        uses = definition.uses if bodies or definition.kind != "function" else Uses(imports=definition.uses.imports)
        return definition._replace(line=0, digest="", docs="", header="", closures=(), uses=uses)

    definitions = {name: linked(each) for name, each in {**index.definitions, **index.parts}.items()}
    return digest(ascii(index._replace(definitions=definitions, parts={}, body=linked(index.body))).encode())


def _shared(value: Any, known: dict[object, Any]) -> Any:
    """With one object for equal parts, so that the cache stores and loads each once."""
    key = type(value), value
    if key not in known:
        known[key] = value if isinstance(value, str) else tuple.__new__(key[0], (_shared(v, known) for v in value))
    return known[key]


def _strings(node: ir.Expr | None) -> tuple[str, ...] | None:
    items = node.items if isinstance(node, ir.Display) else (node,)
    values = [item.value for item in items if isinstance(item, ir.Const) and isinstance(item.value, str)]
    return tuple(values) if len(values) == len(items) else None


class _Splitter:
    """`owner` is the class being defined, as `Name::`, or empty. `branch` is the way through enclosing statements."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self.body = Finder()
        self.runs: set[Reference] = set()
        self.effects: list[object] = []
        self.acts = False
        self.parts: dict[str, Definition] = {}
        self.factories: dict[Reference, int] = {}
        self.required: dict[str, None] = {}
        self.stars: list[str] = []
        self.exports: tuple[str, ...] | None = None
        self.handovers: list[Handover] = []

    def block(self, block: ir.Block, owner: str, branch: tuple[str, ...]) -> None:
        for node in block:
            if isinstance(node, ir.Def):
                self.function(node, owner, branch)
            elif isinstance(node, ir.ClassDef):
                self.klass(node, owner, branch)
            elif isinstance(node, ir.Import | ir.ImportFrom):
                self.importing(node, owner, branch)
            elif isinstance(node, ir.Assign | ir.Update):
                self.assignment(node, owner, branch)
            elif isinstance(node, ir.If | ir.While | ir.For | ir.With | ir.Try):
                self.compound(node, owner, branch)
            elif not (isinstance(node, ir.Eval) and isinstance(node.value, ir.Const)):
                self.statement(node, owner, branch)

    def define(
        self, name: str, kind: str, node: ir.Statement, branch: tuple[str, ...], finder: Finder, **fields: object
    ) -> None:
        uses = finder.uses()
        self.runs |= finder.runs
        if "::" in name and kind != "import":  # in a class body, a bare name may be another member
            header = (
                find((node.decorators, node.code.parameters) if isinstance(node, ir.Def) else (node,)).uses().references
            )
            uses = uses.merged(Uses(tuple(Reference(SELF, r.names[:1], r.use) for r in header if r.origin == GLOBAL)))
        definition = Definition(kind, node.line, *digests(node, branch), uses)._replace(**fields)  # type: ignore[arg-type]
        earlier = self.definitions.get(name)
        for calls in (1, 2):  # parts stand only for a name that is bound once
            self.parts.pop(part_name(name, calls), None)
        self.definitions[name] = earlier.merged(definition) if earlier else definition

    def decorate(self, node: ir.Def | ir.ClassDef, name: str) -> Finder:
        finder = Finder()
        for _, value in node.decorators:
            arguments = find((value.args, value.keywords) if isinstance(value, ir.Call) else ())
            receivers = references_in(callee(value), TOUCH)
            finder.refer(callee(value), TOUCH)
            finder.traits.update(of_decorator(value))
            if len(receivers) == 1 and (chain(value) or (isinstance(value, ir.Call) and chain(value.function))):
                self.made_by(receivers[0], calls=1 if chain(value) else 2)
            else:
                finder.runs.update(receivers)
            if isinstance(value, ir.Call):  # for what the whole call means, without its reading of the receiver
                known = set(finder.scopes[0].found)
                finder.visit(value)
                finder.scopes[0].found -= set(references_in(callee(value), CALL)) - known
                finder.runs -= set(references_in(callee(value), CALL))
            itself = Reference(GLOBAL, tuple(name.split("::")))
            self.handovers.append(Handover("decorator", receivers, (itself,), arguments.uses().references))
            if decorator := chain(callee(value)):
                finder.scopes[0].arguments.add(Argument(decorator, itself))
        return finder

    def made_by(self, factory: Reference, calls: int) -> None:
        self.factories[factory] = max(calls, self.factories.get(factory, 0))

    def function(self, node: ir.Def, owner: str, branch: tuple[str, ...]) -> None:
        name = node.code.name
        finder = self.decorate(node, owner + name)
        decorators = {last_name(callee(value)): value for _, value in node.decorators}
        is_method = bool(owner) and "staticmethod" not in decorators
        finder.function(node.code, is_method)
        if finder.writes_variable:  # rare, so the variables are looked into only now
            paths = Finder()
            paths.outputs = only_written(node.code)
            paths.function(node.code, is_method)
            finder.paths -= paths.written - paths.paths
            finder.written |= paths.written
        finder.annotations.update(annotated_with(node.returns))
        if node.decorators:  # a decorator may act on the annotations
            finder.visit((node.returns, *(parameter.annotation for parameter in node.code.parameters)))
        fields: dict[str, object] = {"parameters": tuple(parameter.name for parameter in node.code.parameters)}
        fields["header"] = digests(node._replace(code=node.code._replace(body=())), branch).code
        fields["closures"] = closure_digests(node.code) if finder.has_closures else ()
        fields["decorated"] = bool(node.decorators)
        for called, value in decorators.items():
            if called.endswith("fixture"):
                options = dict(value.keywords) if isinstance(value, ir.Call) else {}
                autouse = options.get("autouse", ir.Const(False))
                fields["fixture"] = (_strings(options.get("name")) or (name,))[0]
                fields["autouse"] = not isinstance(autouse, ir.Const) or bool(autouse.value)
        is_first = name not in self.definitions
        self.define(owner + name, "function", node, branch, finder, **fields)
        if is_first and not (owner or node.decorators) and finder.has_closures:
            self.split(node, branch)

    def split(self, node: ir.Def, branch: tuple[str, ...]) -> None:
        """Define the parts of a function that returns a closure."""
        whole = digests(node.code, branch).code
        for calls in (1, 2):
            code = part_run_by(calls, node.code)
            if (part := digests(code, branch).code) != whole:
                uses = find((code,)).uses()
                self.parts[part_name(code.name, calls)] = Definition("function", node.line, part, uses=uses)

    def klass(self, node: ir.ClassDef, owner: str, branch: tuple[str, ...]) -> None:
        name = owner + node.name
        finder = self.decorate(node, name)
        finder.visit((node.bases, node.keywords))
        parents = [base.value if isinstance(base, ir.Item) else base for base in node.bases]
        parents += [value for keyword, value in node.keywords if keyword == "metaclass"]
        bases = tuple(reference for parent in parents for reference in references_in(parent))
        self.handovers.append(Handover("base", bases, (Reference(GLOBAL, tuple(name.split("::"))),)))
        # The order of the fields is that of a dataclass's arguments and of an enum's members, and a base class
        # may validate them by their annotations.
        fields = [each._replace(value=None) for each in node.body if isinstance(each, ir.Assign)]
        kept = (*filter(is_docstring, node.body), *(fields if node.decorators or bases else ()))
        finder.visit(tuple(each.annotation for each in kept if isinstance(each, ir.Assign)))
        self.define(name, "class", node._replace(body=kept), branch, finder, bases=bases, decorated=bool(node[1]))
        self.block(node.body, name + "::", ())

    def importing(self, node: ir.Import | ir.ImportFrom, owner: str, branch: tuple[str, ...]) -> None:
        for name, target in bindings(node):
            bound = ir.Import(node.line, repr(target), None)
            self.define(owner + name, "import", bound, branch, Finder(), aliases=(target,))
        origin = imported_by(node)[0].origin
        if isinstance(node, ir.ImportFrom) and not node.names:
            self.stars.append(origin)
        if "TYPE_CHECKING" not in branch:
            self.body.imports.update(imported_by(node))
            if not branch:
                self.required[origin] = None

    def assignment(self, node: ir.Assign | ir.Update, owner: str, branch: tuple[str, ...]) -> None:
        targets = node.targets if isinstance(node, ir.Assign) else (node.target,)
        for target in targets:
            for name in bound_names(target):
                finder = find((node.value,))
                finder.annotations.update(annotated_with(getattr(node, "annotation", None)))
                if isinstance(node.value, ir.Call) and (factory := chain(node.value.function)):
                    self.keep_result(factory._replace(use=CALL), node.value, finder)
                if name == "pytest_plugins":
                    self.body.imports.update(map(Reference, finder.words))
                elif name == "__all__":
                    listed = _strings(node.value)
                    earlier = self.exports if name in self.definitions else ()
                    self.exports = None if listed is None or earlier is None else earlier + listed
                    finder.words.clear()
                self.define(owner + name, "constant", node, branch, finder)
        if stores := [each for each in targets if any(isinstance(n, ir.Attr | ir.Item) for n in ir.walk(each))]:
            receivers = tuple(each for store in stores for each in references_in(store, TOUCH))
            self.hand_over("assignment", node, owner, branch, receivers, (node.value,))

    def keep_result(self, factory: Reference, call: ir.Call, finder: Finder) -> None:
        """In `name = factory(...)`, nothing calls the result."""
        if factory in finder.runs and factory not in find((call.args, call.keywords)).runs:
            finder.runs.remove(factory)
            self.made_by(factory, calls=1)

    def statement(self, node: ir.Statement, owner: str, branch: tuple[str, ...]) -> None:
        if not (isinstance(node, ir.Eval) and isinstance(call := node.value, ir.Call)):
            self.effect(node, owner, branch)
        elif last_name(call.function) == "setattr" and call.args:
            self.hand_over("assignment", node, owner, branch, references_in(call, TOUCH), call.args[1:])
        else:
            if (ir.dotted(call.function) or "").startswith("__all__."):
                self.exports = None
            self.hand_over("call", node, owner, branch, references_in(call.function, TOUCH), (call.args, call.keywords))

    def hand_over(
        self,
        how: str,
        node: ir.Statement,
        owner: str,
        branch: tuple[str, ...],
        receivers: tuple[Reference, ...],
        values: tuple[object, ...],
    ) -> None:
        """The statement runs on import, but what it only passes on is left to the linker."""
        known = set(self.body.scopes[0].found)
        self.effect(node, owner, branch)
        if not owner:
            self.body.scopes[0].found = known | {each for each in receivers if each.use == TOUCH}
            self.runs |= {each for each in self.body.runs if each._replace(use=TOUCH) not in receivers}
            self.body.runs.clear()
            self.handovers.append(Handover(how, receivers, find(values).uses().references))

    def effect(self, node: ir.Statement, owner: str, branch: tuple[str, ...], acts: bool = True) -> None:
        if owner:
            self.define(owner[:-2], "class", node, branch, find((node,)))
        else:
            self.effects.append((node, branch))
            self.body.visit(node)
            self.acts |= acts

    def compound(self, node: ir.If | ir.While | ir.For | ir.With | ir.Try, owner: str, branch: tuple[str, ...]) -> None:
        blocks: dict[str, ir.Block] = {
            name: getattr(node, name) for name in ("body", "otherwise", "final") if hasattr(node, name)
        }
        if isinstance(node, ir.If) and is_main_guard(node) and not owner:
            script = Finder()
            script.function(ir.Code(MAIN, (), blocks.pop("body")))
            self.define(MAIN, "function", node, branch, script)
        elif isinstance(node, ir.If) and last_name(node.test) == "TYPE_CHECKING":
            self.block(blocks.pop("body"), owner, (*branch, "TYPE_CHECKING"))
        header = node._replace(**dict.fromkeys(set(node._fields) & {"body", "otherwise", "final"}, ()))  # type: ignore[arg-type]
        if isinstance(header, ir.Try):
            blocks.update({f"except {index}": handler.body for index, handler in enumerate(header.handlers)})
            header = header._replace(handlers=tuple(handler._replace(body=()) for handler in header.handlers))
        if isinstance(header, ir.For | ir.With):
            for name in bound_names(header.target):
                self.define(owner + name, "constant", header, branch, find((header,)))
        if isinstance(header, ir.For) and not owner:  # the items are used only as far as the loop's variable is
            self.effects.append((header, branch))
        elif "body" in blocks:
            self.effect(header, owner, branch, acts=False)
        for name, block in blocks.items():
            self.block(block, owner, (*branch, digests(header).code, name))
