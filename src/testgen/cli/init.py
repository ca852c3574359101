"""`testgen init`."""

from __future__ import annotations

import argparse
import os
import sys
from functools import cache

from testgen.adopt import agreement, rendering
from testgen.adopt.decisions import decisions, unchecked
from testgen.adopt.marks import gpu_marks, lanes_from_marks
from testgen.adopt.proposal import propose_lanes
from testgen.adopt.survey import Survey, survey
from testgen.analysis.suite import analyse
from testgen.cli.options import add_analysis_options, settings_from
from testgen.collect.discovery import discover
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.output import write_atomically
from testgen.project.files import Files

_MAX_ADVISED_BYTES = 2_000_000
"""Of test files. Lanes from CI need no analysis, and a large suite's would hold them up for minutes."""


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser, paths=False)
    parser.add_argument(
        "--record", nargs="+", action="extend", default=[], metavar="FILE", help="read these records, not CI's files"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="fail if CI's pytest calls and the lanes differ")
    mode.add_argument("--stdout", action="store_true", help="print only the configuration, and write nothing")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    seen = survey(settings, args.record)
    return _check(settings, seen) if args.check else _propose(settings, seen, args.stdout)


def _propose(settings: Settings, seen: Survey, bare: bool) -> int:
    marks = cache(lambda: gpu_marks(analyse(settings, ["."])))
    lanes = propose_lanes(seen) or lanes_from_marks(marks(), seen.has_ci)
    text = rendering.configuration(lanes, decisions(seen), settings.place.key and f"{settings.place.key}.")
    if bare:
        print(text, end="")
        return 0
    advice = "The suite is too large to analyse in passing; `testgen lint` says which tests lack a GPU mark.\n"
    if _is_small(settings):
        advice = rendering.advice(marks(), settings.pytest.markers, any(lane.has("gpus", "devices") for lane in lanes))
    file = settings.place.file
    if os.path.lexists(settings.cwd / file):
        _note(f"{file} already configures testgen and is left as it is; this is what CI suggests")
    else:
        write_atomically(settings.cwd / file, text)
        _note(f"wrote {file}; read its first comments and its devices, and then run `testgen lanes`")
    can_check = any(job.wired and job.devices is None and not one.doubts for job, made in seen.found for one in made)
    print("\n".join(filter(None, [text, advice, rendering.SNIPPETS])), end=rendering.CHECK if can_check else "")
    return 0


def _is_small(settings: Settings) -> bool:
    found = discover(settings, Files(settings.rootdir), ["."])
    return sum((settings.rootdir / file.path).stat().st_size for file in found) <= _MAX_ADVISED_BYTES


def _check(settings: Settings, seen: Survey) -> int:
    if not settings.lanes:
        raise UserError("no lane is configured, so there is nothing to check; `testgen init` proposes some")
    result = agreement.check(settings, seen)
    for line in unchecked(seen.found):
        _note(f"not checked: {line}")
    if result.uncalled:
        _note(f"no call was found for {', '.join(map(repr, result.uncalled))}")
    for fault in result.faults:
        print(fault)
    print(f"Calls compared with the lanes: {result.checked}. Differences: {len(result.faults)}.")
    if not result.checked:
        print("Nothing was compared, so the lanes may have drifted. Record CI's jobs, and use --check --record FILE.")
    return 1 if result.faults or not result.checked else 0


def _note(text: str) -> None:
    print(f"testgen: {text}", file=sys.stderr)
