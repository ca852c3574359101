"""The decorators for a repository that has no example to learn from."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from testgen.config.tables import read_toml
from testgen.index.tables import ModuleIndex, all_imports, all_uses
from testgen.lint.placement import describe, most
from testgen.lint.remedy import Remedy, Spelling, fill
from testgen.model import Evidence


def default_spellings(
    remedy: Remedy, evidence: Sequence[Evidence], path: str, packages: Mapping[str, set[str]]
) -> list[Spelling]:
    """For a test in the file `path` whose need has this evidence. `packages` are those that each file imports."""
    spellings = [Spelling(_mark(name), frozenset([name]), None, imports="import pytest") for name in remedy.marks]
    guards = [guard for guard in _guards() if all(device.kind in guard["kinds"] for device in remedy.devices)]
    size = "one" if most(remedy.devices) == 1 else "many"
    skips = ["unittest.skipIf"] * ("pytest" not in packages[path]) + ["pytest.mark.skipif"]
    for guard in _by_likelihood([guard for guard in guards if size in guard], evidence, path, packages):
        condition = fill(guard[size], remedy)
        for skip in skips:
            decorator = f'{skip}({condition}, reason="needs {describe(remedy.devices)}")'
            imports = f"import {skip.partition('.')[0]}\n{guard['imports']}"
            spellings.append(Spelling(decorator, frozenset(), remedy.devices, imports=imports, condition=condition))
    return list(dict.fromkeys(spellings))


def packages_of(index: ModuleIndex) -> set[str]:
    """The top-level names that a file imports anywhere, by a statement or by a string."""
    names = [found.origin for found in all_imports(index)]
    names += [found.origin for uses in all_uses(index) for found in uses.references]
    return {name.partition(".")[0] for name in names}


def _by_likelihood(
    guards: list[Any], evidence: Sequence[Evidence], path: str, packages: Mapping[str, set[str]]
) -> Iterator[Any]:
    """Those of the frameworks that the evidence names, and then of those that its files import."""
    named = [{word.partition(".")[0] for word in step.message.split() if "." in word} for step in reversed(evidence)]
    imported = [packages[file] for file in dict.fromkeys([*(step.path for step in reversed(evidence)), path])]
    for names in (*named, *imported):
        yield from (guard for guard in guards if names.intersection(guard["modules"]))


def _mark(name: str) -> str:
    return f"pytest.mark.{name}" if name.isidentifier() else f"getattr(pytest.mark, {json.dumps(name)})"


@cache
def _guards() -> Any:
    return read_toml(Path(__file__).with_name("guards.toml"))["guard"]
