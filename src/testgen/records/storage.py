"""A record as a file. docs/records.md describes the format."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Any

from testgen.errors import UserError
from testgen.model import Device
from testgen.output import write_atomically
from testgen.records.runs import Ending, Invocation, RecordedCase, Run, Used

RECORD_VERSION = 1
_FORMAT = "testgen-record"
_NUMBER = (int, float)
_NONE = type(None)
_LONGEST_SECONDS = 1e7


def read_records(paths: Iterable[Path]) -> list[Run]:
    """The runs of all these files, oldest first. A file that is named twice counts once."""
    runs = [run for path in {path.resolve(): path for path in paths}.values() for run in _read_record(path)]
    return sorted(runs, key=lambda run: run.started)


def write_record(path: Path, runs: Sequence[Run]) -> None:
    write_atomically(path, record_text(runs))


def record_text(runs: Sequence[Run]) -> str:
    document = {"format": _FORMAT, "version": RECORD_VERSION, "runs": [_run_entry(run) for run in runs]}
    return json.dumps(document, separators=(",", ":")) + "\n"


def _run_entry(run: Run) -> dict[str, Any]:
    # Names are numbered as they are first used, so most of what a case used is a few ranges of numbers.
    numbers: dict[str, int] = {}

    @cache
    def ranges(used: Used) -> str:
        for name in filterfalse(numbers.__contains__, used):
            numbers[name] = len(numbers)
        return _ranges_text(sorted(map(numbers.__getitem__, used)))

    return {
        **vars(run),
        "invocation": dataclasses.asdict(run.invocation),
        "devices": [{"kind": device.kind, "count": device.count} for device in run.devices],
        "cases": [{**vars(case), "used": ranges(case.used)} for case in run.cases],
        "loading": {path: ranges(used) for path, used in run.loading.items()},
        "session": ranges(run.session),
        "names": list(numbers),
    }


def _ranges_text(numbers: Sequence[int]) -> str:
    """Such as `0-3,7`."""
    present = set(numbers)
    firsts = [number for number in numbers if number - 1 not in present]
    lasts = [number for number in numbers if number + 1 not in present]
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)


def _read_record(path: Path) -> list[Run]:
    try:
        return parse_record(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; `pytest --testgen-record FILE` writes a record") from None


def parse_record(text: str | bytes, source: str) -> list[Run]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source}: is a damaged record, or none: {error}") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise UserError(f"{source}: is not a record; `pytest --testgen-record FILE` writes one")
    try:
        version = _field(document, "version", int)
        if version != RECORD_VERSION:
            raise UserError(
                f"{source}: the record has version {version}, and this testgen reads version {RECORD_VERSION};"
                " upgrade testgen, or record again"
            )
        return [_run(entry) for entry in _field(document, "runs", list)]
    except ValueError as error:
        raise UserError(f"{source}: the record is damaged: {error}") from None


def _run(entry: Any) -> Run:
    names = _strings(entry, "names")

    @cache
    def used(ranges: str) -> Used:
        found: list[str] = []
        end = 0
        for part in filter(None, ranges.split(",")):
            first, _, last = part.partition("-")
            if not end <= int(first) <= int(last or first) < len(names):
                raise ValueError(f"the range {part!r} is out of order, or past the last name")
            end = int(last or first) + 1
            found += names[int(first) : end]
        return tuple(found)

    devices = _field(entry, "devices", list)
    return Run(
        commit=_field(entry, "commit", str),
        edited=_table(entry, "edited", str, _NONE),
        started=_field(entry, "started", *_NUMBER),
        invocation=_invocation(_field(entry, "invocation", dict)),
        lane=_field(entry, "lane", str),
        step=_field(entry, "step", str),
        shard=_field(entry, "shard", int, _NONE),
        shards=_field(entry, "shards", int, _NONE),
        manifest=_field(entry, "manifest", str),
        devices=tuple(Device(_field(device, "kind", str), _field(device, "count", int)) for device in devices),
        cases=tuple(_case(case, used(_field(case, "used", str))) for case in _field(entry, "cases", list)),
        loading={path: used(ranges) for path, ranges in _table(entry, "loading", str).items()},
        session=used(_field(entry, "session", str)),
        compiled=None if entry.get("compiled") is None else _strings(entry, "compiled"),
    )


def _invocation(entry: Any) -> Invocation:
    texts = {key: _field(entry, key, str) for key in ("cwd", "select", "keyword", "job", "python", "platform")}
    return Invocation(
        args=_strings(entry, "args"), paths=_strings(entry, "paths"), env=_table(entry, "env", str), **texts
    )


def _case(entry: Any, used: Used) -> RecordedCase:
    seconds = _field(entry, "seconds", *_NUMBER)
    if not 0 <= seconds < _LONGEST_SECONDS:
        raise ValueError(f"'seconds' cannot be {seconds!r:.60}")
    return RecordedCase(
        id=_field(entry, "id", str),
        outcome=Ending(_field(entry, "outcome", str)),
        seconds=seconds,
        used=used,
        traced=_field(entry, "traced", bool),
        reason=_field(entry, "reason", str),
    )


def _field(table: Any, key: str, *kinds: type) -> Any:
    if not isinstance(table, dict) or key not in table:
        raise ValueError(f"{key!r} is missing")
    if type(table[key]) not in kinds:
        raise ValueError(f"{key!r} cannot be {table[key]!r:.60}")
    return table[key]


def _table(table: Any, key: str, *kinds: type) -> dict[str, Any]:
    inner = _field(table, key, dict)
    return {name: _field(inner, name, *kinds) for name in inner}


def _strings(table: Any, key: str) -> tuple[str, ...]:
    values = tuple(_field(table, key, list))
    if any(type(value) is not str for value in values):
        raise ValueError(f"{key!r} can hold only strings")
    return values
