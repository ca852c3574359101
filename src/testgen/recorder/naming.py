"""Names a code object as a record does."""

from __future__ import annotations

import ast
import inspect
import sys
from functools import cache
from types import CodeType

from testgen.recorder.checkout import Checkout
from testgen.records.runs import closure_name

UNSEEN = "<unseen>"
"""In place of a name: what runs from here on may use the repository's code where no tracer sees it."""

_STARTS_PROCESSES = ("multiprocessing/popen_", "loky/backend/popen_")
_COMPILES_PYTHON = (
    *("torch/_dynamo/convert_frame.py", "torch/jit/frontend.py", "numba/core/compiler.py"),
    *("triton/compiler/code_generator.py", "tensorflow/python/autograph/pyct/transpiler.py"),
)
"""These read a function's source or bytecode, and run what they make of it."""


class Names:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._sources: dict[str, list[str]] = {}

    @property
    def loaded(self) -> set[str]:
        """The repository's files of which any code has run."""
        return {path for paths in self._sources.values() for path in paths}

    def of(self, code: CodeType) -> tuple[str, ...]:
        """Nothing for another project's code, or for what is in no function."""
        filename = code.co_filename
        if filename not in self._sources:
            self._sources[filename] = self._checkout.sources_of(filename)
        if not self._sources[filename]:
            is_function = code.co_flags & inspect.CO_OPTIMIZED  # importing them hides nothing
            return (UNSEEN,) if is_function and _hides_calls(filename) else ()
        return tuple(f"{path}::{name}" for name in _function_names(code) for path in self._sources[filename])


@cache
def _hides_calls(filename: str) -> bool:
    return any(part in filename.replace("\\", "/") for part in (*_STARTS_PROCESSES, *_COMPILES_PYTHON))


def _function_names(code: CodeType) -> tuple[str, ...]:
    """Of the outermost function around some code, and of the closure in that."""
    if code.co_name == "<module>":
        return ()
    if sys.version_info < (3, 11):
        return _functions_by_line(code.co_filename).get(code.co_firstlineno, ())
    outer, is_nested, inner = code.co_qualname.partition(".<locals>.")
    if "<" in outer or not (is_nested or code.co_flags & inspect.CO_OPTIMIZED):
        return ()
    function, closure = outer.replace(".", "::"), inner.partition(".")[0]
    return (function, closure_name(function, closure)) if closure.isidentifier() else (function,)


@cache
def _functions_by_line(filename: str) -> dict[int, tuple[str, ...]]:
    """For Python 3.10, whose code objects do not have their qualified names."""
    lines: dict[int, tuple[str, ...]] = {}

    def add(node: ast.AST, owner: str, function: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.ClassDef) and not function:
                add(child, f"{owner}{child.name}::", "")
            elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                first = min(each.lineno for each in (child, *child.decorator_list))
                names = (function, closure_name(function, child.name)) if function else (owner + child.name,)
                lines.update(dict.fromkeys(range(first, (child.end_lineno or first) + 1), names))
                if not function:
                    add(child, owner, names[0])
            elif not isinstance(child, ast.expr):
                add(child, owner, function)

    try:
        with open(filename, "rb") as source:
            add(ast.parse(source.read()), "", "")
    except (OSError, SyntaxError, ValueError):
        return {}
    return lines
