"""`testgen affected`."""

from __future__ import annotations

import argparse
import json
import sys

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


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    change = parser.add_mutually_exclusive_group(required=True)
    change.add_argument("--since", metavar="REF", help="every change since the merge base of REF and HEAD")
    change.add_argument("--files", nargs="+", metavar="PATH", help="take these whole files as changed")
    parser.add_argument("--format", choices=("ids", "files", "json"), default="ids")
    parser.add_argument("--why", metavar="NODEID", help="show the path from the change to this test")


@uncollected()
def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    changes = _whole_files(settings, args.files) if args.files else changes_since(settings, args.since)
    worlds = [step.world for lane in settings.lanes for step in lane.steps]
    paths = [settings.relative(path) for path in args.paths]
    if settings.lanes and settings.cwd == settings.rootdir:  # a lane may run tests outside `testpaths`
        paths = paths or repository_paths(settings)
    suite = analyse(settings, paths, worlds, needs=False)
    affected = Selector(settings, suite, changes).select(settings.lanes).with_groups(test_groups(settings, suite))
    ids = dict.fromkeys(each for file in suite.files for each in (file.path, *(test.id for test in file.tests)))
    tests = [each for each in ids if each in affected.reasons] + sorted(affected.reasons.keys() - ids.keys())
    files = list(dict.fromkeys(test.partition("::")[0] for test in tests))
    if args.why:
        print(_explain(settings, suite, affected, args.why))
    elif args.format == "json":
        summary = {"tests": len(suite.tests), "affected": len(suite.tests) - len(affected.left_out)}
        changed = [from_top(settings, change.path) for change in changes]
        fields = {"changed": changed, "everything": affected.everything, "tests": tests, "files": files}
        print(json.dumps({"version": 1, **fields, "summary": summary}, indent=2))
    else:
        sys.stdout.writelines(f"{line}\n" for line in (tests if args.format == "ids" else files))
    if affected.everything:
        print(f"testgen: {affected.everything}; see `map` and `ignore` in [tool.testgen.affected]", file=sys.stderr)
    total = len(suite.tests)
    if width := affected.width(total):
        print(f"testgen: {width}", file=sys.stderr)
    print(f"testgen: {total - len(affected.left_out)} of {total} tests are affected", file=sys.stderr)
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
