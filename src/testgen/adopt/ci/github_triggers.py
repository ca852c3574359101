"""The events that start a GitHub workflow, and which of them come before a merge."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from testgen.adopt.ci.documents import items, spelled, table
from testgen.adopt.ci.github_expressions import Partial
from testgen.adopt.jobs import UNKNOWN

Table = Mapping[str, Any]

_REQUESTS = ("pull_request", "pull_request_target")


class Trigger(NamedTuple):
    event: str
    gating: bool
    """It starts the workflow for every change, before the merge."""
    when_changed: tuple[str, ...]
    inputs: Table

    def context(self, plain: bool) -> Partial:
        """The `github` context. A plain change has no label and no word in its message that asks for more."""
        github = Partial(event_name=self.event)
        if self.event not in _REQUESTS:
            github.update(base_ref="", head_ref="")
        if not plain:
            return Partial(github, event=Partial(inputs=self.inputs))
        request = Partial(labels=[], draft=False, title="", body="") if self.event in _REQUESTS else None
        event = Partial(pull_request=request, head_commit=Partial(message=""), inputs=self.inputs, schedule=None)
        ref = "refs/pull/1/merge" if request else "refs/heads/a-topic-branch"
        return Partial(github, event=event, ref=ref, ref_name=ref.split("/", 2)[2], ref_type="branch")


def triggers(workflow: Table) -> Iterator[Trigger]:
    events = table(workflow, "on") or dict.fromkeys(map(spelled, items(workflow.get("on"))))
    for event in map(spelled, events):
        if event != "workflow_call":
            keys = table(events, event)
            yield Trigger(event, _gates(event, keys), _when_changed(keys), input_defaults(keys, UNKNOWN))


def input_defaults(declaration: Table, otherwise: str = "") -> dict[str, Any]:
    inputs = table(declaration, "inputs")
    return {name: table(keys).get("default", otherwise) for name, keys in inputs.items()}


def _gates(event: str, keys: Table) -> bool:
    if event in _REQUESTS:
        return _lists(keys.get("types", "opened"), "opened", "synchronize")
    if event != "push":
        return event == "merge_group"
    if "branches" in keys:
        return _lists(keys["branches"], "*", "**")
    if "branches-ignore" in keys:
        return not _lists(keys["branches-ignore"], "*", "**")
    return not keys.keys() & {"tags", "tags-ignore"}


def _lists(value: object, *words: str) -> bool:
    return any(item in words for item in items(value))


def _when_changed(keys: Table) -> tuple[str, ...]:
    """`paths` in the syntax of `.gitignore`, matching no less. With none, every change starts the workflow."""
    patterns = [pattern for pattern in map(spelled, items(keys.get("paths"))) if not pattern.startswith("!")]
    if any(re.search(r"[?+\\]", pattern) for pattern in patterns):  # to GitHub, these repeat the character before
        return ()
    return tuple(dict.fromkeys(form for pattern in patterns for form in _gitignore_forms(pattern)))


def _gitignore_forms(pattern: str) -> list[str]:
    """GitHub's `**` crosses folders wherever it stands, and git's only as a whole part of the path."""
    found = re.search(r"(?<=[^/])\*\*+|\*\*+(?=[^/*])", pattern)
    if not found:
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    left = "" if before[-1:] in ("", "/") else "*/"
    right = "" if after[:1] in ("", "/") else "/*"
    forms = [f"{before}{left}**{right}{after}", *([f"{before}*{after}"] if left else ())]
    return [result for form in forms for result in _gitignore_forms(form)]
