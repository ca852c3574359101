"""`testgen affected`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from testgen.analysis.affected.selection import Affected, Selector
from testgen.analysis.changes import Change, changes_since, from_top
from testgen.analysis.lane_paths import repository_paths
from testgen.analysis.suite import analyse
from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.settings import Settings
from testgen.errors import UserError, did_you_mean
from testgen.model import Suite
from testgen.plan.groups import test_groups
from testgen.project.garbage import uncollected
from testgen.records.storage import read_records


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    change = parser.add_mutually_exclusive_group(required=True)
    change.add_argument("--since", metavar="REF", help="every change since the merge base of REF and HEAD")
    change.add_argument("--files", nargs="+", metavar="PATH", help="take these whole files as changed")
    parser.add_argument(
        "--record", nargs="+", action="extend", default=[], type=Path, metavar="FILE", help="narrow by recorded runs"
    )
    parser.add_argument("--lane", metavar="NAME", help="only the tests of this lane")
    parser.add_argument("--format", choices=("ids", "files", "json"), default="ids")
    parser.add_argument("--why", metavar="NODEID", help="show the path from the change to this test")


@uncollected()
def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    runs = read_records(settings.cwd / path for path in args.record)
    lanes = [settings.lane(args.lane)] if args.lane else settings.lanes
    changes = _whole_files(settings, args.files) if args.files else changes_since(settings, args.since)
    worlds = [step.world for lane in settings.lanes for step in lane.steps]
    paths = [settings.relative(path) for path in args.paths]
    if settings.lanes and settings.cwd == settings.rootdir:  # a lane may run tests outside `testpaths`
        paths = paths or repository_paths(settings)
    suite = analyse(settings, paths, worlds, needs=False)
    selector = Selector(settings, suite, changes, runs)
    affected = selector.select(lanes).with_groups(test_groups(settings, suite))
    ids = dict.fromkeys(each for file in suite.files for each in (file.path, *(test.id for test in file.tests)))
    wanted = {test for step in lanes[0].steps for test in selector.run_by(step)} if args.lane else ids
    tests = [each for each in ids if each in affected.reasons and each in wanted]
    tests += sorted(affected.reasons.keys() - ids.keys())
    counted = [test.id for test in suite.tests if test.id in wanted]
    total, count = len(counted), sum(test not in affected.left_out for test in counted)
    files = list(dict.fromkeys(test.partition("::")[0] for test in tests))
    if args.why:
        print(_explain(settings, suite, affected, args.why))
    elif args.format == "json":
        summary = {"tests": total, "affected": count}
        changed = [from_top(settings, change.path) for change in changes]
        fields = {"changed": changed, "everything": affected.everything, "tests": tests, "files": files}
        print(json.dumps({"version": 1, **fields, "summary": summary}, indent=2))
    else:
        sys.stdout.writelines(f"{line}\n" for line in (tests if args.format == "ids" else files))
    if affected.everything:
        print(f"testgen: {affected.everything}; see `map` and `ignore` in [tool.testgen.affected]", file=sys.stderr)
    for note in filter(None, (*selector.notes, affected.width(len(suite.tests)))):
        print(f"testgen: {note}", file=sys.stderr)
    print(f"testgen: {count} of {total} tests are affected", file=sys.stderr)
    return 0


def _whole_files(settings: Settings, arguments: list[str]) -> list[Change]:
    paths = []
    for path in map(settings.relative, arguments):
        inside = [file for file in (settings.rootdir / path).rglob("*") if "__pycache__" not in file.parts]
        paths += [settings.relative(file) for file in inside if file.is_file()] or [path]
    return [Change(path) for path in sorted(set(paths))]


def _explain(settings: Settings, suite: Suite, affected: Affected, argument: str) -> str:
    known = affected.left_out.union(affected.reasons)
    path, separator, name = argument.partition("::")
    name = separator + name.partition("[")[0]
    spellings = (settings.relative(path) + name, path + name, settings.relative(path))
    test = next((each for each in spellings if each in known), None)
    if test is None:
        raise UserError(f"there is no test {argument}{did_you_mean(argument, [test.id for test in suite.tests])}")
    if test not in affected.reasons:
        return f"{test} is not affected"
    lines = [f"{node}{f' (line {line})' if line else ''} {reason}" for node, reason, line in affected.why(test)]
    return "\n  ".join(lines)
