"""A process that imports pytest, its plugins and the named modules once, and forks each child from that state."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Generator, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

from testgen.runner.signals import TICK

DEVICE_FILES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dri/", "/dev/accel")
"""Open once CUDA, ROCm, a graphics driver or a TPU has started, after which a fork cannot use it."""


class _PluginsLoaded(BaseException):
    pass


class _StopBeforeConftests:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, None, None]:
        yield from ()  # only a wrapper comes before capturing and coverage, and a wrapper must be a generator
        raise _PluginsLoaded(*map(str, early_config.getini("pythonpath")))


def preload(arguments: list[str], modules: Sequence[str]) -> None:
    path = list(sys.path)
    try:
        # Imported in any other way, plugins would make each child warn that it cannot rewrite their assertions.
        pytest.main(arguments, [_StopBeforeConftests()])
    except _PluginsLoaded as loaded:
        sys.path[:] = [*loaded.args, *path]
    for module in ("pdb", *modules):  # pytest imports pdb in every run, but only once it is configured
        import_module(module)
    sys.path[:] = path
    if devices := open_files(DEVICE_FILES):
        sys.exit(f"preloading opened {devices[0]}, which makes forking unsafe; preload less")
    gc.freeze()


def open_files(prefixes: tuple[str, ...]) -> list[str]:
    """Those that this process has open. Only Linux can say."""
    paths = [os.path.realpath(link) for link in Path("/proc/self/fd").glob("*")]
    return [path for path in paths if path.startswith(prefixes)]


def serve(runner: Connection) -> list[str]:
    """Returns only in a child, with pytest's arguments, so that the child exits as a fresh interpreter would."""
    while True:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                runner.send((ended[0], os.waitstatus_to_exitcode(ended[1])))
        if not runner.poll(TICK):
            continue
        arguments, variables, log = runner.recv()
        if pid := os.fork():
            runner.send((pid, None))
            continue
        os.setsid()
        runner.close()
        with open(log, "ab") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        os.environ.update(variables)
        return list(arguments)


def main() -> int:
    runner: Connection = Connection(int(sys.argv[1]))
    preload(*runner.recv())
    sys.stdout.flush()
    runner.send((os.getpid(), None))
    sys.argv[1:] = serve(runner)
    return pytest.main()


if __name__ == "__main__":
    sys.exit(main())
