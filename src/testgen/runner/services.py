"""What a lane needs around its tests: set-up, background services, a reset after a crash, and tear-down."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from testgen.config.runner import RunSettings, Service
from testgen.runner.journal import Follower, read_output
from testgen.runner.logs import Logs
from testgen.runner.processes import TAG, Process, describe_exit, spawn, stop
from testgen.runner.progress import say
from testgen.runner.results import LaneFailure, Result
from testgen.runner.signals import doze, pause, wait_for

COMMAND_SECONDS = 600
_GRACE_SECONDS = 5
_RETRY_SECONDS = 0.1


class Services:
    def __init__(self, keys: RunSettings, cwd: Path, env: Mapping[str, str], scratch: Path, logs: Logs) -> None:
        self.env = env
        """With what the set-up commands have exported."""
        self._keys = keys
        self._cwd = cwd
        self._scratch = scratch
        self._logs = logs
        self._services: dict[str, tuple[Process, Path]] = {}
        self._commands: list[Process] = []
        """Kept to the end, since a daemon that one starts, such as adb's, serves the whole lane."""

    def start(self) -> None:
        exports = self._scratch / "exports"
        for command in self._keys.setup or ():
            exports.write_bytes(b"")
            save = f"command -p env -0 > {shlex.quote(str(exports))}"
            self._run("setup", command, pause, f"trap {shlex.quote(save)} EXIT; ")
            pairs = (os.fsdecode(entry).partition("=") for entry in exports.read_bytes().split(b"\0"))
            # A command that ends in `exec`, or sets a trap of its own, saves nothing.
            self.env = {name: value for name, _, value in pairs if name and not name.startswith(TAG)} or self.env
        for name, service in (self._keys.services or {}).items():
            say(f"service {name}: {service.command}")
            log = self._logs.start(f"service-{name}")
            self._services[name] = self._shell(service.command, log), log
            if service.ready:
                self._await(name, service)

    def check(self) -> None:
        for name, (process, log) in self._services.items():
            if (status := process.poll()) is not None:
                hint = "" if status else "; a service must stay in the foreground"
                raise LaneFailure(f"service {name}", describe_exit(status) + hint, read_output(log))

    def pause(self) -> None:
        pause()
        self.check()

    @property
    def alive(self) -> bool:
        return all(process.poll() is None for process, _ in self._services.values())

    @property
    def resets(self) -> bool:
        return bool(self._keys.reset)

    def reset(self) -> None:
        for command in self._keys.reset or ():
            self._run("reset", command, pause)

    def stop(self) -> list[Result]:
        """Stop the services, then run every tear-down command, whatever happens to the others. Returns failures."""
        failures = []
        try:
            for process, _ in reversed(self._services.values()):
                stop([process], signal.SIGTERM, _GRACE_SECONDS)
            for command in self._keys.teardown or ():
                try:
                    self._run("teardown", command, doze)
                except LaneFailure as failure:
                    failures.append(failure.result)
        finally:
            for process in self._commands:
                process.kill()
        return failures

    def _await(self, name: str, service: Service) -> None:
        deadline = time.monotonic() + service.ready_timeout
        log = self._scratch / "ready"
        while time.monotonic() < deadline:
            log.write_bytes(b"")
            probe = self._shell(service.ready, log)
            try:
                if _status_within(probe, deadline - time.monotonic(), self.pause) == 0:
                    return
            finally:
                probe.kill()
            wait_for(lambda: False, _RETRY_SECONDS, self.pause)
        details = read_output(self._services[name][1]) + read_output(log)
        raise LaneFailure(f"service {name}", f"was not ready after {service.ready_timeout:g} s", details)

    def _run(self, what: str, command: str, rest: Callable[[], None], prologue: str = "") -> None:
        say(f"{what}: {command}")
        log = self._scratch / f"command-{len(self._commands)}"
        process = self._shell(prologue + command, log)
        self._commands.append(process)
        output = Follower(log)
        limit = self._keys.command_timeout or COMMAND_SECONDS

        def relay() -> None:
            say(output.read().decode(errors="replace"))
            rest()

        try:
            status = _status_within(process, limit, relay)
        finally:
            if process.poll() is None:
                stop([process], signal.SIGTERM, _GRACE_SECONDS)
            say(output.read(to_the_end=True).decode(errors="replace"))
        if status != 0:
            how = f"was still running after {limit:g} s" if status is None else describe_exit(status)
            raise LaneFailure(what, f"`{command}` {how}", read_output(log))

    def _shell(self, script: str, log: Path) -> Process:
        shell: Sequence[str] = (shutil.which("bash") or "/bin/sh", "-e", "-c")
        return spawn([*shell, script], self._cwd, self.env, log)


def _status_within(process: Process, seconds: float, rest: Callable[[], None]) -> int | None:
    wait_for(lambda: process.poll() is not None, seconds, rest)
    return process.poll()
