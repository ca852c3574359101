"""`testgen verify`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.plan.description import default_lane, manifest_path
from testgen.plan.junit import read_junit
from testgen.plan.manifests import read_manifest
from testgen.plan.timing_files import parse_source
from testgen.records.storage import read_records
from testgen.verify.against_pytest import Request, verify_collection
from testgen.verify.audit import audit
from testgen.verify.findings import as_json, as_text
from testgen.verify.jobs import Report, recorded_report

_ASSUMPTIONS = (
    "The analysis assumed a machine with no GPU, and only the configured variables. "
    "If this one differs, give --env or --lane."
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    add = parser.add_argument
    add("--lane", action="append", default=[], metavar="NAME", help="verify this lane only; may be repeated")
    add("--manifest", metavar="FILE", help="compare this manifest too (default: the project's, if it exists)")
    audited = parser.add_mutually_exclusive_group().add_argument
    audited("--junit", nargs="+", action="extend", metavar="FILE", help="audit the CI run that wrote these files")
    audited("--record", nargs="+", action="extend", metavar="FILE", help="the same from records, with the verdicts")
    add("--python", default=sys.executable, metavar="PATH", help="the Python that runs pytest (default: this one)")
    add("--ignore-mark", action="append", default=[], metavar="NAME", help="a mark that an installed plugin adds")
    add("--strict", action="store_true", help="exit with 1 on a note too")
    add("--format", choices=["text", "json"], default="text")
    parser.set_defaults(pytest_args=[])


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    paths = tuple(map(settings.relative, args.paths))
    lanes = tuple(map(settings.lane, dict.fromkeys(args.lane)))
    path = settings.cwd / args.manifest if args.manifest else manifest_path(settings)
    manifest = read_manifest(path) if args.manifest or path.exists() else None
    if args.junit or args.record:
        if args.pytest_args:
            option = "--junit" if args.junit else "--record"
            raise UserError(f"{option} does not start pytest, so it takes no arguments after --")
        reports = _read_reports(settings, args.junit or args.record, are_records=not args.junit)
        result = audit(settings, reports, paths, lanes, manifest)
    else:
        python = os.path.abspath(args.python) if os.path.dirname(args.python) else args.python
        request = Request(python, paths, lanes, manifest, tuple(args.ignore_mark), tuple(args.pytest_args))
        result = verify_collection(settings, request)
    print(as_json(result) if args.format == "json" else as_text(result))
    failures = {entry.kind for entry in result.found if entry.error or args.strict}
    if not lanes and failures & {"missed", "invented", "marks-differ"}:
        print(_ASSUMPTIONS, file=sys.stderr)
    return 2 if failures == {"not-collected"} else int(bool(failures))


def _read_reports(settings: Settings, sources: Sequence[str], are_records: bool) -> list[Report]:
    """`LANE=FILE` gives the lane of a file that does not record one. A file that is named twice counts once."""
    labels = [step.label for lane in settings.lanes or [default_lane(settings)] for step in lane.steps]
    parsed = (parse_source(source, settings.cwd, labels) for source in sources)
    reports = []
    for label, path in {path.resolve(): (label, path) for label, path in parsed}.values():
        lane, _, step = label.partition("/")
        name = os.path.relpath(path, settings.cwd)
        if are_records:
            for recorded in read_records([path]):
                reports.append(recorded_report(name, replace(recorded, lane=lane, step=step) if label else recorded))
        else:
            for run in read_junit(path):
                reports.append(Report(name, run.job._replace(lane=lane, step=step) if label else run.job, run.results))
    return reports
