"""Finds how much of an item's id can be trusted to mean the same in every shard.

`test_op[cfg3]`, or a generated `test_op_3`, is only the fourth of something. If that is a set or a folder's listing,
each process has its own fourth, and shards that split such ids would run some values twice and lose others.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from testgen.runtime.ids import file_of, without_parameters


def is_python_test(item: pytest.Item) -> bool:
    """Any other item, such as a notebook's cell, may need those before it in its file."""
    return isinstance(item, pytest.Function | pytest.DoctestItem)


def anchor_of(item: pytest.Item, node_id: str, is_ordered: Callable[[str], bool]) -> str:
    """The id that decides the item's shard: its own, or else its test's, a class's or its file's."""
    if not isinstance(item, pytest.Function):
        return node_id
    test_id = without_parameters(node_id)
    path, *names = test_id.split("::")
    if not is_ordered(path):
        written = _written_names(item.path)
        for depth, name in enumerate(names, 1):
            if name not in written and not (depth == len(names) and _has_its_own_name(item)):
                return "::".join([file_of(node_id), *names[: depth - 1]])
    return node_id if is_ordered(test_id) or _spells_its_values(item) else test_id


@cache
def _written_names(file: Path) -> frozenset[str]:
    text = file.read_bytes().decode(errors="replace") if file.is_file() else ""
    return frozenset(re.findall(r"^\W*(?:async\s+)?(?:def|class)\s+(\w+)", text, re.MULTILINE))


def _has_its_own_name(item: pytest.Function) -> bool:
    """Whether a test that is inherited or imported has the name of its `def`."""
    code = getattr(inspect.unwrap(item.function), "__code__", None)
    return code is not None and code.co_name == item.originalname and not code.co_filename.startswith("<")


def _spells_its_values(item: pytest.Function) -> bool:
    """Whether the id is the case's plain values, each from a list of its own. Values may pair up by position too."""
    callspec = getattr(item, "callspec", None)
    if callspec is None:
        return True
    values = list(callspec.params.values())
    if not all(value is None or isinstance(value, str | int | float) for value in values):
        return False
    return list(getattr(callspec, "_idlist", ())) == list(map(str, values))
