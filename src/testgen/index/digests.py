"""Digests of code, which comments, layout and positions do not change."""

from __future__ import annotations

import marshal
from typing import Any, NamedTuple, get_args

from testgen.project.files import digest
from testgen.syntax import ir

_POSITIONED = frozenset({*get_args(ir.Statement), ir.Decorator, ir.Handler})


class Digests(NamedTuple):
    code: str
    docs: str
    """Empty if there are no docstrings."""


def is_docstring(node: object) -> bool:
    return isinstance(node, ir.Eval) and isinstance(node.value, ir.Const) and isinstance(node.value.value, str)


def digests(*nodes: object) -> Digests:
    docs: list[str] = []

    def shape(part: Any) -> Any:
        if not isinstance(part, tuple):
            return part
        if type(part) is tuple:
            docs.extend(each[1][0] for each in part if is_docstring(each))
            return [shape(each) for each in part if not is_docstring(each)]
        return (type(part).__name__, *map(shape, part[1:] if type(part) in _POSITIONED else part))

    # Later versions of marshal's format depend on which objects are shared.
    code = digest(marshal.dumps(shape(nodes), 2))[:16]
    return Digests(code, digest(marshal.dumps(docs, 2))[:16] if docs else "")
