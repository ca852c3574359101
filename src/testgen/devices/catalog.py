"""Looks a dotted name up in the built-in profiles and the project's own."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import fields
from fnmatch import translate
from functools import cache, cached_property
from typing import Any, NamedTuple

from testgen.config.settings import Settings
from testgen.config.tables import Place, load, read_toml
from testgen.profiles import FOLDER, ArgumentRule, ObjectType, Profile

_EXCLUSIVE = ("harmless", "housekeeping", "uses", "namespaces")


class Entry(NamedTuple):
    value: Any
    profile: Profile


class Role(NamedTuple):
    method: Entry | None
    harmless: bool
    may_take_a_device: bool
    """It is harmless only by a pattern, which says nothing of a device that it is given."""
    housekeeping: Entry | None
    use: Entry | None
    namespace: bool
    """It lies in a namespace that a profile gives to devices."""
    makes_kernel: bool
    """Its result is launched with `[]`."""
    rules: list[ArgumentRule]
    placing: Profile | None
    """Any argument says where the call puts its data."""
    keywords: dict[str, Profile]
    """These keywords do."""


@cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(translate(text.replace("[]", "[[]]")) for text in patterns) or "(?!)")


def fits(name: str, patterns: tuple[str, ...]) -> bool:
    return _compiled(patterns).match(name) is not None


class Catalog:
    """An exact name wins over a pattern, and the project's profile over the built-in ones."""

    def __init__(self, settings: Settings) -> None:
        own = load(Profile, settings.options.profile, settings.place / "profile")
        self.profiles = [
            own,
            *(load(Profile, read_toml(path), Place(path.name)) for path in sorted(FOLDER.glob("*.toml"))),
        ]
        self.spellings = {word: kind for profile in reversed(self.profiles) for word, kind in profile.spellings.items()}
        self.spellings.update(cuda="cuda|rocm", gpu="gpu")
        self.rules = [rule for profile in self.profiles for rule in profile.arguments]
        self.device_words = {word: kind for rule in self.rules for word, kind in rule.values.items()} | self.spellings
        """The spellings, and the words that ask some function for a GPU, as `"nccl"` does."""
        self._exact: dict[str, dict[str, Entry]] = {}
        self._patterns: dict[str, list[tuple[str, Entry]]] = {}
        self._joined: dict[str, re.Pattern[str]] = {}
        self._listed: dict[str, bool] = {}
        self._found: dict[tuple[str, str], Entry | None] = {}
        self.types = [each for profile in self.profiles for each in profile.types]
        self._types: dict[str, ObjectType | None] = {}
        self._roles: dict[str, Role] = {}
        for profile in self.profiles:
            for table in (
                field.name for field in fields(Profile) if field.name not in ("arguments", "types", "live_handles")
            ):
                listed = getattr(profile, table)
                for name in listed:
                    entry = Entry(listed[name] if isinstance(listed, Mapping) else True, profile)
                    self._exact.setdefault(table, {}).setdefault(name, entry)
                    self._listed[name] = True
                    if "*" in name or "?" in name:
                        self._patterns.setdefault(table, []).append((name, entry))

    def lists(self, name: str) -> bool:
        """Whether any table has the name. For most names none does, and this spares asking each."""
        listed = self._listed.get(name)
        if listed is None:
            patterns = self._patterns_by_start
            listed = self._listed[name] = patterns.get(name.partition(".")[0], patterns[""]).match(name) is not None
        return listed

    @cached_property
    def _patterns_by_start(self) -> dict[str, re.Pattern[str]]:
        """By first part. Those with a wildcard there are in every group, and by themselves under the empty text."""
        texts = [text for patterns in self._patterns.values() for text, _ in patterns]
        starts = {text: "" if re.search(r"[*?[]", first := text.partition(".")[0]) else first for text in texts}
        return {
            start: _compiled(tuple(text for text in starts if starts[text] in ("", start)))
            for start in {"", *starts.values()}
        }

    def find(self, table: str, name: str) -> Entry | None:
        if self._listed.get(name) is False or not self.lists(name):
            return None
        key = table, name
        if key not in self._found:
            entry = self._exact.get(table, {}).get(name)
            patterns = self._patterns.get(table)
            if entry is None and patterns and self._any_pattern(table).match(name):
                entry = next(each for text, each in patterns if fits(name, (text,)))
            self._found[key] = entry
        return self._found[key]

    def _any_pattern(self, table: str) -> re.Pattern[str]:
        if table not in self._joined:
            self._joined[table] = _compiled(tuple(text for text, _ in self._patterns[table]))
        return self._joined[table]

    def names(self, table: str) -> tuple[str, ...]:
        return tuple(self._exact.get(table, ()))

    def type_made_by(self, name: str) -> ObjectType | None:
        if name not in self._types:
            self._types[name] = next((each for each in self.types if fits(name, (each.name, *each.made_by))), None)
        return self._types[name]

    def is_described(self, name: str) -> bool:
        """Whether a profile says what a call does, so that the repository's own code for it need not be followed."""
        role = self.role(name)
        return bool(role.rules or role.use or role.housekeeping or role.makes_kernel)

    @cached_property
    def packages(self) -> frozenset[str]:
        """The third-party packages that the profiles know."""
        tables = ("uses", "harmless", "handles", "placing", "namespaces", "device_lists")
        return frozenset(name.partition(".")[0] for table in tables for name in self.names(table))

    def role(self, name: str) -> Role:
        """What a call that is not followed does with devices. A name that starts with a dot is a method's."""
        if name not in self._roles:
            placing = self.find("placing", name)
            standard = name.partition(".")[0] in sys.stdlib_module_names
            asserts = name.rpartition(".")[2].lower().startswith("assert")
            keywords = (
                (key, p)
                for p in reversed(self.profiles)
                for key, calls in p.device_keywords.items()
                if fits(name, calls)
            )
            # An exact entry in one of these tables wins over a pattern in another.
            exact = [table for table in _EXCLUSIVE if name in self._exact.get(table, ())]
            found = {table: self.find(table, name) for table in exact or _EXCLUSIVE}
            self._roles[name] = Role(
                method=self.find("methods", name[1:]) if name.startswith(".") else None,
                harmless=standard or asserts or found.get("harmless") is not None,
                may_take_a_device=not (standard or asserts or exact),
                housekeeping=found.get("housekeeping"),
                namespace=found.get("namespaces") is not None,
                use=found.get("uses"),
                makes_kernel=f"{name}[]" in self.names("uses"),
                rules=[rule for rule in self.rules if fits(name, rule.calls)],
                placing=placing.profile if placing else None,
                keywords=dict(keywords),
            )
        return self._roles[name]
