"""Splits a module into the names that it binds and the code that runs when it is imported."""

from __future__ import annotations

import marshal
import sys
from typing import Any, get_args

from testgen.index.references import Finder, bindings, find, imported_by, last_name, references_in
from testgen.index.tables import CALL, GLOBAL, SELF, TOUCH, Definition, Handover, ModuleIndex, Reference, Uses
from testgen.project.files import digest
from testgen.syntax import ir

MAIN = "__main__"
"""The name given to the code under `if __name__ == "__main__"`."""

_POSITIONED = frozenset({*get_args(ir.Statement), ir.Decorator, ir.Handler})


def index_module(module: ir.Module) -> ModuleIndex:
    splitter = _Splitter()
    splitter.block(module.body, "", ())
    definitions, exports = splitter.definitions, splitter.exports
    for name in {*(exports or ())} & definitions.keys():  # leaving `__all__` changes a name for those who import `*`
        definitions[name] = definitions[name]._replace(digest=definitions[name].digest + "*")
    passed_on = None if exports is None else sorted({*exports} - definitions.keys())
    problem = module.problem and module.problem.message
    code, docs = _digests((*splitter.effects, tuple(splitter.loaded), repr(passed_on), problem))
    uses = splitter.body.uses()
    uses = uses._replace(references=tuple(sorted({*uses.references, *splitter.runs})))
    known: dict[object, Any] = {}
    index = ModuleIndex(
        {name: each._replace(uses=_shared(each.uses, known)) for name, each in definitions.items()},
        Definition("module", 1, code, docs + _digests(module.body[:1])[1], uses),
        tuple(splitter.stars),
        exports,
        tuple(splitter.handovers),
        tuple(splitter.required),
        splitter.acts,
        problem,
    )
    return index._replace(links=_links(index, bodies=True), outline=_links(index, bodies=False))


def _links(index: ModuleIndex, bodies: bool) -> str:
    def linked(definition: Definition) -> Definition:
        uses = definition.uses if bodies or definition.kind != "function" else Uses(imports=definition.uses.imports)
        return definition._replace(line=0, digest="", docs="", uses=uses)

    definitions = {name: linked(each) for name, each in index.definitions.items()}
    return digest(ascii(index._replace(definitions=definitions, body=linked(index.body))).encode())


def _shared(value: Any, known: dict[object, Any]) -> Any:
    """With one object for equal parts, so that the cache stores and loads each once."""
    key = type(value), value
    if key not in known:
        known[key] = value if isinstance(value, str) else tuple.__new__(key[0], (_shared(v, known) for v in value))
    return known[key]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ir.Eval) and isinstance(node.value, ir.Const) and isinstance(node.value.value, str)


def _digests(node: tuple[object, ...]) -> tuple[str, str]:
    """Of the code without its positions, and of its docstrings."""
    docs: list[str] = []

    def shape(part: Any) -> Any:
        if not isinstance(part, tuple):
            return part
        if type(part) is tuple:
            docs.extend(each[1][0] for each in part if _is_docstring(each))
            return [shape(each) for each in part if not _is_docstring(each)]
        return (type(part).__name__, *map(shape, part[1:] if type(part) in _POSITIONED else part))

    # Later versions of marshal's format depend on which objects are shared.
    code = digest(marshal.dumps(shape(node), 2))[:16]
    return code, digest(marshal.dumps(docs, 2))[:16] if docs else ""


def _bound_names(target: ir.Expr | None) -> list[str]:
    if isinstance(target, ir.Display):
        return [name for item in target.items for name in _bound_names(item)]
    if isinstance(target, ir.Star):
        return _bound_names(target.value)
    return [target.id] if isinstance(target, ir.Name) else []


def _strings(node: ir.Expr | None) -> tuple[str, ...] | None:
    items = node.items if isinstance(node, ir.Display) else (node,)
    values = [item.value for item in items if isinstance(item, ir.Const) and isinstance(item.value, str)]
    return tuple(values) if len(values) == len(items) else None


