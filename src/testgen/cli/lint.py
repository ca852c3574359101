"""`testgen lint`."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.filters import contains
from testgen.config.settings import Settings
from testgen.lint.baseline import Baseline, apply_baseline, read_baseline, write_baseline
from testgen.lint.findings import Report, counted
from testgen.lint.formats import FORMATS, View, render
from testgen.lint.request import Request
from testgen.output import write_atomically
from testgen.project.files import Files
from testgen.project.memo import remembered


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    add_lane_options(parser)
    parser.add_argument("--format", choices=FORMATS, default="text", help="of the report (default: text)")
    for name, job in (("--select", "check only these rules, or `all`"), ("--ignore", "do not check these rules")):
        parser.add_argument(name, action="append", default=[], metavar="RULE[,RULE]", help=job)
    parser.add_argument("--strict", action="store_true", help="list the undecided tests, and fail if there are any")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="hide the findings that this file lists")
    parser.add_argument("--write-baseline", type=Path, metavar="FILE", help="accept today's findings into this file")
    parser.add_argument("--fix", action="store_true", help="add missing marks and parametrize target loops")
    parser.add_argument("--diff", action="store_true", help="print what --fix would change, and change nothing")


def add_lane_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpu-select", metavar="EXPR", help="the GPU job's -m expression, in place of any lanes")
    parser.add_argument("--cpu-select", metavar="EXPR", help="the CPU job's (default: the opposite; '' for all)")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    paths = tuple(settings.relative(path) for path in args.paths)
    request = Request(paths, args.gpu_select, args.cpu_select, tuple(args.select), tuple(args.ignore))
    baseline = _baseline(settings, args)
    report = _report(settings, request)
    for note in report.notes:
        print(f"testgen: {note}", file=sys.stderr)
    if args.fix or args.diff:
        drafts = _drafts(settings, request, apply_baseline(report, baseline), "would fix" if args.diff else "fixed")
        if args.diff:
            from testgen.lint.fix.diff import unified_diff

            sys.stdout.buffer.writelines(unified_diff(settings, drafts))
            return int(bool(drafts or apply_baseline(report, baseline).errors))
        for path, content in drafts.items():
            write_atomically(settings.rootdir / path, content)
        report = _report(settings, request) if drafts else report
    if args.write_baseline:
        baseline = _accept(args.write_baseline, report, paths)
    report = apply_baseline(report, baseline)
    strict = args.strict or settings.options.lint.strict
    sys.stdout.write(render(args.format, report, View(settings, strict, _wants_colour())))
    return int(bool(report.errors or (strict and report.undecided)))


def _report(settings: Settings, request: Request) -> Report:
    def compute(files: Files) -> Report:
        from testgen.lint.engine import lint

        return lint(settings, request, files)

    return remembered(settings, f"lint {request}", compute)


def _drafts(settings: Settings, request: Request, report: Report, verb: str) -> Mapping[str, bytes]:
    from testgen.lint.fix.passes import fix

    fixes = fix(settings, request, report.findings)
    for test, done in fixes.fixed.items():
        print(f"{verb} {test}: {done}", file=sys.stderr)
    for test, reason in fixes.refused.items():
        print(f"cannot fix {test}: {reason}", file=sys.stderr)
    print(
        f"testgen: {verb} {counted(len(fixes.fixed), 'test')} in {counted(len(fixes.drafts), 'file')}", file=sys.stderr
    )
    return fixes.drafts


def _baseline(settings: Settings, args: argparse.Namespace) -> Baseline:
    configured = settings.options.lint.baseline.replace("\\", "/")
    if args.write_baseline or not (args.baseline or configured):
        return Counter()
    return read_baseline(args.baseline or settings.rootdir / configured)


def _accept(file: Path, report: Report, paths: tuple[str, ...]) -> Baseline:
    """Write the baseline. If only some paths were linted, the file keeps its entries for the others."""
    accepted = Counter(finding.identity for finding in report.findings)
    if paths and file.is_file() and file.stat().st_size:
        earlier = read_baseline(file).elements()
        accepted |= Counter(entry for entry in earlier if not any(contains(path, entry[1]) for path in paths))
    write_baseline(file, accepted)
    print(f"testgen: wrote {counted(accepted.total(), 'finding')} to {file}", file=sys.stderr)
    return accepted


def _wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
