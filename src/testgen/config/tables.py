"""Reads a TOML table into a frozen dataclass, checking each key and value against the fields' annotations."""

from __future__ import annotations

import dataclasses
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from testgen.errors import UserError, did_you_mean

T = TypeVar("T")
Table = Mapping[str, Any]

_NAMES = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


@dataclasses.dataclass(frozen=True)
class Place:
    """A key in a configuration file, for error messages."""

    file: str
    key: str = ""

    def __truediv__(self, key: str) -> Place:
        return Place(self.file, f"{self.key}.{key}" if self.key else key)

    def error(self, message: str) -> UserError:
        return UserError(f"{self.file}: {self.key}: {message}" if self.key else f"{self.file}: {message}")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib as toml
    else:
        import tomli as toml
    try:
        return toml.loads(read_text(path))
    except (toml.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: is not valid TOML: {error}") from None


def keys_of(record: type[Any]) -> list[str]:
    return [field.name.replace("_", "-") for field in dataclasses.fields(record)]


def check_keys(table: Table, valid: list[str], place: Place) -> None:
    for key in table:
        if key not in valid:
            raise place.error(f"unknown key {key!r}{did_you_mean(key, valid)}")


def load(record: type[T], table: object, place: Place) -> T:
    """Build `record` from a table whose keys are its field names, with dashes.

    A `ValueError` from the record's `__post_init__` becomes an error that names the place.
    """
    if not isinstance(table, Mapping):
        raise place.error(f"expected a table, not {table!r}")
    check_keys(table, keys_of(record), place)
    for field, key in zip(dataclasses.fields(cast(Any, record)), keys_of(record), strict=True):
        if key not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise place.error(f"the key {key!r} is missing")
    hints = get_type_hints(record) if table else {}
    values = {(name := key.replace("-", "_")): convert(hints[name], value, place / key) for key, value in table.items()}
    try:
        return record(**values)
    except ValueError as error:
        raise place.error(str(error)) from None


def convert(hint: Any, value: object, place: Place) -> Any:
    """Check one value. Lists become tuples, and a lone string is accepted for a list of strings."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, types.UnionType):
        errors = []
        for choice in arguments:
            try:
                if choice is not type(None):
                    return convert(choice, value, place)
            except UserError as error:
                errors.append((dataclasses.is_dataclass(choice) != isinstance(value, Mapping), error))
        raise min(errors, key=lambda entry: entry[0])[1]
    if origin is Literal:
        if value not in arguments:
            raise place.error(f"{value!r} is not one of {', '.join(map(repr, arguments))}")
        return value
    if origin is tuple:
        of_strings = arguments[0] is str or get_origin(arguments[0]) is Literal
        items = [value] if isinstance(value, str) and of_strings else value
        if not isinstance(items, list):
            raise place.error(f"expected a list, not {value!r}")
        return tuple(
            convert(arguments[0], item, Place(place.file, f"{place.key}[{n}]")) for n, item in enumerate(items)
        )
    if origin in (Mapping, dict):
        if not isinstance(value, Mapping):
            raise place.error(f"expected a table, not {value!r}")
        return {key: convert(arguments[1], item, place / key) for key, item in value.items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return load(hint, value, place)
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is not hint:
        raise place.error(f"expected {_NAMES[hint]}, not {value!r}")
    return value
