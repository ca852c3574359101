"""libcst expressions to IR, by reading node fields directly: a visitor is seventeen times slower."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from testgen import limits
from testgen.syntax import forms, ir
from testgen.syntax.forms import NONE

OPERATORS = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "FloorDivide": "//", "Modulo": "%", "Power": "**",
    "MatrixMultiply": "@", "LeftShift": "<<", "RightShift": ">>", "BitAnd": "&", "BitOr": "|", "BitXor": "^",
    "And": "and", "Or": "or", "Not": "not", "Minus": "neg", "Plus": "pos", "BitInvert": "~",
    "Equal": "==", "NotEqual": "!=", "LessThan": "<", "LessThanEqual": "<=", "GreaterThan": ">",
    "GreaterThanEqual": ">=", "In": "in", "NotIn": "not in", "Is": "is", "IsNot": "is not",
}  # fmt: skip
_KEYWORDS = {"None": NONE, "True": ir.Const(True), "False": ir.Const(False)}
_LITERALS = (cst.SimpleString, cst.Integer, cst.Float, cst.Imaginary)
_LEAVES = frozenset({cst.Name, *_LITERALS})


class ExpressionLowering:
    def __init__(self) -> None:
        self.depth = 0
        self.line = 0
        self.yields = False
        self._lowered: dict[tuple[int, int], ir.Expr] = {}
        """By the `id` of a node, which may stand in many places, and its depth. That also keeps the cache small."""
        self._is_repeatable = True
        """Whether the current expression holds no `yield` or `lambda`, whose lowering depends on their place."""

    def expression(self, node: cst.CSTNode) -> ir.Expr:
        key = id(node), 0 if type(node) in _LEAVES else self.depth
        lowered = self._lowered.get(key)
        if lowered is None:
            outer, self._is_repeatable = self._is_repeatable, True
            self.descend()
            lowered = _FORMS.get(type(node), ExpressionLowering.opaque)(self, node)
            self.depth -= 1
            if self._is_repeatable:
                self._lowered[key], self._is_repeatable = lowered, outer
        return lowered

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING.most:
            raise RecursionError

    def optional(self, node: cst.CSTNode | None) -> ir.Expr | None:
        return None if node is None else self.expression(node)

    def opaque(self, node: cst.CSTNode) -> ir.Expr:
        return forms.OPAQUE

    def name(self, node: cst.Name) -> ir.Expr:
        return _KEYWORDS.get(node.value) or ir.Name(sys.intern(node.value))

    def literal(self, node: cst.SimpleString | cst.Integer | cst.Float | cst.Imaginary) -> ir.Expr:
        text = node.value
        plain = text[0] in "'\"" and text[1] != text[0] and "\\" not in text
        return ir.Const(text[1:-1] if plain else int(text) if text.isdecimal() else ast.literal_eval(text))

    def concatenation(self, node: cst.ConcatenatedString) -> ir.Expr:
        pieces: list[Any] = []
        rest: cst.BaseExpression = node
        while isinstance(rest, cst.ConcatenatedString):
            pieces.append(self.expression(rest.left))
            rest = rest.right
        pieces.append(self.expression(rest))
        if all(isinstance(piece, ir.Const) for piece in pieces):
            return ir.Const(pieces[0].value[:0].join(piece.value for piece in pieces))
        if any(isinstance(piece, ir.Op) for piece in pieces):
            return self.opaque(node)
        return forms.formatted(p for piece in pieces for p in (piece.parts if isinstance(piece, ir.Format) else piece))

    def format(self, parts: Sequence[Any], raw: bool) -> ir.Format:
        lowered: list[str | ir.Field] = []
        for part in parts:
            if not hasattr(part, "expression"):
                text = part.value.replace("{{", "{").replace("}}", "}")
                if "\\" in text and not raw:
                    text = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
                lowered.append(text)
                continue
            conversion, spec = part.conversion, part.format_spec and self.format(part.format_spec, raw)
            if part.equal:
                pieces = (
                    part.whitespace_before_expression,
                    part.expression,
                    part.whitespace_after_expression,
                    part.equal,
                )
                lowered.append("".join(map(cst.Module([]).code_for_node, pieces)))
                conversion = conversion or (None if spec else "r")
            lowered.append(ir.Field(self.expression(part.expression), conversion, spec or None))
        return forms.formatted(lowered)

    def arguments(self, args: Sequence[cst.Arg]) -> tuple[tuple[ir.Expr, ...], tuple[tuple[str | None, ir.Expr], ...]]:
        positional: list[ir.Expr] = []
        keywords: list[tuple[str | None, ir.Expr]] = []
        for arg in args:
            value = self.expression(arg.value)
            if arg.keyword:
                keywords.append((sys.intern(arg.keyword.value), value))
            elif arg.star == "**":
                keywords.append((None, value))
            else:
                positional.append(ir.Star(value) if arg.star else value)
        return tuple(positional), tuple(keywords)

    def subscript(self, node: cst.Subscript) -> ir.Expr:
        keys: list[ir.Expr] = []
        for element in node.slice:
            key: Any = element.slice
            if isinstance(key, cst.Slice):
                keys.append(ir.Op("slice", tuple(self.optional(b) or NONE for b in (key.lower, key.upper, key.step))))
            else:
                keys.append(ir.Star(self.expression(key.value)) if key.star else self.expression(key.value))
        single = len(keys) == 1 and not isinstance(node.slice[0].comma, cst.Comma) and not isinstance(keys[0], ir.Star)
        return ir.Item(self.expression(node.value), keys[0] if single else ir.Display("tuple", tuple(keys)))

    def display(self, node: cst.List | cst.Tuple | cst.Set) -> ir.Expr:
        items = [self.expression(item if type(item) is cst.StarredElement else item.value) for item in node.elements]
        return ir.Display(type(node).__name__.lower(), tuple(items))

    def dictionary(self, node: cst.Dict) -> ir.Expr:
        pairs = [(self.optional(getattr(item, "key", None)), self.expression(item.value)) for item in node.elements]
        return ir.DictDisplay(tuple(pairs))

    def comprehension(self, kind: str, element: ir.Expr, clause: cst.CompFor | None) -> ir.Expr:
        clauses = []
        while clause:
            conditions = tuple(self.expression(condition.test) for condition in clause.ifs)
            clauses.append(ir.Clause(self.expression(clause.target), self.expression(clause.iter), conditions))
            clause = clause.inner_for_in
        return ir.Comprehension(kind, element, tuple(clauses))

    def unary(self, node: cst.UnaryOperation) -> ir.Expr:
        return forms.unary(OPERATORS[type(node.operator).__name__], self.expression(node.expression))

    def binary(self, node: cst.BinaryOperation | cst.BooleanOperation) -> ir.Expr:
        operands = (self.expression(node.left), self.expression(node.right))
        return ir.Op(OPERATORS[type(node.operator).__name__], operands)

    def comparison(self, node: cst.Comparison) -> ir.Expr:
        rest = [
            (OPERATORS[type(each.operator).__name__], self.expression(each.comparator)) for each in node.comparisons
        ]
        return ir.Compare(self.expression(node.left), tuple(rest))

    def yielding(self, node: cst.Yield) -> ir.Expr:
        self.yields, self._is_repeatable = True, False
        if isinstance(node.value, cst.From):
            return ir.Op("yield from", (self.expression(node.value.item),))
        return ir.Op("yield", (self.optional(node.value) or NONE,))

    def parameters(self, node: cst.Parameters) -> tuple[ir.Parameter, ...]:
        groups: tuple[tuple[str, Sequence[object]], ...] = (
            ("positional-only", node.posonly_params),
            ("normal", node.params),
            ("*", [node.star_arg]),
            ("keyword-only", node.kwonly_params),
            ("**", [node.star_kwarg]),
        )
        return tuple(
            ir.Parameter(
                sys.intern(each.name.value), kind, self.optional(each.default), self.annotation(each.annotation)
            )
            for kind, group in groups
            for each in group
            if isinstance(each, cst.Param)
        )

    def annotation(self, node: cst.Annotation | None) -> ir.Expr | None:
        return None if node is None else self.expression(node.annotation)

    def anonymous(self, node: cst.Lambda) -> ir.Expr:
        outer, self.yields, self._is_repeatable = self.yields, False, False
        body = (ir.Jump(self.line, "return", self.expression(node.body)),)
        generator, self.yields = self.yields, outer
        return ir.Code("<lambda>", self.parameters(node.params), body, generator)


_FORMS: dict[type, Callable[[ExpressionLowering, Any], ir.Expr]] = {
    **dict.fromkeys(_LITERALS, ExpressionLowering.literal),
    **dict.fromkeys((cst.List, cst.Tuple, cst.Set), ExpressionLowering.display),
    **dict.fromkeys((cst.BinaryOperation, cst.BooleanOperation), ExpressionLowering.binary),
    cst.Name: ExpressionLowering.name,
    cst.Attribute: lambda s, n: ir.Attr(s.expression(n.value), sys.intern(n.attr.value)),
    cst.Call: lambda s, n: ir.Call(s.expression(n.func), *s.arguments(n.args)),
    cst.Ellipsis: lambda s, n: ir.Const(...),
    cst.ConcatenatedString: ExpressionLowering.concatenation,
    cst.FormattedString: lambda s, n: s.format(n.parts, "r" in n.prefix),
    cst.Subscript: ExpressionLowering.subscript,
    cst.Dict: ExpressionLowering.dictionary,
    cst.StarredElement: lambda s, n: ir.Star(s.expression(n.value)),
    cst.UnaryOperation: ExpressionLowering.unary,
    cst.Comparison: ExpressionLowering.comparison,
    cst.IfExp: lambda s, n: ir.Choice(s.expression(n.test), s.expression(n.body), s.expression(n.orelse)),
    cst.ListComp: lambda s, n: s.comprehension("list", s.expression(n.elt), n.for_in),
    cst.SetComp: lambda s, n: s.comprehension("set", s.expression(n.elt), n.for_in),
    cst.GeneratorExp: lambda s, n: s.comprehension("generator", s.expression(n.elt), n.for_in),
    cst.DictComp: lambda s, n: s.comprehension(
        "dict", ir.Display("tuple", (s.expression(n.key), s.expression(n.value))), n.for_in
    ),
    cst.Lambda: ExpressionLowering.anonymous,
    cst.NamedExpr: lambda s, n: ir.Walrus(n.target.value, s.expression(n.value)),
    cst.Await: lambda s, n: ir.Op("await", (s.expression(n.expression),)),
    cst.Yield: ExpressionLowering.yielding,
}
