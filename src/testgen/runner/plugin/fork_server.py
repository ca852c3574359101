"""The child that stops just short of the first conftest, preloads modules, and forks the other children from there.

Each fork carries on as an ordinary pytest run, with its plugins loaded and its arguments read, and exits as one.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path

import pytest

from testgen.runner.journal import OUTPUT, ServeJob
from testgen.runner.signals import bell

DEVICE_FILES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dri/", "/dev/accel")
"""Open once CUDA, ROCm, a graphics driver or a TPU has started, after which a fork cannot use it."""
_ALWAYS = ("pdb",)
"""pytest imports it in every run, but later."""


def serve(job: ServeJob, config: pytest.Config) -> Path:
    """Returns only in a fork, with that child's folder."""
    runner: Connection = Connection(job.descriptor)
    _preload(job, config)
    _tell(runner, os.getpid(), None)
    folder, variables = _fork_on_request(runner)
    os.setsid()
    runner.close()
    with Path(folder, OUTPUT).open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ.update(variables)
    return Path(folder)


def _fork_on_request(runner: Connection) -> tuple[str, dict[str, str]]:
    with bell() as exits:
        while True:
            ready = wait([runner, exits])
            if exits in ready:
                os.read(exits, 4096)
                with suppress(ChildProcessError):
                    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                        _tell(runner, ended[0], os.waitstatus_to_exitcode(ended[1]))
            if runner in ready:
                folder, variables = runner.recv()
                if not (pid := os.fork()):
                    return folder, variables
                _tell(runner, pid, None)


def _tell(runner: Connection, pid: int, status: int | None) -> None:
    runner.send((pid, status))
    os.kill(os.getppid(), signal.SIGCHLD)  # the runner wakes as it would for a child of its own


def _preload(job: ServeJob, config: pytest.Config) -> None:
    with pytest.MonkeyPatch.context() as patch:
        if missing := [str(folder) for folder in config.getini("pythonpath") if str(folder) not in sys.path]:
            patch.setattr(sys, "path", [*missing, *sys.path])  # early releases of pytest 8 add them later
        for module in (*_ALWAYS, *job.modules):
            import_module(module)
    if devices := open_files(DEVICE_FILES):
        raise pytest.UsageError(f"preloading opened {devices[0]}, which makes forking unsafe; preload less")
    sys.stdout.flush()
    gc.freeze()


def open_files(prefixes: tuple[str, ...]) -> list[str]:
    """Those that this process has open. Only Linux can say."""
    paths = [os.path.realpath(link) for link in Path("/proc/self/fd").glob("*")]
    return [path for path in paths if path.startswith(prefixes)]
