"""Every call of a repository's CI that runs tests, translated."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from testgen.adopt.ci import github, gitlab, scripts
from testgen.adopt.jobs import Checkout, Job, Origin
from testgen.adopt.translation import Translation, translate
from testgen.config.settings import Settings


class Found(NamedTuple):
    job: Job
    translations: list[Translation]


def survey(settings: Settings) -> list[Found]:
    """The jobs that run tests. One that nothing was seen to call does not gate, unless no job at all was."""
    checkout = Checkout(settings.top)
    found = []
    for reader in (github, gitlab, scripts):
        for job in reader.jobs(checkout):
            calls = dict.fromkeys(job.calls)
            if translations := [made for call in calls if (made := translate(settings, call))]:
                found.append(Found(job, translations))
    if not any(job.wired for job, _ in found):
        return [Found(replace(job, wired=True), translations) for job, translations in found]
    # What only may run tests, in a script that only may be part of CI, is not worth a lane.
    sure = (Found(job, [one for one in made if job.wired or not one.call.doubt]) for job, made in found)
    return [entry for entry in sure if entry.translations]


def untranslated(found: Iterable[Found]) -> list[str]:
    """A line for each call that could not be translated exactly."""
    doubts: dict[Origin, tuple[str, dict[str, None]]] = {}
    for made in (made for _, translations in found for made in translations if made.doubts):
        doubts.setdefault(made.call.origin, (made.call.text, {}))[1].update(dict.fromkeys(made.doubts))
    return [f"{origin}: {'; '.join(why)}: {text}".removesuffix(": ") for origin, (text, why) in sorted(doubts.items())]
