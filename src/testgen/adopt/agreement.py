"""Whether the configured lanes still say what CI's pytest calls do.

Both are cut into strands, one for each path, so that it does not matter how paths are grouped into calls or steps.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from testgen.adopt.options import sort_arguments
from testgen.adopt.survey import Found
from testgen.adopt.translation import Translation, holds_tests
from testgen.config.expressions import Expression, parse
from testgen.config.filters import contains, filters_of, split_arguments
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.errors import did_you_mean


class Agreement(NamedTuple):
    faults: list[str]
    checked: int
    """How many calls were compared."""
    uncalled: list[str]
    """The steps that have nothing to do with any call."""


class _Strand(NamedTuple):
    path: str
    ignore: frozenset[str]
    select: Expression
    keyword: Expression
    args: frozenset[str]


class _Claim(NamedTuple):
    """What a step or a call says that it runs."""

    strands: dict[_Strand, dict[str, str]]
    """Each with its parts as the user would write them."""
    env: Mapping[str, str]

    def covers(self, strand: _Strand, other: _Claim) -> bool:
        """A variable that only one of the two gives is no difference: a CI service has other ways to set it."""
        return strand in self.strands and not _clashes(self.env, other.env)


def check(settings: Settings, found: Sequence[Found]) -> Agreement:
    steps = {step.label: _claim(settings, step) for lane in settings.lanes for step in lane.steps}
    made = [made for job, translations in found if job.wired for made in translations]
    calls = [(one, _claim(settings, _as_step(one))) for one in made if one.lane is None]
    exact = [(one, claim) for one, claim in calls if not one.doubts]
    faults = [*_unknown_lanes(settings, made)]
    for one, claim in exact:
        for strand in claim.strands:
            if not any(step.covers(strand, claim) for step in steps.values()):
                faults.append(f"{one.call.origin}: no lane runs {_nearest(strand, claim, steps)}")
    named = {one.lane for one in made}
    uncalled = []
    for label, step in steps.items():
        if label in named or label.partition("/")[0] in named:
            continue
        related = [one for one, claim in exact if claim.strands.keys() & step.strands.keys()]
        extra = [strand for strand in step.strands if not any(claim.covers(strand, step) for _, claim in calls)]
        if related and extra:
            variables = "".join(f" {name}={shlex.quote(value)}" for name, value in step.env.items())
            faults.append(
                f"{related[0].call.origin}: lane {label!r} runs {', '.join(strand.path for strand in extra)}"
                f"{variables and ' with'}{variables}, but no call does"
            )
        elif extra:
            uncalled.append(label)
    return Agreement(list(dict.fromkeys(faults)), len({one.call.origin for one, _ in exact}), uncalled)


def _unknown_lanes(settings: Settings, made: Sequence[Translation]) -> Iterator[str]:
    labels = {label for lane in settings.lanes for step in lane.steps for label in (lane.name, step.label)}
    for one in made:
        if one.lane and one.lane not in labels and not one.doubts:
            yield f"{one.call.origin}: there is no lane {one.lane!r}{did_you_mean(one.lane, labels)}"


def _as_step(made: Translation) -> Step:
    paths, ignore, *_, select, keyword = made.filters
    return Step("", "", paths, ignore, select or "", keyword or "", tuple(made.env.items()), made.args)


def _claim(settings: Settings, step: Step) -> _Claim:
    filters = filters_of(settings, step)
    options = sort_arguments(split_arguments(step.args)[1], partial(holds_tests, settings)).options
    args = {*map("=".join, options), *(f"--ignore-glob={pattern}" for pattern in filters.ignore_glob)}
    select, keyword = filters.select or "", filters.keyword or ""
    strands = {}
    for path in filters.paths:
        ignore = {entry for entry in (*filters.ignore, *filters.ignore_ids) if entry != path and contains(path, entry)}
        ignore |= {prefix for prefix in filters.deselect if contains(path, prefix) or path.startswith(prefix)}
        ignore = {entry.rstrip("/") for entry in ignore}
        strand = _Strand(path, frozenset(ignore), parse(select), parse(keyword), frozenset(args))
        parts = path, repr(sorted(ignore)), repr(select), repr(keyword), repr(sorted(args))
        strands[strand] = dict(zip(_Strand._fields, parts, strict=True))
    return _Claim(strands, {**dict(step.world.env), **dict(step.env)})


def _clashes(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return [name for name in one if name in other and one[name] != other[name]]


def _nearest(strand: _Strand, call: _Claim, steps: Mapping[str, _Claim]) -> str:
    """The strand's path, and how it differs from the step that is most like it."""
    accounts = []
    for label, step in steps.items():
        variables = [f"{name} is {call.env[name]!r}, not {step.env[name]!r}" for name in _clashes(call.env, step.env)]
        for other, parts in step.strands.items():
            keys = [key for key, own, theirs in zip(strand._fields, strand, other, strict=True) if own != theirs]
            differences = [*(f"{key} is {call.strands[strand][key]}, not {parts[key]}" for key in keys), *variables]
            accounts.append((len(differences), "path" in keys, label, differences))
    *_, label, differences = min(accounts, key=lambda account: account[:2])
    return f"{strand.path} as this call does; against lane {label!r}, its {' and its '.join(differences)}"
