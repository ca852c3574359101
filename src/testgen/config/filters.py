"""Everything that decides which tests one pytest call selects, from wherever it was said."""

from __future__ import annotations

import glob
import posixpath
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from testgen.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from testgen.config.lanes import Step
    from testgen.config.settings import Settings
    from testgen.config.tables import Place


class Filters(NamedTuple):
    """Paths are POSIX and relative to the rootdir. As in pytest, `ignore` and `ignore_glob` act only below `paths`."""

    paths: tuple[str, ...] = ()
    """Folders, files or node ids."""
    ignore: tuple[str, ...] = ()
    """Folders or files."""
    ignore_ids: tuple[str, ...] = ()
    """Whole node ids, which pytest has no option for: `test_a` does not cover `test_ab`."""
    ignore_glob: tuple[str, ...] = ()
    deselect: tuple[str, ...] = ()
    """Prefixes of node ids."""
    select: str | None = None
    keyword: str | None = None


def split_arguments(words: Iterable[str]) -> tuple[Filters, list[str]]:
    """The options among pytest's arguments that select tests, and the other words. The last `-m` or `-k` wins."""
    found: dict[str, list[str]] = {"-m": [], "-k": [], "--ignore": [], "--ignore-glob": [], "--deselect": []}
    others = []
    pending = iter(words)
    for word in pending:
        option, equals, value = word.partition("=")
        flags = word[1:].lstrip("vqxsl") if word.startswith("-") else ""  # as in -svk EXPR
        if option in found:
            found[option].append(value if equals else next(pending, ""))
        elif flags[:1] in ("m", "k"):
            found[f"-{flags[0]}"].append(flags[1:] or next(pending, ""))
            if (rest := word.removesuffix(flags)) != "-":
                others.append(rest)
        else:
            others.append(word)
    filters = Filters(
        ignore=tuple(map(normalise, found["--ignore"])),
        ignore_glob=tuple(map(normalise, found["--ignore-glob"])),
        deselect=tuple(found["--deselect"]),
        select=found["-m"][-1] if found["-m"] else None,
        keyword=found["-k"][-1] if found["-k"] else None,
    )
    return filters, others


def normalise(node_id: str) -> str:
    path, separator, rest = node_id.strip().partition("::")
    return posixpath.normpath(path.replace("\\", "/")) + separator + rest


def contains(outer: str, inner: str) -> bool:
    """Whether a folder, file or node id is, or holds, another."""
    return outer in (".", inner) or inner.startswith((f"{outer}/", f"{outer}::", f"{outer}["))


def filters_of(settings: Settings, step: Step) -> Filters:
    """A step's keys, with its `args`, `PYTEST_ADDOPTS` and pytest's `addopts` and `testpaths` folded in.

    `paths` is never empty and has no globs. A path or an ignore of the step that does not exist is an error.
    """
    place = place_of(settings, step)
    try:
        added = shlex.split(dict(step.world.env).get("PYTEST_ADDOPTS", ""))
    except ValueError as error:
        raise UserError(f"PYTEST_ADDOPTS: {error}") from None
    given, _ = split_arguments([*settings.pytest.addopts, *added, *step.args])
    root = settings.rootdir
    paths = [match for path in step.paths for match in existing(root, path, place / "paths")]
    ignore = [match for path in step.ignore for match in existing(root, path, place / "ignore")]
    return given._replace(
        paths=tuple(dict.fromkeys(paths)) or default_paths(settings),
        ignore=(*given.ignore, *(path for path in ignore if "::" not in path)),
        ignore_ids=tuple(path for path in ignore if "::" in path),
        select=step.select or given.select,
        keyword=step.keyword or given.keyword,
    )


def default_paths(settings: Settings) -> tuple[str, ...]:
    """Where pytest starts when it is given no path."""
    found = (match for path in settings.pytest.testpaths for match in expand(settings.rootdir, normalise(path)))
    return tuple(dict.fromkeys(found)) or (".",)


def place_of(settings: Settings, step: Step) -> Place:
    return settings.place / "lanes" / step.label


def expand(root: Path, pattern: str) -> list[str]:
    """The path or node id if its file exists, or else what it matches as a glob."""
    path, separator, rest = pattern.partition("::")
    if glob.glob(glob.escape(path), root_dir=root):
        return [pattern]
    return [normalise(match) + separator + rest for match in sorted(glob.glob(path, root_dir=root, recursive=True))]


def existing(root: Path, pattern: str, place: Place) -> list[str]:
    """As `expand`, for a path that the user configured."""
    if matches := expand(root, pattern):
        return matches
    siblings = expand(root, posixpath.join(glob.escape(posixpath.dirname(pattern.partition("::")[0])), "*"))
    hint = did_you_mean(pattern, siblings) or "; paths are relative to pytest's rootdir"
    raise place.error(f"{pattern!r} matches nothing{hint}")
