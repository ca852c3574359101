"""From translated calls to lanes. The calls that the same combinations of a job make become one lane."""

from __future__ import annotations

import itertools
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from testgen.adopt.hardware import device_keys, platform_of, virtual_cpu_keys
from testgen.adopt.jobs import Job, Origin
from testgen.adopt.matrices import Combination, products, strings, template
from testgen.adopt.survey import Found
from testgen.adopt.translation import Translation
from testgen.config.lane_tables import substitute

Table = dict[str, Any]


class ProposedLane(NamedTuple):
    name: str
    table: Table
    comments: tuple[str, ...]


class _Step(NamedTuple):
    """A call, with placeholders for what differs between the combinations that make it."""

    table: Table
    origin: Origin
    exact: bool


def propose_lanes(found: Sequence[Found], service_variables: frozenset[str]) -> list[ProposedLane]:
    """`service_variables` are those, such as `CI`, that the CI service sets and tests read."""
    families: dict[tuple[str, str], list[Found]] = {}
    for entry in found:
        if translations := [one for one in entry.translations if not one.lane and entry.job.deserves_step(one.call)]:
            families.setdefault((entry.job.file, entry.job.name), []).append(Found(entry.job, translations))
    uses = Counter(name for _, name in families)
    per_file = Counter(file for file, _ in families)
    lanes: list[ProposedLane] = []
    taken: set[str] = set()
    for (file, name), family in families.items():
        stem = posixpath.basename(file).partition(".")[0]
        if "/workflows/" in file and (uses[name] > 1 or per_file[file] == 1):
            name = stem if per_file[file] == 1 else f"{stem}-{name}"
        for lane in _family_lanes(_slug(name), family, service_variables):
            if all(lane.table != other.table for other in lanes):
                names = lane.name, f"{lane.name}-{_subject(lane.table)}"
                lanes.append(lane._replace(name=_unique(names, lane.table.get("matrix", {}), taken)))
    return lanes


def _family_lanes(name: str, family: Sequence[Found], service_variables: frozenset[str]) -> Iterator[ProposedLane]:
    combinations = [_combination(job) for job, _ in family]
    made: dict[tuple[Origin, int], list[tuple[int, Table, bool]]] = {}
    for position, (job, translations) in enumerate(family):
        turns: Counter[Origin] = Counter()
        for translation in translations:
            turns[origin := translation.call.origin] += 1
            table = _step_table(job, translation, service_variables)
            made.setdefault((origin, turns[origin]), []).append((position, table, not translation.doubts))
    makers: dict[str, tuple[_Step, set[int]]] = {}
    for (origin, _), entries in made.items():
        constants = set.intersection(*(strings(table) for _, table, _ in entries))
        for position, table, exact in entries:
            step = _Step(template(table, combinations[position], constants), origin, exact)
            makers.setdefault(json.dumps(step.table), (step, set()))[1].add(position)
    groups: dict[tuple[int, ...], list[_Step]] = {}
    for step, positions in makers.values():
        groups.setdefault(tuple(sorted(positions)), []).append(step)
    for rank, members in enumerate(sorted(groups, key=len, reverse=True)):
        steps, own = groups[members], [combinations[position] for position in members]
        text = json.dumps([step.table for step in steps])
        axes = [axis for axis in own[0] if f"{{{axis}}}" in text and all(axis in other for other in own)]
        matrices = list(products(own, axes))
        for matrix in matrices:
            fixed = {axis: values[0] for axis, values in matrix.items() if not values[1:]}
            marks = [*(_distinction(own, combinations) if rank else ()), *(fixed.values() if matrices[1:] else ())]
            table = substitute(_lane_table(steps), fixed, text=True)
            table["facts"] = {name: value for name, value in table.get("facts", {}).items() if value != "linux"}
            varying = {"matrix": {axis: matrix[axis] for axis in matrix if axis not in fixed}}
            keys = {**varying, **_job_keys([family[position].job for position in members]), **table}
            label = _slug("-".join(dict.fromkeys([name, *marks])))
            yield ProposedLane(label, _filled(keys), tuple(_comments(family[0].job, steps)))


