"""What the survey finds in one file. These records can be cached."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from testgen.model import Evidence


class Kind(Enum):
    TEST = "test"
    """A test that pytest would collect, if it collected the file."""
    SKIPPED_CLASS = "skipped class"
    """A class of tests that pytest passes over, unless another file uses it."""
    NEVER_CALLED = "never called"
    """A test whose body does not run, although its file is collected."""
    IGNORED_MARKS = "ignored marks"
    STRING_CONDITION = "string condition"
    SETS_DEVICES = "sets devices"
    STARTS_CUDA = "starts CUDA"
    FORKS = "forks"
    IGNORES_FILES = "ignores files"
    """A conftest has `collect_ignore`, or a hook that decides which files are collected."""


class Remark(NamedTuple):
    kind: Kind
    path: str
    line: int
    name: str = ""
    """What it is about: a test as it follows the path in a node id, a variable or a function."""
    message: str = ""
    help: str = ""
    evidence: tuple[Evidence, ...] = ()


class Surveyed(NamedTuple):
    remarks: tuple[Remark, ...] = ()
    imports: tuple[str, ...] = ()
    """The repository's modules that importing it may load."""

    def of(self, kind: Kind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind is kind]
