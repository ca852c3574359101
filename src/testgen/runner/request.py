"""What the user asked to run, and the pytest arguments and shell commands that say the same."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from testgen.config.filters import contains, filters_of, split_arguments
from testgen.config.lanes import Lane, Step
from testgen.config.runner import RunSettings
from testgen.config.settings import Settings
from testgen.records.runs import Run
from testgen.runtime.ids import file_of


@dataclass(frozen=True)
class Request:
    settings: Settings
    lane: Lane | None = None
    """With only the steps to run."""
    paths: Sequence[str] = ()
    """Folders, files or node ids, relative to the rootdir."""
    shard: int | None = None
    shards: int | None = None
    manifest: Path | None = None
    since: str | None = None
    given: RunSettings = field(default_factory=RunSettings)
    """The command line's."""
    variables: Mapping[str, str] = field(default_factory=dict)
    pytest_args: Sequence[str] = ()
    junit: Path | None = None
    logs: Path | None = None
    runs: Sequence[Run] = ()
    """Those of the records that it reads."""
    write_record: Path | None = None

    @property
    def keys(self) -> RunSettings:
        shared = self.settings.options.run
        return self.given.over(self.lane.run.over(shared) if self.lane else shared)

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.lane.steps if self.lane else (Step("", world=self.settings.base),)

    @property
    def shared_env(self) -> dict[str, str]:
        """The variables on which all steps agree."""
        return dict(set.intersection(*(set(step.world.env) for step in self.steps)))

    @property
    def cwd(self) -> Path:
        """Where pytest starts. A lane's arguments are written for the rootdir."""
        return self.settings.rootdir if self.lane else self.settings.cwd

    def paths_of(self, step: Step) -> list[str] | None:
        """What to name to pytest, so that it loads the right conftest files first. None if the step has no part."""
        own = filters_of(self.settings, step).paths if step.paths else ()
        mine, theirs = [file_of(path) for path in self.paths], [file_of(path) for path in own]
        if not mine or not theirs:
            return list(dict.fromkeys(mine or theirs))
        inner = [b if contains(a, b) else a for a in mine for b in theirs if contains(a, b) or contains(b, a)]
        return list(dict.fromkeys(inner)) or None

    def arguments(self, step: Step) -> list[str]:
        options = {"lane": step.label or None, "manifest": self.manifest, "shard": self.shard, "shards": self.shards}
        return [
            *("-p", "testgen"),  # even where pytest is told not to load plugins by itself
            f"--rootdir={self.settings.rootdir}",
            *(f"--testgen-{name}={value}" for name, value in options.items() if value is not None),
            *dict.fromkeys(map(self._path_argument, self.paths_of(step) or ())),
            *split_arguments(step.args)[1],
            *self.pytest_args,
        ]

    def command_for(self, label: str, node_ids: Sequence[str]) -> str:
        """The command that runs these again, with the lane's variables and services, from the working folder."""
        words = ["testgen", "run", *(_relative(self.settings.rootdir, name, self.settings.cwd) for name in node_ids)]
        words += ["--lane", label] if label else []
        words += [word for name, value in self.variables.items() for word in ("--env", f"{name}={value}")]
        words += ["--timeout", f"{self.given.timeout:g}"] if self.given.timeout is not None else []
        words += ["--reruns", "0"]
        return shlex.join([*words, "--", *self.pytest_args] if self.pytest_args else words)

    def _path_argument(self, path: str) -> str:
        while "[" in path:  # pytest refuses it, so the child narrows the folder above
            path = os.path.dirname(path)
        return _relative(self.settings.rootdir, path, self.cwd)


def _relative(root: Path, node_id: str, folder: Path) -> str:
    path = os.path.relpath(root / file_of(node_id), folder)
    return ("./" if path.startswith(("-", "@")) else "") + path + node_id[len(file_of(node_id)) :]
