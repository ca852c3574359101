"""The command with which cibuildwheel tests each wheel."""

from __future__ import annotations

import re
from collections.abc import Mapping

from testgen.adopt.ci.documents import items, spelled, table
from testgen.adopt.jobs import Checkout
from testgen.config.tables import read_toml


def wheel_test(checkout: Checkout, env: Mapping[str, str]) -> str:
    """As shell text, which is empty if there is none."""
    project = read_toml(checkout.top / "pyproject.toml") if checkout.relative(".", "pyproject.toml") else {}
    commands = env.get("CIBW_TEST_COMMAND", table(project, "tool", "cibuildwheel").get("test-command"))
    return re.sub(r"\{(project|package)\}", ".", " && ".join(map(spelled, items(commands))))
