"""The graph while it is being built, and the nodes that stand for a choice among symbols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

ANY_MEMBER = "<any member>"
"""Code that looks an attribute up by an unknown name on an unknown object leads here."""
ANY_MODULE = "<any module>"
ANY_FIXTURE = "<any fixture>"

MAY_USE = "may look up"
"""From a class to a member. It counts only for the tests that reach `ANY_MEMBER`."""


def attribute(name: str) -> str:
    """Every method of this name."""
    return f"*.{name}"


def namespace(module: str) -> str:
    """Everything in a module."""
    return f"{module}::*"


def contents(container: str) -> str:
    return f"{container}[*]"


class Edges:
    def __init__(self) -> None:
        self.of: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """For each node, what it depends on and how."""

    def add(self, source: str, targets: Iterable[str], kind: str) -> None:
        known = self.of[source]
        for target in targets:
            if target != source and known.get(target, MAY_USE) == MAY_USE:
                known[target] = kind
