"""Every call of a repository's CI that runs tests, translated."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from testgen.adopt import recorded
from testgen.adopt.ci import buildkite, github, gitlab, scripts
from testgen.adopt.jobs import Call, Checkout, Job
from testgen.adopt.translation import Translation, translator
from testgen.adopt.vocabulary import Vocabulary, vocabulary
from testgen.config.settings import Settings


class Found(NamedTuple):
    job: Job
    translations: list[Translation]


class Survey(NamedTuple):
    found: list[Found]
    words: Vocabulary
    has_ci: bool
    """Some CI service's job was seen, whether it runs tests or not."""


def survey(settings: Settings, records: Sequence[str] = ()) -> Survey:
    """The jobs that run tests: those of the records or, with none, those of the CI files."""
    checkout = Checkout(settings.top)
    if records:
        jobs = list(recorded.jobs(settings, records))
    else:
        jobs = [job for reader in (github, gitlab, buildkite, scripts) for job in reader.jobs(checkout)]
    has_ci = any(job.wired for job in jobs)
    if not has_ci:  # then scripts and tox are all the CI that there is
        jobs = [replace(job, wired=True) for job in jobs]
    doubt = "no job was seen to reach this call"
    missed = [
        Call(origin, text, (".",), doubt=doubt, has_step=False) for origin, text in checkout.written.items() if text
    ]
    found = _translated(settings, [*jobs, Job("", "", tuple(missed), wired=False)])
    return Survey(found, vocabulary(checkout, settings.options.profile), has_ci)


def _translated(settings: Settings, jobs: Iterable[Job]) -> list[Found]:
    translate = translator(settings)
    found = (Found(job, list(filter(None, map(translate, dict.fromkeys(job.calls))))) for job in jobs)
    return [entry for entry in found if entry.translations]
