"""A recorded run. Paths are POSIX and relative to pytest's rootdir."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from testgen.model import Device

Used = tuple[str, ...]
"""Parts of the repository: a function as `path::name` or `path::Class::name`, a file that was opened for reading as
`path`, and a folder that was listed as `path/`. What is nested in a function counts as that function, and a
function that is defined there also has its `closure_name`."""

WITHHELD = "<withheld>"
"""Stands for text that may be a secret."""


class Ending(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    """In its body or in a fixture."""
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    CRASHED = "crashed"
    """Its process died, or was killed."""
    NOT_RUN = "not run"
    """It was selected, but the run stopped first."""


@dataclass(frozen=True)
class RecordedCase:
    id: str
    outcome: Ending
    seconds: float = 0.0
    used: Used = ()
    """With what its shared fixtures used, whichever case set them up."""
    traced: bool = False
    """Whether `used` is all that it ran. It is not if the case had another process or displaced the tracer."""
    reason: str = ""
    """Why it was skipped."""

    @property
    def complete(self) -> bool:
        """Whether `used` shows all that the case needs. One that stopped early may go further the next time."""
        return self.traced and self.outcome is Ending.PASSED


@dataclass(frozen=True)
class Invocation:
    """How pytest was called."""

    args: tuple[str, ...] = ()
    """Its command line, without `addopts` and `PYTEST_ADDOPTS`."""
    cwd: str = "."
    paths: tuple[str, ...] = ()
    """The folders, files and node ids among the arguments, from the rootdir. With `--pyargs`, as they were given."""
    select: str = ""
    keyword: str = ""
    """The `-m` and `-k` in force, from wherever they came."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that were set, of those that the repository's code, pytest, a profile or a lane names."""
    job: str = ""
    """The CI service's name for the job."""
    python: str = ""
    platform: str = ""
    """`sys.platform`."""


@dataclass(frozen=True)
class Run:
    """One pytest call, with its workers; or one step of `testgen run`, with its children."""

    commit: str = ""
    """Empty outside a git checkout."""
    edited: Mapping[str, str | None] = field(default_factory=dict)
    """The `content_digest` of each file that differed from the commit or was untracked. None: it was not there."""
    started: float = 0.0
    """Seconds since the epoch."""
    invocation: Invocation = Invocation()
    lane: str = ""
    """Empty if pytest was given no lane, shard or manifest."""
    step: str = ""
    shard: int | None = None
    shards: int | None = None
    manifest: str = ""
    devices: tuple[Device, ...] = ()
    """The accelerators that the run could see."""
    cases: tuple[RecordedCase, ...] = ()
    """Those that it selected. A file or class that failed or skipped in collection is one, under its own id."""
    loading: Mapping[str, Used] = field(default_factory=dict)
    """What ran once for many, by the file that was being imported or collected."""
    session: Used = ()
    """What ran outside every case and file, as hooks do."""
    compiled: tuple[str, ...] | None = None
    """The Python files in whose place an extension module was loaded. None: the record does not say."""

    @property
    def label(self) -> str:
        return f"{self.lane}/{self.step}" if self.step else self.lane


def closure_name(function: str, closure: str) -> str:
    return f"{function}::<{closure}>"


def content_digest(content: bytes) -> str:
    """The same whichever line ends a checkout has."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
