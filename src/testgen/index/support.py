"""Which files are test support, as opposed to the product that is tested."""

from __future__ import annotations

import re
from functools import cache

from testgen.project.sources import Project

_SUPPORT_PATH = re.compile(
    r"(?:^|[/_])(?:py|conf|unit)?test(?:s|ing|utils?|case)?(?:$|[/_.])|fixture|^(?:helpers?|support)/|testgen.runtime"
)


@cache
def has_support_name(path: str) -> bool:
    """Whether some word of the path is about testing."""
    return _SUPPORT_PATH.search(path) is not None


def is_support(project: Project, path: str) -> bool:
    """A test module, one with a name about testing, or one outside any package, as pytest's helpers often are."""
    if has_support_name(path) or project.is_test_module(path):
        return True
    return path.endswith(".py") and not path.endswith("__init__.py") and "." not in project.imports.name_of(path)
