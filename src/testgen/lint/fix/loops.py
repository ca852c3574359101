"""Turns a test's loop over targets into a parametrization, where that keeps its meaning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst
import libcst.matchers as m

from testgen.lint.fix.edits import Refusal, Unrolling

_LOOPS_AND_SCOPES = (cst.For, cst.While, cst.FunctionDef, cst.ClassDef)


def unroll(
    module: cst.Module, loop: cst.CSTNode | None, edit: Unrolling, mark: str
) -> tuple[cst.FunctionDef, cst.FunctionDef]:
    """The function that ends with this loop, and its replacement. `mark` is the file's name for `pytest.mark`."""
    owners = [owner for owner in _functions(module.body, None) if owner[0].body.body[-1] is loop]
    if not owners or not isinstance(loop, cst.For) or not isinstance(loop.body, cst.IndentedBlock):
        raise Refusal("the loop is not the last statement of the test itself")
    function, holder = owners[0]
    if holder and holder.bases:
        raise Refusal("its class has a base, and `parametrize` does not work in a unittest.TestCase")
    names = _loop_names(loop)
    _check_flow(module, function, loop)
    _check_state(function, loop, names, edit.fixtures)
    values = _values(module, function, holder, loop, edit.calls)

    block = cst.ensure_type(function.body, cst.IndentedBlock)
    jumps = {jump for jump in _own(loop.body) if isinstance(jump, cst.Continue)}
    inner = cst.ensure_type(loop.body.visit(_Returning(jumps)), cst.IndentedBlock)
    comments = [cst.EmptyLine(comment=inner.header.comment)] if inner.header.comment else []
    first = inner.body[0]
    first = first.with_changes(leading_lines=[*loop.leading_lines, *comments, *first.leading_lines])  # type: ignore[attr-defined]
    body = block.with_changes(body=[*block.body[:-1], first, *inner.body[1:]], footer=[*inner.footer, *block.footer])
    arguments = [cst.Arg(cst.SimpleString(f'"{", ".join(names)}"')), cst.Arg(values)]
    decorator = cst.Decorator(cst.Call(cst.parse_expression(f"{mark}.parametrize"), arguments))
    return function, function.with_changes(
        body=body, params=_with_parameters(function.params, names), decorators=[decorator, *function.decorators]
    )


class _Returning(cst.CSTTransformer):
    def __init__(self, jumps: set[cst.Continue]) -> None:
        self.jumps = jumps

    def leave_Continue(self, original_node: cst.Continue, updated_node: cst.Continue) -> cst.BaseSmallStatement:
        return cst.Return(semicolon=updated_node.semicolon) if original_node in self.jumps else updated_node


def _functions(
    body: Sequence[cst.CSTNode], holder: cst.ClassDef | None
) -> Iterator[tuple[cst.FunctionDef, cst.ClassDef | None]]:
    for statement in body:
        if isinstance(statement, cst.FunctionDef):
            yield statement, holder
        elif isinstance(statement, cst.ClassDef):
            yield from _functions(statement.body.body, statement)


def _own(node: cst.CSTNode, stop: tuple[type, ...] = _LOOPS_AND_SCOPES) -> Iterator[cst.CSTNode]:
    """The nodes in a block, but not those of the loops and definitions in it. A loop's `else` is the block's own."""
    for child in node.children:
        yield child
        if not isinstance(child, stop):
            yield from _own(child, stop)
        elif isinstance(child, cst.For | cst.While) and child.orelse:
            yield from _own(child.orelse, stop)


def _loop_names(loop: cst.For) -> list[str]:
    targets = [e.value for e in loop.target.elements] if isinstance(loop.target, cst.Tuple) else [loop.target]
    names = [target.value for target in targets if isinstance(target, cst.Name)]
    if len(set(names)) < len(targets) or m.findall(loop.target, m.StarredElement()) or "request" in names:
        raise Refusal("the loop's variables cannot be parameters")
    return names


def _check_flow(module: cst.Module, function: cst.FunctionDef, loop: cst.For) -> None:
    leaves = any(isinstance(node, cst.Return | cst.Yield) for node in _own(loop.body, (cst.FunctionDef, cst.Lambda)))
    if loop.orelse or loop.asynchronous or leaves or any(isinstance(node, cst.Break) for node in _own(loop.body)):
        raise Refusal("one target's turn can end the loop for the others")
    name = m.Name(function.name.value)
    if len(m.findall(module, name)) > len(m.findall(module, m.FunctionDef(name=name))):
        raise Refusal("other code calls it, and would not pass the new parameter")


