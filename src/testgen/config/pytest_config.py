"""Finds pytest's rootdir and reads its configuration file, by pytest's own rules."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from testgen.config.tables import Table, read_text, read_toml
from testgen.errors import UserError

CONFIG_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


@dataclass(frozen=True)
class PytestConfig:
    file: str | None = None
    """Its name in the rootdir."""
    testpaths: tuple[str, ...] = ()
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


def find_pytest_config(start: Path) -> tuple[Path | None, PytestConfig]:
    """The rootdir that a configuration file or a `setup.py` at or above `start` gives, if one does."""
    folders = (start, *start.parents)
    for folder in folders:
        for name in CONFIG_FILES:
            if (folder / name).is_file() and (table := _section(folder / name)) is not None:
                return folder, _checked(folder / name, table)
    for name in ("pyproject.toml", "setup.py"):
        for folder in folders:
            if (folder / name).is_file():
                return folder, PytestConfig(file=name if name in CONFIG_FILES else None)
    return None, PytestConfig()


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
        section = section.get("ini_options", section or None) if isinstance(section, dict) else section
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
