"""Whether code names something that the profiles tie to devices. Summaries start from such code."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, lru_cache

from testgen.devices.catalog import Catalog
from testgen.devices.vocabulary import GPU_WORD
from testgen.index.mentions import Mentions, Scan

_PROBES = (
    "available", "flags", "in_use", "counts", "capabilities", "capability_texts", "device_lists", "best_device",
    "best_device_calls", "builds", "build_versions", "build_tables", "device_packages", "presumed",
)  # fmt: skip
_ACTS = ("uses", "raising", "housekeeping", "namespaces", "guards")
_STOPS = frozenset(
    {"pytest.skip", "pytest.xfail", "pytest.importorskip", "unittest.SkipTest", "pytest.skip.Exception"}
    | {"pytest.Skipped", "breakpoint", "builtins.breakpoint"}
    | {f"{debugger}.set_trace" for debugger in ("pdb", "ipdb", "pudb", "pytest")}
)
_LONGEST_LIST = 200
_STOPPING_METHODS = ("skipTest", "set_trace")
_LEADING_WORD = re.compile(r"/?(?:(?:physical_)?device:)?([a-z_]+)(?::|$| +-)", re.IGNORECASE)


@lru_cache(maxsize=20_000)
def _has_gpu_word(text: str) -> bool:
    return GPU_WORD.search(text) is not None


class Signs:
    def __init__(self, catalog: Catalog, variables: frozenset[str] = frozenset()) -> None:
        """`variables` are those that some lane sets to a device's name."""
        self.catalog = catalog
        self._words = catalog.device_words
        self._keywords = {rule.keyword for rule in catalog.rules if rule.kind}
        moving = {name for name in catalog.names("methods") if (entry := catalog.find("methods", name)) and entry.value}
        self._methods = {*moving, *_STOPPING_METHODS}
        self._exact_strings = self._keywords | self._methods | variables
        by_index = {name for name in catalog.names("device_indices") if name.startswith(".")}
        self.numbering = by_index | set(catalog.names("device_keywords"))
        """The keywords, and the methods (with a dot), that take a whole number for a device."""
        self._acting: dict[str, bool] = {}

    def acts(self, mentions: Mentions) -> bool:
        """Whether the code may use or name a GPU, or stop a test, by itself."""
        return (
            self.spells(mentions) or any(map(self.is_acting_name, mentions.imported)) or "breakpoint" in mentions.free
        )

    def spells(self, mentions: Mentions | Scan) -> bool:
        """The same, going only by its strings and by the names of its methods and keywords."""
        return (
            not self._methods.isdisjoint(mentions.methods)
            or not self._methods.isdisjoint(mentions.own)
            or not self._keywords.isdisjoint(mentions.keywords)
            or not self.numbering.isdisjoint(mentions.numbered)
            or any(map(self._is_acting_string, mentions.strings))
        )

    def may_lead_to_gpu(self, text: str) -> bool:
        """It names a keyword, method or variable that asks for one, or could be split into names of devices."""
        return text in self._exact_strings or (len(text) < _LONGEST_LIST and _has_gpu_word(text))

    def is_acting_name(self, name: str) -> bool:
        """Whether a dotted name is, launches or holds a function that uses a GPU or stops a test."""
        if name not in self._acting:
            find = self.catalog.find
            forms = [form for form in (name, f"{name}[]", f"{name}.anything") if self.catalog.lists(form)]
            acts = any(find(table, form) for form in forms for table in _ACTS)
            excused = acts and not find("uses", f"{name}[]") and (find("harmless", name) or self.is_probe(name))
            self._acting[name] = name in _STOPS or self._makes_gpu(name) or (acts and not excused)
        return self._acting[name]

    def _makes_gpu(self, name: str) -> bool:
        entry = self.catalog.find("handles", name)
        return entry is not None and entry.value in self.catalog.spellings

    def is_probe(self, name: str) -> bool:
        return self.catalog.lists(name) and any(self.catalog.find(table, name) for table in _PROBES)

    def _is_acting_string(self, text: str) -> bool:
        word = _LEADING_WORD.match(text)
        if text in self._exact_strings or (word and word[1].lower() in self._words):
            return True
        return text.partition(".")[0] in self.catalog.packages and self.is_acting_name(text)

    def may_be_in(self, words: frozenset[str], read: Callable[[], bytes | None]) -> bool:
        """False only if a file has no sign. `words` are those of its code, and `read` gives its source."""
        if not self._single_words.isdisjoint(words) or any(needed <= words for needed in self._word_sets):
            return True
        return not self.numbering.isdisjoint(words) and self._numbered.search(read() or b"") is not None

    @cached_property
    def _numbered(self) -> re.Pattern[bytes]:
        """As in `device=0` and `.to(1)`. A comment may hide the number."""
        words = "|".join(re.escape(word.lstrip(".")) for word in sorted(self.numbering))
        return re.compile(rf"(?:{words})[\s\\]*[=(][\s\\(-]*[\d#]".encode())

    @cached_property
    def _single_words(self) -> set[str]:
        spelled = {form for word in self._words for form in (word, word.upper(), word.capitalize())}
        methods = {f".{name}" for name in self._methods}
        return spelled | methods | self._exact_strings

    @cached_property
    def _word_sets(self) -> set[frozenset[str]]:
        """The parts of each dotted name that have no wildcard."""
        names = [*_STOPS, *(name for table in (*_PROBES, *_ACTS) for name in self.catalog.names(table))]
        names += filter(self._makes_gpu, self.catalog.names("handles"))
        return {frozenset(part for part in name.removesuffix("[]").split(".") if part.isidentifier()) for name in names}
