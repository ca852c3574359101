"""What must hold outside a test for its loop to become a parametrization."""

from __future__ import annotations

from testgen.lint.fix.edits import Refusal
from testgen.lint.fix.names import Names
from testgen.lint.scopes import Scopes, called, variables
from testgen.syntax import ir

_CHANGE_A_LIST = ("append", "extend", "insert", "remove", "pop", "clear", "add", "discard", "update", "sort", "reverse")
_USED_UP = ("iter", "map", "filter", "zip", "enumerate", "reversed", "product", "chain")


def check_wrappers(scopes: Scopes, path: str, line: int) -> None:
    """pytest passes the new parameter by keyword, to whatever the decorators of the test on this line return."""
    function = next(node for node in ir.walk(scopes.body(path)) if isinstance(node, ir.Def) and node.line == line)
    for decorator in function.decorators:
        value = decorator.value
        name = ir.dotted(value.function if isinstance(value, ir.Call) else value) or ""
        for definition in scopes.definitions(name, scopes.at(path, line)):
            if not all(map(_passes_keywords, _wrappers(definition.statement))):
                raise Refusal(f"its decorator {name} would not pass on the new parameter")


def _wrappers(statement: ir.Statement) -> list[ir.Def]:
    """The inner functions that call a parameter of a function around them."""
    found = []
    for outer in (node for node in ir.walk(statement) if isinstance(node, ir.Code)):
        parameters = {parameter.name for parameter in outer.parameters}
        for inner in (node for node in ir.walk(outer.body) if isinstance(node, ir.Def)):
            calls = (node for node in ir.walk(inner.code.body) if isinstance(node, ir.Call))
            found += [inner] * any(ir.dotted(call.function) in parameters for call in calls)
    return found


def _passes_keywords(wrapper: ir.Def) -> bool:
    keeps_signature = any(called(decorator.value) == "wraps" for decorator in wrapper.decorators)
    return keeps_signature and any(parameter.kind == "**" for parameter in wrapper.code.parameters)


def check_values(names: Names, decorator: ir.Expr, line: int) -> None:
    """The values are read at import, and no longer when the test runs."""
    assert isinstance(decorator, ir.Call)
    values = decorator.args[1]
    names.check_at_import(values, line)
    used = variables(values)
    for node in ir.walk(names.body):
        if isinstance(node, ir.Code) and (changed := used & _changed_by(node)):
            raise Refusal(f"{node.name} may change {min(changed)} after the module is imported")
    for definition in names.scopes.definitions(ir.dotted(values) or "", names.scopes.at(names.path, line)):
        value = definition.statement.value if isinstance(definition.statement, ir.Assign) else None
        if called(value) in _USED_UP or (isinstance(value, ir.Comprehension) and value.kind == "generator"):
            raise Refusal("its values can be gone through only once")


def _changed_by(code: ir.Code) -> set[str]:
    changed = set(code.globals)
    for node in ir.walk(code.body):
        if isinstance(node, ir.Call) and isinstance(node.function, ir.Attr) and called(node) in _CHANGE_A_LIST:
            changed |= variables(node.function.value)
        elif isinstance(node, ir.Assign):
            changed.update(*(variables(t.value) for t in node.targets if isinstance(t, ir.Item | ir.Attr)))
        elif called(node) in ("setattr", "setitem", "patch", "object"):
            texts = (str(each.value) for each in ir.walk(node) if isinstance(each, ir.Const))
            changed.update(text.rpartition(".")[2] for text in texts)
    return changed
