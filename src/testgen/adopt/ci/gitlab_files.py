"""GitLab's configuration as one table: its includes, inputs, `extends` and `!reference` resolved."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from testgen.adopt.ci import documents
from testgen.adopt.ci.documents import Reference, items, origin_of, spelled, table
from testgen.adopt.jobs import UNKNOWN, Call, Checkout

Table = Mapping[str, Any]

MAX_NESTING = 11
_MAX_VALUES = 20_000
_INPUT = re.compile(r"\$\[\[\s*inputs\.([\w-]+)[^\]]*\]\]")


class Configuration:
    """Raises ValueError, with a predicate, where it cannot be read."""

    def __init__(self, checkout: Checkout, includes: object) -> None:
        self._checkout = checkout
        self._seen: set[str] = set()
        self.unread: list[Call] = []
        """A listing for each include that is not in the repository."""
        self.table = self._included(includes, 0)

    def job(self, name: str) -> Table:
        """A job, or another top-level key, with nothing left to look up."""
        return table(self._resolved(self._extended(name, 0), 0, itertools.count()))

    def lacks_parent(self, name: str) -> bool:
        parents = [spelled(parent) for parent in items(table(self.table, name).get("extends"))]
        return any(parent not in self.table or self.lacks_parent(parent) for parent in parents)

    def _included(self, includes: object, depth: int) -> Table:
        merged: Table = {}
        for entry in items(includes):
            local = spelled(entry.get("local") if isinstance(entry, Mapping) else entry).lstrip("/")
            paths = self._checkout.glob(re.sub(r"\*\*(?!/)", "**/*", local)) if local and "://" not in local else []
            if not paths:
                name = next(iter(entry.values()), "") if isinstance(entry, Mapping) else entry
                doubt = "this include is not in the repository, so its jobs are not known"
                self.unread.append(Call(origin_of(name, ".gitlab-ci.yml"), spelled(name), doubt=doubt, has_step=False))
            for path in paths:
                inputs = table(entry, "inputs")
                if depth < MAX_NESTING and (key := f"{path} {inputs}") not in self._seen:
                    self._seen.add(key)
                    own = self._file(path, inputs)
                    merged = _merged(merged, _merged(self._included(own.get("include"), depth + 1), own))
        return merged

    def _file(self, path: str, given: Table) -> Table:
        text = self._checkout.read(path)
        if _INPUT.search(text):
            declared = table(documents.load(re.split(r"(?<=\n)---", text)[0], path), "spec", "inputs")
            inputs = {**{name: table(keys).get("default", UNKNOWN) for name, keys in declared.items()}, **given}
            text = _INPUT.sub(lambda found: spelled(inputs.get(found[1], UNKNOWN)), text)
        return documents.load(text, path)

    def _extended(self, name: str, depth: int) -> Table:
        if depth > MAX_NESTING:
            raise ValueError("has jobs that extend each other in a circle")
        job: Table = {}
        for parent in items(table(self.table, name).get("extends")):
            job = _merged(job, self._extended(spelled(parent), depth + 1))
        return _merged(job, table(self.table, name))

    def _resolved(self, value: Any, depth: int, count: Iterator[int]) -> Any:
        """A list within a list is spliced in, as GitLab does for scripts and rules."""
        if depth > 2 * MAX_NESTING or next(count) > _MAX_VALUES:
            raise ValueError("has references that nest or repeat past the limit")
        if isinstance(value, Reference) and value:
            name, *keys = value
            target = table(self._extended(name, 0), *keys[:-1]).get(keys[-1], UNKNOWN) if keys else self.table.get(name)
            return self._resolved(target, depth + 1, count)
        if isinstance(value, Mapping):
            return {key: self._resolved(item, depth + 1, count) for key, item in value.items()}
        if isinstance(value, list):
            return [item for entry in value for item in items(self._resolved(entry, depth + 1, count))]
        return value


def _merged(base: Table, changes: Table) -> Table:
    both = {key for key in changes if isinstance(changes[key], Mapping) and isinstance(base.get(key), Mapping)}
    return {**base, **changes, **{key: _merged(base[key], changes[key]) for key in both}}
