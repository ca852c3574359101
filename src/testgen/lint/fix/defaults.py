"""The decorators for a repository that has no example to learn from."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from testgen.config.tables import read_toml
from testgen.lint.outline import Outlines
from testgen.lint.placement import describe
from testgen.lint.remedy import Remedy, Spelling, fill, most
from testgen.model import Evidence


def default_spellings(remedy: Remedy, evidence: Sequence[Evidence], path: str, outlines: Outlines) -> list[Spelling]:
    """For a test in the file `path` whose need has this evidence."""
    spellings = [Spelling(_mark(name), frozenset([name]), None, imports="import pytest") for name in remedy.marks]
    guards = [guard for guard in _guards() if all(device.kind in guard["kinds"] for device in remedy.devices)]
    size = "one" if most(remedy.devices) == 1 else "many"
    skips = ["unittest.skipIf"] * (not _imports(outlines[path].text, "pytest")) + ["pytest.mark.skipif"]
    for guard in _by_likelihood([guard for guard in guards if size in guard], evidence, path, outlines):
        for skip in skips:
            decorator = f'{skip}({fill(guard[size], remedy)}, reason="needs {describe(remedy.devices)}")'
            imports = f"import {skip.partition('.')[0]}\n{guard['imports']}"
            spellings.append(Spelling(decorator, frozenset(), remedy.devices, imports=imports))
    return spellings


def _by_likelihood(guards: list[Any], evidence: Sequence[Evidence], path: str, outlines: Outlines) -> Iterator[Any]:
    """Those of the frameworks that the evidence names, and then of those that its files import."""
    for step in reversed(evidence):
        yield from (g for g in guards if any(re.search(rf"\b{name}\.", step.message) for name in g["modules"]))
    for file in dict.fromkeys([*(step.path for step in reversed(evidence)), path]):
        yield from (g for g in guards if any(_imports(outlines[file].text, name) for name in g["modules"]))


def _imports(text: str, module: str) -> bool:
    return bool(re.search(rf"""(\bimport +(\w+, *)*|\bfrom +|importorskip\(["']){module}\b""", text))


def _mark(name: str) -> str:
    return f"pytest.mark.{name}" if name.isidentifier() else f"getattr(pytest.mark, {json.dumps(name)})"


@cache
def _guards() -> Any:
    return read_toml(Path(__file__).with_name("guards.toml"))["guard"]
