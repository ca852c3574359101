"""The graph while it is being built, and the nodes that stand for a choice among symbols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

ANY_MEMBER = "<any member>"
"""Code that looks an attribute up by an unknown name on an unknown object leads here."""
ANY_MODULE = "<any module>"
ANY_FIXTURE = "<any fixture>"
ANY_INSTANCE = "<any instance>"
"""Code that unpickles, and so may hold an instance of a class that it never names."""
ANY_ANNOTATION = "<any annotation>"
ANY_DOCSTRING = "<any docstring>"
ANY_PROGRAM = "<any program text>"
"""Code that gives text to `exec` or `eval`."""
ANY_SOURCE = "<any source>"
"""Code that has a compiler read functions."""
CONFIGURED = "<configured>"
"""What is loaded, for every test, because configuration names it."""

ANNOTATED = "is annotated with"
MAY_READ = "may read"
"""The kind of edge that is only a guess, and so does not account for a file."""


def attribute(name: str) -> str:
    """Every method of this name."""
    return f"*.{name}"


def namespace(scope: str) -> str:
    """Everything in a module or a class."""
    return f"{scope}::*"


def contents(container: str) -> str:
    return f"{container}[*]"


def instance(klass: str) -> str:
    """An instance of a class or of a subclass."""
    return f"{klass}()"


class Edges:
    def __init__(self) -> None:
        self.of: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """For each node, what it depends on and how."""
        self.gates: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """In the same way, for an edge that counts only for the tests that also reach some node, that node."""

    def add(self, source: str, targets: Iterable[str], kind: str, gate: str | None = None) -> None:
        known = self.of[source]
        for target in targets:
            if target == source:
                continue
            if target not in known:
                known[target] = kind
                if gate:
                    self.gates[source][target] = gate
            elif source in self.gates and self.gates[source].get(target, gate) != gate:
                # An edge has one gate at most, so with a second reason it always counts.
                del self.gates[source][target]
                known[target] = kind