def _check_state(function: cst.FunctionDef, loop: cst.For, names: list[str], fixtures: Sequence[str]) -> None:
    """Refuse a loop in which one turn could leave something for the next."""
    before = function.body.body[:-1]
    arguments = {param.name.value for param in (*function.params.params, *function.params.kwonly_params)}
    if set(names) & {*arguments, *fixtures, *(name for statement in before for name in _names(statement))}:
        raise Refusal("a variable of the loop has another meaning in the test or its fixtures")
    shared = arguments.union(*map(_stored, before))
    calls = [cst.ensure_type(call, cst.Call) for call in m.findall(loop.body, m.Call(func=m.Attribute()))]
    empty = m.List(elements=[]) | m.Dict(elements=[]) | m.Call(func=m.Name("set") | m.Name("list") | m.Name("dict"))
    collectors = {n for s in before for found in m.findall(s, m.Assign(value=empty)) for n in _stored(found)}
    touched = _stored(loop.body) | {_root(call.func) for call in calls if not _is_own_method(call)}
    carried = sorted(touched & shared | collectors & _names(loop.body))
    if carried or m.findall(function, m.Global() | m.Nonlocal()):
        raise Refusal(f"its turns may share state{f' through {carried[0]!r}' if carried else ''}")


def _is_own_method(call: cst.Call) -> bool:
    return m.matches(call.func, m.Attribute(value=m.Name("self")))


def _values(
    module: cst.Module, function: cst.FunctionDef, holder: cst.ClassDef | None, loop: cst.For, allow_call: bool
) -> cst.BaseExpression:
    """The loop's iterable, if it means the same when the module is imported."""
    values, outer = loop.iter, holder or function
    later = module.body[module.body.index(outer) :] if outer in module.body else module.body
    unavailable = _stored(function.body) | _names(function.params)
    for line in (*later, *(holder.body.body if holder else ())):
        unavailable |= {line.name.value} if isinstance(line, cst.FunctionDef | cst.ClassDef) else _stored(line)
    calls = m.findall(values, m.Call())
    plain_call = allow_call and calls == [values] and m.matches(values, m.Call(args=[]))
    if _names(values) & unavailable or (calls and (not plain_call or _patches(outer))):
        raise Refusal("the loop's values are not known when the module is imported")
    if isinstance(values, cst.Tuple) and "\n" not in module.code_for_node(values):
        return cst.List(values.elements)  # a plugin that marks targets edits the list in place
    return values


def _patches(node: cst.CSTNode) -> bool:
    """Whether the test, or its class, may change what a call returns before the loop is reached."""
    names = (cst.ensure_type(name, cst.Name).value.lower() for name in m.findall(node, m.Name()))
    return any(word in name for name in names for word in ("patch", "mock", "environ"))


def _with_parameters(parameters: cst.Parameters, names: list[str]) -> cst.Parameters:
    """They go before any parameter with a default, and after those that `mock.patch` fills by position."""
    params = list(parameters.params)
    index = next((number for number, param in enumerate(params) if param.default), len(params))
    added = [cst.Param(cst.Name(name)) for name in names]
    if params and index == len(params):
        last = params[-1]
        added[-1] = added[-1].with_changes(comma=last.comma, whitespace_after_param=last.whitespace_after_param)
        params[-1] = last.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=cst.SimpleWhitespace(""))
    return parameters.with_changes(params=[*params[:index], *added, *params[index:]])


def _names(node: cst.CSTNode) -> set[str]:
    """The variables in a node, but not its attributes and keywords."""
    if isinstance(node, cst.Name):
        return {node.value}
    children = [node.value] if isinstance(node, cst.Attribute | cst.Arg) else node.children
    return set[str]().union(*map(_names, children))


def _stored(node: cst.CSTNode) -> set[str]:
    """The variables that a statement binds, or sets an item or attribute of."""
    stored = set()
    for found in (node, *_own(node, ())):
        if isinstance(found, cst.AssignTarget | cst.AugAssign | cst.AnnAssign | cst.For | cst.NamedExpr | cst.Del):
            stored |= _roots(found.target)
        elif isinstance(found, cst.FunctionDef | cst.ClassDef):
            stored.add(found.name.value)
        elif isinstance(found, cst.ImportAlias | cst.AsName):
            stored |= _roots(found.name)
    return stored


def _roots(target: cst.BaseExpression) -> set[str]:
    if isinstance(target, cst.Tuple | cst.List):
        return set[str]().union(*(_roots(element.value) for element in target.elements))
    return {_root(target)}


def _root(node: cst.BaseExpression) -> str:
    while isinstance(node, cst.Attribute | cst.Subscript):
        node = node.value
    return node.value if isinstance(node, cst.Name) else ""
