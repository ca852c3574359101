"""Parses with libcst, into a tree in which equal nodes are one object.

Most of libcst's time goes to building and checking nodes, and nine in ten are repeats: a space, a comma, `self`.
"""

from __future__ import annotations

from functools import cache

import libcst as cst

_CLASSES = {name: each for name, each in vars(cst).items() if isinstance(each, type) and issubclass(each, cst.CSTNode)}
_REMEMBERING = {name: cache(each) for name, each in _CLASSES.items()}

for _each in _CLASSES.values():
    _each.__hash__ = object.__hash__  # type: ignore[method-assign]  # libcst's own is by identity too, but slower


def parse_with_shared_nodes(source: bytes) -> cst.Module:
    """A node may stand in many places, so it has no position. No other thread may use libcst meanwhile."""
    vars(cst).update(_REMEMBERING)  # the parser takes each node's class from the package
    try:
        return cst.parse_module(source)
    finally:
        vars(cst).update(_CLASSES)
        for make in _REMEMBERING.values():
            make.cache_clear()
