"""`testgen init`."""

from __future__ import annotations

import argparse
import os
import sys

from testgen.adopt import agreement, rendering
from testgen.adopt.marks import gpu_marks, lanes_from_marks, service_variables
from testgen.adopt.proposal import propose_lanes
from testgen.adopt.survey import Found, survey, untranslated
from testgen.analysis.suite import analyse
from testgen.cli.options import add_analysis_options, settings_from
from testgen.config.settings import Settings
from testgen.errors import UserError
from testgen.output import write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser, paths=False)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="fail if CI's pytest calls and the lanes differ")
    mode.add_argument("--stdout", action="store_true", help="print only the configuration, and write nothing")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    found = survey(settings)
    return _check(settings, found) if args.check else _propose(settings, found, args.stdout)


def _propose(settings: Settings, found: list[Found], bare: bool) -> int:
    suite = analyse(settings, ["."])
    marks = gpu_marks(suite)
    lanes = propose_lanes(found, service_variables(settings, suite)) or lanes_from_marks(marks)
    text = rendering.configuration(lanes, untranslated(found), settings.place.key and f"{settings.place.key}.")
    if not bare:
        file = settings.place.file
        if os.path.lexists(settings.cwd / file):
            _note(f"{file} already configures testgen and is left as it is; this is what CI suggests")
        else:
            write_atomically(settings.cwd / file, text)
            _note(f"wrote {file}; check its devices, which are guessed, and then run `testgen lanes`")
        has_gpu = any(lane.table.keys() & {"gpus", "devices"} for lane in lanes)
        text = "\n".join(
            filter(None, [text, rendering.advice(marks, settings.pytest.markers, has_gpu), rendering.SNIPPETS])
        )
    print(text, end="")
    return 0


def _check(settings: Settings, found: list[Found]) -> int:
    if not settings.lanes:
        raise UserError("no lane is configured, so there is nothing to check; `testgen init` proposes some")
    result = agreement.check(settings, found)
    for line in untranslated(entry for entry in found if entry.job.wired):
        _note(f"not checked: {line}")
    if result.uncalled:
        _note(f"no call was found for {', '.join(map(repr, result.uncalled))}")
    for fault in result.faults:
        print(fault)
    print(f"Calls compared with the lanes: {result.checked}. Differences: {len(result.faults)}.")
    return 1 if result.faults else 0


def _note(text: str) -> None:
    print(f"testgen: {text}", file=sys.stderr)
