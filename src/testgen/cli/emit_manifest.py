"""`testgen emit-manifest`"""

from __future__ import annotations

import argparse
import math
import os
import sys
from pathlib import Path

from testgen.cli.options import add_analysis_options, positive, settings_from
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.output import write_atomically
from testgen.plan.comparison import compare
from testgen.plan.description import manifest_path
from testgen.plan.durations import durations_path, durations_text
from testgen.plan.manifests import manifest_text, read_manifest
from testgen.plan.planner import Planned, Request, plan_manifest
from testgen.records.storage import read_records
from testgen.runtime.manifest import Manifest, ManifestError, NewerManifestError, load_manifest


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--shards", type=positive, metavar="N", help="how many shards every lane gets")
    size.add_argument("--shard-seconds", type=_seconds, metavar="S", help="as many shards as keep each within S")
    parser.add_argument(
        "--durations",
        nargs="+",
        action="extend",
        default=[],
        metavar="[LANE=]FILE",
        help="JUnit XML or pytest-split's JSON; the timings are kept beside the manifest",
    )
    parser.add_argument(
        "--record",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="records of real runs, for their timings and ids, and for --since",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: testgen-manifest.json; - for stdout"
    )
    parser.add_argument("--fresh", action="store_true", help="do not start from the existing manifest")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if tests enter or leave a lane")
    parser.add_argument("--strict", action="store_true", help="with --check, fail on any difference")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--since", metavar="REF", help="plan only the tests that the changes since REF can reach")
    change.add_argument("--changed-since", metavar="REF", help="plan all tests; in the matrix, honour `when-changed`")
    parser.add_argument("--matrix", action="store_true", help="print the jobs as a matrix for GitHub Actions")


def run(args: argparse.Namespace) -> int:
    to_stdout = str(args.output) == "-"
    _check_flags(args, to_stdout)
    settings = settings_from(args)
    whole = manifest_path(settings)
    default = whole.with_name(f"{whole.stem}.since.json") if args.since else whole
    path = default if to_stdout or not args.output else settings.cwd / args.output
    if args.check and not path.exists():
        print(f"{os.path.relpath(path)} does not exist; `testgen emit-manifest` writes it")
        return 1
    old = read_manifest(path) if args.check else None if args.fresh else _previous(whole if args.since else path)
    paths = [settings.relative(argument) for argument in args.paths] or (old.paths if args.check and old else ())
    runs = read_records(args.record)
    planned = plan_manifest(
        settings, Request(paths, args.shards, args.shard_seconds, args.durations, args.since, old, path, runs)
    )
    for note in planned.notes:
        print(f"testgen: {note}", file=sys.stderr)
    checked = old if args.check else None
    matrix = _matrix(settings, checked or planned.manifest, args.since or args.changed_since) if args.matrix else ""
    status = 0
    if checked:
        status = _check(checked, planned.manifest, args, os.path.relpath(path))
    elif to_stdout:
        sys.stdout.write(manifest_text(planned.document))
    else:
        _write(settings, planned, path, keep_durations=bool(args.durations or runs) and not args.since)
    if matrix:
        print(matrix)
    return status


def _check_flags(args: argparse.Namespace, to_stdout: bool) -> None:
    for clash, message in (
        (args.strict and not args.check, "--strict needs --check"),
        (args.changed_since and not args.matrix, "--changed-since needs --matrix"),
        (args.check and (args.since or args.fresh or to_stdout), "--check cannot go with --since, --fresh or -o -"),
        (args.matrix and to_stdout, "--matrix and -o - would both write to stdout"),
    ):
        if clash:
            raise UserError(message)


def _previous(path: Path) -> Manifest | None:
    try:
        manifest = load_manifest(path) if path.is_file() and path.stat().st_size else None
    except NewerManifestError as error:
        raise UserError(f"{error}; --fresh replaces it") from None
    except ManifestError as error:  # most often a merge conflict, which a new plan resolves
        print(f"testgen: warning: {error}; planning afresh", file=sys.stderr)
        return None
    return None if manifest is None or manifest.since else manifest


def _write(settings: Settings, planned: Planned, path: Path, keep_durations: bool) -> None:
    write_atomically(path, manifest_text(planned.document))
    written = [path]
    if keep_durations and path.resolve().is_file() and not path.is_relative_to("/dev"):
        written.append(durations_path(settings, path))
        write_atomically(written[-1], durations_text(planned.durations))
    for name, lane in planned.manifest.lanes.items():
        count, tests = lane.assignment.shards, len(lane.tests) + len(lane.skipped)
        summary = f"{count} shard{'s' * (count > 1)}, the longest about {max(lane.seconds):.1f} s"
        if lane.skip:
            summary = "can be skipped, since it selects no affected test"
        print(f"lane {name}: {summary if tests else 'selects no test'}", file=sys.stderr)
    print(f"wrote {' and '.join(map(os.path.relpath, written))}", file=sys.stderr)


def _check(old: Manifest, new: Manifest, args: argparse.Namespace, name: str) -> int:
    stream = sys.stderr if args.matrix else sys.stdout
    differences = compare(old, new, count_was_given=bool(args.shards))
    for difference in differences:
        level = "error" if difference.fails or args.strict else "note"
        print(f"{level}: {difference.heading}{':' * bool(difference.lines)}", file=stream)
        stream.writelines(f"  {line}\n" for line in difference.lines)
    failed = any(difference.fails or args.strict for difference in differences)
    state = "is stale; run `testgen emit-manifest`" if failed else "still holds" if differences else "is up to date"
    print(name, state, file=stream)
    return int(failed)


def _matrix(settings: Settings, manifest: Manifest, ref: str | None) -> str:
    from testgen.emit.matrix import github_matrix
    from testgen.plan.change import untriggered_lanes

    def note(text: str) -> None:
        print(f"testgen: {text}", file=sys.stderr)

    return github_matrix(manifest, untriggered_lanes(settings, ref, note) if ref else ())


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")
    return seconds
