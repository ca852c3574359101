"""What a rule is, and how one is found by its name."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from testgen.lint import rules
from testgen.lint.findings import Finding, Severity

if TYPE_CHECKING:
    from testgen.lint.context import Context

Check = Callable[["Context"], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    default: bool
    active: Callable[[Context], bool]
    """Whether these lanes give the rule anything to judge. If not, its suppressions are not called unused."""
    check: Check
    page: str
    """Markdown, whose first line is a summary."""

    @property
    def summary(self) -> str:
        return self.page.partition("\n")[0]

    @property
    def level(self) -> str:
        return self.severity.value if self.default else f"{self.severity.value}, off by default"


def rule(
    severity: Severity, default: bool = True, active: Callable[[Context], bool] = lambda context: True
) -> Callable[[Check], Rule]:
    """Make a rule of a function that has the name of its module in `rules`."""
    return lambda check: Rule(
        check.__name__.replace("_", "-"), severity, default, active, check, inspect.getdoc(check) or ""
    )


@cache
def rule_names() -> tuple[str, ...]:
    return tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(rules.__path__))


def load_rule(name: str) -> Rule:
    identifier = name.replace("-", "_")
    found: Rule = getattr(import_module(f"{rules.__name__}.{identifier}"), identifier)
    return found
