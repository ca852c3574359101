"""The parts of pytest's node ids."""

from __future__ import annotations

import re
from collections.abc import Iterator


def file_of(node_id: str) -> str:
    return node_id.partition("::")[0]


def without_parameters(node_id: str) -> str:
    """Parameters can hold anything, `::` included, and so can a path hold `[`."""
    bracket = node_id.find("[", node_id.find("::"))
    return node_id if bracket < 0 else node_id[:bracket]


def without_xdist_group(name: str) -> str:
    """Some releases of xdist add `@group` to a name under `--dist loadgroup`."""
    return re.sub(r"@[^\]:/]*$", "", name) if "@" in name else name


def enclosing_ids(node_id: str) -> Iterator[str]:
    """The id itself, then its test's, its classes' and its file's."""
    outer = without_parameters(node_id)
    if outer != node_id:
        yield node_id
    while outer:
        yield outer
        outer = outer.rpartition("::")[0]


def holds_id(outer: str, inner: str) -> bool:
    """Whether a folder, file or node id is, or holds, another."""
    return outer in (".", inner) or inner.startswith((f"{outer}/", f"{outer}::", f"{outer}["))


def clean_id(text: str) -> str:
    """An id or a prefix as pytest spells it: with forward slashes in its path, and its parameters escaped."""
    path, separator, names = text.strip().partition("::")
    names, bracket, parameters = names.partition("[")
    parameters = parameters.encode("ascii", "backslashreplace").decode()
    return path.replace("\\", "/").removeprefix("./") + separator + names + bracket + parameters
