"""Reads `names.toml`."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from testgen.config.tables import Table, read_toml


@cache
def known_names() -> Table:
    return read_toml(Path(__file__).with_name("names.toml"))
