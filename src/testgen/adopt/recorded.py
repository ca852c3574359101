"""Jobs from the records of real runs, whichever service or script started them."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from testgen.adopt.hardware import VISIBLE_DEVICES
from testgen.adopt.jobs import UNKNOWN, Call, Job, Origin
from testgen.config.settings import Settings
from testgen.records.runs import WITHHELD, Run
from testgen.records.storage import read_records


def jobs(settings: Settings, files: Sequence[str]) -> Iterator[Job]:
    """The calls that a job of one name made on the same machine, with the same variables, are its steps."""
    found: dict[str, Job] = {}
    for file in files:
        for run in read_records([Path(file)]):
            given, call = run.invocation, _call(settings, file, run)
            name = given.job or Path(file).name.partition(".")[0] or "tests"
            job = Job(name, "", (), machine=given.platform, python=given.python, devices=run.devices)
            known = found.setdefault(key := f"{job} {call.env}", job)
            found[key] = replace(known, calls=(*known.calls, call))
    yield from found.values()


def _call(settings: Settings, file: str, run: Run) -> Call:
    given = run.invocation
    arguments = tuple(word.replace(WITHHELD, UNKNOWN) for word in given.args)
    if any(lane.name == run.lane for lane in settings.lanes):
        arguments = ("--testgen-lane", run.label)
    # Which of a machine's devices a job got changes from run to run, and their number is recorded.
    env = {name: value.replace(WITHHELD, UNKNOWN) for name, value in given.env.items() if name not in VISIBLE_DEVICES}
    cwd = (settings.rootdir / given.cwd).as_posix()
    text = shlex.join(["pytest", *given.args])
    return Call(Origin(file, 0), text, arguments, cwd, tuple(sorted(env.items())), paths=given.paths)
