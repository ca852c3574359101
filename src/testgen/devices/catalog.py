"""Looks a dotted name up in the built-in profiles and the project's own."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import fields
from fnmatch import translate
from functools import cache
from typing import Any, NamedTuple

from testgen.config.settings import Settings
from testgen.config.tables import Place, load, read_toml
from testgen.profiles import FOLDER, ArgumentRule, Profile


class Entry(NamedTuple):
    value: Any
    profile: Profile


class Role(NamedTuple):
    method: Entry | None
    harmless: bool
    housekeeping: Entry | None
    use: Entry | None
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
        self._exact: dict[str, dict[str, Entry]] = {}
        self._patterns: dict[str, list[tuple[str, str, Entry]]] = {}
        self._found: dict[tuple[str, str], Entry | None] = {}
        self._roles: dict[str, Role] = {}
        for profile in self.profiles:
            for table in (field.name for field in fields(Profile) if field.name not in ("arguments", "live_handles")):
                listed = getattr(profile, table)
                for name in listed:
                    entry = Entry(listed[name] if isinstance(listed, Mapping) else True, profile)
                    self._exact.setdefault(table, {}).setdefault(name, entry)
                    if "*" in name or "?" in name:
                        self._patterns.setdefault(table, []).append((re.split(r"[*?]", name)[0], name, entry))

    def find(self, table: str, name: str) -> Entry | None:
        key = table, name
        if key not in self._found:
            patterns = (
                e for start, text, e in self._patterns.get(table, ()) if name.startswith(start) and fits(name, (text,))
            )
            self._found[key] = self._exact.get(table, {}).get(name) or next(patterns, None)
        return self._found[key]

    def names(self, table: str) -> tuple[str, ...]:
        return tuple(self._exact.get(table, ()))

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
            self._roles[name] = Role(
                method=self.find("methods", name[1:]) if name.startswith(".") else None,
                harmless=standard or asserts or self.find("harmless", name) is not None,
                housekeeping=self.find("housekeeping", name),
                use=self.find("uses", name),
                rules=[rule for profile in self.profiles for rule in profile.arguments if fits(name, rule.calls)],
                placing=placing.profile if placing else None,
                keywords=dict(keywords),
            )
        return self._roles[name]