def _callee(node: ir.Expr) -> ir.Expr:
    while isinstance(node, ir.Call):
        node = node.function
    return node


class _Splitter:
    """`owner` is the class being defined, as `Name::`, or empty. `branch` is the way through enclosing statements."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self.body = Finder()
        self.runs: set[Reference] = set()
        self.effects: list[object] = []
        self.acts = False
        self.loaded: dict[str, None] = {}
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
        definition = Definition(kind, node.line, *_digests((node, branch)), uses)._replace(**fields)  # type: ignore[arg-type]
        earlier = self.definitions.get(name)
        self.definitions[name] = earlier.merged(definition) if earlier else definition

    def decorate(self, node: ir.Def | ir.ClassDef, name: str) -> Finder:
        finder = Finder()
        for _, value in node.decorators:
            arguments = find((value.args, value.keywords) if isinstance(value, ir.Call) else ())
            receivers = references_in(_callee(value), TOUCH)
            finder.refer(_callee(value), TOUCH)
            finder.runs.update(receivers)
            if isinstance(value, ir.Call):  # for what the whole call means, without its reading of the receiver
                known = set(finder.scopes[0].found)
                finder.visit(value)
                finder.scopes[0].found -= set(references_in(_callee(value), CALL)) - known
                finder.runs -= set(references_in(_callee(value), CALL))
            itself = Reference(GLOBAL, tuple(name.split("::")))
            self.handovers.append(Handover("decorator", receivers, (itself,), arguments.uses().references))
        return finder

    def function(self, node: ir.Def, owner: str, branch: tuple[str, ...]) -> None:
        name = node.code.name
        finder = self.decorate(node, owner + name)
        decorators = {last_name(_callee(value)): value for _, value in node.decorators}
        finder.function(node.code, method=bool(owner) and "staticmethod" not in decorators)
        if node.decorators:  # a decorator may act on the annotations
            finder.visit((node.returns, *(parameter.annotation for parameter in node.code.parameters)))
        fields: dict[str, object] = {"parameters": tuple(parameter.name for parameter in node.code.parameters)}
        for called, value in decorators.items():
            if called.endswith("fixture"):
                options = dict(value.keywords) if isinstance(value, ir.Call) else {}
                autouse = options.get("autouse", ir.Const(False))
                fields["fixture"] = (_strings(options.get("name")) or (name,))[0]
                fields["autouse"] = not isinstance(autouse, ir.Const) or bool(autouse.value)
        self.define(owner + name, "function", node, branch, finder, **fields)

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
        kept = (*filter(_is_docstring, node.body), *(fields if node.decorators or bases else ()))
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
            self.effects.append((node, branch))
        if "TYPE_CHECKING" not in branch:
            self.body.imports.update(imported_by(node))
            if origin.partition(".")[0] not in sys.stdlib_module_names:
                self.loaded[repr((origin, branch))] = None
            if not branch:
                self.required[origin] = None

    def assignment(self, node: ir.Assign | ir.Update, owner: str, branch: tuple[str, ...]) -> None:
        targets = node.targets if isinstance(node, ir.Assign) else (node.target,)
        for target in targets:
            for name in _bound_names(target):
                finder = find((node.value,))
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
        if isinstance(node, ir.If) and repr(node.test) == _IS_MAIN and not owner:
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
            for name in _bound_names(header.target):
                self.define(owner + name, "constant", header, branch, find((header,)))
        if isinstance(header, ir.For) and not owner:  # the items are used only as far as the loop's variable is
            self.effects.append((header, branch))
        elif "body" in blocks:
            self.effect(header, owner, branch, acts=False)
        for name, block in blocks.items():
            self.block(block, owner, (*branch, _digests((header,))[0], name))


_IS_MAIN = repr(ir.Compare(ir.Name("__name__"), (("==", ir.Const(MAIN)),)))
