"""A manifest as a file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from testgen.errors import UserError
from testgen.runtime.manifest import Manifest, ManifestError, load_manifest


def read_manifest(path: Path) -> Manifest:
    try:
        return load_manifest(path)
    except ManifestError as error:
        raise UserError(str(error)) from None


def manifest_text(document: Mapping[str, Any]) -> str:
    """One entry a line, so that a diff shows each test that moves."""
    return json.dumps(document, indent=1) + "\n"


def ids_by_file(ids: Iterable[str]) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for node_id in sorted(set(ids)):
        path, _, name = node_id.partition("::")
        files.setdefault(path, []).append(name)
    return files
