"""Whether the configured lanes still say what CI's pytest calls do.

Both are cut into strands, one for each path, so that it does not matter how paths are grouped into calls or steps.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from testgen.adopt.hardware import VISIBLE_DEVICES
from testgen.adopt.jobs import UNKNOWN, Job
from testgen.adopt.options import sort_arguments
from testgen.adopt.survey import Survey
from testgen.adopt.translation import Translation, holds_tests
from testgen.adopt.vocabulary import Vocabulary
from testgen.config.expressions import Expression, parse
from testgen.config.filters import contains, filters_of, normalise, split_arguments
from testgen.config.lanes import Step
from testgen.config.pytest_config import added_paths
from testgen.config.settings import Settings
from testgen.errors import did_you_mean
from testgen.model import ANY_GPU, World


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
    needs: frozenset[str]
    """A call has none: only one that names its lane selects by need."""


class _Claim(NamedTuple):
    """What a step or a call says that it runs."""

    strands: dict[_Strand, dict[str, str]]
    """Each with its parts as the user would write them."""
    env: Mapping[str, str]
    machine: World | None = None
    """A step's, or a recorded call's."""
    watched: Callable[[str], bool] | None = None
    """For a recorded call, whether a variable that it lacks was really unset, and one that it has matters."""

    def covers(self, strand: _Strand, step: _Claim) -> bool:
        """Whether this call and the step both run the strand, in the same way."""
        return strand in self.strands and strand in step.strands and not self.clashes(step)

    def clashes(self, step: _Claim) -> list[str]:
        """In CI's files, a variable that only one side gives is no difference: a service has other ways to set it."""
        names = [name for name in self.env if name in step.env]
        if self.watched:
            names = [name for name in {**self.env, **step.env} if name in names or self.watched(name)]
        found = [
            f"{name} is {_spelled(self.env.get(name))}, not {_spelled(step.env.get(name))}"
            for name in names
            if self.env.get(name) != step.env.get(name)
        ]
        if self.machine and step.machine and not _same_devices(self.machine, step.machine):
            found.append(f"devices are {_devices(self.machine)}, not {_devices(step.machine)}")
        return found


def check(settings: Settings, survey: Survey) -> Agreement:
    steps = {step.label: _claim(settings, step) for lane in settings.lanes for step in lane.steps}
    seen = [(job, made) for job, translations in survey.found if job.wired for made in translations]
    made = [one for _, one in seen]
    calls = [
        (one, _called(settings, job, one, survey.words)) for job, one in seen if one.lane is None and one.call.has_step
    ]
    exact = [(one, claim) for one, claim in calls if not one.doubts]
    faults = [*_unknown_lanes(settings, made)]
    for one, claim in exact:
        for strand in claim.strands:
            if not any(claim.covers(strand, step) for step in steps.values()):
                faults.append(f"{one.call.origin}: no lane runs {_nearest(strand, claim, steps)}")
    named = {one.lane for one in made}  # an unknown name comes from `emit-manifest --matrix`, which lists every lane
    guesses = {step.label for lane in settings.lanes for step in lane.steps if step.guess}
    uncalled = []
    for label, step in steps.items():
        if named & {label, label.partition("/")[0], UNKNOWN} or label in guesses:
            continue
        # Records may be of some jobs only, so a lane that none is like proves nothing.
        related = [
            one
            for one, claim in exact
            if claim.strands.keys() & step.strands.keys() and not (claim.watched and claim.clashes(step))
        ]
        extra = [strand for strand in step.strands if not any(claim.covers(strand, step) for _, claim in calls)]
        if related and extra:
            variables = "".join(f" {name}={shlex.quote(value)}" for name, value in step.env.items())
            faults.append(
                f"{related[0].call.origin}: lane {label!r} runs {', '.join(strand.path for strand in extra)}"
                f"{variables and ' with'}{variables}, but no call does"
            )
        elif extra:
            uncalled.append(label)
    compared = {one.call.origin for one in made if not one.doubts}
    return Agreement(list(dict.fromkeys(faults)), len(compared), uncalled)


def _unknown_lanes(settings: Settings, made: Sequence[Translation]) -> Iterator[str]:
    labels = {label for lane in settings.lanes for step in lane.steps for label in (lane.name, step.label)}
    for one in made:
        if one.lane and one.lane not in labels and UNKNOWN not in one.lane:
            yield f"{one.call.origin}: there is no lane {one.lane!r}{did_you_mean(one.lane, labels)}"


def _called(settings: Settings, job: Job, made: Translation, words: Vocabulary) -> _Claim:
    paths, ignore, *_, select, keyword = made.filters
    paths = (*added_paths(settings.rootdir, settings.pytest), *paths) if paths else ()
    step = Step(
        "", "", tuple(map(normalise, paths)), ignore, select or "", keyword or "", tuple(made.env.items()), made.args
    )
    if job.devices is None:
        return _claim(settings, step)._replace(machine=None)
    hidden = {*VISIBLE_DEVICES, *(name for name, _ in made.call.env if name not in made.env)}
    return _claim(settings, step)._replace(
        machine=World(job.devices), watched=lambda name: name not in hidden and words.matters(name)
    )


def _claim(settings: Settings, step: Step) -> _Claim:
    filters = filters_of(settings, step)
    options = sort_arguments(split_arguments(step.args)[1], partial(holds_tests, settings)).options
    args = {*map("=".join, options), *(f"--ignore-glob={pattern}" for pattern in filters.ignore_glob)}
    select, keyword = filters.select or "", filters.keyword or ""
    needs = [need.value for need in step.needs]
    strands = {}
    for path in filters.paths:
        ignore = {entry for entry in (*filters.ignore, *filters.ignore_ids) if entry != path and contains(path, entry)}
        ignore |= {prefix for prefix in filters.deselect if contains(path, prefix) or path.startswith(prefix)}
        ignore = {entry.rstrip("/") for entry in ignore}
        strand = _Strand(path, frozenset(ignore), parse(select), parse(keyword), frozenset(args), frozenset(needs))
        parts = path, repr(sorted(ignore)), repr(select), repr(keyword), repr(sorted(args)), repr(needs)
        strands[strand] = dict(zip(_Strand._fields, parts, strict=True))
    return _Claim(strands, {**dict(step.world.env), **dict(step.env)}, step.world)


def _spelled(value: str | None) -> str:
    return "unset" if value is None else repr(value)


def _same_devices(recorded: World, declared: World) -> bool:
    """A remote device is never seen by the job."""
    local = [device for device in declared.gpus if not device.remote]
    total = sum(device.count for device in local)
    return total == recorded.count_of(ANY_GPU) and all(recorded.count_of(d.kind) >= d.count for d in local)


def _devices(world: World) -> str:
    return " and ".join(f"{device.count} {device.kind}" for device in world.gpus) or "none"


def _nearest(strand: _Strand, call: _Claim, steps: Mapping[str, _Claim]) -> str:
    """The strand's path, and how it differs from the step that is most like it."""
    accounts = []
    for label, step in steps.items():
        variables = call.clashes(step)
        for other, parts in step.strands.items():
            keys = [key for key, own, theirs in zip(strand._fields, strand, other, strict=True) if own != theirs]
            differences = [*(f"{key} is {call.strands[strand][key]}, not {parts[key]}" for key in keys), *variables]
            accounts.append((len(differences), "path" in keys, label, differences))
    *_, label, differences = min(accounts, key=lambda account: account[:2])
    return f"{strand.path} as this call does; against lane {label!r}, its {' and its '.join(differences)}"
