"""Looks a dotted name up in the built-in profiles and the project's own."""

from __future__ import annotations

import re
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


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(translate(text.replace("[]", "[[]]")))


def fits(name: str, patterns: tuple[str, ...]) -> bool:
    return any(_pattern(pattern).match(name) for pattern in patterns)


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
        self._rules: dict[str, list[ArgumentRule]] = {}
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

    def rules(self, name: str) -> list[ArgumentRule]:
        if name not in self._rules:
            self._rules[name] = [
                rule for profile in self.profiles for rule in profile.arguments if fits(name, rule.calls)
            ]
        return self._rules[name]

    def places_by(self, name: str, keyword: str) -> Profile | None:
        """The profile that says that this keyword of this call puts data on a device."""
        return next((p for p in self.profiles if fits(name, p.device_keywords.get(keyword, ()))), None)
