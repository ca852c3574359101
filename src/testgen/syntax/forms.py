"""The IR for forms that have no node of their own. Both parsers' lowerings use these, so that they agree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from testgen.syntax import ir

NONE = ir.Const(None)
OPAQUE = ir.Op("opaque", ())
"""An expression whose value is unknown."""
SUBJECT = ir.Name("<subject>")
"""The variable that holds what a `match` statement looks at."""


def unary(op: str, operand: ir.Expr) -> ir.Expr:
    if op == "neg" and isinstance(operand, ir.Const) and isinstance(operand.value, int | float):
        return ir.Const(-operand.value)
    return ir.Op(op, (operand,))


def chained(op: str, operands: Sequence[ir.Expr]) -> ir.Expr:
    """`a or b or c`, as `(a or b) or c`."""
    chain = operands[0]
    for operand in operands[1:]:
        chain = ir.Op(op, (chain, operand))
    return chain


def formatted(parts: Iterable[str | ir.Field]) -> ir.Format:
    """An f-string, with neighbouring texts joined and empty ones dropped."""
    joined: list[str | ir.Field] = []
    for part in parts:
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        elif part != "":
            joined.append(part)
    return ir.Format(tuple(joined))


def nested_with(line: int, items: Sequence[tuple[ir.Expr, ir.Expr | None]], body: ir.Block) -> ir.Block:
    for manager, target in reversed(items):
        body = (ir.With(line, manager, target, body),)
    return body


def equals(subject: ir.Expr, value: ir.Expr) -> ir.Expr:
    return ir.Compare(subject, (("==", value),))


def capture(name: str | None, subject: ir.Expr, test: ir.Expr | None = None) -> ir.Expr:
    """A pattern's test, which first binds the name. The tuple is there because it is true whatever it holds."""
    test = test or ir.Const(True)
    return ir.Op("and", (ir.Display("tuple", (ir.Walrus(name, subject),)), test)) if name else test
