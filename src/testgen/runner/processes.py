"""Starts a process so that it, and all that it starts, can be ended."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from testgen.errors import UserError
from testgen.runner.signals import doze, wait_for

TAG = "TESTGEN_PROCESS_"
_DEATH_SECONDS = 10
"""A process that is stuck in a driver may never die."""

Poll = Callable[[], int | None]


class Process:
    """The leader of a new process group.

    A daemon leaves both its group and its parent, so descendants are also known by a variable that they inherit.
    """

    def __init__(self, start: Callable[[Mapping[str, str]], tuple[int, Poll]]) -> None:
        """`start` adds the given variables to the environment, and returns the pid and a way to poll its status."""
        self._tag = TAG + os.urandom(8).hex().upper()
        self._older = set(psutil.pids())
        self._dying: list[psutil.Process] = []
        self.pid, self.poll = start({self._tag: "1"})

    def signal_group(self, number: int) -> None:
        if self.poll() is None or not psutil.pid_exists(self.pid):  # or else the number has been given out again
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        """End it and its descendants, and wait until they have let go of their devices and ports."""
        wait_for(self._kill_survivors, _DEATH_SECONDS, doze)

    def _kill_survivors(self) -> bool:
        """Whether there were none. One may fork between being found and being killed, so this is repeated."""
        self._dying = list(filter(_alive, {*self._dying, *self._family()}))
        self.signal_group(signal.SIGKILL)
        for member in self._dying:
            with suppress(psutil.Error):
                member.kill()
        return not self._dying and self.poll() is not None

    def _family(self) -> list[psutil.Process]:
        family = []
        if self.poll() is None:
            with suppress(psutil.Error):
                leader = psutil.Process(self.pid)
                family += [leader, *leader.children(recursive=True)]
        for pid in set(psutil.pids()) - self._older:
            with suppress(psutil.Error, OSError):
                if self._tag in (process := psutil.Process(pid)).environ():
                    family.append(process)
        return family


def spawn(command: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path, keep: Sequence[int] = ()) -> Process:
    """Output goes to a file, since a pipe could be held open by a grandchild. `keep` are descriptors to pass on."""

    def start(tag: Mapping[str, str]) -> tuple[int, Poll]:
        with log.open("ab") as output:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env={**env, **tag},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=keep,
                start_new_session=True,
            )
        return child.pid, child.poll

    try:
        return Process(start)
    except ValueError as error:  # a NUL in a command or a variable, or `=` in a variable's name
        raise UserError(f"cannot start {command[0]}: {error}") from None


def stop(processes: Sequence[Process], number: int, grace: float) -> None:
    """Ask with a signal, and kill what is left after `grace` seconds."""
    for process in processes:
        process.signal_group(number)
    wait_for(lambda: all(process.poll() is not None for process in processes), grace, doze)
    for process in processes:
        process.kill()


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"was killed by {name} ({signal.strsignal(-status)})"


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
