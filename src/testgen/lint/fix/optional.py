"""Tests that do something else where an optional package is missing. The analysis takes every package to be there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from testgen.lint.fix.edits import Refusal
from testgen.lint.fix.loaded import Loaded
from testgen.lint.scopes import END, Scopes, before, blocks_of, called, first_line, loaded_by, stops, words_in
from testgen.syntax import ir

_ASK_FOR_A_PACKAGE = frozenset({"find_spec", "importerror", "modulenotfounderror", "packagenotfounderror"})
_MOST_ALIASES = 4


def check_use(scopes: Scopes, steps: Iterable[tuple[str, int]]) -> None:
    """Refuse a guard if the way to the device, through these lines, may not be taken without some package."""
    for path, line in steps:
        for node in _deciding(scopes.body(path), line, in_function=False):
            if _depends_on_a_package(scopes, node, path):
                raise Refusal(f"it may pass without a GPU where an optional package is missing ({path}:{line})")


def check_hooks(loaded: Loaded, marks: Iterable[str], plugins: Iterable[str]) -> None:
    """Refuse a mark for which a hook or a fixture may ask for a package."""
    for plugin in plugins:
        for function in (each for each in ir.walk(loaded.scopes.body(plugin)) if isinstance(each, ir.Def)):
            if not words_in(function).isdisjoint(mark.lower() for mark in marks):
                for call in (node for node in ir.walk(function) if called(node) == "importorskip"):
                    package = (loaded_by(call) or "").partition(".")[0]
                    if not loaded.can_import(package):
                        raise Refusal(f"{plugin} may skip a test with that mark where {package} is missing")


def _deciding(block: ir.Block, line: int, in_function: bool) -> Iterator[tuple[object, ...]]:
    """The statement on this line, and the code before it in its function that may lead elsewhere."""
    started = [statement for statement in block if first_line(statement) <= line]
    if not started:
        return
    *earlier, holder = started
    for statement in earlier if in_function else ():
        returns = any(isinstance(each, ir.Jump) and each.kind == "return" for each, _ in before((statement,), END))
        if isinstance(statement, ir.Assign) or (isinstance(statement, ir.Try) and not _gives_up(statement)):
            yield statement
        elif returns and isinstance(statement, ir.If):
            yield statement.test
    if isinstance(holder, ir.If) and in_function:
        yield holder.test
    elif isinstance(holder, ir.Try) and in_function and not _gives_up(holder):
        yield holder.handlers
    blocks = (holder.code.body,) if isinstance(holder, ir.Def) else blocks_of(holder)
    entered = [each for each in blocks if each and first_line(each[0]) <= line]
    if entered:
        yield from _deciding(entered[-1], line, in_function or isinstance(holder, ir.Def))
    elif in_function and not blocks:
        yield holder


def _gives_up(statement: ir.Try) -> bool:
    return all(stops(handler.body) for handler in statement.handlers)


def _depends_on_a_package(scopes: Scopes, node: tuple[object, ...], path: str, depth: int = 0) -> bool:
    if words_in(node) & _ASK_FOR_A_PACKAGE:
        return True
    nodes = list(ir.walk(node))
    # Equal expressions can be one object, so each use is counted.
    by_itself = Counter(map(id, nodes)) - Counter(id(each.value) for each in nodes if isinstance(each, ir.Attr))
    for name in (each for each in nodes if isinstance(each, ir.Name)):
        bindings = scopes.at(path).get(name.id, [])
        if any(not found.sure and _is_in_a_try(scopes.body(path), found.statement) for found in bindings):
            fallbacks = [found.statement for found in bindings[1:]]
            # An attribute of None, or of a name that is unbound, is an error and no way round.
            is_error = all(isinstance(each, ir.Assign) and each.value == ir.Const(None) for each in fallbacks)
            if id(name) in by_itself or not is_error:
                return True
    whole_names = {ir.dotted(each) for each in nodes if isinstance(each, ir.Name | ir.Attr) and id(each) in by_itself}
    for dotted in sorted(filter(None, whole_names)) if depth < _MOST_ALIASES else ():
        for module, attribute, statement, sure in scopes.definitions(dotted, scopes.at(path)):
            if "." in dotted and not dotted.endswith(f".{attribute}"):  # it is only the owner of what is used
                continue
            if not sure and _is_in_a_try(scopes.body(module), statement):
                return True
            if _is_a_flag(statement) and _depends_on_a_package(scopes, statement[2:], module, depth + 1):
                return True
    return False


def _is_a_flag(statement: ir.Statement) -> bool:
    """A constant, or a function that answers a question such as `is_cupy_available()`."""
    return isinstance(statement, ir.Assign) or (isinstance(statement, ir.Def) and not statement.code.parameters)


def _is_in_a_try(body: ir.Block, statement: ir.Statement) -> bool:
    """In one that imports something."""
    for outer, _ in before(body, END):
        if isinstance(outer, ir.Try) and any(isinstance(each, ir.Import | ir.ImportFrom) for each in outer.body):
            inside = (each for each, _ in before((outer,), END))
            if any(each is statement for each in inside):
                return True
    return False
