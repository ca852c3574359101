"""The modules and symbols that files other than Python name, for some program to load."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from testgen.config.pytest_config import read_ini
from testgen.config.settings import Settings
from testgen.config.tables import read_toml
from testgen.errors import UserError
from testgen.index.strings import dotted_name
from testgen.project.files import Files
from testgen.project.imports import join

SCRIPTS = "console_scripts"
_IN_SETUP = re.compile(r"""["']\s*([\w.-]+)\s*=\s*([\w.]+:[\w.]+)""")
_DATA = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf")
_DOTTED = re.compile(rb"(?<![\w./-])[A-Za-z_]\w*(?:[.:][A-Za-z_]\w*)+")
_LARGEST_DATA = 1_000_000
# These name code without loading it.
_LABELS = re.compile(r"--(cov|ignore|deselect|log|junit|rootdir|doctest|pyargs)|filterwarnings|(log|junit|doctest)_")


class EntryPoint(NamedTuple):
    group: str
    name: str
    target: str
    """A dotted name."""


def entry_points(settings: Settings, files: Files) -> list[EntryPoint]:
    found: set[EntryPoint] = set()
    for folder in {".", settings.relative(settings.top)}:
        try:
            for group, name, target in _declared(settings, files, folder):
                if dotted := dotted_name(str(target).partition("[")[0].replace(" ", "")):
                    found.add(EntryPoint(SCRIPTS if group.endswith("scripts") else group, name.strip(), dotted))
        except UserError:  # a broken file installs nothing
            continue
    return sorted(each for each in found if each.group != "pytest11")


def _declared(settings: Settings, files: Files, folder: str) -> Iterator[tuple[str, str, object]]:
    if files.kind(path := join(folder, "pyproject.toml")):
        document = read_toml(settings.rootdir / path)
        for table in (_table(document, "project"), _table(document, "tool", "poetry")):
            groups = {key: table.get(key) for key in ("scripts", "gui-scripts")}
            groups |= {**_table(table, "entry-points"), **_table(table, "plugins")}
            yield from ((group, name, value) for group in groups for name, value in _table(groups, group).items())
    if files.kind(path := join(folder, "setup.cfg")):
        for group, lines in read_ini(settings.rootdir / path).get("options.entry_points", {}).items():
            yield from ((group, line.partition("=")[0], line.partition("=")[2]) for line in lines.splitlines())
    # The group is not looked for in a setup script, so each may be a command or a plugin.
    for name, target in _IN_SETUP.findall((files.read(join(folder, "setup.py")) or b"").decode(errors="replace")):
        yield from ((SCRIPTS, name, target), ("", name, target))


def _table(value: Any, *keys: str) -> Mapping[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if isinstance(value, Mapping) else {}


def configured_names(settings: Settings) -> list[str]:
    return sorted(set(filter(None, map(dotted_name, configured_values(settings)))))


def configured_values(settings: Settings) -> list[str]:
    """Of pytest's settings and options, and of the variables that tests are given."""
    worlds = [settings.base, *(step.world for lane in settings.lanes for step in lane.steps)]
    values = [value for world in worlds for _, value in world.env]
    for key, value in settings.pytest.others:
        if not _LABELS.match(key):
            values += value.split() if isinstance(value, str) else value
    for arguments in (settings.pytest.addopts, *(world.args for world in worlds)):
        for before, word in zip(("", *arguments), arguments, strict=False):
            option = word if word.startswith("-") else before if "=" not in before else ""
            if option.startswith("--") and not _LABELS.match(option):
                values.append(word)
    return [value.rpartition("=")[2].strip("\"' ") for value in values]


def names_in_data(files: Files, paths: list[str], top_level: set[str]) -> dict[str, list[str]]:
    """For each data file that has any, its dotted names that start with one of the repository's modules."""
    prefixes = tuple(f"{name}{separator}" for name in top_level for separator in ".:")
    found = {}
    for path in paths:
        if path.endswith(_DATA) and not posixpath.basename(path).startswith(("testgen", ".")):
            content = files.read(path) or b""
            words = {word.decode() for word in _DOTTED.findall(content)} if len(content) <= _LARGEST_DATA else ()
            if names := sorted(word.replace(":", ".") for word in words if word.startswith(prefixes)):
                found[path] = names
    return found
