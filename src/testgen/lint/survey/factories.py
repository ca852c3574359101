"""A function that makes a decorator, used as if it were one. The test becomes its argument, and is lost."""

from __future__ import annotations

from collections.abc import Iterator

from testgen.lint.scopes import END, Binding, Scopes, before, called, variables
from testgen.syntax import ir

_MAKE_A_MARK = ("skipif", "skipIf", "skipUnless", "xfail")


def swallowing_factory(scopes: Scopes, path: str, decorator: ir.Decorator) -> Binding | None:
    name = ir.dotted(decorator.value)
    found = list(scopes.definitions(name, scopes.at(path))) if name else []
    if len(found) != 1 or not isinstance(factory := found[0].statement, ir.Def) or factory.decorators:
        return None
    code = factory.code
    if not code.parameters or _tells_a_function_apart(code):
        return None
    given = code.parameters[0].name
    inner = _inner_functions(code)
    results = list(_results(code))
    makes_decorators = all(
        _is_a_decorator(inner[result.id], given)
        if isinstance(result, ir.Name) and result.id in inner
        else called(result) in _MAKE_A_MARK
        for result in results
    )
    return found[0] if results and makes_decorators else None


def _tells_a_function_apart(code: ir.Code) -> bool:
    """One that works both with and without its call looks at what it is given, or calls it."""
    given = code.parameters[0].name
    for node in ir.walk(code.body):
        if isinstance(node, ir.Call):
            looks = called(node) in ("callable", "isinstance", "isfunction", "wraps") and given in variables(node.args)
            if looks or ir.dotted(node.function) == given:
                return True
    return False


def _is_a_decorator(code: ir.Code, outer_argument: str) -> bool:
    """Whether a function returns its one argument, marked or wrapped."""
    if len(code.parameters) != 1 or code.parameters[0].kind in ("*", "**"):
        return False
    test, wrappers = code.parameters[0].name, _inner_functions(code)

    def gives_it_back(result: ir.Expr | None) -> bool:
        if isinstance(result, ir.Name):
            return result.id == test or (result.id in wrappers and test in variables(wrappers[result.id].body))
        applies = isinstance(result, ir.Call) and [ir.dotted(argument) for argument in result.args] == [test]
        return applies and called(result.function) in (*_MAKE_A_MARK, "skip")  # type: ignore[union-attr]

    results = list(_results(code))
    return test != outer_argument and bool(results) and all(map(gives_it_back, results))


def _inner_functions(code: ir.Code) -> dict[str, ir.Code]:
    return {each.code.name: each.code for each, _ in before(code.body, END) if isinstance(each, ir.Def)}


def _results(code: ir.Code) -> Iterator[ir.Expr | None]:
    return (each.value for each, _ in before(code.body, END) if isinstance(each, ir.Jump) and each.kind == "return")
