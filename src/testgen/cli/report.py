"""`testgen report`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from testgen.analysis.graph.build import build_graph
from testgen.cli.lint import add_lane_options
from testgen.cli.options import add_analysis_options, positive, settings_from
from testgen.emit.report.data import Notice, matrix_data, timing_data
from testgen.emit.report.page import render_page
from testgen.lint.engine import gather, judge
from testgen.lint.request import Request as LintRequest
from testgen.output import write_atomically
from testgen.plan.description import manifest_path
from testgen.plan.durations import merged, stored_durations
from testgen.plan.manifests import read_manifest
from testgen.plan.planner import Request as PlanRequest
from testgen.plan.planner import plan_suite
from testgen.plan.timing_files import read_timings
from testgen.project.files import Files


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    add_lane_options(parser)
    parser.add_argument("-o", "--output", type=Path, default=Path("testgen-report.html"), metavar="FILE")
    plan = parser.add_mutually_exclusive_group()
    plan.add_argument("--manifest", type=Path, metavar="FILE", help="the shards to show (default: the project's)")
    plan.add_argument("--shards", type=positive, metavar="N", help="show a new plan with this many shards a lane")
    parser.add_argument(
        "--durations", nargs="+", action="extend", default=[], metavar="[LANE=]FILE", help="as for emit-manifest"
    )


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    paths = tuple(settings.relative(path) for path in args.paths)
    context = gather(settings, LintRequest(paths, args.gpu_select, args.cpu_select), Files(settings.rootdir))
    suite = context.suite
    notices = [
        Notice(each.rule, each.severity.value, each.path, each.line, each.headline, each.help, each.evidence)
        for each in judge(context).findings
    ]
    path = args.manifest or manifest_path(settings)
    if args.manifest or (path.exists() and not args.shards):
        manifest = read_manifest(path)
    else:
        manifest = plan_suite(settings, suite, PlanRequest(paths, args.shards, timing_files=args.durations)).manifest
    durations = merged(stored_durations(settings, path), read_timings(settings, suite, args.durations))
    data = {
        "title": settings.rootdir.name,
        "assumed": not context.configured,
        "findings": [notice._asdict() for notice in notices],
        **matrix_data(settings, suite, context.selections),
        **timing_data(settings, suite, context.selections, manifest, durations),
    }
    write_atomically(args.output, render_page(data, build_graph(settings, suite)))
    print(f"wrote {args.output}", file=sys.stderr)
    return 0
