"""The intermediate representation: Python without its spelling.

Nodes are named tuples, so tell them apart by type, never with `==`. Only statements and decorators have a
position: `line`, always their first field. `match` is lowered to `If`, and `pass` to nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Union

from testgen.model import Comment


class Const(NamedTuple):
    value: object


class Name(NamedTuple):
    id: str


class Attr(NamedTuple):
    value: Expr
    name: str


class Item(NamedTuple):
    value: Expr
    key: Expr


class Call(NamedTuple):
    function: Expr
    args: tuple[Expr, ...]
    keywords: tuple[tuple[str | None, Expr], ...]
    """The name is None for `**`."""


class Star(NamedTuple):
    value: Expr


class Op(NamedTuple):
    """An operator by its symbol, or `and`, `or`, `not`, `neg`, `pos`, `slice`, `await`, `yield`, `yield from`.

    `pattern` is a `case` pattern that is not a plain comparison; its operands are the values that it names.
    """

    op: str
    operands: tuple[Expr, ...]


class Compare(NamedTuple):
    left: Expr
    rest: tuple[tuple[str, Expr], ...]


class Choice(NamedTuple):
    test: Expr
    then: Expr
    otherwise: Expr


class Display(NamedTuple):
    kind: str
    """`list`, `tuple` or `set`."""
    items: tuple[Expr, ...]


class DictDisplay(NamedTuple):
    items: tuple[tuple[Expr | None, Expr], ...]
    """The key is None for `**`."""


class Clause(NamedTuple):
    target: Expr
    iterable: Expr
    conditions: tuple[Expr, ...]


class Comprehension(NamedTuple):
    kind: str
    """`list`, `set`, `generator`, or `dict`, whose element is a pair."""
    element: Expr
    clauses: tuple[Clause, ...]


class Field(NamedTuple):
    value: Expr
    conversion: str | None
    spec: Format | None


class Format(NamedTuple):
    parts: tuple[str | Field, ...]


class Walrus(NamedTuple):
    name: str
    value: Expr


class Parameter(NamedTuple):
    name: str
    kind: str
    """`positional-only`, `normal`, `*`, `keyword-only` or `**`."""
    default: Expr | None
    annotation: Expr | None


class Code(NamedTuple):
    """A function's parameters and body. As an expression, a lambda."""

    name: str
    parameters: tuple[Parameter, ...]
    body: Block
    generator: bool = False
    coroutine: bool = False
    globals: tuple[str, ...] = ()
    nonlocals: tuple[str, ...] = ()


Expr = Union[  # noqa: UP007
    Const, Name, Attr, Item, Call, Star, Op, Compare, Choice, Display, DictDisplay, Comprehension, Format, Walrus, Code
]


class Eval(NamedTuple):
    line: int
    value: Expr


class Assign(NamedTuple):
    line: int
    targets: tuple[Expr, ...]
    value: Expr | None
    """None for a bare annotation."""
    annotation: Expr | None = None


class Update(NamedTuple):
    line: int
    target: Expr
    op: str
    value: Expr


class Delete(NamedTuple):
    line: int
    target: Expr


class Decorator(NamedTuple):
    line: int
    value: Expr


class Def(NamedTuple):
    line: int
    decorators: tuple[Decorator, ...]
    code: Code
    returns: Expr | None


class ClassDef(NamedTuple):
    line: int
    decorators: tuple[Decorator, ...]
    name: str
    bases: tuple[Expr, ...]
    keywords: tuple[tuple[str | None, Expr], ...]
    body: Block


class If(NamedTuple):
    line: int
    test: Expr
    body: Block
    otherwise: Block


class For(NamedTuple):
    line: int
    target: Expr
    iterable: Expr
    body: Block
    otherwise: Block


class While(NamedTuple):
    line: int
    test: Expr
    body: Block
    otherwise: Block


class Handler(NamedTuple):
    line: int
    type: Expr | None
    name: str | None
    body: Block


class Try(NamedTuple):
    line: int
    body: Block
    handlers: tuple[Handler, ...]
    otherwise: Block
    final: Block


class With(NamedTuple):
    """One context manager; several are nested."""

    line: int
    manager: Expr
    target: Expr | None
    body: Block


class Jump(NamedTuple):
    line: int
    kind: str
    """`return`, `raise`, `break` or `continue`."""
    value: Expr | None = None


class Assert(NamedTuple):
    line: int
    test: Expr
    message: Expr | None


class Import(NamedTuple):
    line: int
    module: str
    alias: str | None


class ImportFrom(NamedTuple):
    line: int
    module: str
    level: int
    names: tuple[tuple[str, str], ...]
    """Each name with the one that it is bound to; empty for `*`."""


Statement = (
    Eval
    | Assign
    | Update
    | Delete
    | Def
    | ClassDef
    | If
    | For
    | While
    | Try
    | With
    | Jump
    | Assert
    | Import
    | ImportFrom
)
Block = tuple[Statement, ...]


class Problem(NamedTuple):
    """Why a file was not analysed."""

    line: int
    column: int
    message: str


class Module(NamedTuple):
    body: Block = ()
    comments: tuple[Comment, ...] = ()
    problem: Problem | None = None


def walk(node: tuple[object, ...]) -> Iterator[tuple[object, ...]]:
    """Every node in a node or block, itself included, in no particular order."""
    pending = [node]
    while pending:
        current = pending.pop()
        if type(current) is not tuple:
            yield current
        pending.extend(part for part in current if isinstance(part, tuple))


def dotted(node: Expr) -> str | None:
    """`a.b.c` as text, if the expression is nothing more."""
    rest = ""
    while isinstance(node, Attr):
        rest = f".{node.name}{rest}"
        node = node.value
    return node.id + rest if isinstance(node, Name) else None
