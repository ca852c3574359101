"""Python's own syntax trees to IR. With its parser this is five times faster than libcst, and gives the same IR."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from testgen import limits
from testgen.syntax import forms, ir

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "~",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not",
}  # fmt: skip


class AstLowering:
    def __init__(self) -> None:
        self.depth = 0
        self.line = 0
        # Facts about the function that is being lowered.
        self.yields = False
        self.globals: list[str] = []
        self.nonlocals: list[str] = []
        self.names: dict[str, ir.Name] = {}

    def block(self, nodes: Iterable[ast.stmt]) -> ir.Block:
        lowered: list[ir.Statement] = []
        for node in nodes:
            self.line = node.lineno
            lowered.extend(self.statement(node, node.lineno))
        return tuple(lowered)

    def statement(self, node: ast.stmt, line: int) -> Iterator[ir.Statement]:
        lower = self.expression
        match node:
            case ast.Assign():
                yield ir.Assign(line, self.expressions(node.targets), lower(node.value))
            case ast.Expr():
                yield ir.Eval(line, lower(node.value))
            case ast.If():
                test, body = lower(node.test), self.block(node.body)
                self.descend()
                otherwise = self.block(node.orelse)
                self.depth -= 1
                yield ir.If(line, test, body, otherwise)
            case ast.Return():
                yield ir.Jump(line, "return", self.optional(node.value))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                decorators = self.decorators(node.decorator_list, line)
                yield ir.Def(line, decorators, self.function(node), self.optional(node.returns))
            case ast.ClassDef():
                decorators = self.decorators(node.decorator_list, line)
                bases, keywords = self.expressions(node.bases), self.keywords(node.keywords)
                yield ir.ClassDef(line, decorators, node.name, bases, keywords, self.block(node.body))
            case ast.Import():
                yield from (ir.Import(line, each.name, each.asname) for each in node.names)
            case ast.ImportFrom():
                names = tuple((each.name, each.asname or each.name) for each in node.names if each.name != "*")
                yield ir.ImportFrom(line, node.module or "", node.level, names)
            case ast.Raise():
                yield ir.Jump(line, "raise", self.optional(node.exc))
            case ast.For() | ast.AsyncFor():
                yield ir.For(line, lower(node.target), lower(node.iter), self.block(node.body), self.block(node.orelse))
            case ast.While():
                yield ir.While(line, lower(node.test), self.block(node.body), self.block(node.orelse))
            case ast.Assert():
                yield ir.Assert(line, lower(node.test), self.optional(node.msg))
            case ast.AnnAssign():
                yield ir.Assign(line, (lower(node.target),), self.optional(node.value), lower(node.annotation))
            case ast.AugAssign():
                yield ir.Update(line, lower(node.target), _OPERATORS[type(node.op)], lower(node.value))
            case ast.With() | ast.AsyncWith():
                items = [(lower(item.context_expr), self.optional(item.optional_vars)) for item in node.items]
                yield from forms.nested_with(line, items, self.block(node.body))
            case ast.Break() | ast.Continue():
                yield ir.Jump(line, type(node).__name__.lower())
            case ast.Delete():
                targets = self.expressions(node.targets)
                yield ir.Delete(line, targets[0] if len(targets) == 1 else ir.Display("tuple", targets))
            case ast.Global():
                self.globals += node.names
            case ast.Nonlocal():
                self.nonlocals += node.names
            case ast.Match():
                yield ir.Assign(line, (forms.SUBJECT,), lower(node.subject))
                yield from self.cases(node.cases)
            case _:
                yield from self.statement_by_name(node, line)

    def statement_by_name(self, node: Any, line: int) -> Iterator[ir.Statement]:
        """The forms of which some supported Python lacks a class."""
        if type(node).__name__ in ("Try", "TryStar"):
            body = self.block(node.body)
            handlers = tuple(
                ir.Handler(each.lineno, self.optional(each.type), each.name, self.block(each.body))
                for each in node.handlers
            )
            yield ir.Try(line, body, handlers, self.block(node.orelse), self.block(node.finalbody))
        elif type(node).__name__ == "TypeAlias":
            yield ir.Assign(line, (self.expression(node.name),), forms.OPAQUE, self.expression(node.value))

    def decorators(self, nodes: Sequence[ast.expr], definition_line: int) -> tuple[ir.Decorator, ...]:
        lowered = []
        for node in nodes:
            self.line = node.lineno
            lowered.append(ir.Decorator(node.lineno, self.expression(node)))
        self.line = definition_line
        return tuple(lowered)

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ir.Code:
        parameters = self.parameters(node.args)
        outer = self.yields, self.globals, self.nonlocals
        self.yields, self.globals, self.nonlocals = False, [], []
        body = self.block(node.body)
        coroutine = isinstance(node, ast.AsyncFunctionDef)
        code = ir.Code(node.name, parameters, body, self.yields, coroutine, (*self.globals,), (*self.nonlocals,))
        self.yields, self.globals, self.nonlocals = outer
        return code

    def parameters(self, node: ast.arguments) -> tuple[ir.Parameter, ...]:
        kinds = ["positional-only"] * len(node.posonlyargs) + ["normal"] * len(node.args)
        defaults = [*[None] * (len(kinds) - len(node.defaults)), *node.defaults]
        listed = [
            *zip([*node.posonlyargs, *node.args], kinds, defaults, strict=True),
            (node.vararg, "*", None),
            *zip(node.kwonlyargs, ["keyword-only"] * len(node.kwonlyargs), node.kw_defaults, strict=True),
            (node.kwarg, "**", None),
        ]
        return tuple(
            ir.Parameter(each.arg, kind, self.optional(default), self.optional(each.annotation))
            for each, kind, default in listed
            if each is not None
        )

    def cases(self, cases: Sequence[ast.match_case]) -> ir.Block:
        if not cases:
            return ()
        first = cases[0]
        self.line = line = first.pattern.lineno
        test = self.pattern(first.pattern, forms.SUBJECT)
        if first.guard:
            test = ir.Op("and", (test, self.expression(first.guard)))
        self.descend()
        lowered = ir.If(line, test, self.block(first.body), self.cases(cases[1:]))
        self.depth -= 1
        return (lowered,)

    def pattern(self, node: ast.pattern, subject: ir.Expr) -> ir.Expr:
        """A test that also binds the pattern's names."""
        named: list[ir.Expr] = []
        inner: list[ast.pattern] = []
        match node:
            case ast.MatchValue():
                return forms.equals(subject, self.expression(node.value))
            case ast.MatchSingleton():
                return forms.equals(subject, ir.Const(node.value))
            case ast.MatchOr():
                return forms.chained("or", [self.pattern(each, subject) for each in node.patterns])
            case ast.MatchAs():
                return forms.capture(node.name, subject, self.pattern(node.pattern, subject) if node.pattern else None)
            case ast.MatchStar():
                return forms.capture(node.name, subject)
            case ast.MatchSequence():
                inner = node.patterns
            case ast.MatchMapping():
                named, inner = [*self.expressions(node.keys), forms.capture(node.rest, forms.OPAQUE)], node.patterns
            case ast.MatchClass():
                named, inner = [self.expression(node.cls)], [*node.patterns, *node.kwd_patterns]
        return ir.Op("pattern", (*named, *(self.pattern(each, forms.OPAQUE) for each in inner)))

    def expression(self, node: ast.expr) -> ir.Expr:
        if type(node) is ast.Name:
            return self.names.get(node.id) or self.names.setdefault(node.id, ir.Name(node.id))
        if type(node) is ast.Constant:
            return ir.Const(node.value)
        self.descend()
        lower = _FORMS.get(type(node))
        lowered = lower(self, node) if lower else forms.OPAQUE
        self.depth -= 1
        return lowered

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING.most:
            raise RecursionError

    def expressions(self, nodes: Iterable[ast.expr]) -> tuple[ir.Expr, ...]:
        return tuple(map(self.expression, nodes))

    def optional(self, node: ast.expr | None) -> ir.Expr | None:
        return None if node is None else self.expression(node)

    def or_none(self, node: ast.expr | None) -> ir.Expr:
        return forms.NONE if node is None else self.expression(node)

    def keywords(self, nodes: Sequence[ast.keyword]) -> tuple[tuple[str | None, ir.Expr], ...]:
        return tuple([(node.arg, self.expression(node.value)) for node in nodes])

    def boolean(self, node: ast.BoolOp) -> ir.Expr:
        if self.depth + len(node.values) > limits.NESTING.most:
            raise RecursionError
        return forms.chained(_OPERATORS[type(node.op)], self.expressions(node.values))

    def comparison(self, node: ast.Compare) -> ir.Expr:
        operators = [_OPERATORS[type(op)] for op in node.ops]
        rest = zip(operators, self.expressions(node.comparators), strict=True)
        return ir.Compare(self.expression(node.left), tuple(rest))

    def dictionary(self, node: ast.Dict) -> ir.Expr:
        return ir.DictDisplay(tuple(zip(map(self.optional, node.keys), self.expressions(node.values), strict=True)))

    def comprehension(self, kind: str, element: ir.Expr, nodes: Sequence[ast.comprehension]) -> ir.Expr:
        lower = self.expression
        clauses = (ir.Clause(lower(each.target), lower(each.iter), self.expressions(each.ifs)) for each in nodes)
        return ir.Comprehension(kind, element, tuple(clauses))

    def format(self, node: Any) -> ir.Format:
        parts: list[str | ir.Field] = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                conversion = chr(part.conversion) if part.conversion > 0 else None
                spec = self.format(part.format_spec) if part.format_spec else None
                parts.append(ir.Field(self.expression(part.value), conversion, spec if spec and spec.parts else None))
            else:
                parts.append(part.value)
        return forms.formatted(parts)

    def yielding(self, op: str, value: ast.expr | None) -> ir.Expr:
        self.yields = True
        return ir.Op(op, (self.or_none(value),))

    def anonymous(self, node: ast.Lambda) -> ir.Expr:
        outer, self.yields = self.yields, False
        body = (ir.Jump(self.line, "return", self.expression(node.body)),)
        generator, self.yields = self.yields, outer
        return ir.Code("<lambda>", self.parameters(node.args), body, generator)


