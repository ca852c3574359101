"""What a recorded process can know of the processes that it starts."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from testgen.recorder.checkout import Checkout

_PLAIN_TOOLS = frozenset(
    {
        *("cat", "less", "more", "head", "tail", "sed", "grep", "sort", "wc", "diff", "cp", "mv", "rm", "mkdir"),
        *("touch", "echo", "printf", "true", "false", "sleep", "uname", "nproc", "which", "nvidia-smi", "rocm-smi"),
    }
)
"""These run none of the repository's code, and read only the files that they are given."""
_BOOKKEEPERS = ("multiprocessing.resource_tracker", "multiprocessing.forkserver", "backend.resource_tracker")
"""Processes that outlive a pool, and run none of its work."""


def read_by_tool(checkout: Checkout, program: Any, words: Sequence[Any], cwd: Any) -> list[str] | None:
    """The repository's files that a plain tool is given. It is None for a program that could use any."""
    name, folder = os.fsdecode(program), os.fsdecode(cwd or ".")
    if os.path.basename(name) not in _PLAIN_TOOLS or checkout.file_at(os.path.join(folder, shutil.which(name) or name)):
        return None
    paths = [os.path.join(folder, word.rpartition("=")[2]) for word in map(os.fsdecode, words[1:]) if word]
    if any(map(checkout.folder_at, paths)):
        return None
    return [file for file in map(checkout.file_at, paths) if file]


class Children:
    def __init__(self) -> None:
        self.may_be_new = False
        self._known: list[Any] = []

    def any_alive(self) -> bool:
        has_new = self.may_be_new and not _has_no_child()
        self.may_be_new = False
        if not (has_new or self._known):
            return False
        import psutil

        if has_new:
            self._known = psutil.Process().children(recursive=True)
        alive = []
        for child in self._known:
            with suppress(psutil.Error):
                if child.status() != psutil.STATUS_ZOMBIE and not _is_bookkeeper(child):
                    alive.append(child)
        self._known = alive
        return bool(alive)


def _has_no_child() -> bool:
    """A quick answer where the system has one, since psutil reads of every process on the machine."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    except AttributeError:
        pass
    return False


def _is_bookkeeper(process: Any) -> bool:
    """A fork server's children have its command line."""
    command = " ".join(process.cmdline())
    return process.ppid() == os.getpid() and any(name in command for name in _BOOKKEEPERS)
