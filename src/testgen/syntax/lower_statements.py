"""libcst statements to IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import libcst as cst

from testgen.syntax import forms, ir
from testgen.syntax.lower_expressions import OPERATORS, ExpressionLowering


class StatementLowering(ExpressionLowering):
    """`line_of` is called once for each logical line, in the order of the source."""

    def __init__(self, line_of: Callable[[cst.CSTNode], int]) -> None:
        super().__init__()
        self.line_of = line_of
        self.globals: list[str] = []
        self.nonlocals: list[str] = []

    def start(self, node: cst.CSTNode) -> int:
        self.line = self.line_of(node)
        return self.line

    def block(self, nodes: Iterable[cst.CSTNode]) -> ir.Block:
        lowered: list[ir.Statement] = []
        for node in nodes:
            if isinstance(node, cst.BaseSmallStatement):
                lowered.extend(self.small(node))
            elif isinstance(node, cst.SimpleStatementLine):
                self.start(node)
                for small in node.body:
                    lowered.extend(self.small(small))
            else:
                lowered.extend(self.compound(node))
        return tuple(lowered)

    def clause(self, node: cst.Else | cst.Finally | None) -> ir.Block:
        if node is None:
            return ()
        self.start(node)
        return self.block(node.body.body)

    def small(self, node: cst.BaseSmallStatement) -> Iterator[ir.Statement]:
        line, lower = self.line, self.expression
        kind: type = type(node)
        any_node: Any = node  # libcst's nodes are ABCs, which makes isinstance slow
        if kind is cst.Expr:
            yield ir.Eval(line, lower(any_node.value))
        elif kind is cst.Assign:
            yield ir.Assign(line, tuple(lower(each.target) for each in any_node.targets), lower(any_node.value))
        elif isinstance(node, cst.Return):
            yield ir.Jump(line, "return", self.optional(node.value))
        elif isinstance(node, cst.Assert):
            yield ir.Assert(line, lower(node.test), self.optional(node.msg))
        elif isinstance(node, cst.AnnAssign):
            yield ir.Assign(line, (lower(node.target),), self.optional(node.value), self.annotation(node.annotation))
        elif isinstance(node, cst.AugAssign):
            op = OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
            yield ir.Update(line, lower(node.target), op, lower(node.value))
        elif isinstance(node, cst.Import):
            yield from (ir.Import(line, each.evaluated_name, each.evaluated_alias) for each in node.names)
        elif isinstance(node, cst.ImportFrom):
            aliases = () if isinstance(node.names, cst.ImportStar) else node.names
            names = tuple((each.evaluated_name, each.evaluated_alias or each.evaluated_name) for each in aliases)
            yield ir.ImportFrom(line, (node.module and ir.dotted(lower(node.module))) or "", len(node.relative), names)
        elif isinstance(node, cst.Raise):
            yield ir.Jump(line, "raise", self.optional(node.exc))
        elif isinstance(node, cst.Break | cst.Continue):
            yield ir.Jump(line, kind.__name__.lower())
        elif isinstance(node, cst.Del):
            yield ir.Delete(line, lower(node.target))
        elif isinstance(node, cst.Global | cst.Nonlocal):
            (self.globals if kind is cst.Global else self.nonlocals).extend(each.name.value for each in node.names)
        elif isinstance(node, cst.TypeAlias):
            yield ir.Assign(line, (lower(node.name),), self.opaque(node), lower(node.value))

    def compound(self, node: cst.CSTNode) -> Iterator[ir.Statement]:
        lower = self.expression
        decorators = tuple(ir.Decorator(self.start(d), lower(d.decorator)) for d in getattr(node, "decorators", ()))
        line = self.start(node)
        if isinstance(node, cst.FunctionDef):
            yield ir.Def(line, decorators, self.function(node), self.annotation(node.returns))
        elif isinstance(node, cst.ClassDef):
            bases, keywords = self.arguments([*node.bases, *node.keywords])
            yield ir.ClassDef(line, decorators, node.name.value, bases, keywords, self.block(node.body.body))
        elif isinstance(node, cst.If):
            test, body = lower(node.test), self.block(node.body.body)
            self.descend()
            otherwise = self.block([node.orelse]) if isinstance(node.orelse, cst.If) else self.clause(node.orelse)
            self.depth -= 1
            yield ir.If(line, test, body, otherwise)
        elif isinstance(node, cst.For):
            yield ir.For(
                line, lower(node.target), lower(node.iter), self.block(node.body.body), self.clause(node.orelse)
            )
        elif isinstance(node, cst.While):
            yield ir.While(line, lower(node.test), self.block(node.body.body), self.clause(node.orelse))
        elif isinstance(node, cst.With):
            items = [(lower(item.item), lower(item.asname.name) if item.asname else None) for item in node.items]
            yield from forms.nested_with(line, items, self.block(node.body.body))
        elif isinstance(node, cst.Try | cst.TryStar):
            body = self.block(node.body.body)
            handlers = tuple(self.handler(each) for each in node.handlers)
            yield ir.Try(line, body, handlers, self.clause(node.orelse), self.clause(node.finalbody))
        elif isinstance(node, cst.Match):
            yield ir.Assign(line, (forms.SUBJECT,), lower(node.subject))
            yield from self.cases(node.cases)

    def function(self, node: cst.FunctionDef) -> ir.Code:
        parameters = self.parameters(node.params)
        outer = self.yields, self.globals, self.nonlocals
        self.yields, self.globals, self.nonlocals = False, [], []
        body = self.block(node.body.body)
        coroutine = node.asynchronous is not None
        code = ir.Code(node.name.value, parameters, body, self.yields, coroutine, (*self.globals,), (*self.nonlocals,))
        self.yields, self.globals, self.nonlocals = outer
        return code

    def handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> ir.Handler:
        name = ir.dotted(self.expression(node.name.name)) if node.name else None
        return ir.Handler(self.start(node), self.optional(node.type), name, self.block(node.body.body))

    def cases(self, cases: Sequence[cst.MatchCase]) -> ir.Block:
        if not cases:
            return ()
        line, test = self.start(cases[0]), self.pattern(cases[0].pattern, forms.SUBJECT)
        if cases[0].guard:
            test = ir.Op("and", (test, self.expression(cases[0].guard)))
        self.descend()
        lowered = ir.If(line, test, self.block(cases[0].body.body), self.cases(cases[1:]))
        self.depth -= 1
        return (lowered,)

    def pattern(self, node: cst.CSTNode, subject: ir.Expr) -> ir.Expr:
        """A test that also binds the pattern's names."""
        if isinstance(node, cst.MatchValue | cst.MatchSingleton):
            return forms.equals(subject, self.expression(node.value))
        if isinstance(node, cst.MatchOr):
            return forms.chained("or", [self.pattern(each.pattern, subject) for each in node.patterns])
        if isinstance(node, cst.MatchAs | cst.MatchStar):
            test = self.pattern(node.pattern, subject) if isinstance(node, cst.MatchAs) and node.pattern else None
            return forms.capture(node.name.value if node.name else None, subject, test)
        named: list[ir.Expr] = []
        inner: list[cst.CSTNode] = []
        if isinstance(node, cst.MatchList | cst.MatchTuple):
            inner = [each if isinstance(each, cst.MatchStar) else each.value for each in node.patterns]
        elif isinstance(node, cst.MatchMapping):
            rest = forms.capture(node.rest.value if node.rest else None, forms.OPAQUE)
            named = [*(self.expression(each.key) for each in node.elements), rest]
            inner = [each.pattern for each in node.elements]
        elif isinstance(node, cst.MatchClass):
            named = [self.expression(node.cls)]
            inner = [*(each.value for each in node.patterns), *(each.pattern for each in node.kwds)]
        return ir.Op("pattern", (*named, *(self.pattern(each, forms.OPAQUE) for each in inner)))
