"""The language of pytest's `-m` and `-k`, evaluated in three-valued logic: None means "cannot be known"."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from keyword import iskeyword
from typing import Literal, NamedTuple, NoReturn

MAX_DEPTH = 100

_WORD = re.compile(r"[\w:+\-.\[\]\\/]+")
_TOKEN = re.compile(rf"""{_WORD.pattern}|'[^'\\]*'|"[^"\\]*"|\S""")
_OPERATORS = ("and", "or", "not")
_CONSTANTS = {"True": True, "False": False, "None": None}


class Term(NamedTuple):
    """A mark or keyword, such as `gpu` or `device(kind="cuda")`."""

    name: str
    kwargs: tuple[tuple[str, object], ...] = ()


class Operation(NamedTuple):
    operator: Literal["and", "or", "not"]
    operands: tuple[Expression, ...]


Expression = Term | Operation
EVERYTHING = Operation("and", ())


@cache
def parse(text: str, keywords: bool = False) -> Expression:
    """A `-m` expression or, with `keywords`, a `-k` one. A blank one matches everything. Raises ValueError."""
    if not text.strip():
        return EVERYTHING
    parser = _Parser(text)
    expression = parser.disjunction(0)
    parser.expect("", "'and', 'or' or the end")
    if keywords and any(term.kwargs for term in terms(expression)):
        raise ValueError(f"{text!r} is not a valid expression: keywords take no arguments")
    return expression


def terms(expression: Expression) -> Iterator[Term]:
    if isinstance(expression, Term):
        yield expression
    else:
        for operand in expression.operands:
            yield from terms(operand)


def evaluate(expression: Expression, matches: Callable[[Term], bool | None]) -> bool | None:
    if isinstance(expression, Term):
        return matches(expression)
    values = (evaluate(operand, matches) for operand in expression.operands)
    if expression.operator == "not":
        return negate(next(values))
    return all_of(values) if expression.operator == "and" else any_of(values)


def negate(value: bool | None) -> bool | None:
    return None if value is None else not value


def any_of(values: Iterable[bool | None]) -> bool | None:
    result: bool | None = False
    for value in values:
        if value:
            return True
        if value is None:
            result = None
    return result


def all_of(values: Iterable[bool | None]) -> bool | None:
    return negate(any_of(map(negate, values)))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = ["", *reversed(_TOKEN.findall(text))]

    def disjunction(self, depth: int) -> Expression:
        return self.chain("or", lambda: self.chain("and", lambda: self.operand(depth)))

    def chain(self, operator: Literal["and", "or"], operand: Callable[[], Expression]) -> Expression:
        operands = [operand()]
        while self.accept(operator):
            operands.append(operand())
        return Operation(operator, tuple(operands)) if operands[1:] else operands[0]

    def operand(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"the expression is nested more than {MAX_DEPTH} deep")
        if self.accept("not"):
            return Operation("not", (self.operand(depth + 1),))
        if self.accept("("):
            inner = self.disjunction(depth + 1)
            self.expect(")", "')'")
            return inner
        if self.tokens[-1] in _OPERATORS or not _WORD.fullmatch(self.tokens[-1]):
            self.fail("a name, 'not' or '('")
        name, kwargs = self.tokens.pop(), []
        if self.accept("("):
            kwargs.append(self.argument())
            while self.accept(","):
                kwargs.append(self.argument())
            self.expect(")", "',' or ')'")
        return Term(name, tuple(kwargs))

    def argument(self) -> tuple[str, object]:
        if not self.tokens[-1].isidentifier() or iskeyword(self.tokens[-1]):
            self.fail("an argument's name")
        name = self.tokens.pop()
        self.expect("=", "'='")
        if self.tokens[-1] in _CONSTANTS:
            return name, _CONSTANTS[self.tokens.pop()]
        if self.tokens[-1].removeprefix("-").isdecimal():
            return name, int(self.tokens.pop())
        if len(self.tokens[-1]) < 2 or self.tokens[-1][0] not in "'\"":
            self.fail("a quoted string, a whole number, True, False or None")
        return name, self.tokens.pop()[1:-1]

    def accept(self, token: str) -> bool:
        found = self.tokens[-1] == token
        if found:
            self.tokens.pop()
        return found

    def expect(self, token: str, wanted: str) -> None:
        if not self.accept(token):
            self.fail(wanted)

    def fail(self, wanted: str) -> NoReturn:
        found = repr(self.tokens[-1]) if self.tokens[-1] else "the end"
        raise ValueError(f"{self.text!r} is not a valid expression: expected {wanted}, not {found}")
