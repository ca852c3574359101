"""What the runner and a child tell each other, through files in a folder of the child's own.

The child appends each event as it happens, so what it has done is known however it ends.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from json import dumps, loads
from os import getpid, write  # bound now, since tests patch them
from pathlib import Path
from typing import Any, NamedTuple, get_args

from testgen.runner.results import Attempt, Status

JOB, EVENTS, OUTPUT, STACK, CAPTURED, COVERAGE = "job", "events", "output", "stack", "captured", "coverage"
RECORD = "record"
"""The files in a child's folder."""


class Item(NamedTuple):
    """A case, as real pytest collected it."""

    id: str
    path: str
    """Absolute."""
    test: str
    position: int
    """Among the cases of its test. It finds the case in another process if the id is random."""
    group: str | None = None
    reruns: int | None = None
    """From a `flaky` mark."""
    skips: bool = False
    """A mark skips it even where every GPU is seen."""

    def is_in(self, collector: str) -> bool:
        return collector == "." or self.test.startswith((f"{collector}::", f"{collector}/"))


class ListJob(NamedTuple):
    root: str
    paths: Sequence[str] = ()
    """Folders, files or node ids that narrow the selection."""
    together: Sequence[Sequence[str]] = ()
    """The prefixes of each keep-together group, for a run with no lane to give them."""
    avoid: Sequence[str] = ()
    """Collectors that have killed an earlier child."""
    every_shard: bool = False
    record: bool = False


class RunJob(NamedTuple):
    items: Sequence[Item]
    spread: bool = False
    """Whether pytest-xdist may start workers."""
    every_file: bool = False
    """It collects all that the listing did, since some of its items come from other files, as through a registry."""
    all_or_none: bool = False
    """It runs nothing if an item is missing, since the others may then have moved up in their list of cases."""
    record: bool = False


class CoverageJob(NamedTuple):
    files: Sequence[str]
    failed: bool


class ServeJob(NamedTuple):
    descriptor: int
    """Of the connection to the runner."""
    modules: Sequence[str]


Job = ListJob | RunJob | CoverageJob | ServeJob


class Configured(NamedTuple):
    """What the runner must know of pytest's options, wherever they were given."""

    maxfail: int = 0
    reruns: int = 0
    xdist: bool = False
    captures: bool = True
    junit: str | None = None
    junit_prefix: str | None = None
    properties: Mapping[str, str] | None = None
    """For JUnit: the lane, step, shard and manifest, if there are any."""


class Collecting(NamedTuple):
    id: str | None
    """None when it is done."""


class Uncollected(NamedTuple):
    """A collector failed or skipped."""

    id: str
    attempt: Attempt


class Missing(NamedTuple):
    """The child did not collect one of its job's items."""

    number: int
    attempt: Attempt


class Started(NamedTuple):
    number: int
    """The item's place in the job."""
    pid: int
    worker: str | None
    offset: int
    """How much output came before."""


class Failing(NamedTuple):
    """A failure, told at once in case the tear-down that follows never ends."""

    number: int
    details: str


class Finished(NamedTuple):
    number: int
    attempt: Attempt


class WorkerDown(NamedTuple):
    worker: str


Event = Item | Configured | Collecting | Uncollected | Missing | Started | Failing | Finished | WorkerDown
_RECORDS = {record.__name__: record for record in get_args(Event | Job)}


def _encode(record: Event | Job) -> bytes:
    return dumps([type(record).__name__, *record]).encode() + b"\n"


def _decode(line: bytes) -> Any:
    name, *fields = loads(line)
    record = _RECORDS[name](*fields)
    if isinstance(record, RunJob):
        return record._replace(items=[Item(*item) for item in record.items])
    if isinstance(record, Uncollected | Missing | Finished):
        status, *rest = fields[-1]
        return record._replace(attempt=Attempt(Status(status), *rest))
    return record


def write_job(scratch: Path, job: Job) -> Path:
    """Returns the new child's folder."""
    folder = Path(tempfile.mkdtemp(prefix="child-", dir=scratch))
    (folder / JOB).write_bytes(_encode(job))
    for name in (EVENTS, OUTPUT, STACK):
        (folder / name).touch()
    return folder


def read_job(folder: Path) -> Job:
    job: Job = _decode((folder / JOB).read_bytes())
    return job


class Journal:
    """The child's end. pytest-xdist's workers share the file, and an append is atomic."""

    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / EVENTS, os.O_WRONLY | os.O_APPEND)
        self.pid = getpid()

    def write(self, event: Event) -> None:
        if getpid() == self.pid:  # a test's fork may run on through pytest
            write(self._file, _encode(event))


class Follower:
    """Reads the whole lines that have been added to a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def read(self, to_the_end: bool = False) -> bytes:
        if self._path.stat().st_size <= self._offset:
            return b""
        with self._path.open("rb") as stream:
            stream.seek(self._offset)
            data = stream.read()
        if not to_the_end:
            data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        return data


def parse_events(data: bytes) -> list[Event]:
    return [_decode(line) for line in data.splitlines()]


def read_output(path: Path, start: int = 0, limit: int = 1_000_000) -> str:
    """A log from `start` on, or its last `limit` bytes."""
    with path.open("rb") as stream:
        stream.seek(max(start, path.stat().st_size - limit))
        return stream.read(limit).decode(errors="replace")


def section(title: str, text: str) -> str:
    return f"--- {title} ---\n{text.rstrip()}\n" if text.strip() else ""
