"""In which of GitLab's pipelines a job runs, and with which variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from testgen.adopt.ci import conditions
from testgen.adopt.ci.documents import items, spelled, table
from testgen.adopt.jobs import UNKNOWN
from testgen.config.expressions import any_of

Table = Mapping[str, Any]

_OF_MERGE_REQUESTS = ("CI_MERGE_REQUEST_", "CI_EXTERNAL_PULL_REQUEST_")
_DEFAULT, _TOPIC = "main", "a-topic-branch"
"""Stand-ins for branch names in conditions. Scripts never see them."""


class Pipeline(NamedTuple):
    source: str
    keywords: tuple[str, ...]
    """The words of `only` and `except` that name it."""
    branch: str | None = None
    tag: str | None = None
    gating: bool = False
    """It stands for a plain change: no label, no word in its message, and no variable that someone typed."""

    def lookup(self, name: str, env: Mapping[str, str]) -> str | None:
        is_request = self.source == "merge_request_event"
        known = {
            "CI_PIPELINE_SOURCE": self.source,
            "CI_COMMIT_BRANCH": self.branch,
            "CI_COMMIT_TAG": self.tag,
            "CI_COMMIT_REF_NAME": self.branch or self.tag or _TOPIC,
            "CI_DEFAULT_BRANCH": _DEFAULT,
            **dict.fromkeys(["CI_MERGE_REQUEST_ID", "CI_MERGE_REQUEST_IID"], "1" if is_request else None),
        }
        if name in known:
            return known[name]
        if name.startswith(_OF_MERGE_REQUESTS) and not is_request:
            return None
        if self.gating and name in ("CI_MERGE_REQUEST_LABELS", "CI_COMMIT_MESSAGE", "CI_COMMIT_TITLE"):
            return ""
        if name.startswith(("CI_", "GITLAB_")) or not self.gating:
            return env.get(name, UNKNOWN) if self.source not in ("schedule", "web") else UNKNOWN
        return env.get(name)


PIPELINES = (
    Pipeline("merge_request_event", ("merge_requests", "external_pull_requests"), gating=True),
    Pipeline("push", ("branches", "pushes"), _TOPIC, gating=True),
    Pipeline("merge_request_event", ("merge_requests", "external_pull_requests")),
    Pipeline("push", ("branches", "pushes"), UNKNOWN),
    Pipeline("push", ("tags", "pushes"), tag=UNKNOWN),
    Pipeline("schedule", ("branches", "schedules"), UNKNOWN),
    Pipeline("web", ("branches", "web", "api", "triggers", "pipelines"), UNKNOWN),
)


class Start(NamedTuple):
    """One way in which a job may come to run."""

    variables: Table
    unasked: bool


def starts(job: Table, pipeline: Pipeline, env: Mapping[str, str]) -> Iterator[Start]:
    """The first rule that matches decides, so each rule that may match counts, up to one that must."""
    when = job.get("when")
    if "rules" not in job:
        allowed = _refs(job.get("only"), pipeline, env) is not False
        barred = "except" in job and _refs(job["except"], pipeline, env)
        if allowed and not barred and when != "never":
            yield Start({}, when != "manual")
        return
    for rule in map(table, items(job["rules"])):
        matched = conditions.holds(rule.get("if"), lambda name: pipeline.lookup(name, env))
        if matched is not False and rule.get("when", when) != "never":
            yield Start(table(rule, "variables"), rule.get("when", when) != "manual")
        if matched and not rule.keys() & {"changes", "exists"}:
            return


def _refs(written: object, pipeline: Pipeline, env: Mapping[str, str]) -> bool | None:
    """Whether an `only` or `except` names the pipeline."""
    if written is None:
        return True
    if not isinstance(written, Mapping):
        return any_of(_ref(spelled(entry).partition("@")[0], pipeline) for entry in items(written))
    tests = (
        conditions.holds(text, lambda name: pipeline.lookup(name, env)) for text in items(written.get("variables"))
    )
    answers = [
        *([_refs(written["refs"], pipeline, env)] if "refs" in written else ()),
        *([any_of(tests)] if "variables" in written else ()),
        *([None] if "changes" in written else ()),
    ]
    return False if False in answers else None if None in answers else True


def _ref(entry: str, pipeline: Pipeline) -> bool | None:
    if any(entry in other.keywords for other in PIPELINES):
        return entry in pipeline.keywords
    name = pipeline.branch or pipeline.tag
    if name is None:
        return False
    if UNKNOWN in name:
        return None
    return conditions.matches(name, entry) if entry.startswith("/") else entry == name
