"""Works out the summaries of a package.

1. The definitions that name a sign of devices are found from the outlines.
2. Each is evaluated with unknown arguments, on a machine with no GPU and on one with every kind.
3. Where one is not safe, the definitions that mention its name are evaluated in turn, until nothing changes.

Whatever is never reached mentions only safe code, and so is safe. A mention is matched by name alone. That can only
cost an evaluation, which then finds what the name really stands for.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from testgen import limits
from testgen.devices.signs import Signs
from testgen.devices.summaries import (
    REGISTRARS,
    SAFE,
    UNFOLLOWED_FACTORIES,
    WHOLE_PACKAGE,
    Lead,
    PackageSummaries,
    Summaries,
    Summary,
)
from testgen.devices.trials import for_any_machine
from testgen.index.mentions import Mentions, absolute_name
from testgen.index.outlines import Entry, Registration, outline_of
from testgen.index.packages import Words
from testgen.model import LimitHit
from testgen.project.sources import Project

_RISKY = Summary(risky=True)


class _Definition(NamedTuple):
    path: str
    entry: Entry

    @property
    def owner(self) -> str:
        """The top-level class that it is a member of, or nothing."""
        return self.entry.name.partition(".")[0] if "." in self.entry.name else ""

    @property
    def last_name(self) -> str:
        return self.entry.name.rpartition(".")[2]


class _File(NamedTuple):
    definitions: list[tuple[_Definition, frozenset[str], frozenset[str]]]
    """Each with the names that it takes from other modules of the repository, and those from its own."""
    registrations: tuple[Registration, ...]


class Summarizer:
    def __init__(self, project: Project, words: Words, signs: Signs, variables: tuple[tuple[str, str], ...]) -> None:
        self.project, self.signs = project, signs
        self.words = words
        self.packages = {project.imports.name_of(each).partition(".")[0] for each in self.words.roots}
        self.leads: dict[str, tuple[Lead, ...]] = {}
        self.summaries = Summaries(project, lambda root: PackageSummaries(self.leads))
        self.trials = for_any_machine(project, signs, self.summaries, variables)
        self._files: dict[str, _File] = {}
        self._factories: set[_Definition] = set()
        self._is_past_seeds = False
        self._signs: dict[str, bool] = {}
        self._keepers: dict[tuple[frozenset[str], frozenset[tuple[str, str]]], list[_Definition]] = {}
        self._news: list[Lead] = []
        """The leads that have changed since their mentions were last looked for."""

    def run(self) -> dict[str, tuple[Lead, ...]]:
        seeds = list(self._seeds())
        self._climb(seeds)
        self._is_past_seeds = True
        self._climb_from_factories()
        dormant = [each for each in seeds if self._is_dormant(each)]
        self._spread_steering(self._writers(dormant))
        self._spread_steering([Lead(path, entry.name, SAFE) for path, entry in dormant])
        adapting = [lead for lead in self._all_leads() if lead.summary.adapts]
        for flag, sources in ((Summary(dispatches=True), self._dispatchers()), (Summary(adapts=True), adapting)):
            if not self._spread(flag, sources, limits.SPREAD):
                self._add(self.words.roots[0], WHOLE_PACKAGE, flag, announce=False)
        return self.leads

    def _climb(self, waiting: list[_Definition]) -> None:
        while waiting or self._news:
            # Constructors and variables first: what they set decides what the others do.
            for definition in sorted({_identity(each): each for each in waiting}.values(), key=_order):
                if len(self._factories) > limits.FACTORIES.most and self._is_past_seeds:
                    return
                if not self._summary(definition).risky:
                    self._add(definition.path, definition.entry.name, self._summarise(definition))
            news, self._news = self._news, []
            waiting = [*self._mentioning([lead for lead in news if lead.summary.is_followed]), *self._woken(news)]

    def _climb_from_factories(self) -> None:
        """Following a factory tells which class its object has. It is done for all of a package's, or for none."""
        without = dict(self.leads)
        followed: set[_Definition] = set()
        while factories := sorted(self._factories - followed):
            if len(self._factories) > limits.FACTORIES.most:
                path = factories[0].path
                self.project.files.reads.limits.add(LimitHit(str(limits.FACTORIES), path, 1))
                self._go_back_to(without)
                self._add(path, UNFOLLOWED_FACTORIES, _RISKY, announce=False)
                return
            followed.update(factories)
            for path, entry in factories:
                self._add(path, entry.name, Summary(steers=True))
            self._climb([])

    def _is_dormant(self, definition: _Definition) -> bool:
        """Whether it is safe only while some global has the value that it starts with."""
        path, entry = definition
        if entry.kind != "function" or self._summary(definition) != SAFE:
            return False
        named = {chain.partition(".")[0] for chain in entry.mentions.free}
        settings = [
            each.name
            for each in outline_of(self.project, path).entries
            if each.name in named
            and (each.kind == "variable" or (each.kind == "import" and self._names_in(path, each.mentions)[0]))
        ]
        return bool(settings) and self.trials.could_be_switched_on(path, entry.name, settings)

    def _spread_steering(self, sources: list[Lead]) -> None:
        """They are followed. So are their callers, unless they are many."""
        without = dict(self.leads)
        if not self._spread(Summary(steers=True), sources, limits.SETTERS):
            self._go_back_to(without)
            for path, name, _ in sources:
                self._add(path, name, Summary(steers=True), announce=False)

    def _go_back_to(self, leads: dict[str, tuple[Lead, ...]]) -> None:
        self.leads.clear()
        self.leads.update(leads)
        self.summaries.forget()

    def _all_leads(self) -> list[Lead]:
        return [lead for leads in self.leads.values() for lead in leads if not lead.name.startswith("<")]

    def _seeds(self) -> Iterator[_Definition]:
        for path, words in self.words.by_file.items():
            module = self.project.imports.name_of(path)
            read = partial(self.project.files.read, path)
            if self._is_opaque(path) or not self.signs.may_be_in(words.union(module.split(".")), read):
                continue
            if not outline_of(self.project, path).parsed:
                self._add(path, module.rpartition(".")[2], _RISKY)
            for definition, _, _ in self._file(path).definitions:
                if self._has_sign(path, definition.entry.mentions):
                    yield definition
            for registration in self._file(path).registrations:
                if self._has_sign(path, registration.values):
                    yield from self._receivers(path, registration)

    def _is_opaque(self, path: str) -> bool:
        return self.trials.m.library.is_opaque(self.project.imports.name_of(path) + ".anything")

    def _has_sign(self, path: str, mentions: Mentions) -> bool:
        if self.signs.acts(mentions) or any(
            self.signs.catalog.find("device_packages", text) for text in mentions.strings
        ):
            return True
        module = self.project.imports.name_of(path)
        names = [*self._imported(path, mentions), *(f"{module}.{name}" for name in mentions.free)]
        outside_stars = [
            star
            for star in outline_of(self.project, path).stars
            if star.partition(".")[0] in self.signs.catalog.packages
        ]
        names += [f"{star}.{name}" for star in outside_stars for name in mentions.free]
        return any(map(self._is_sign, names))

    def _is_sign(self, name: str) -> bool:
        """A framework may also be reached through a module that imports it, as in `compat.torch.cuda`."""
        if name not in self._signs:
            forms = filter(None, [name, self.trials.m.library.outside_part(name)])
            self._signs[name] = any(self.signs.is_acting_name(each) or self.signs.is_probe(each) for each in forms)
        return self._signs[name]

    def _imported(self, path: str, mentions: Mentions) -> list[str]:
        module = self.project.imports.name_of(path)
        package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
        return [absolute_name(name, package) for name in mentions.imported]

    def _names_in(self, path: str, mentions: Mentions) -> tuple[frozenset[str], frozenset[str]]:
        """Those that may be defined in other modules of the repository, and those that may be its own module's."""
        own = frozenset(chain.partition(".")[0] for chain in mentions.free)
        inside = [name.split(".") for name in self._imported(path, mentions)]
        foreign = {part for parts in inside if parts[0] in self.packages for part in parts[1:]}
        if outline_of(self.project, path).stars:
            foreign |= own
        return frozenset(foreign), own

    def _file(self, path: str) -> _File:
        if path not in self._files:
            outline = outline_of(self.project, path)
            definitions = [(_Definition(path, each), *self._names_in(path, each.mentions)) for each in outline.entries]
            self._files[path] = _File(definitions, outline.registrations)
        return self._files[path]

    def _files_with(self, names: Collection[str]) -> Iterator[tuple[str, _File]]:
        return self._files_at(self.words.files_with_any(names))

    def _files_at(self, paths: Iterable[str]) -> Iterator[tuple[str, _File]]:
        return ((path, self._file(path)) for path in sorted(set(paths)) if not self._is_opaque(path))

    def _mentioning(self, leads: list[Lead], by_string: bool = True) -> Iterator[_Definition]:
        top_level = {lead.name for lead in leads if "." not in lead.name}
        members = {lead.name.rpartition(".")[2] for lead in leads if "." in lead.name} - {"__init__"}
        in_file = {(lead.path, lead.name) for lead in leads}
        # A member counts only in a class that is not safe.
        unsafe = {lead.path for lead in self._all_leads()}.intersection(self.words.files_with_any(members))
        for path, file in self._files_at([*self.words.files_with_any(top_level), *unsafe]):
            local = {name for home, name in in_file if home == path}
            for definition, foreign, own in file.definitions:
                mentions = definition.entry.mentions
                if definition.entry.kind == "import" and mentions.imported[0].endswith(f".{definition.entry.name}"):
                    continue  # it keeps its name, by which it is already known
                if (
                    not foreign.isdisjoint(top_level)
                    or not own.isdisjoint(local)
                    or (
                        by_string and definition.entry.kind == "function" and not top_level.isdisjoint(mentions.strings)
                    )
                    or (not members.isdisjoint(mentions.own) and self.summaries.of(path, definition.owner) != SAFE)
                ):
                    yield definition

    def _woken(self, news: list[Lead]) -> Iterator[_Definition]:
        """The registries that risky code is put into, and the methods that a class has inherited a lead for."""
        risky = {lead.name for lead in news if lead.summary.risky and "." not in lead.name}
        for path, file in self._files_with(risky):
            for registration in file.registrations:
                foreign, own = self._names_in(path, registration.values)
                defined_here = [name for name in own & risky if self.summaries.of(path, name).risky]
                if defined_here or not foreign.isdisjoint(risky):
                    yield from self._receivers(path, registration)
        for lead in news:
            if "." not in lead.name and lead.summary.is_followed:
                for definition, _, _ in self._file(lead.path).definitions:
                    if definition.owner == lead.name and any(map(self._is_member_lead, definition.entry.mentions.own)):
                        yield definition

    def _is_member_lead(self, name: str) -> bool:
        return name != "__init__" and any(
            "." in each.name and each.summary.is_followed for each in self.leads.get(name, ())
        )

    def _receivers(self, path: str, registration: Registration) -> list[_Definition]:
        """Where a registration may keep what it is given: in its receiver, or in a global that the receiver changes."""
        foreign, own = self._names_in(path, registration.receiver)
        last_names = {part for name in registration.receiver.imported for part in name.split(".")[-2:]}
        foreign &= last_names | own
        key = foreign, frozenset((path, name) for name in own - foreign)
        if key not in self._keepers:
            homes = self._files_at(self.words.files_defining_any(foreign))
            self._keepers[key] = [each for _, file in homes for each in _keepers(file, foreign)]
            self._keepers[key] += _keepers(self._file(path), own - foreign)
        if self._keepers[key]:
            self._add(path, REGISTRARS, _RISKY, announce=False)
        return self._keepers[key]

    def _summarise(self, definition: _Definition) -> Summary:
        path, entry = definition
        if entry.kind == "class":
            inherited = SAFE
            foreign, own = self._names_in(path, entry.mentions)
            for summary in (
                *(self.summaries.of_any(path, n) for n in foreign),
                *(self.summaries.of(path, n) for n in own),
            ):
                inherited = inherited.merged(summary)
            return inherited.merged(Summary(risky=self._has_sign(path, entry.mentions)))
        verdict = self.trials.summarise(path, entry.name)
        for name in verdict.probed:
            self._add(path, f"{entry.name.rpartition('.')[0]}.{name}", Summary(steers=True))
        if verdict.is_factory:
            self._factories.add(definition)
        return verdict.summary

    def _dispatchers(self) -> list[Lead]:
        """The functions that call a method by a risky one's name, or by a computed one in such a method's class."""
        risky = [lead for lead in self._all_leads() if lead.summary.risky and "." in lead.name]
        names = {lead.name.rpartition(".")[2] for lead in risky} - {"__init__", *self.signs.catalog.names("methods")}
        found = []
        for path, file in self._files_with(names):
            for each, _, _ in file.definitions:
                mentions = each.entry.mentions
                on_others = not names.isdisjoint((*mentions.methods, *mentions.strings))
                # Its own class's are already accounted for. A subclass's, which override or fill in, are not.
                on_self = any(
                    name in names and not self.summaries.of(path, f"{each.owner}.{name}").risky for name in mentions.own
                )
                computed = "getattr" in mentions.free and self.summaries.of(path, each.owner).risky
                if each.entry.kind == "function" and (on_others or on_self or computed):
                    found.append(Lead(path, each.entry.name, SAFE))
        return found

    def _writers(self, dormant: list[_Definition]) -> list[Lead]:
        """The functions that change a global of their module which risky or dormant code reads."""
        imported: set[str] = set()
        at_home: dict[str, set[str]] = {}
        for path, file in self._files.items():
            for each, foreign, own in file.definitions:
                if self._summary(each).risky or each in dormant:
                    imported |= foreign
                    at_home.setdefault(path, set()).update(own)
        found = []
        for path, file in self._files_at([*self.words.files_defining_any(imported), *at_home]):
            read = imported | at_home.get(path, set())
            variables = read & {each.entry.name for each, _, _ in file.definitions if each.entry.kind == "variable"}
            for each, _, _ in file.definitions:
                if each.entry.kind == "function" and not variables.isdisjoint(each.entry.mentions.writes):
                    found.append(Lead(path, each.entry.name, SAFE))
        return found

    def _spread(self, flagged: Summary, sources: list[Lead], limit: limits.Limit) -> bool:
        """Give a flag to all that mention the sources, directly or not. It needs no evaluation: it only says "may"."""
        done: set[tuple[str, str]] = set()
        while sources := [lead for lead in sources if lead[:2] not in done]:
            done.update(lead[:2] for lead in sources)
            if len(done) > limit.most:
                self.project.files.reads.limits.add(LimitHit(str(limit), sources[0].path, 1))
                return False
            classes = []
            for path, name, _ in sources:
                self._add(path, name, flagged, announce=False)
                if "." in name:
                    classes.append(Lead(path, name.partition(".")[0], flagged))
            top_level = [lead for lead in sources if "." not in lead.name]
            following = dict.fromkeys(lead for lead in classes if lead[:2] not in done)
            for each in self._mentioning(top_level, by_string=False):
                if (each.path, each.entry.name) not in done:
                    following[Lead(each.path, each.entry.name, flagged)] = None
                if len(done) + len(following) > limit.most:
                    break  # which spares parsing the rest
            sources = list(following)
        return True

    def _summary(self, definition: _Definition) -> Summary:
        return self.summaries.of(definition.path, definition.entry.name)

    def _add(self, path: str, name: str, summary: Summary, announce: bool = True) -> None:
        """A class has the flags of all its members."""
        old = self.summaries.of(path, name)
        new = old.merged(summary)
        if new == old:
            return
        last = name.rpartition(".")[2]
        others = [lead for lead in self.leads.get(last, ()) if (lead.path, lead.name) != (path, name)]
        self.leads[last] = tuple(sorted([*others, Lead(path, name, new)]))
        self.summaries.forget()
        if announce:
            self._news.append(Lead(path, name, new))
        if "." in name and not self.signs.catalog.find("methods", last):  # a call of `.cuda()` is a sign by itself
            self._add(path, name.rpartition(".")[0], new, announce)


def _keepers(file: _File, receivers: frozenset[str]) -> list[_Definition]:
    """Those of the receivers that can hold things, and the globals that any of them changes."""
    named = [each for each, _, _ in file.definitions if each.entry.name.partition(".")[0] in receivers]
    written = {name for each in named for name in each.entry.mentions.writes}
    dispatchers = [each for each in named if any("dispatch" in name for name in each.entry.decorators)]
    variables = [
        each
        for each, _, _ in file.definitions
        if each.entry.kind == "variable" and each.entry.name in written | receivers
    ]
    return [*dispatchers, *variables]


def _identity(definition: _Definition) -> object:
    """The statements that bind one name are evaluated as one. A class's header is judged by what it mentions."""
    return definition if definition.entry.kind == "class" else (definition.path, definition.entry.name)


def _order(definition: _Definition) -> tuple[bool, bool, str, str]:
    return (
        definition.entry.kind == "function",
        definition.last_name != "__init__",
        definition.path,
        definition.entry.name,
    )
