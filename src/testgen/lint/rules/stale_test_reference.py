from __future__ import annotations

from collections.abc import Iterable, Iterator

from testgen.lint.context import Context
from testgen.lint.findings import Finding, Severity
from testgen.lint.references import Ids, TestList, lists_of
from testgen.lint.rule import rule
from testgen.model import Test


def _covers_a_folder(context: Context) -> bool:
    return not context.scope or any(context.files.kind(path) == "folder" for path in context.scope)


@rule(Severity.WARNING, active=_covers_a_folder)
def stale_test_reference(context: Context) -> Iterator[Finding]:
    """An entry of an exclusion list, pin or slow list matches no test, is listed twice, or matches by accident.

    Nothing fails when such a list rots. An exclusion of `test_eig` also skips `test_eigh`, and a slow list of renamed
    tests balances nothing. The rule reads the lists in testgen's settings, and those that a conftest hook reads or
    compares ids with. An entry is not reported if it may match a case whose id is unknown or an item that is no Python
    test, such as a notebook's cell, or if a hook could read it as matching: by one of its words, or as a pattern. A run
    on single files leaves the lists alone.

    ```toml
    [sharding]
    slow = ["test_example.py::test_train"]
    ```

    Bad:

    ```python
    def test_training():
        pass
    ```

    Good:

    ```python
    def test_train():
        pass
    ```
    """
    lists = dict.fromkeys(found for found in lists_of(context) if found.entries)
    if not lists:
        return
    ids = Ids(context, context.suite)
    everywhere = Ids(context, context.elsewhere) if context.elsewhere else ids
    yield from dict.fromkeys(finding for found in lists for finding in _check(found, ids, everywhere))


def _check(found: TestList, linted: Ids, everywhere: Ids) -> Iterator[Finding]:
    texts = {entry.text for entry in found.entries}
    seen = set()
    for line, text in found.entries:
        subject = f"the {found.name} {text!r}"
        tests = linted.matches(text, found.match) or everywhere.matches(text, found.match)
        if text in seen:
            yield Finding(found.path, line, f"{subject} is listed twice", help="remove the repeat")
        elif not tests and not everywhere.may_match(text, found.by_hook):
            yield Finding(found.path, line, f"{subject} matches no test", help="remove it, or correct it")
        elif found.match != "whole" and (others := _accidents(text, tests.values(), texts, found.by_hook)):
            more = f" and {len(others) - 1} more" if others[1:] else ""
            message = f"{subject} matches {others[0].partition('::')[2]}{more} by accident"
            yield Finding(found.path, line, message, help="rename one of the tests, or list the longer name too")
        seen.add(text)


def _is_marked_by_a_hook(test: Test) -> bool:
    """A hook may compare whole ids, and then a longer name is none the worse."""
    own = {symbol.path for symbol in (test.definition, *test.classes) if symbol}
    behaviours = [seen for case in test.cases for seen in case.behaviours.values()]
    return any(seen.open_marks or any(mark.path not in own for mark in seen.marks) for seen in behaviours)


def _accidents(text: str, tests: Iterable[Test], listed: set[str], by_hook: bool) -> list[str]:
    """The definitions whose names the entry is only the start of, unless it plainly means a family of them."""
    rests = {}
    for test in tests:
        holder, _, name = test.id.rpartition("::")
        written = test.definition.name.rpartition(".")[2] if test.definition else name
        node = f"{holder}::{written if name.startswith(written) else name}"  # without what absl appends
        before, found, rest = node.rpartition(text)
        if found and "::" in before + text and (not by_hook or not rest or _is_marked_by_a_hook(test)):
            rests[node] = rest.partition(":")[0] if rest[:1].isalnum() or rest.startswith("_") else ""
    exact = "" in rests.values()
    return [
        node
        for node, rest in rests.items()
        if rest and text[-1].isalnum() and text + rest not in listed and (exact or rest[0].islower())
    ]
