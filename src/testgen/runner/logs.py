"""The folder of logs: one for each failed test, and one for each service."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

from testgen.output import write_atomically
from testgen.project.files import digest
from testgen.runner.results import Result

DEFAULT_LOGS = "testgen-logs"
_NAME_LENGTH = 120


class Logs:
    def __init__(self, top: Path | None, rootdir: Path, job: str) -> None:
        """`job` keeps apart the lanes and shards that share a checkout."""
        self._ignore = None if top else rootdir / DEFAULT_LOGS / ".gitignore"
        self._folder = (top or rootdir / DEFAULT_LOGS) / _safe(job)

    def start(self, name: str) -> Path:
        """An empty log."""
        return self._write(f"{_safe(name)}.log", "")

    def update(self, label: str, result: Result, command: str) -> Path | None:
        """Write a test's log if it failed, or else remove the one from an earlier run."""
        if not result.failures and not self._earlier:
            return None
        unique = digest(ascii((label, result.id)).encode())[:8]
        name = f"{_safe(result.id)}-{unique}.log"
        if not result.failures:
            if name in self._earlier:
                (self._folder / name).unlink(missing_ok=True)
            return None
        attempts = [
            f"=== attempt {number}: {attempt.status.value} in {attempt.seconds:.2f} s ===\n"
            f"{attempt.message}\n\n{attempt.details}"
            for number, attempt in enumerate(result.attempts, 1)
        ]
        return self._write(name, "\n".join([result.id, command, "", *attempts]))

    @cached_property
    def _earlier(self) -> set[str]:
        return {path.name for path in self._folder.glob("*.log")}

    def _write(self, name: str, text: str) -> Path:
        if self._ignore and not self._ignore.exists():  # or `--since` would take the logs for a change
            write_atomically(self._ignore, "*\n")
        write_atomically(self._folder / name, text.encode(errors="backslashreplace"))
        return self._folder / name


def _safe(text: str) -> str:
    """A file name that every system, and every CI service's upload, accepts."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[-_NAME_LENGTH:].strip(".-") or "unnamed"
