"""The frozen records that analysis produces. Paths are POSIX and relative to pytest's rootdir.

They are named tuples because a large suite has hundreds of thousands of them, in the cache and between processes.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

ANY_GPU = "gpu"
"""The device kind that stands for a GPU of any make."""
MANY = 8
"""How many devices the largest machine has that each test is tried on."""

Fact = bool | int | float | str | tuple["Fact", ...]


class Device(NamedTuple):
    kind: str = ANY_GPU
    count: int = 1  # type: ignore[assignment]
    capability: str | None = None
    remote: bool = False


class World(NamedTuple):
    """A machine that tests are evaluated on. `env` and `facts` are sorted pairs; `args` are pytest's."""

    devices: tuple[Device, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    facts: tuple[tuple[str, Fact], ...] = ()
    args: tuple[str, ...] = ()

    @property
    def gpus(self) -> tuple[Device, ...]:
        """Every accelerator, TPUs included."""
        return tuple(device for device in self.devices if device.kind != "cpu" and device.count)

    def count_of(self, kind: str) -> int:
        """How many devices could serve a use of this kind."""
        if kind == "cpu":
            return sum(device.count for device in self.devices if device.kind == kind) or 1
        return sum(device.count for device in self.gpus if kind == device.kind or ANY_GPU in (kind, device.kind))


class Need(Enum):
    """How much a test depends on a GPU, weakest first."""

    NONE = "none"
    OPTIONAL = "optional"
    UNKNOWN = "unknown"
    REQUIRED = "required"

    @property
    def strength(self) -> int:
        return _STRENGTH[self]


_STRENGTH = {need: rank for rank, need in enumerate(Need)}


class Evidence(NamedTuple):
    path: str
    line: int
    message: str


class LimitHit(NamedTuple):
    limit: str
    path: str
    line: int


class Symbol(NamedTuple):
    """A definition. `name` is its `__qualname__`; `line` is that of `def` or `class`, below any decorators."""

    path: str
    name: str
    line: int


class Mark(NamedTuple):
    """A pytest mark. Arguments that are not plain data are `...`. `path` and `line` say where it was applied."""

    name: str
    args: tuple[object, ...] = ()
    kwargs: tuple[tuple[str, object], ...] = ()
    path: str = ""
    line: int = 0


class Outcome(Enum):
    """What happens to a case on one machine, if the job selects it."""

    RUNS = "runs"
    SKIPS = "skips"
    RETURNS = "returns"
    """It returns before it does anything, and so passes."""
    FAILS = "fails"
    """It uses a device that the machine lacks."""
    UNKNOWN = "unknown"
    """It may skip: that depends on `Behaviour.facts`, or the evaluator ran out of steps."""


class Behaviour(NamedTuple):
    """A case in one world."""

    marks: tuple[Mark, ...] = ()
    """Closest first; `parametrize` marks are there without their arguments."""
    outcome: Outcome = Outcome.RUNS
    reason: str = ""
    """Why it does not simply run, such as the skip's own reason."""
    evidence: tuple[Evidence, ...] = ()
    """For a skip or a return, it starts at the guard as applied to this test. For a use, it leads to the use."""
    facts: tuple[str, ...] = ()
    """The keys of a lane's `facts` that would decide an unknown outcome."""
    unconditional: bool = False
    """It is skipped on every machine: a plain `skip` mark, or a skip that read nothing of the world."""
    uses: tuple[Device, ...] = ()
    """The GPUs that it is proven to use here, present or not. A case that may skip can have some."""
    open_marks: bool = False
    """It may have more marks than these, from a decorator or hook that was not understood."""


class Switch(NamedTuple):
    """A variable that a skipped case waits for, and what the case does without a GPU once that is 1."""

    variable: str
    behaviour: Behaviour


class Case(NamedTuple):
    id: str | None
    """The full node id, or None if it cannot be known."""
    behaviours: Mapping[World, Behaviour]
    """By world. A world in which pytest does not collect the case is absent."""
    need: Need = Need.NONE
    devices: tuple[Device, ...] = ()
    """The kinds and counts that it needs or, if it is optional, would use."""
    evidence: tuple[Evidence, ...] = ()
    """Why it has that need, or why the need is unknown."""
    target: str | None = None
    parameters: tuple[tuple[str, int], ...] = ()
    """Each parametrized argument, with the position of its value in the list that it came from."""
    switch: Switch | None = None
    """Set only if the case then fails."""
    surely_adapts: bool = False
    """It is optional, and not only because product code that was not followed may use a GPU."""


class Fixture(NamedTuple):
    name: str
    scope: str
    definition: Symbol


class Test(NamedTuple):
    """A test function. A file whose tests cannot be listed has one, with its path as `id` and no definition."""

    id: str
    line: int
    """In the test's own file: its `def`, or the class or import that brought it in."""
    cases: tuple[Case, ...]
    complete: bool = True
    """False when cases may be missing."""
    stable: bool = True
    """False when ids can change from run to run."""
    definition: Symbol | None = None
    classes: tuple[Symbol, ...] = ()
    """The classes that it is collected in, outermost first."""
    fixtures: tuple[Fixture, ...] = ()
    """Those in the repository that it uses, directly or not, autouse ones included."""

    @property
    def path(self) -> str:
        return self.id.partition("::")[0]

    @property
    def need(self) -> Need:
        return max((case.need for case in self.cases), key=_STRENGTH.__getitem__, default=Need.UNKNOWN)


class Sighting(Enum):
    """Something that evaluation came across, and that a lint rule reports."""

    NOT_ANALYSED = "not-analysed"
    GPU_USE_AT_IMPORT = "gpu-use-at-import"
    TARGET_LOOP = "target-loop"
    INEFFECTIVE_MARK = "ineffective-mark"
    UNSTABLE_ID = "unstable-id"
    SHADOWED_TEST = "shadowed-test"
    BREAKPOINT = "breakpoint"
    DISABLED_TEST = "disabled-test"


class Observation(NamedTuple):
    kind: Sighting
    path: str
    line: int
    message: str
    """A predicate that reads on from the test's name or, with no test, a sentence."""
    test: str | None = None
    evidence: tuple[Evidence, ...] = ()
    column: int = 1


class Comment(NamedTuple):
    """A comment that starts with `testgen:`. `text` is what follows the colon."""

    line: int
    column: int
    text: str
    alone: bool
    """Nothing else is on its line."""


class TestFile(NamedTuple):
    path: str
    tests: tuple[Test, ...] = ()
    complete: bool = True
    """False when tests may be missing."""
    observations: tuple[Observation, ...] = ()
    comments: tuple[Comment, ...] = ()
    plugins: tuple[str, ...] = ()
    """The conftest files and the repository's own plugins that apply to it."""
    lists: tuple[str, ...] = ()
    """Data files that those plugins read during collection, such as exclusion lists."""
    references: tuple[Evidence, ...] = ()
    """The entries of those plugins' literal lists of node ids. Each message is an id."""
    skipped: str | None = None
    """The reason, if the whole file is skipped at import in the base world."""
    limits: tuple[LimitHit, ...] = ()
    """Where its analysis went past a limit."""


class Suite(NamedTuple):
    files: tuple[TestFile, ...]
    """In pytest's order."""
    base: World
    """The machine with no GPU. Every case was looked for in it, and in each world that was asked for."""

    @property
    def tests(self) -> list[Test]:
        return [test for file in self.files for test in file.tests]
