"""What a test file runs when CI starts it as a script."""

from __future__ import annotations

import ast
import re
from enum import Enum, auto

_PYTEST_MAIN = re.compile(r"pytest\.main\((args=)?\[('-[vqxs]+', )*__file__(, '-[vqxs]+')*(, \*sys\.argv\[1:\])?\]\)")
_CLASS_MAIN = re.compile(r"\b(unittest|absltest|test)\.main\((verbosity=\d|testLoader=[\w.]+\(\))?\)|\brun_tests\(\)")


class Runs(Enum):
    NOTHING = auto()
    EVERYTHING = auto()
    UNKNOWN = auto()


def tests_run_by(text: str) -> Runs:
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return Runs.UNKNOWN
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    own = [node for node in module.body if isinstance(node, definitions)]
    rest = "\n".join(ast.unparse(node) for node in module.body if node not in own)
    if _PYTEST_MAIN.search(rest):
        return Runs.EVERYTHING
    # unittest's runners pass over plain functions, and over classes that extend nothing.
    plain = any(node.name.lower().startswith("test") and not getattr(node, "bases", None) for node in own)
    if _CLASS_MAIN.search(rest) and not plain:
        return Runs.EVERYTHING
    tests = [node.name for node in own if node.name.lower().startswith("test")]
    # At most as deep as the main block, and so under no other condition.
    called = re.findall(r"^(?:    )?(test\w*)\(\)$", rest, re.MULTILINE)
    if tests and set(tests) <= set(called):
        return Runs.EVERYTHING
    starters = ["__main__", "main", "run", *(node.name for node in own)]
    return Runs.UNKNOWN if set(re.findall(r"\w+", rest)).intersection(starters) else Runs.NOTHING
