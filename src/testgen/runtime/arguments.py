"""Gives pytest a step's expressions, paths and further arguments, as if they were on the command line."""

from __future__ import annotations

import argparse
import glob
import os
import shlex
from pathlib import Path

import pytest

from testgen.runtime.ids import file_of
from testgen.runtime.manifest import StepPlan

_READ_TOO_EARLY = {
    "plugins": "-p",
    "inifilename": "-c",
    "override_ini": "-o",
    "rootdir": "--rootdir",
    "capture": "--capture",
    "cov_source": "--cov",
}
"""pytest acts on these before any conftest or plugin can add them."""
_CONTROLLER_ONLY = ("numprocesses", "maxprocesses", "dist", "distload", "tx", "basetemp")


def expand_paths(root: Path, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Each path or node id whose file exists, or else what it matches as a glob."""
    found = []
    for pattern in patterns:
        path = file_of(pattern)
        matches = [path] if os.path.exists(root / path) else sorted(glob.glob(path, root_dir=root, recursive=True))
        if not matches:
            raise pytest.UsageError(f"testgen: the lane names {pattern!r}, which matches nothing in {root}")
        found += [Path(match).as_posix() + pattern[len(path) :] for match in matches]
    return tuple(found)


def apply_arguments(config: pytest.Config, parser: pytest.Parser, root: Path, step: StepPlan) -> list[str]:
    """The result is the options that come too late to apply."""
    added = "" if "PYTEST_ADDOPTS" in step.env else os.environ.get("PYTEST_ADDOPTS", "")
    words = [*shlex.split(added), *config.invocation_params.args]
    given = parser.parse_known_args(words)
    # A step's expression replaces that of `addopts`, as CI's own -m would, and narrows the command line's.
    for name, expression in (("markexpr", step.select), ("keyword", step.keyword)):
        if expression:
            outer = getattr(given, name)
            setattr(config.option, name, f"({outer}) and ({expression})" if outer.strip() else expression)
    if step.paths and not given.file_or_dir and config.invocation_params.dir == root:
        config.args = list(dict.fromkeys(str(root / file_of(path)) for path in expand_paths(root, step.paths)))
        config.option.pyargs = False
    return _add_options(config, parser, step, words, given) if step.args else []


def _add_options(
    config: pytest.Config, parser: pytest.Parser, step: StepPlan, words: list[str], given: argparse.Namespace
) -> list[str]:
    if unknown := parser.parse_known_and_unknown_args(step.args)[1]:
        raise pytest.UsageError(f"testgen: pytest does not know the lane's arguments: {shlex.join(unknown)}")
    if paths := parser.parse_known_args(step.args).file_or_dir:
        raise pytest.UsageError(f"testgen: the lane's args hold {shlex.join(paths)}; move that to its paths")
    late = []
    for name, value in vars(parser.parse_known_args([*step.args, *words])).items():
        current = getattr(config.option, name, None)
        if isinstance(value, list) and isinstance(current, list):
            value = current + [entry for entry in value if entry not in current]
        if value in (getattr(given, name, None), current) or name == "file_or_dir":
            continue
        if name in _READ_TOO_EARLY:
            late.append(_READ_TOO_EARLY[name])
        elif not (hasattr(config, "workerinput") and name in _CONTROLLER_ONLY):
            setattr(config.option, name, value)
        elif name == "dist":
            config.option.loadgroup = value == "loadgroup"  # what xdist derives in a worker, before it resets `dist`
    return late
