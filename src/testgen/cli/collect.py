"""`testgen collect`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator

from testgen.analysis.suite import analyse
from testgen.analysis.verdicts import Selection
from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.arguments import shown_id
from testgen.config.lanes import Step
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.model import ANY_GPU, Behaviour, Case, Device, Need, Test
from testgen.project.files import Files
from testgen.project.memo import remembered


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    parser.add_argument("--format", choices=["ids", "json"], default="ids")
    parser.add_argument("-m", dest="select", metavar="EXPR", help="only the cases that this mark expression selects")
    parser.add_argument("--lane", metavar="NAME", help="only the cases that this lane, or NAME/STEP, selects")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    sys.stdout.write(remembered(settings, f"collect {args}", lambda files: _listing(settings, args, files)))
    return 0


def _listing(settings: Settings, args: argparse.Namespace, files: Files) -> str:
    selected = list(_selected(settings, args, files))
    if args.format == "ids":
        arguments = [settings.relative(path) for path in args.paths]
        ids = (shown_id(case.id or test.id, arguments) for test, cases in selected for case, _ in cases)
        return "".join(f"{each}\n" for each in dict.fromkeys(ids))
    return json.dumps({"version": 1, "tests": [_document(test, cases) for test, cases in selected]}) + "\n"


def _selected(
    settings: Settings, args: argparse.Namespace, files: Files
) -> Iterator[tuple[Test, list[tuple[Case, Behaviour]]]]:
    """A case whose selection cannot be decided is listed."""
    paths = [settings.relative(path) for path in args.paths]
    if args.lane:
        name, _, part = args.lane.partition("/")
        steps = [step for step in settings.lane(name).steps if not part or step.name == part]
        if not steps:
            raise UserError(f"lane {name!r} has no step {part!r}")
    else:
        steps = [Step("", paths=(".",), select=args.select or "", world=settings.base)]
    selections = [Selection(settings, step) for step in steps]
    narrowing = [Selection(settings, Step("", paths=(".",), select=args.select or " ", world=s.world)) for s in steps]
    if args.lane and not paths:
        paths = [path for selection in selections for path in selection.filters.paths]
    by_need = any(step.needs for step in steps)
    # A case has one need, its strongest in any lane, so that lanes which ask for different needs share out every case.
    judged = [step for lane in settings.lanes for step in lane.steps] if by_need else steps
    suite = analyse(settings, paths, [step.world for step in judged], by_need or args.format == "json", files)
    for test in suite.tests:
        cases = []
        for case in test.cases:
            for step, selection, narrower in zip(steps, selections, narrowing, strict=True):
                chosen = step.world in case.behaviours and selection.selects(test, case) is not False
                if chosen and not (args.lane and args.select and narrower.selects(test, case) is False):
                    cases.append((case, case.behaviours[step.world]))
                    break
        if cases:
            yield test, cases


def _requires(case: Case) -> dict[str, object] | None:
    """Of the kinds that it uses, the one of which it needs the most."""
    if case.need is not Need.REQUIRED:
        return None
    device = max(case.devices, key=lambda device: device.count, default=Device())
    return {
        "kind": None if device.kind == ANY_GPU else device.kind,
        "count": device.count,
        "capability": device.capability,
    }


def _document(test: Test, cases: list[tuple[Case, Behaviour]]) -> dict[str, object]:
    marks = [sorted({mark.name for mark in behaviour.marks} - {"parametrize"}) for _, behaviour in cases]
    need = max((case.need for case, _ in cases), key=lambda need: need.strength, default=Need.UNKNOWN)
    return {
        "id": test.id,
        "line": test.line,
        "need": need.value,
        "marks": sorted({name for names in marks for name in names}),
        "complete": test.complete,
        "cases": [
            {"id": case.id, "need": case.need.value, "marks": names, "target": case.target, "requires": _requires(case)}
            for (case, _), names in zip(cases, marks, strict=True)
        ],
    }
