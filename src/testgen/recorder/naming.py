"""Names a code object as a record does."""

from __future__ import annotations

import ast
import inspect
import sys
from functools import cache
from types import CodeType

from testgen.recorder.checkout import Checkout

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
        name = _outermost_function(code)
        return tuple(f"{path}::{name}" for path in self._sources[filename]) if name else ()


@cache
def _hides_calls(filename: str) -> bool:
    return any(part in filename.replace("\\", "/") for part in (*_STARTS_PROCESSES, *_COMPILES_PYTHON))


def _outermost_function(code: CodeType) -> str:
    if code.co_name == "<module>":
        return ""
    if sys.version_info < (3, 11):
        return _functions_by_line(code.co_filename).get(code.co_firstlineno, "")
    outer, is_nested, _ = code.co_qualname.partition(".<locals>")
    is_function = is_nested or code.co_flags & inspect.CO_OPTIMIZED
    return outer.replace(".", "::") if is_function and "<" not in outer else ""


@cache
def _functions_by_line(filename: str) -> dict[int, str]:
    """For Python 3.10, whose code objects do not have their qualified names."""
    lines: dict[int, str] = {}

    def add(node: ast.AST, owner: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                first = min(each.lineno for each in (child, *child.decorator_list))
                lines.update(dict.fromkeys(range(first, (child.end_lineno or first) + 1), owner + child.name))
            elif not isinstance(child, ast.expr):
                add(child, f"{owner}{child.name}::" if isinstance(child, ast.ClassDef) else owner)

    try:
        with open(filename, "rb") as source:
            add(ast.parse(source.read()), "")
    except (OSError, SyntaxError, ValueError):
        return {}
    return lines