def _combination(job: Job) -> dict[str, str]:
    axes = {_slug(axis): value for axis, value in job.matrix.items() if _slug(axis) not in ("platform", "python")}
    return {"platform": platform_of(job.machine), "python": _python_of(job), **axes}


def _python_of(job: Job) -> str:
    version = re.fullmatch(r"(3\.\d+)[\w.-]*", job.python)
    return version[1] if version else ""


def _distinction(own: Sequence[Combination], everyone: Sequence[Combination]) -> list[str]:
    """A value that these combinations share and some other lacks, to tell their lane's name apart."""
    for axis, value in own[0].items():
        if value and all(c.get(axis) == value for c in own) and any(c.get(axis) != value for c in everyone):
            return [axis if value == "true" else value] * (value != "false")
    return []


def _step_table(job: Job, made: Translation, service_variables: frozenset[str]) -> Table:
    env = {**{name: value for name, value in made.call.env if name in service_variables}, **made.env}
    platform = platform_of(job.machine)
    return _filled(
        {
            "paths": list(made.filters.paths),
            "ignore": list(made.filters.ignore),
            "select": made.filters.select,
            "keyword": made.filters.keyword,
            "args": list(made.args),
            "env": env,
            **(device_keys(job.machine) or virtual_cpu_keys(env)),
            "facts": _filled({"platform": platform, "python": _python_of(job)}),
        }
    )


def _lane_table(steps: Sequence[_Step]) -> Table:
    """What all steps share goes to the lane. Calls that are not exact share a step if they differ only in paths."""
    tables: list[Table] = []
    loose: dict[str, Table] = {}
    for step in steps:
        table, rest = dict(step.table), json.dumps({**step.table, "paths": None})
        if not step.exact and "paths" in table and (twin := loose.setdefault(rest, table)) is not table:
            twin["paths"] = [*twin["paths"], *table["paths"]]
        else:
            tables.append(table)
    shared = {key: value for key, value in tables[0].items() if all(table.get(key) == value for table in tables)}
    envs = [table.get("env", {}) for table in tables]
    env = {name: value for name, value in envs[0].items() if all(other.get(name) == value for other in envs)}
    taken: set[str] = set()
    own = [
        _filled(
            {
                "name": _unique([_subject({key: table[key] for key in table.keys() - shared})], {}, taken),
                **{key: value for key, value in table.items() if key not in shared},
                "env": {name: value for name, value in table.get("env", {}).items() if name not in env},
            }
        )
        for table in tables
    ]
    return {**shared, "env": env, "steps": own if own[1:] else []}


def _subject(table: Table) -> str:
    """A word for what a step or lane runs."""
    paths = table.get("paths", ["."])
    place = paths[0] if len(paths) == 1 else posixpath.commonpath(paths)
    words = table.get("select", ""), re.split("/|::", place)[-1], "tests"
    return next(filter(None, (_slug(re.sub(r"\{.*?\}|\.py$", "", word)) for word in words)))


def _job_keys(jobs: Sequence[Job]) -> Table:
    if any(job.gating and job.wired for job in jobs):
        return {"when-changed": list(jobs[0].when_changed)}
    return {"gating": False}


def _comments(job: Job, steps: Sequence[_Step]) -> Iterator[str]:
    yield f"From {', '.join(dict.fromkeys(str(step.origin) for step in steps))}."
    if not all(step.exact for step in steps):
        yield "It may select more than CI does: see the list at the top."
    if not job.wired:
        yield f"No CI file was seen to call {job.file}. If none does, delete this lane."


def _filled(table: Table) -> Table:
    """Without the keys that say nothing."""
    return {key: value for key, value in table.items() if value or value is False}


def _slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")


def _unique(choices: Sequence[str], matrix: Mapping[str, list[str]], taken: set[str]) -> str:
    """A name that is not in `taken`, and whose matrix makes none that is. They are all added to it."""
    suffixes = ["", *("".join(f"-{value}" for value in values) for values in itertools.product(*matrix.values()))]
    names = itertools.chain(filter(None, choices), (f"{choices[-1]}-{number}" for number in itertools.count(2)))
    chosen = next(name for name in names if taken.isdisjoint(name + suffix for suffix in suffixes))
    taken.update(chosen + suffix for suffix in suffixes)
    return chosen
