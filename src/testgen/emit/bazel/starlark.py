"""Writes calls as buildifier formats them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_PRIORITY = {"name": -5, "size": -4, "timeout": -3, "testonly": -2, "src": -1, "srcs": -1, "deps": 1}
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | str.maketrans(
    {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)


class Call(NamedTuple):
    """Empty arguments are left out, a set is written as a sorted list, and the argument named "" has no keyword."""

    function: str
    arguments: Mapping[str, object]

    @property
    def name(self) -> str:
        return str(self.arguments["name"])


def render(value: object, indent: str = "") -> str:
    inner = indent + "    "
    if isinstance(value, Call):
        given = {key: render(item, inner) for key, item in value.arguments.items() if item}
        if given.keys() <= {""}:
            return f"{value.function}({render(value.arguments[''], indent) if given else ''})"
        keys = sorted(given, key=lambda key: (_PRIORITY.get(key, 0), key))
        return _lines(f"{value.function}(", (f"{key} = {given[key]}" for key in keys), ")", indent)
    if isinstance(value, Mapping):
        return _lines("{", (f"{render(key)}: {render(value[key], inner)}" for key in sorted(value)), "}", indent)
    if isinstance(value, set | frozenset):
        return render(sorted(value, key=_label_order), indent)
    if isinstance(value, list | tuple):
        items = [render(item, inner) for item in value]
        return _lines("[", items, "]", indent) if len(items) > 1 else f"[{''.join(items)}]"
    return f'"{value.translate(_ESCAPES)}"' if isinstance(value, str) else repr(value)


def _lines(opening: str, items: Iterable[str], closing: str, indent: str) -> str:
    return opening + "".join(f"\n{indent}    {item}," for item in items) + f"\n{indent}{closing}"


def _label_order(label: str) -> tuple[int, list[str], str]:
    """Files, then labels of this package, of other packages and of other repositories."""
    phase = next((rank for rank, start in enumerate((":", "//", "@"), 1) if label.startswith(start)), 0)
    return phase, re.split("[.:]", label), label
