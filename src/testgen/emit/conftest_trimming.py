"""Takes the features that are off out of the joined runtime."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Set

from testgen.config.settings import Settings

SECTION = "# ---- "
"""How the comment starts that heads each module's part."""


def features_off(settings: Settings) -> set[str]:
    """Each by a name that starts it. Outside the feature, the runtime uses that name only in an `if` of its own."""
    options = settings.options.conftest
    steps = [step for lane in settings.lanes for step in lane.steps]
    is_on = {
        "pytest_addoption": options.pytest_options,
        "apply_arguments": bool(steps),
        "_check_environment": bool(steps),
        "StepPlugin": bool(steps),
        "NeedsPlugin": any(step.needs for step in steps),
        "DeviceCheck": any(step.world.gpus for step in steps),
        "_count_unconfigured": False,
        "ProjectProbes": any(step.world.gpus for step in steps),
        "SessionHooks": bool(options.ci_hooks or options.disable_tf32 or options.backend),
        "GuardHooks": options.guards,
        "InferredMarkHooks": options.inferred_marks,
        "BackendHooks": bool(options.backends or options.marks),
        "skip_if_backend": bool(options.backend),
        **dict.fromkeys(("TargetHooks", "enabled_targets", "device_enabled"), bool(options.targets)),
        "_ask_probe": bool(options.probe),
        "_framework_for": bool(options.framework or options.backend),
    }
    return {name for name in is_on if not is_on[name]}


def trimmed(code: str, off: Set[str], entries: Iterable[str]) -> str:
    """Without each `if` that uses a name in `off`, and then all that the `entries` no longer lead to."""
    switches = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.If) and not node.orelse)
    code = _without(code, [node for node in switches if not off.isdisjoint(_own_names(node))])
    body = ast.parse(code).body
    by_name = {name: node for node in body for name in _bound_names(node)}
    pending = [name for name in entries if name not in off]
    used = set(pending)
    for name in pending:
        found = (names_in(by_name[name]) & by_name.keys()) - used
        used |= found
        pending += found
    unused, keeps = [], True
    for node in body:
        # A string below an assignment describes it.
        keeps = keeps if isinstance(node, ast.Expr) else not used.isdisjoint(_bound_names(node))
        if not keeps:
            unused.append(node)
    sections = re.split(f"(?m)^(?={SECTION})", _without(code, unused))
    filled = (section.strip() for section in sections if "\n" in section.strip())
    return re.sub(r"\n{4,}", "\n\n\n", "\n\n\n".join(filled))


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _own_names(node: ast.If) -> Iterator[str]:
    for part in (node.test, *node.body):
        if not hasattr(part, "body"):
            yield from names_in(part)


def _bound_names(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return {name for target in targets for name in names_in(target)}


def _without(code: str, nodes: Iterable[ast.stmt]) -> str:
    """With their decorators, and the comments just above them."""
    lines = code.split("\n")
    dropped: set[int] = set()
    for node in nodes:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        while lines[first - 1].lstrip().startswith("#"):
            first -= 1
        dropped.update(range(first, node.end_lineno or first))
    return "\n".join(line for number, line in enumerate(lines) if number not in dropped)
