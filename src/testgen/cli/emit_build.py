"""`testgen emit-build`."""

from __future__ import annotations

import argparse
import sys

from testgen.cli.options import add_analysis_options, settings_from
from testgen.emit.bazel.changes import apply_changes
from testgen.emit.bazel.generate import generate


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    parser.add_argument("--check", action="store_true", help="write nothing; exit with 1 if a file is out of date")
    parser.add_argument("--diff", action="store_true", help="as --check, and show what would change")
    parser.add_argument(
        "--durations",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="timings to add to the stored ones, as for emit-manifest",
    )


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    generated = generate(settings, args.durations, [settings.relative(path).partition("::")[0] for path in args.paths])
    for note in generated.notes:
        print(f"warning: {note}", file=sys.stderr)
    return apply_changes(generated.files, "emit-build", args.check, args.diff)
