"""Puts marks on single values in the list of a `parametrize` or `fixture` decorator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import libcst as cst

from testgen.lint.fix.edits import Refusal

_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def mark_values(module: cst.Module, node: cst.Decorator, marks: Mapping[int, str], pytest: str) -> cst.Decorator:
    """`marks` has the source of the `marks=` argument for each position. `pytest` is the file's name for it."""
    call = node.decorator
    if not isinstance(call, cst.Call):
        raise Refusal("its parameters are not listed in the decorator")
    values, rows = _argument(call, "params"), False
    if values is None:
        values, names = _argument(call, "argvalues", 1), _argument(call, "argnames", 0)
        rows = not isinstance(names, cst.SimpleString) or "," in names.value.rstrip("\"', ")
    if values is None:
        raise Refusal("its parameters are not listed in the decorator")
    expressions = {
        index: cst.parse_expression(text.replace("\n", module.default_newline), module.config_for_parsing)
        for index, text in marks.items()
    }
    param = cst.Attribute(cst.Name(pytest), cst.Name("param"))
    if isinstance(values, cst.Name) and not rows:
        marked = _comprehension(module, values, expressions, param)
    else:
        elements = _elements(values, expressions)
        for index, mark in expressions.items():
            value = _with_marks(module, elements[index].value, mark, param, rows)
            elements[index] = elements[index].with_changes(value=value)
        marked = values.with_changes(elements=elements)
    arguments = [arg.with_changes(value=marked) if arg.value is values else arg for arg in call.args]
    return node.with_changes(decorator=call.with_changes(args=arguments))


def _argument(call: cst.Call, name: str, position: int | None = None) -> cst.BaseExpression | None:
    for index, arg in enumerate(call.args):
        if not arg.star and (arg.keyword.value == name if arg.keyword else index == position):
            return arg.value
    return None


def _elements(values: cst.BaseExpression | None, wanted: Mapping[int, object]) -> list[cst.BaseElement]:
    elements = list(values.elements) if isinstance(values, cst.List | cst.Tuple) else []
    if len(elements) <= max(wanted) or any(isinstance(e, cst.StarredElement) for e in elements[: max(wanted) + 1]):
        raise Refusal("some of its cases need no GPU, and its parameters are not a literal list")
    return elements


def _with_marks(
    module: cst.Module, value: cst.BaseExpression, mark: cst.BaseExpression, param: cst.Attribute, rows: bool
) -> cst.BaseExpression:
    keyword = cst.Arg(mark, cst.Name("marks"), _TIGHT)
    if isinstance(value, cst.Call) and module.code_for_node(value.func).rpartition(".")[2] == "param":
        earlier = _argument(value, "marks")
        if earlier is None:
            return value.with_changes(args=_appended(value.args, keyword))
        both = cst.List([cst.Element(item) for item in (*_items(earlier), *_items(mark))])
        return value.with_changes(args=[a.with_changes(value=both) if a.value is earlier else a for a in value.args])
    if not rows:
        return cst.Call(param, [cst.Arg(value), keyword])
    if not isinstance(value, cst.Tuple | cst.List) or not value.elements:
        return cst.Call(param, [cst.Arg(value, star="*"), keyword])
    opening = value.lbracket if isinstance(value, cst.List) else value.lpar[-1]
    closing = value.rbracket if isinstance(value, cst.List) else value.rpar[0]
    arguments = [
        cst.Arg(e.value, comma=e.comma, star="*" if isinstance(e, cst.StarredElement) else "") for e in value.elements
    ]
    arguments[-1] = arguments[-1].with_changes(whitespace_after_arg=closing.whitespace_before)
    return cst.Call(param, _appended(arguments, keyword), whitespace_before_args=opening.whitespace_after)


def _appended(arguments: Sequence[cst.Arg], added: cst.Arg) -> list[cst.Arg]:
    """What followed the last argument, such as a comment or a line break, follows the new one."""
    *rest, last = arguments
    added = added.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    bare = last.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=cst.SimpleWhitespace(""))
    return [*rest, bare, added]


def _items(marks: cst.BaseExpression) -> list[cst.BaseExpression]:
    if not isinstance(marks, cst.List | cst.Tuple):
        return [marks]
    if any(isinstance(element, cst.StarredElement) for element in marks.elements):
        raise Refusal("the marks of its GPU parameter are not a literal list")
    return [element.value for element in marks.elements]


def _comprehension(
    module: cst.Module, name: cst.Name, marks: Mapping[int, cst.BaseExpression], param: cst.Attribute
) -> cst.BaseExpression:
    """Other tests may share a module's list of strings, so it stays as it is, and this test marks its own copy."""
    elements = _elements(_module_constant(module, name.value), marks)
    item = cst.Name("value")
    result: cst.BaseExpression = item
    for index, mark in sorted(marks.items(), reverse=True):
        if not isinstance(literal := elements[index].value, cst.SimpleString):
            raise Refusal(f"some of its cases need no GPU, and {name.value} is not a list of strings")
        test = cst.Comparison(item, [cst.ComparisonTarget(cst.Equal(), literal)])
        result = cst.IfExp(test, _with_marks(module, item, mark, param, rows=False), result)
    return cst.ListComp(result, cst.CompFor(item, name))


def _module_constant(module: cst.Module, name: str) -> cst.BaseExpression | None:
    """The value of a name that the module assigns once."""
    values = [
        statement.value
        for line in module.body
        if isinstance(line, cst.SimpleStatementLine)
        for statement in line.body
        if isinstance(statement, cst.Assign)
        if any(isinstance(target.target, cst.Name) and target.target.value == name for target in statement.targets)
    ]
    return values[0] if len(values) == 1 else None
