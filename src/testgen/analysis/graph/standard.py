"""What the standard library of this Python has."""

from __future__ import annotations

import abc
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module

_ABSENT = object()
_ACT_ON_IMPORT = frozenset({"antigravity", "this", "idlelib", "turtledemo", "turtle", "tkinter", "test"})


def has(dotted: str) -> bool:
    return _find(dotted) is not _ABSENT


def is_open_class(dotted: str) -> bool:
    found = _find(dotted)
    return isinstance(found, type) and found not in (bool, range, slice, memoryview)


def ignores_fields(dotted: str) -> bool:
    """Whether it is a class that, unlike `Enum`, does nothing with the attributes of its subclasses."""
    return type(_find(dotted)) in (type, abc.ABCMeta) or dotted in ("typing.Protocol", "typing.TypedDict")


@cache
def _find(dotted: str) -> object:
    owner, _, name = dotted.rpartition(".")
    if dotted.partition(".")[0] not in sys.stdlib_module_names - _ACT_ON_IMPORT or name == "__main__":
        return _ABSENT
    with warnings.catch_warnings(), suppress(Exception):  # a module for another platform fails in its own way
        warnings.simplefilter("ignore")
        if not owner:
            return import_module(name)
        if (holder := _find(owner)) is not _ABSENT:
            return getattr(holder, name) if hasattr(holder, name) else import_module(dotted)
    return _ABSENT
