"""Finds the tests that must share a process. The planner asks about analysed cases, and the plugin about real items."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from testgen.runtime.assignment import Assignment, kept_group_name
from testgen.runtime.ids import file_of, without_parameters

GROUPING_MARKS = ("xdist_group", "dependency")


class Member(NamedTuple):
    """A case or an item. A mark has `name`, `args` and `kwargs`, in which `...` is a value that is not known."""

    id: str
    marks: Sequence[Any] = ()
    """Its `GROUPING_MARKS`, closest first."""
    needs_its_file: bool = False
    """It stays with the other such members of its file."""


class Group(NamedTuple):
    members: list[int]
    """Positions, in order."""
    names: list[str]
    """Those of its `xdist_group` marks and configured groups, sorted."""


def find_groups(members: Sequence[Member], assignment: Assignment) -> list[Group]:
    """The groups that pins, configured prefixes, `xdist_group` and pytest-dependency form, joined where they meet."""
    links: dict[int, list[Hashable]] = {}
    rules = [(kept_group_name(prefixes), prefixes) for prefixes in assignment.keep_together]
    pins = tuple(assignment.pins)
    for position, member in enumerate(members):
        keys: list[Hashable] = [name for name, prefixes in rules if member.id.startswith(prefixes)]
        if member.id.startswith(pins):
            keys.append(("pin", next(prefix for prefix in pins if member.id.startswith(prefix))))
        keys += [_xdist_link(member.id, mark) for mark in member.marks if mark.name == "xdist_group"]
        if member.needs_its_file:
            keys.append(("file", file_of(member.id)))
        if keys:
            links[position] = keys
    for position, key in _dependency_links(members):
        links.setdefault(position, []).append(key)

    parents = {position: position for position in sorted(links)}

    def root_of(position: int) -> int:
        while parents[position] != position:
            parents[position] = position = parents[parents[position]]
        return position

    first: dict[Hashable, int] = {}
    for position, keys in links.items():
        for key in keys:
            parents[root_of(position)] = root_of(first.setdefault(key, position))
    joined: dict[int, list[int]] = {}
    for position in parents:
        joined.setdefault(root_of(position), []).append(position)
    return [
        Group(group, sorted({key for position in group for key in links[position] if isinstance(key, str)}))
        for group in joined.values()
    ]


def depended_on(member: Member) -> list[str]:
    """The node ids that its pytest-dependency marks name in full, and so perhaps in another file."""
    marks = [mark for mark in member.marks if mark.name == "dependency"]
    return [str(name) for mark in marks for name in mark.kwargs.get("depends") or () if ".py::" in str(name)]


def _xdist_link(node_id: str, mark: Any) -> Hashable:
    name = mark.args[0] if mark.args else dict(mark.kwargs).get("name", "default")
    return ("xdist_group", file_of(node_id)) if name is ... else f"xdist_group {name}"


def _dependency_links(members: Sequence[Member]) -> Iterable[tuple[int, Hashable]]:
    marked: dict[int, Mapping[str, Any]] = {}
    for position, member in enumerate(members):
        for mark in reversed(member.marks):
            if mark.name == "dependency":
                marked[position] = dict(mark.kwargs)
    if not marked:
        return []
    links: list[tuple[int, tuple[str, str, str]]] = []
    vague: set[str] = set()
    for position, options in marked.items():
        depends, scope = options.get("depends") or (), options.get("scope", "module")
        if depends is ... or scope is ... or options.get("name") is ... or ... in depends:
            vague.add(file_of(members[position].id))
        else:
            links += [(position, _dependency_key(members[position].id, scope, str(name))) for name in depends]
    wanted = {key for _, key in links}
    # With `automark_dependency`, a test that others depend on needs no mark.
    for position, member in enumerate(members):
        offered = _dependency_names(member.id, marked.get(position, {}).get("name"))
        links += [(position, key) for key in offered if key in wanted]
    # A mark that links nothing is there for a call of `depends()`, which only running would reveal.
    # A link to another file is the same to a shard that does not import that file.
    linked = {position for position, (_, owner, _) in links if owner}
    vague.update(file_of(members[position].id) for position in marked if position not in linked)
    paths = ((position, file_of(members[position].id)) for position in marked)
    return [*links, *((position, ("dependency", path)) for position, path in paths if path in vague)]


def _dependency_key(node_id: str, scope: str, name: str) -> tuple[str, str, str]:
    """Cases count as their test, since the planner may not know their ids."""
    owners = {"module": file_of(node_id), "class": without_parameters(node_id).rpartition("::")[0]}
    return "dependency", owners.get(scope, ""), name.partition("[")[0]


def _dependency_names(node_id: str, name: object) -> list[tuple[str, str, str]]:
    parts = without_parameters(node_id).split("::")
    return [
        _dependency_key(node_id, scope, str(name or "::".join(parts[start:])))
        for start, scope in enumerate(("session", "module", "class"))
    ]
