"""Every call of a repository's CI that runs tests, translated."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from testgen.adopt.ci import github, gitlab, scripts
from testgen.adopt.jobs import Call, Checkout, Job, Origin
from testgen.adopt.translation import Translation, translate
from testgen.config.settings import Settings


class Found(NamedTuple):
    job: Job
    translations: list[Translation]


def survey(settings: Settings) -> list[Found]:
    """The jobs that run tests. If no CI file was seen to call any, each is taken to be part of CI."""
    checkout = Checkout(settings.top)
    found = _translated(settings, (job for reader in (github, gitlab, scripts) for job in reader.jobs(checkout)))
    if not any(job.wired for job, _ in found):
        found = [Found(replace(job, wired=True), translations) for job, translations in found]
    doubt = "no job was seen to reach it, so it has no step"
    missed = tuple(Call(origin, text, (".",), doubt=doubt) for origin, text in checkout.written.items() if text)
    return [*found, *_translated(settings, [Job("", "", missed, wired=False)])]


def untranslated(found: Iterable[Found]) -> list[str]:
    """A line for each call that could not be translated exactly."""
    doubts: dict[Origin, tuple[str, dict[str, None]]] = {}
    for made in (made for _, translations in found for made in translations if made.doubts):
        doubts.setdefault(made.call.origin, (made.call.text, {}))[1].update(dict.fromkeys(made.doubts))
    return [f"{origin}: {'; '.join(why)}: {text}".removesuffix(": ") for origin, (text, why) in sorted(doubts.items())]


def _translated(settings: Settings, jobs: Iterable[Job]) -> list[Found]:
    found = (
        Found(job, [made for call in dict.fromkeys(job.calls) if (made := translate(settings, call))]) for job in jobs
    )
    return [entry for entry in found if entry.translations]
