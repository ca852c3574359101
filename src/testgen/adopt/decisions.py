"""What a person has to settle before a proposal can be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from testgen.adopt.hardware import hardware_keys
from testgen.adopt.jobs import UNKNOWN, Call
from testgen.adopt.survey import Found, Survey

_PLACES_SHOWN = 6
_TEXT_SHOWN = 80


class Decision(NamedTuple):
    advice: str
    items: list[str]


def decisions(survey: Survey) -> list[Decision]:
    calls = [(job, made) for job, translations in survey.found for made in translations]
    guessed = [(made.call, made.doubts) for job, made in calls if made.doubts and job.deserves_step(made.call)]
    listed = [(made.call, made.doubts[:1]) for job, made in calls if not job.deserves_step(made.call)]
    stepped = [(job, made.call) for job, made in calls if job.deserves_step(made.call)]
    unwired = [job.file for job, _ in stepped if not job.wired]
    unset = [name for _, call in stepped for name, value in call.env if UNKNOWN in value and survey.words.matters(name)]
    machines = [
        job.name.strip()
        for job, call in stepped
        if job.devices is None and ("self-hosted" in job.machine or UNKNOWN in job.machine)
        if "cpu" not in job.machine and not hardware_keys(job, call)
    ]
    found = [
        Decision(
            "These calls could not be translated exactly, so their steps may select more. Correct each step and delete "
            "its `guess`, or record the jobs and use `init --record`:",
            list(by_reason(guessed)),
        ),
        Decision("These have no step. Add one for each that runs tests:", list(by_reason(listed))),
        Decision("No CI file was seen to call these. Delete each one's lane, or else its `guess`:", _few(unwired)),
        Decision("Code names these variables, but their values are known only when CI runs. Add them:", _few(unset)),
        Decision("These jobs' runners were taken to have no GPU. If one has, give its lane `gpus`:", _few(machines)),
    ]
    return [decision for decision in found if decision.items]


def unchecked(found: Iterable[Found]) -> Iterator[str]:
    """The calls of CI that cannot be compared with the lanes."""
    return by_reason((made.call, made.doubts) for job, translations in found if job.wired for made in translations)


def by_reason(calls: Iterable[tuple[Call, tuple[str, ...]]]) -> Iterator[str]:
    """A line for each reason, with the places that have it."""
    places: dict[str, dict[str, str]] = {}
    for call, doubts in sorted(calls, key=lambda entry: entry[0].origin):
        for doubt in doubts:
            places.setdefault(doubt, {})[str(call.origin)] = call.text
    for doubt, texts in places.items():
        text = next(iter(texts.values())) if len(texts) == 1 else ""
        command = text if len(text) <= _TEXT_SHOWN else f"{text[:_TEXT_SHOWN]}…"
        yield f"{_few(texts)[0]}: {doubt}: {command}".removesuffix(": ")


def _few(names: Iterable[str]) -> list[str]:
    """One line with the first few, or none if there are none."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _PLACES_SHOWN} more" if distinct[_PLACES_SHOWN:] else ""
    return [", ".join(distinct[:_PLACES_SHOWN]) + more] if distinct else []
