"""What pytest's own functions raise, and leave in a trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from testgen.interpret.core import Expectation, Raised, Value
from testgen.interpret.facts import Marker
from testgen.interpret.trace import Event

_SKIPS = frozenset({"unittest.SkipTest", "pytest.skip.Exception", "pytest.Skipped"})


class Skipped(Raised):
    """A skip, or an expected failure, which ends the test the same way."""

    precedence = 1

    def satisfies(self, expectation: Expectation) -> bool:
        return False


def raised_type(lineage: Sequence[str]) -> type[Raised]:
    return Raised if _SKIPS.isdisjoint(lineage) else Skipped


@dataclass(frozen=True)
class Parameter(Marker):
    """A case's argument that was left unknown, so that the evaluation stands for other cases too."""

    name: str


@dataclass(frozen=True)
class OutsideFixture(Marker):
    """A fixture that the repository does not define, or a parameter whose value the source does not decide."""

    name: str


@dataclass(frozen=True)
class PytestOption(Marker):
    """An option that differs from job to job."""


@dataclass(slots=True)
class ImportedOrSkipped(Event):
    module: str
    reaches_importer = True


class ExpectedToFail(Event):
    """The case is marked `xfail` while it runs."""


class ReadsItem(Event):
    """The case looks at its own name or parameters."""


class ReadsMarks(Event):
    """The case looks at its own marks."""


class ReachesFar(Event):
    """The case gets hold of what it does not name: its whole module, or a fixture that it did not request."""


@dataclass
class CaseState:
    """Where the evaluation of a case stands."""

    setting_up: bool = False
    """Hooks and fixtures are under evaluation, and not yet the test."""
    ambient: bool = False
    """What is under evaluation is an autouse fixture from another file."""
    test: Value = None
    """The test's own function, once it is about to be called."""
    tear_downs: list[str] = field(default_factory=list)
    """The names of the methods that are called after the test, if its class has them."""
    paused: list[Value] = field(default_factory=list)
    """The functions of the fixtures that go on after the test."""
    cleanups: list[Callable[[], Value]] = field(default_factory=list)
    """What the test has asked to be called after it."""


class SeenEnough(Exception):
    """Ends the evaluation of a case, since what follows is already known."""
