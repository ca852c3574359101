"""What pytest makes of the words that are not options, and of the options that change its configuration."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

_FLAGS = re.compile(
    r"--|-[vqxsld]+|-[vqxsl]*[nrWmkpoc].+|--(verbose|quiet|exitfirst|(no-)?showlocals|full-trace|no-header|no-summary|"
    r"cache-clear|disable-(pytest-)?warnings|disable-plugin-autoload|strict(-markers|-config)?|runxfail|[lfn]f|pyargs|"
    r"last-failed|failed-first|new-first|noconftest|keep-duplicates|collect-in-virtualenv|xfail-tb|setup-show|"
    r"continue-on-collection-errors|doctest-(modules|ignore-import-errors|continue-on-failure)|"
    r"no-cov(-on-fail)?|cov-(append|branch|reset))"
)
"""Options of pytest, xdist and pytest-cov that leave the next word alone."""
_COLLECTION_SETTINGS = re.compile(r"addopts|testpaths|norecursedirs|python_(files|classes|functions)")


def is_flag(word: str) -> bool:
    return bool(_FLAGS.fullmatch(word))


def split_paths(words: Iterable[str], find: Callable[[str], str | None]) -> tuple[list[str], list[str]]:
    """The paths and node ids among pytest's arguments, as `find` gives them, and the other words.

    Only a plugin knows how many values its option takes. So the word after one is never a path, and a later word is
    one only if it is found.
    """
    paths, others = [], []
    is_value = False
    for word in words:
        if word and not is_value and not word.startswith("-") and (path := find(word)):
            paths.append(path)
        else:
            others.append(word)
        is_value = word.startswith("-") and "=" not in word and not is_flag(word)
    return paths, others


def overrides(words: Sequence[str]) -> dict[str, str]:
    """The settings that `-o` gives."""
    found = []
    for previous, word in zip(["", *words], words, strict=False):
        if previous in ("-o", "--override-ini"):
            found.append(word)
        elif attached := re.fullmatch(r"(?:-o=?|--override-ini=)(.+)", word):
            found.append(attached[1])
    return {name: value for name, _, value in (setting.partition("=") for setting in found)}


def reconfiguring_option(words: Sequence[str]) -> str | None:
    """The first option that makes pytest collect by other settings than its configuration file's."""
    for word in words:
        if option := re.match(r"-c|--config-file|--rootdir", word):
            return option[0]
    return next((f"-o {name}" for name in overrides(words) if _COLLECTION_SETTINGS.fullmatch(name)), None)


def module_path(rootdir: Path, module: str, roots: Sequence[str] = ()) -> str | None:
    """Where a `--pyargs` name is, from the rootdir. `roots` are further folders to import from."""
    name, separator, rest = module.partition("::")
    stem = name.replace(".", "/")
    places = (f"{root}/{entry}" for root in (*roots, ".", "src", "python") for entry in (stem, f"{stem}.py"))
    found = next((place for place in places if os.path.exists(rootdir / place)), None)
    return found and posixpath.normpath(found) + separator + rest


def shown_id(node_id: str, arguments: Sequence[str]) -> str:
    """pytest names a file outside its rootdir from the nearest argument that holds it."""
    if not node_id.startswith("../"):
        return node_id
    starts = (argument.partition("::")[0] for argument in arguments)
    start = max((each for each in starts if node_id.startswith((f"{each}/", f"{each}::"))), key=len, default="")
    return node_id.removeprefix(start).removeprefix("/")
