"""Runs real `pytest --collect-only`, and reads what it found."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from testgen.analysis.verdicts import Selection
from testgen.config.filters import contains
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.model import Behaviour, Case, Mark, Test
from testgen.runtime.ids import file_of, without_parameters
from testgen.runtime.variables import CI_VARIABLES

_PLUGIN = "_testgen_recorder"
_SHOWN_LINES = 30


class Item(NamedTuple):
    id: str
    marks: tuple[Mark, ...] = ()
    dropped: bool = False
    """A hook removed it. The analysis may list it or not. One that `-m` or `-k` deselects is not dropped."""
    python: bool = True
    """False for a doctest, or another plugin's item."""

    def is_selected_by(self, selection: Selection) -> bool:
        case = Case(self.id, {selection.step.world: Behaviour(self.marks)})
        return bool(selection.selects(Test(without_parameters(self.id), 0, (case,)), case))


class Collection(NamedTuple):
    items: tuple[Item, ...]
    files: frozenset[str]
    """Those that pytest was asked for whole."""
    errors: Mapping[str, str]
    skips: Mapping[str, str]
    """Like `errors`: the folders, files and classes that could not be listed, each with its cause."""

    def hides(self, node_id: str) -> bool:
        """Whether it lies in something that pytest could not list."""
        return any(contains(outer or ".", node_id) for outer in (*self.errors, *self.skips))


def collect(settings: Settings, python: str, call: Selection) -> Collection:
    """Collect the step's paths from the rootdir, with its variables and arguments."""
    paths = [f"./{path}" for path in call.filters.paths] if call.step.paths else []
    ignored = [f"--ignore={path}" for path in call.filters.ignore]
    record = _record(settings, [python, "-m", "pytest", *paths, *ignored, *call.step.args], dict(call.step.world.env))
    items = []
    for node_id, marks, kept, is_python in record["items"]:
        item = Item(node_id, tuple(Mark(name, (), tuple(kwargs.items())) for name, kwargs in marks), python=is_python)
        items.append(item._replace(dropped=not kept and item.is_selected_by(call)))
    parts = {file_of(path) for path in call.filters.paths if "::" in path}
    return Collection(tuple(items), frozenset(record["files"]) - parts, record["errors"], record["skips"])


def _record(settings: Settings, command: list[str], env: Mapping[str, str]) -> Any:
    with tempfile.TemporaryDirectory(prefix="testgen-") as folder:
        Path(folder, f"{_PLUGIN}.py").write_bytes((files("testgen.verify") / "recorder.py").read_bytes())
        variables = {**_unsharded_environment(settings), **env}
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, variables.get("PYTHONPATH")]))
        options = ["-p", _PLUGIN, "--collect-only", "--verbosity=-2", "--maxfail=0", f"--rootdir={settings.rootdir}"]
        log, record = Path(folder, "log"), Path(folder, "collection.json")
        with log.open("wb") as output:  # a server that a test module starts would hold a pipe open
            status = subprocess.call(
                [*command, *options],
                cwd=settings.rootdir,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        if not record.exists():
            lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-_SHOWN_LINES:]
            raise UserError("\n".join([f"pytest could not collect the tests, and exited with {status}:", *lines]))
        return json.loads(record.read_bytes())


def _unsharded_environment(settings: Settings) -> dict[str, str]:
    """In a sharded CI job, pytest would otherwise pass over the other shards' files."""
    sharding = settings.options.sharding
    names = CI_VARIABLES[sharding.ci_service][:2] if sharding.ci_service else ()
    hidden = {sharding.count_variable, sharding.index_variable, *names}
    return {name: value for name, value in os.environ.items() if name not in hidden}
