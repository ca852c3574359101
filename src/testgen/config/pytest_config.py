"""Finds pytest's rootdir and reads its configuration file, by pytest's own rules."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from testgen.config.arguments import module_path, overrides, split_paths
from testgen.config.tables import Table, read_text, read_toml
from testgen.errors import UserError

CONFIG_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


@dataclass(frozen=True)
class PytestConfig:
    file: str | None = None
    """Its name in the rootdir."""
    testpaths: tuple[str, ...] = ()
    """Where a call with no path starts: the paths in `addopts`, if it has any. Modules are given as paths."""
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    python_classes: tuple[str, ...] = ("Test",)
    python_functions: tuple[str, ...] = ("test",)
    norecursedirs: tuple[str, ...] = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
    pythonpath: tuple[str, ...] = ()
    addopts: tuple[str, ...] = ()
    usefixtures: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    """The registered names."""
    empty_parameter_set_mark: str = "skip"
    parametrize_long_str_id_strategy: str = "short"
    collect_imported_tests: bool = True
    disable_test_id_escaping_and_forfeit_all_rights_to_community_support: bool = False
    others: tuple[tuple[str, str | tuple[str, ...]], ...] = ()
    """The remaining keys, which a conftest may read."""


def find_pytest_config(start: Path, folders: Sequence[Path] = ()) -> tuple[Path | None, PytestConfig]:
    """The rootdir, if a file gives one. `start` is the common ancestor of `folders`, those of the arguments."""
    if found := _locate([start]):
        return found
    for folder in (start, *start.parents):
        if (folder / "setup.py").is_file():
            return folder, PytestConfig()
    return _locate(folders) or (None, PytestConfig())


def added_paths(rootdir: Path, config: PytestConfig) -> tuple[str, ...]:
    """The paths in `addopts`, which every call collects besides its own."""
    return tuple(split_paths(config.addopts, partial(find_argument, rootdir, config, ()))[0])


def find_argument(rootdir: Path, config: PytestConfig, words: Sequence[str], word: str) -> str | None:
    """The path or node id that one of a call's `words` names, if it names one."""
    as_module = module_path(rootdir, word, config.pythonpath) if "--pyargs" in (*config.addopts, *words) else None
    return as_module or (word if os.path.exists(rootdir / word.partition("::")[0]) else None)


def _locate(starts: Sequence[Path]) -> tuple[Path, PytestConfig] | None:
    folders = [folder for start in starts for folder in (start, *start.parents)]
    for folder in folders:
        for name in CONFIG_FILES:
            if (folder / name).is_file() and (table := _section(folder / name)) is not None:
                return folder, _effective(folder / name, table)
    bare = next((folder for folder in folders if (folder / "pyproject.toml").is_file()), None)
    return (bare, PytestConfig(file="pyproject.toml")) if bare else None


def _effective(path: Path, table: Table) -> PytestConfig:
    """The file's settings, as its own `addopts` change them."""
    changes = overrides(_checked(path, table).addopts)
    changes.pop("addopts", None)
    config = _checked(path, {**table, **changes})
    own = tuple(find_argument(path.parent, config, (), word) or word for word in config.testpaths)
    return replace(config, testpaths=added_paths(path.parent, config) or own)


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    import iniconfig

    try:
        return {section.name: dict(section.items()) for section in iniconfig.IniConfig(path, read_text(path))}
    except iniconfig.ParseError as error:
        raise UserError(str(error)) from None


def _section(path: Path) -> Table | None:
    section: Any
    if path.name == "pyproject.toml":
        tools = read_toml(path).get("tool")
        section = tools.get("pytest") if isinstance(tools, dict) else None
        if isinstance(section, dict):
            native = {key: value for key, value in section.items() if key != "ini_options"}
            section = section.get("ini_options") or native or section.get("ini_options")
    elif path.suffix == ".toml":
        section = read_toml(path).get("pytest", {})
    elif path.suffix == ".cfg":
        section = read_ini(path).get("tool:pytest")
    else:
        section = read_ini(path).get("pytest", None if path.name == "tox.ini" else {})
    if not isinstance(section, dict | None):
        raise UserError(f"{path}: pytest's settings must be a table")
    return section


def _checked(path: Path, table: Table) -> PytestConfig:
    values: dict[str, Any] = {"file": path.name}
    for field in fields(PytestConfig)[1:-1]:
        if (value := table.get(field.name)) is None:
            continue
        if isinstance(field.default, bool):
            values[field.name] = is_true(value)
        elif isinstance(field.default, str):
            values[field.name] = str(value)
        elif field.name == "markers":
            lines = map(str, value) if isinstance(value, list) else str(value).splitlines()
            values[field.name] = tuple(line.split(":")[0].split("(")[0].strip() for line in lines if line.strip())
        else:
            try:
                values[field.name] = tuple(map(str, value) if isinstance(value, list) else shlex.split(str(value)))
            except ValueError as error:
                raise UserError(f"{path}: {field.name}: {error}") from None
    others = [
        (key, tuple(map(str, value)) if isinstance(value, list) else str(value))
        for key, value in table.items()
        if key not in values
    ]
    return PytestConfig(**values, others=tuple(others))


def is_true(value: object) -> bool:
    return str(value).lower() in ("y", "yes", "t", "true", "on", "1")
