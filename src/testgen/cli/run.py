"""`testgen run`."""

from __future__ import annotations

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import get_args

from testgen.cli.options import add_analysis_options, positive, settings_from
from testgen.config.lanes import Lane
from testgen.config.runner import Isolation, RunSettings
from testgen.config.settings import Settings
from testgen.errors import UserError, did_you_mean

_RECORD_HELP = "read these records: --since selects fewer tests, and the last failures run first"


def configure(parser: argparse.ArgumentParser) -> None:
    add_analysis_options(parser)
    parser.set_defaults(pytest_args=[])
    parser.epilog = "Arguments after -- go to pytest."
    add = parser.add_argument
    add("--lane", metavar="NAME[/STEP]", help="run what this lane selects, with its variables and services")
    add("--shard", type=int, metavar="INDEX", help="run this shard, counting from 0")
    add("--shards", type=positive, metavar="N", help="how many shards there are (default: as planned or configured)")
    plan = parser.add_mutually_exclusive_group()
    plan.add_argument("--manifest", type=_absolute, metavar="FILE", help="the plan (default: the project's)")
    plan.add_argument("--since", metavar="REF", help="run only the tests that the changes since this commit can reach")
    add("--isolate", choices=get_args(Isolation), help="what gets a process of its own (default: file)")
    add("--reruns", type=int, metavar="N", help="how often to run a failed test again")
    add("--timeout", type=float, metavar="S", help="kill a test after this many seconds (0: never)")
    add("--fork-server", action=argparse.BooleanOptionalAction, help="fork children from one preloaded interpreter")
    add("--preload", action="append", metavar="MODULE", help="have the fork server import this module")
    add("--junit", type=_absolute, metavar="FILE", help="write the results as JUnit XML")
    add("--record", type=_absolute, nargs="+", action="extend", default=[], metavar="FILE", help=_RECORD_HELP)
    add("--write-record", type=_absolute, metavar="FILE", help="write a record of this run")
    add("--logs", type=_absolute, metavar="FOLDER", help="where failed tests' logs go (default: testgen-logs)")


def run(args: argparse.Namespace) -> int:
    if os.name != "posix":
        raise UserError("`testgen run` needs process groups, which Linux and macOS have")
    from testgen.records.storage import read_records
    from testgen.runner.lane import run_lane
    from testgen.runner.request import Request

    if args.shards is not None and args.shard is None:
        raise UserError("--shards needs --shard")
    settings = settings_from(args)
    planned = any(option is not None for option in (args.shard, args.manifest, args.since))
    request = Request(
        settings,
        _lane(settings, args.lane, planned),
        [settings.relative(path) for path in args.paths],
        args.shard,
        args.shards,
        args.manifest,
        args.since,
        _given_keys(args),
        dict(args.env),
        args.pytest_args,
        args.junit,
        args.logs,
        read_records(args.record),
        args.write_record,
    )
    return run_lane(request)


def _given_keys(args: argparse.Namespace) -> RunSettings:
    try:
        return RunSettings(
            isolate=args.isolate,
            isolate_paths={} if args.isolate else None,
            timeout=args.timeout,
            reruns=args.reruns,
            jobs=args.jobs,
            fork_server=True if args.preload and args.fork_server is None else args.fork_server,
            preload=args.preload and tuple(args.preload),
        )
    except ValueError as error:
        raise UserError(f"--{error}") from None


def _lane(settings: Settings, label: str | None, planned: bool) -> Lane | None:
    """Plans are made lane by lane, so a run that uses one must be of a lane if there are any."""
    if label is None:
        if planned and len(settings.lanes) > 1:
            raise UserError(f"choose a lane with --lane: {', '.join(lane.name for lane in settings.lanes)}")
        return settings.lanes[0] if planned and settings.lanes else None
    name, slash, step_name = label.partition("/")
    lane = settings.lane(name)
    if not slash:
        return lane
    if steps := tuple(step for step in lane.steps if step.name == step_name):
        return replace(lane, steps=steps)
    hint = did_you_mean(step_name, [step.name for step in lane.steps if step.name])
    raise UserError(f"lane {name!r} has no step {step_name!r}{hint}")


def _absolute(text: str) -> Path:
    return Path(text).absolute()
