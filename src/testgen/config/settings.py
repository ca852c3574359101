"""Finds and checks the project's configuration."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from testgen.config.affected import AffectedSettings
from testgen.config.bazel import BazelSettings
from testgen.config.conftest import ConftestSettings
from testgen.config.lanes import Lane, Surroundings, flatten_facts, load_lanes
from testgen.config.lint import LintSettings
from testgen.config.never_runs import NeverRunsSettings
from testgen.config.pytest_config import PytestConfig, find_pytest_config
from testgen.config.runner import RunSettings
from testgen.config.sharding import ShardingSettings
from testgen.config.tables import Place, load, read_toml
from testgen.errors import UserError, did_you_mean
from testgen.model import World


@dataclass(frozen=True)
class Options:
    """`[tool.testgen]`, key for key."""

    source_roots: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    profile: Mapping[str, Any] = field(default_factory=dict)
    lanes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    lint: LintSettings = field(default_factory=LintSettings)
    never_runs: NeverRunsSettings = field(default_factory=NeverRunsSettings)
    sharding: ShardingSettings = field(default_factory=ShardingSettings)
    conftest: ConftestSettings = field(default_factory=ConftestSettings)
    run: RunSettings = field(default_factory=RunSettings)
    affected: AffectedSettings = field(default_factory=AffectedSettings)
    bazel: BazelSettings = field(default_factory=BazelSettings)


@dataclass(frozen=True)
class Settings:
    rootdir: Path
    top: Path
    """The top of the git checkout, or the rootdir outside one."""
    cwd: Path
    pytest: PytestConfig
    place: Place
    """Where `options` were read, or would be."""
    options: Options
    base: World
    """The machine with no GPU, with the project's and the command line's variables."""
    lanes: tuple[Lane, ...]
    jobs: int = 1
    cache: bool = True
    drafts: Mapping[str, bytes] = field(default_factory=dict)
    """Content to analyse in place of these files' own, so that a fix can be checked before it is written."""

    def lane(self, name: str) -> Lane:
        for lane in self.lanes:
            if lane.name == name:
                return lane
        hint = did_you_mean(name, [lane.name for lane in self.lanes]) or "; none is configured"
        raise UserError(f"there is no lane {name!r}{hint}")

    def relative(self, argument: str | Path) -> str:
        """A path or node id, given relative to the working folder, as it is relative to the rootdir."""
        path, separator, rest = str(argument).partition("::")
        absolute = os.path.abspath(self.cwd / path.replace("\\", "/"))
        return Path(os.path.relpath(absolute, self.rootdir)).as_posix() + separator + rest


def load_settings(
    cwd: Path, paths: Sequence[str] = (), env: Mapping[str, str] | None = None, jobs: int = 1, cache: bool = True
) -> Settings:
    """The settings for a command that was started in `cwd` on these paths or node ids."""
    folders = [_folder_of(cwd, argument) for argument in paths]
    start = Path(os.path.commonpath(folders)) if folders else cwd
    rootdir, pytest = find_pytest_config(start, folders)
    top = next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)
    file, table = _find_table(start, top)
    if rootdir is None:
        shared = Path(os.path.commonpath([cwd, start]))
        rootdir = file.parent if file else start if shared == shared.parent else shared
    file = file or rootdir / "testgen.toml"
    place = Place(os.path.relpath(file, cwd), "tool.testgen" if file.name == "pyproject.toml" else "")
    options = load(Options, table, place)
    overrides = env or {}
    base = World(
        env=tuple(sorted({**options.env, **overrides}.items())),
        facts=tuple(sorted(flatten_facts(options.facts).items())),
    )
    lanes = load_lanes(options.lanes, Surroundings(base, overrides, rootdir, pytest), place / "lanes")
    top = top if top and rootdir.is_relative_to(top) else rootdir
    return Settings(rootdir, top, cwd, pytest, place, options, base, lanes, jobs, cache)


def _folder_of(cwd: Path, argument: str) -> Path:
    path = Path(os.path.abspath(cwd / argument.partition("::")[0].replace("\\", "/")))
    if not os.path.exists(path):
        raise UserError(f"{argument}: no such file or folder")
    return path if path.is_dir() else path.parent


def _find_table(start: Path, top: Path | None) -> tuple[Path | None, object]:
    for folder in (start, *start.parents):
        own, shared = folder / "testgen.toml", folder / "pyproject.toml"
        tools = read_toml(shared).get("tool") if shared.is_file() else None
        table = tools.get("testgen") if isinstance(tools, dict) else None
        if own.is_file():
            if table is not None:
                raise UserError(f"{own} and [tool.testgen] in {shared} both configure testgen; keep one")
            return own, read_toml(own)
        if table is not None:
            return shared, table
        if folder == top:
            break
    return None, {}