_FORMS: dict[type, Callable[[AstLowering, Any], ir.Expr]] = {
    ast.Attribute: lambda s, n: ir.Attr(s.expression(n.value), n.attr),
    ast.Call: lambda s, n: ir.Call(s.expression(n.func), s.expressions(n.args), s.keywords(n.keywords)),
    ast.Subscript: lambda s, n: ir.Item(s.expression(n.value), s.expression(n.slice)),
    ast.Slice: lambda s, n: ir.Op("slice", (s.or_none(n.lower), s.or_none(n.upper), s.or_none(n.step))),
    ast.Starred: lambda s, n: ir.Star(s.expression(n.value)),
    ast.List: lambda s, n: ir.Display("list", s.expressions(n.elts)),
    ast.Tuple: lambda s, n: ir.Display("tuple", s.expressions(n.elts)),
    ast.Set: lambda s, n: ir.Display("set", s.expressions(n.elts)),
    ast.Dict: AstLowering.dictionary,
    ast.BinOp: lambda s, n: ir.Op(_OPERATORS[type(n.op)], (s.expression(n.left), s.expression(n.right))),
    ast.UnaryOp: lambda s, n: forms.unary(_OPERATORS[type(n.op)], s.expression(n.operand)),
    ast.BoolOp: AstLowering.boolean,
    ast.Compare: AstLowering.comparison,
    ast.IfExp: lambda s, n: ir.Choice(s.expression(n.test), s.expression(n.body), s.expression(n.orelse)),
    ast.JoinedStr: AstLowering.format,
    ast.ListComp: lambda s, n: s.comprehension("list", s.expression(n.elt), n.generators),
    ast.SetComp: lambda s, n: s.comprehension("set", s.expression(n.elt), n.generators),
    ast.GeneratorExp: lambda s, n: s.comprehension("generator", s.expression(n.elt), n.generators),
    ast.DictComp: lambda s, n: s.comprehension(
        "dict", ir.Display("tuple", s.expressions([n.key, n.value])), n.generators
    ),
    ast.Lambda: AstLowering.anonymous,
    ast.NamedExpr: lambda s, n: ir.Walrus(n.target.id, s.expression(n.value)),
    ast.Await: lambda s, n: ir.Op("await", (s.expression(n.value),)),
    ast.Yield: lambda s, n: s.yielding("yield", n.value),
    ast.YieldFrom: lambda s, n: s.yielding("yield from", n.value),
}
