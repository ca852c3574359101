"""What a record says of a run besides its cases: the commit, the call, the variables and the devices."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import pytest

from testgen import profiles
from testgen.config.settings import Settings
from testgen.model import Device
from testgen.recorder.secrets import Secrets
from testgen.records.runs import Invocation
from testgen.runtime.machine import ACCELERATOR_KINDS, VISIBILITY_VARIABLES, machine_count

_JOB_VARIABLES = ("GITHUB_JOB", "CI_JOB_NAME", "BUILDKITE_LABEL", "CIRCLE_JOB", "JOB_NAME", "SYSTEM_JOBDISPLAYNAME")
_PYTEST_VARIABLES = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "CI")
_QUOTED_WORD = re.compile(rb"""["'](\w\w+)(?=["'])""")


def devices_seen() -> tuple[Device, ...]:
    counts = {kind: machine_count(kind) for kind in ACCELERATOR_KINDS}
    return tuple(Device(kind, count) for kind, count in counts.items() if count)


def invocation_of(
    config: pytest.Config, settings: Settings, env: Mapping[str, str], loaded: Iterable[str]
) -> Invocation:
    """`env` is as it was at the start, and `loaded` are the repository's files whose code ran."""
    secrets, option, cwd = Secrets(env), config.option, config.invocation_params.dir
    root = settings.rootdir

    def from_root(argument: str) -> str:
        path, separator, rest = argument.partition("::")
        return Path(os.path.relpath(cwd / path, root)).as_posix() + separator + rest

    given = config.args if config.args_source is config.ArgsSource.ARGS else []
    # Another checkout is in another folder, so the words must not name this one.
    own_folder = re.compile(f"(?:^|(?<==)){re.escape(str(root))}(?=/|$)")
    way_to_root = Path(os.path.relpath(root, cwd)).as_posix()
    words = [own_folder.sub(way_to_root, str(word)) for word in config.invocation_params.args]
    return Invocation(
        args=secrets.arguments(words, [*given, option.markexpr, option.keyword]),
        cwd=from_root("."),
        paths=tuple(secrets.without_known(path if option.pyargs else from_root(path)) for path in given),
        select=secrets.without_known(option.markexpr),
        keyword=secrets.without_known(option.keyword),
        env={name: secrets.variable(name, env[name]) for name in sorted(_named_variables(settings, loaded) & set(env))},
        job=next((secrets.without_known(env[name]) for name in _JOB_VARIABLES if env.get(name)), ""),
        python=platform.python_version(),
        platform=sys.platform,
    )


def _named_variables(settings: Settings, loaded: Iterable[str]) -> set[str]:
    """Code names a variable if it has the name as a string. A copy of the whole environment names none."""
    names = {*_PYTEST_VARIABLES, *VISIBILITY_VARIABLES}
    worlds = [settings.base, *(step.world for lane in settings.lanes for step in lane.steps)]
    names.update(name for world in worlds for name, _ in world.env)
    names.update(settings.options.profile.get("simulators", ()))
    for file in (*profiles.FOLDER.glob("*.toml"), *(settings.rootdir / path for path in loaded)):
        if file.is_file():
            names.update(map(bytes.decode, set(_QUOTED_WORD.findall(file.read_bytes()))))
    return names
