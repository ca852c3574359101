"""From translated calls to the tables of steps, with one draft of a lane for the jobs that do the same."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from testgen.adopt.hardware import hardware_keys, platform_of
from testgen.adopt.jobs import Job, Origin
from testgen.adopt.survey import Found
from testgen.adopt.translation import Translation
from testgen.adopt.vocabulary import Vocabulary
from testgen.plan.description import filled

Table = dict[str, Any]

MAX_LANES = 100
"""Past this many different jobs, nobody reviews a lane for each."""


@dataclass(frozen=True)
class Draft:
    job: Job
    """The first that gates, if any does."""
    steps: tuple[Table, ...]
    origins: tuple[Origin, ...]
    gating: bool
    when_changed: tuple[str, ...]


class _Step(NamedTuple):
    table: Table
    """What can change a test's selection or verdict."""
    idle: dict[str, Table]
    """The `env` and `facts` that cannot."""
    guess: str
    origin: Origin

    @property
    def key(self) -> str:
        return json.dumps([self.table, bool(self.guess)], sort_keys=True)


def drafts(found: Sequence[Found], words: Vocabulary) -> list[Draft]:
    jobs = [(job, _steps(job, translations, words)) for job, translations in found]
    jobs.sort(key=lambda entry: not _gates(entry[0]))
    tables = _shared_tables([step for _, steps in jobs for step in steps])
    always = {step.key for job, steps in jobs if _gates(job) for step in steps}
    merged: dict[frozenset[str], Draft] = {}
    for job, steps in jobs:
        keys = frozenset(step.key for step in steps)
        if not keys or (not _gates(job) and keys <= always):  # it adds nothing to what runs before each merge
            continue
        own = tuple(tables[key] for key in dict.fromkeys(step.key for step in steps))
        draft = merged.setdefault(keys, Draft(job, own, (), _gates(job), job.when_changed))
        patterns = (*draft.when_changed, *job.when_changed) if draft.when_changed and job.when_changed else ()
        origins = (*draft.origins, *(step.origin for step in steps))
        merged[keys] = replace(
            draft, origins=tuple(dict.fromkeys(origins)), when_changed=tuple(dict.fromkeys(patterns))
        )
    return list(merged.values()) if len(merged) <= MAX_LANES else _pooled(list(merged.values()))


def _pooled(many: Sequence[Draft]) -> list[Draft]:
    """A draft for each kind of machine, in which the calls that differ only in their paths are one step."""
    pools: dict[str, Draft] = {}
    steps: dict[str, dict[str, Table]] = {}
    for draft in many:
        for step in draft.steps:
            (device,) = step.get("devices", [{"kind": "gpu", "count": step.get("gpus", 0)}])[:1]
            name = f"{device['count']}-{device['kind']}" if device["count"] else "cpu"
            name += "" if draft.gating else "-ungated"
            key = json.dumps([name, step.get("facts"), draft.when_changed])
            pool = pools.setdefault(key, replace(draft, job=Job(name, "", ()), origins=()))
            pools[key] = replace(pool, origins=tuple(dict.fromkeys((*pool.origins, *draft.origins))))
            rest = json.dumps({**step, "paths": "paths" in step}, sort_keys=True)
            twin = steps.setdefault(key, {}).setdefault(rest, dict(step))
            twin.update(filled({"paths": sorted({*twin.get("paths", ()), *step.get("paths", ())})}))
    return [replace(pool, steps=tuple(steps[key].values())) for key, pool in pools.items()]


def _gates(job: Job) -> bool:
    return job.gating and job.wired


def _shared_tables(steps: Sequence[_Step]) -> dict[str, Table]:
    """Each distinct step's table, with those idle variables and facts on which all of its calls agree."""
    calls: dict[str, list[_Step]] = {}
    for step in steps:
        calls.setdefault(step.key, []).append(step)
    tables = {}
    for key, (first, *others) in calls.items():
        table = dict(first.table)
        for part, entries in first.idle.items():
            agreed = {
                name: value for name, value in entries.items() if all(o.idle[part].get(name) == value for o in others)
            }
            table[part] = dict(sorted({**table[part], **agreed}.items()))
        tables[key] = filled({**table, "guess": first.guess})
    return tables


def _steps(job: Job, translations: Sequence[Translation], words: Vocabulary) -> list[_Step]:
    return [_step(job, made, words) for made in translations if not made.lane and job.deserves_step(made.call)]


def _step(job: Job, made: Translation, words: Vocabulary) -> _Step:
    version = re.fullmatch(r"(3\.\d+)[\w.-]*", job.python)
    facts = {"platform": platform_of(job.machine), **({"python": version[1]} if version else {})}
    table = {
        "paths": list(made.filters.paths),
        "ignore": list(made.filters.ignore),
        "select": made.filters.select,
        "keyword": made.filters.keyword,
        "args": list(made.args),
        "env": {name: value for name, value in made.env.items() if words.matters(name)},
        **hardware_keys(job, made.call),
        "facts": {name: value for name, value in facts.items() if name in words.facts},
    }
    idle = {"env": {name: value for name, value in made.env.items() if words.is_for_libraries(name)}, "facts": facts}
    doubts = made.doubts if job.wired else (f"no CI file was seen to call {job.file}",)
    return _Step(table, idle, f"{made.call.origin}: {'; '.join(doubts)}" if doubts else "", made.call.origin)
