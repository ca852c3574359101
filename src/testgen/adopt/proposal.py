"""From drafts to named lanes. The drafts of one job share a matrix where they can."""

from __future__ import annotations

import itertools
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from testgen.adopt.drafts import Draft, Table, drafts
from testgen.adopt.matrices import fold, shape
from testgen.adopt.survey import Survey
from testgen.plan.description import filled

_ORIGINS_SHOWN = 4
_LONGEST_SUBJECT = 24
_STEP_ORDER = ("name", "guess", "paths", "ignore", "select", "keyword", "args", "env", "gpus", "devices", "facts")


class ProposedLane(NamedTuple):
    name: str
    table: Table
    comments: tuple[str, ...]

    def has(self, *keys: str) -> bool:
        """Whether it, or one of its steps, has one of these keys."""
        return any(key in table for table in (self.table, *self.table.get("steps", ())) for key in keys)


def propose_lanes(survey: Survey) -> list[ProposedLane]:
    """Those with a guess come first."""
    families: dict[tuple[str, str], list[Draft]] = {}
    for draft in drafts(survey.found, survey.words):
        families.setdefault((draft.job.file, draft.job.name), []).append(draft)
    uses = Counter(name for _, name in families)
    per_file = Counter(file for file, _ in families)
    lanes = []
    taken: set[str] = set()
    for (file, name), family in families.items():
        stem = posixpath.basename(file).partition(".")[0]
        if "/workflows/" in file and (uses[name] > 1 or per_file[file] == 1):
            name = stem if per_file[file] == 1 else f"{stem}-{name}"
        for lane in _family_lanes(name, family):
            names = lane.name, f"{lane.name}-{_subject(lane.table)}"
            lanes.append(lane._replace(name=_unique(names, lane.table.get("matrix", {}), taken)))
    return sorted(lanes, key=lambda lane: not lane.has("guess"))


def _family_lanes(name: str, family: Sequence[Draft]) -> Iterator[ProposedLane]:
    groups: dict[str, list[Draft]] = {}
    for draft in family:
        groups.setdefault(json.dumps([_job_keys(draft), shape(draft.steps)]), []).append(draft)
    for rank, group in enumerate(sorted(groups.values(), key=lambda group: (not group[0].gating, -len(group)))):
        for folded in fold([draft.steps for draft in group], [draft.job.matrix for draft in group]):
            members = [group[position] for position in folded.members]
            marks = [*(_distinction(members, family) if rank else ()), *map(str, folded.fixed.values())]
            table = {"matrix": folded.matrix, **_job_keys(group[0]), **_lane_table(folded.template)}
            label = _slug("-".join([name, *list(dict.fromkeys(marks))[:3]])) or "tests"
            yield ProposedLane(label, filled(table), (_sources(members),))


def _distinction(own: Sequence[Draft], family: Sequence[Draft]) -> list[str]:
    """A word that tells these drafts' lane from the others of its job."""
    for axis, value in own[0].job.matrix.items():
        shared = all(draft.job.matrix.get(axis) == value for draft in own)
        if shared and 0 < len(value) < 20 and value != "false" and any(d.job.matrix.get(axis) != value for d in family):
            return [axis if value == "true" else value]
    return ["ungated"] if not own[0].gating and any(draft.gating for draft in family) else []


def _lane_table(steps: Sequence[Table]) -> Table:
    """What all steps share goes to the lane."""
    tables = [
        filled({**step, "facts": {k: v for k, v in step.get("facts", {}).items() if v != "linux"}}) for step in steps
    ]
    shared = {key: value for key, value in tables[0].items() if all(table.get(key) == value for table in tables)}
    envs = [table.get("env", {}) for table in tables]
    env = {name: value for name, value in envs[0].items() if all(other.get(name) == value for other in envs)}
    own = []
    taken: set[str] = set()
    for table in tables:
        keys = {key: value for key, value in table.items() if key not in shared}
        variables = {name: value for name, value in table.get("env", {}).items() if name not in env}
        own.append(_ordered({**keys, "name": _unique([_subject(keys)], {}, taken), "env": variables}))
    return {**_ordered({**shared, "env": env}), "steps": own if own[1:] else []}


def _ordered(table: Table) -> Table:
    return filled({key: table.get(key) for key in _STEP_ORDER})


def _subject(table: Table) -> str:
    """A word for what a step or lane runs."""
    paths = table.get("paths", ["."])
    place = paths[0] if len(paths) == 1 else posixpath.commonpath(paths)
    select = table.get("select", "")
    words = select if len(select) <= _LONGEST_SUBJECT else "", re.split("/|::", place)[-1], "tests"
    return next(filter(None, (_slug(re.sub(r"\{.*?\}|\.py$", "", word)) for word in words)))


def _job_keys(draft: Draft) -> Table:
    return {"when-changed": list(draft.when_changed)} if draft.gating else {"gating": False}


def _sources(members: Sequence[Draft]) -> str:
    firsts: dict[str, str] = {}
    for origin in (origin for draft in members for origin in draft.origins):
        firsts.setdefault(origin.path, str(origin))
    more = len(firsts) - _ORIGINS_SHOWN
    return f"From {', '.join(list(firsts.values())[:_ORIGINS_SHOWN])}{f' and {more} more files' if more > 0 else ''}."


def _slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")


def _unique(choices: Sequence[str], matrix: Mapping[str, list[Any]], taken: set[str]) -> str:
    """A name that is not in `taken`, and whose matrix makes none that is. They are all added to it."""
    rows = itertools.product(*matrix.values())
    suffixes = ["", *("".join(f"-{value}" for value in row).replace("/", "-") for row in rows)]
    names = itertools.chain(filter(None, choices), (f"{choices[-1]}-{number}" for number in itertools.count(2)))
    chosen = next(name for name in names if taken.isdisjoint(name + suffix for suffix in suffixes))
    taken.update(chosen + suffix for suffix in suffixes)
    return chosen
