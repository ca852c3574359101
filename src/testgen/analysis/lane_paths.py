"""What must be analysed to judge lanes, and the check that each of their paths names some test."""

from __future__ import annotations

from collections.abc import Iterable

from testgen.config.expressions import parse, terms
from testgen.config.filters import contains, filters_of, place_of
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.errors import did_you_mean
from testgen.model import Suite, TestFile


def repository_paths(settings: Settings) -> list[str]:
    """The whole repository, and what lanes name: pytest finds some files only when it is given them."""
    steps = [step for lane in settings.lanes for step in lane.steps]
    named = (path.partition("::")[0] for step in steps for path in filters_of(settings, step).paths)
    return list(dict.fromkeys([".", *named]))


def check_lane_paths(settings: Settings, steps: Iterable[Step], suite: Suite) -> None:
    """Refuse a node id that its file does not have. A path that does not exist is refused by `filters_of`.

    Files that are not in the suite are passed over, but those in it must have been analysed whole.
    """
    files = {file.path: file for file in suite.files}
    for step in steps:
        _check_letter_case(settings, step, suite)
        for key, nodes in (("paths", step.paths), ("ignore", step.ignore)):
            for node in nodes:
                file = files.get(node.partition("::")[0]) if "::" in node else None
                if file and not _may_have(file, node):
                    ids = [case.id or test.id for test in file.tests for case in test.cases]
                    raise (place_of(settings, step) / key).error(f"{node!r} matches nothing{did_you_mean(node, ids)}")


def _check_letter_case(settings: Settings, step: Step, suite: Suite) -> None:
    """To pytest, `GPU` is another mark than `gpu`, and it selects nothing in silence."""
    if not any(step in lane.steps for lane in settings.lanes):
        return
    names = {term.name for term in terms(parse(step.select or ""))} - set(settings.pytest.markers)
    if not (odd := sorted(name for name in names if name != name.lower())):
        return
    behaviours = (seen for test in suite.tests for case in test.cases for seen in case.behaviours.values())
    used = {mark.name for seen in behaviours for mark in seen.marks}
    for name in odd:
        if name not in used and name.lower() in used:
            message = f"no test has the mark {name!r}, and letter case counts; did you mean {name.lower()!r}?"
            raise (place_of(settings, step) / "select").error(message)


def _may_have(file: TestFile, node: str) -> bool:
    for test in file.tests:
        ids = {case.id for case in test.cases}
        if contains(node, test.id) or node in ids or (contains(test.id, node) and (None in ids or not test.complete)):
            return True
    return not file.complete
