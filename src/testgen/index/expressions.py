"""What the shape of an expression tells, with no name looked up."""

from __future__ import annotations

from collections.abc import Iterator

from testgen.index import strings
from testgen.index.tables import GLOBAL, TEXT, Reference
from testgen.syntax import ir

_BUILT_IN_TYPES = frozenset({"str", "repr", "bytes", "list", "dict", "set", "tuple", "sorted"})


def last_name(node: ir.Expr) -> str:
    return node.name if isinstance(node, ir.Attr) else node.id if isinstance(node, ir.Name) else ""


def callee(node: ir.Expr) -> ir.Expr:
    """`f` of `f(a)(b)`."""
    while isinstance(node, ir.Call):
        node = node.function
    return node


def chain(node: ir.Expr) -> Reference | None:
    """`a.b.c`, if the expression is nothing more."""
    dotted = ir.dotted(node)
    return Reference(GLOBAL, tuple(dotted.split("."))) if dotted else None


def root_name(node: ir.Expr | None) -> str | None:
    """`a` of `a.b[c].d`."""
    while isinstance(node, ir.Attr | ir.Item):
        node = node.value
    return node.id if isinstance(node, ir.Name) else None


def bound_names(target: ir.Expr | None) -> list[str]:
    if isinstance(target, ir.Display):
        return [name for item in target.items for name in bound_names(item)]
    if isinstance(target, ir.Star):
        return bound_names(target.value)
    return [target.id] if isinstance(target, ir.Name) else []


def is_built_in(node: ir.Expr | None) -> bool:
    """Whether the value is a built-in string, number or container, whose methods are not the repository's."""
    if isinstance(node, ir.Call):
        return ir.dotted(node.function) in _BUILT_IN_TYPES or _is_text(node)
    return isinstance(node, ir.Const | ir.Format | ir.Display | ir.DictDisplay | ir.Comprehension)


def _is_text(node: ir.Expr) -> bool:
    """A string, or what the methods of one give."""
    while isinstance(node, ir.Call) and isinstance(node.function, ir.Attr):
        node = node.function.value
    return isinstance(node, ir.Const | ir.Format) or (isinstance(node, ir.Call) and ir.dotted(node.function) == "str")


def passed_in(node: ir.Expr, listed: bool = False) -> Iterator[Reference]:
    """The named things that an argument is, holds or was made by."""
    if isinstance(node, ir.Display):
        for item in node.items:
            yield from passed_in(item, listed=True)
    elif isinstance(node, ir.DictDisplay):
        for _, value in node.items:
            yield from passed_in(value)
    elif isinstance(node, ir.Const):
        # A lone word is far more often a label than a package, unless it stands in a list of them.
        if isinstance(node.value, str) and (word := strings.dotted_name(node.value)) and (listed or "." in word):
            yield Reference(TEXT, (word,))
    elif reference := chain(callee(node)):
        yield reference


def annotated_with(annotation: ir.Expr | None) -> Iterator[Reference]:
    """The names in an annotation, quoted or not."""
    if annotation is None:
        return
    if reference := chain(annotation):
        yield reference
    elif isinstance(annotation, ir.Const):
        words = strings.names_in(annotation.value) if isinstance(annotation.value, str) else ()
        yield from (Reference(GLOBAL, tuple(word.split("."))) for word in words)
    else:
        for part in annotation:
            if isinstance(part, tuple):
                yield from annotated_with(part)  # type: ignore[arg-type]
