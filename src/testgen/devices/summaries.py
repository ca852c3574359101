"""What is known of product code without following it, and where that is kept. `summarizer` works it out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from testgen.config.settings import Settings
from testgen.devices.vocabulary import GPU_WORD
from testgen.index.packages import root_of
from testgen.model import LimitHit, World
from testgen.project.cache import Cache, code_version
from testgen.project.files import Files, Footprint, Question, merge
from testgen.project.sources import Project

REGISTRARS = "<registrars>"
"""Under this name, the leads are the modules whose import puts risky code into a registry."""
WHOLE_PACKAGE = "<whole package>"
"""The lead under this name has the flags that spread so far that every definition is given them."""
UNFOLLOWED_FACTORIES = "<unfollowed factories>"
"""There is a lead under this name if the package is past the limit on functions that give risky objects."""


class Summary(NamedTuple):
    """What a definition does when it is given no device. One with no flag set is safe."""

    risky: bool = False
    """It may fail or skip where there is no GPU, or it names a GPU that its caller could use."""
    steers: bool = False
    """Its result depends on the machine's devices, or it sets state that risky code reads."""
    adapts: bool = False
    """It may use a GPU where there is one."""
    dispatches: bool = False
    """It may call a method, on an object that it is given, whose name is that of a risky one."""

    @property
    def is_followed(self) -> bool:
        return self.risky or self.steers

    def merged(self, other: Summary) -> Summary:
        if other is SAFE or self is SAFE:
            return self if other is SAFE else other
        return _merged(self, other)


SAFE = Summary()


@cache
def _merged(first: Summary, second: Summary) -> Summary:
    return Summary(*(ours or theirs for ours, theirs in zip(first, second, strict=True)))


class Lead(NamedTuple):
    """A definition that is not safe."""

    path: str
    name: str
    """A member's is `Class.name`."""
    summary: Summary


class PackageSummaries(NamedTuple):
    leads: Mapping[str, tuple[Lead, ...]]
    """By last name."""
    limits: tuple[LimitHit, ...] = ()


class Summaries:
    """Each answer is recorded, so that a test is evaluated again only if an answer that it got has changed."""

    def __init__(self, project: Project, of_package: Callable[[str], PackageSummaries]) -> None:
        self._project, self._of_package = project, of_package
        self._roots: dict[str, str] = {}
        self._covering: dict[tuple[str, str, bool], tuple[Summary, dict[Question, object]]] = {}

    def forget(self) -> None:
        """To be called when a summary has changed."""
        self._covering.clear()

    def covering(self, location: str, name: str, is_resolved: bool) -> Summary:
        """For a definition in a file, or for every one that a dotted name which starts there could lead to."""
        key, files = (location, name, is_resolved), self._project.files
        if key not in self._covering:
            with files.recording() as reads:
                summary = self._of_everything(location)
                if is_resolved:
                    summary = summary.merged(self.of(location, name))
                for part in () if is_resolved else name.split(".")[1:]:
                    summary = summary.merged(self.of_any(location, part))
            merge(files.reads.files, reads.files)
            self._covering[key] = summary, reads.summaries
        summary, asked = self._covering[key]
        files.reads.summaries.update(asked)
        return summary

    def named(self, location: str, name: str) -> tuple[Lead, ...]:
        """The leads with this last name that code in the location's package can reach."""
        root = self._roots.get(location) or self._roots.setdefault(location, root_of(self._project, location))
        leads = self._project.files.reads.summaries[root, name] = self._of_package(root).leads.get(name, ())
        return leads

    def of(self, path: str, name: str) -> Summary:
        for lead in self.named(path, name.rpartition(".")[2]):
            if lead.path == path and lead.name == name:
                return lead.summary
        return SAFE

    def _of_everything(self, location: str) -> Summary:
        leads = self.named(location, WHOLE_PACKAGE)
        return leads[0].summary if leads else SAFE

    def of_any(self, location: str, name: str) -> Summary:
        """For a module's attribute that has not been resolved: whatever any top-level definition of that name does."""
        summary = SAFE
        for lead in self.named(location, name):
            if lead.name == name:
                summary = summary.merged(lead.summary)
        return summary


def stored_summaries(settings: Settings, files: Files, root: str, variables: object) -> PackageSummaries | None:
    """From the cache, if all that they read is the same. That is then recorded in `files`."""
    entry = Cache(settings.cache).get(_key(settings, root, variables))
    return entry[1] if entry is not None and files.unchanged(entry[0]) else None


def store_summaries(settings: Settings, root: str, variables: object, read: Footprint, made: PackageSummaries) -> None:
    Cache(settings.cache).put(_key(settings, root, variables), (read, made))


def _key(settings: Settings, root: str, variables: object) -> str:
    options = settings.options
    context = settings.pytest, options.source_roots, options.profile, settings.relative(settings.top)
    return f"summaries {code_version()} {context} {root} {variables}"


def variables_of(worlds: tuple[World, ...]) -> tuple[tuple[str, str], ...]:
    """The variables that could name a device. Summaries take every other one as unknown."""
    pairs = {pair for world in worlds for pair in world.env}
    return tuple(sorted(pair for pair in pairs if GPU_WORD.match(pair[1])))


def agrees(asked: Mapping[Question, object], of_package: Callable[[str], PackageSummaries]) -> bool:
    return all(of_package(root).leads.get(name, ()) == answer for (root, name), answer in asked.items())
