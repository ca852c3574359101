"""What the command line asks of lint, beyond the settings."""

from __future__ import annotations

from typing import NamedTuple


class Request(NamedTuple):
    paths: tuple[str, ...] = ()
    """Relative to the rootdir."""
    gpu_select: str | None = None
    cpu_select: str | None = None
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
